#include "run/muster.h"

#include <algorithm>

#include "run/nccl_environment.h"
#include "run/plan.h"

namespace gpugate {
namespace {

std::vector<Seat> seats_of(Session& session) {
    std::vector<Seat> seats;
    for (const NodeGpu* gpu : session.job_gpus()) {
        if (!gpu->unavailable.empty()) continue;
        for (const auto& slice : gpu->target->slices) seats.push_back({gpu->id.index, slice});
        const int ranks = gpu->id.mig ? 0 : session.order.ranks_per_gpu.value_or(session.settings.ranks_per_gpu);
        for (int i = 0; i < ranks; ++i) seats.push_back({gpu->id.index, gpu->id.uuid, i == 0});
    }
    return seats;
}

}  // namespace

void muster(Session& session) {
    const Settings& settings = session.settings;
    session.level = choose_level(session);
    session.budget.set_limits(settings.timeout_for(session.level), settings.init_timeout, settings.step_timeout);
    Level needed = Level::passive;
    for (const auto& check : plan_checks(session))
        if (!session.is_off(check.name)) needed = std::max(needed, check.level);
    if (needed == Level::passive) return session.crew.reset();

    std::vector<Seat> seats = seats_of(session);
    Environment environment = worker_environment(session.environment, session.level);
    if (session.crew && session.crew->seats() == seats && session.crew->environment() == environment) return;
    const bool load_nccl = needed >= Level::standard && seats.size() > 1;
    session.crew.emplace(std::move(seats), std::move(environment), load_nccl, session.budget, session.reaper);
}

}  // namespace gpugate
