#include <algorithm>
#include <cstdio>

#include "bench/sweep.h"
#include "cli/command.h"
#include "run/claim.h"
#include "run/muster.h"
#include "run/survey.h"
#include "run/trials.h"

namespace gpugate {
namespace {

struct Options {
    BenchOptions bench;
    Order order;
};

// Leaves the session with a crew on the GPUs that were asked for, all of them or none.
void take_gpus(Session& session, const Config& config, std::optional<int> wanted) {
    const auto require_no_obstacle = [&] {
        if (!session.obstacles.empty()) throw Error("{}", session.obstacles[0].message);
    };
    survey(session, config);
    require_no_obstacle();
    const std::vector<NodeGpu*> offered = session.job_gpus();
    if (offered.empty()) throw Error("there is no GPU to measure");
    if (wanted > std::ssize(offered))
        throw Error("-g: {} GPUs were asked for, and there are {}", *wanted, offered.size());
    for (size_t i = wanted ? static_cast<size_t>(*wanted) : offered.size(); i < offered.size(); ++i)
        offered[i]->target.reset();
    claim_gpus(session);
    require_no_obstacle();
    for (const NodeGpu* gpu : session.job_gpus()) {
        if (!gpu->unavailable.empty()) throw Error("{}: {}", gpu->id.label(), gpu->unavailable);
        if (gpu->id.mig) throw Error("{}: NCCL does not run between MIG slices", gpu->id.label());
    }
    // Checks that the site has turned off have no bearing on a sweep.
    session.settings.checks.clear();
    muster(session);
    // A sweep is as long as its user makes it, so only each request has a limit.
    session.budget.set_limits(std::chrono::years(1), session.settings.init_timeout, session.settings.step_timeout);
}

template <class Request>
std::vector<typename Request::Reply> ask_all(Crew& crew, const Team& team, const Request& request, Patience patience) {
    std::vector<typename Request::Reply> replies;
    for (const auto& outcome : crew.ask_each(team, request, patience, true)) {
        if (outcome.failure) throw GpuError(*outcome.failure);
        replies.push_back(outcome.value);
    }
    return replies;
}

int sweep(Session& session, const BenchOptions& options) {
    Crew& crew = *session.crew;
    const Team team = crew.ranks();
    if (const auto failure = Trials(crew, session.seed).connect({team}).at(0)) throw GpuError(*failure);

    const Bytes free =
        std::ranges::min(ask_all(crew, team, ReadFreeMemory{}, session.budget.step()), {}, &FreeMemory::free).free;
    BenchRanks ranks{.count = static_cast<int>(team.size())};
    ranks.room = room_for_buffers(free, ranks.count / static_cast<int>(session.job_gpus().size()));
    for (const int rank : team) {
        const Gpu& gpu = session.gpu(crew.seat(rank).gpu).id;
        ranks.places.push_back(
            fmt::format("rank {} on {}: {} {}", rank, node_name(session.environment), gpu.label(), gpu.name));
    }
    Word seed = session.seed;
    ranks.measure = [&](const BenchStep& step) {
        seed = scramble(seed + 1);
        return ask_all(crew, team, TimeStep{crew.communicators.at(team), step, seed},
                       {session.budget.step().limit + time_for(step)});
    };
    return run_sweep(options, ranks);
}

int bench(const Config& config, const Options& options) {
    validate(options.bench);
    Session session(config, options.order);
    take_gpus(session, config, options.bench.gpus);
    // The next user of the GPUs must find them free, however the sweep ends.
    try {
        const int status = sweep(session, options.bench);
        release_gpus(session);
        return status;
    } catch (const GpuError& problem) {
        release_gpus(session);
        if (!fails_a_sweep(problem.failure())) throw Error("{}", problem.what());
        std::fputs(fmt::format("{}gpugate: {} failed: {}\n", session.reaper.log(), name(options.bench.collective),
                               printable(problem.what()))
                       .c_str(),
                   stderr);
        return 1;
    } catch (const Error&) {
        release_gpus(session);
        throw;
    }
}

}  // namespace

void define_bench(Command& command) {
    const auto options = std::make_shared<Options>();
    Order& order = options->order;
    // The workers of this level use CUDA as a job does.
    order.level = Level::deep;
    command.describe("Measure a collective's bandwidth over a range of sizes");
    add_bench_flags(command, options->bench);
    command.option("--gpus", "LIST", "NVML indices or UUIDs; by default the job's, or all",
                   [&](const std::string& text) {
                       order.gpus = split(text, ", ");
                       if (order.gpus.empty()) throw Error("the list is empty");
                   });
    command.option("--ranks-per-gpu", "N", "Run N NCCL ranks on each GPU, over sockets",
                   [&](const std::string& text) { order.ranks_per_gpu = parse_count(text, 1, 16); });
    command.run([options](const Config& config) { return bench(config, *options); });
}

}  // namespace gpugate
