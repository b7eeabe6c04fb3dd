#include "checks/active.h"

namespace gpugate {
namespace {

Result judge_access(const AnswerReading& reading) {
    if (!reading.wrong.empty())
        return fail(remedy::replace, "wrong answer from {} of {} SMs, first SM {}", reading.wrong.size(),
                    reading.multiprocessors, reading.wrong[0]);
    return pass("right answer from {} of {} SMs", reading.reached, reading.multiprocessors)
        .measured(reading.reached, std::nullopt, "SMs");
}

}  // namespace

// Also decides which ranks the later checks may use.
std::vector<Result> check_access(Session& session) {
    const std::vector<int> ranks = session.crew->ranks();
    std::vector<Result> results = measure_each(
        session, ranks, session.budget.step(), [&](int) { return ComputeKnownAnswer{session.seed}; },
        [](int, const AnswerReading& reading) { return judge_access(reading); });

    for (const int rank : ranks) {
        const Status status = results[static_cast<size_t>(rank)].status;
        if (status == Status::pass || status == Status::warn) session.usable.push_back(rank);
    }
    for (Result& result : skip_the_rest(session, ranks)) {
        // The job was to have this GPU to itself. That it cannot be tested may be meant, as where a later prolog
        // script sets the compute mode, so it only warns.
        const NodeGpu* gpu = result.gpus.empty() ? nullptr : &session.gpu(result.gpus[0]);
        if (session.order.hook == Hook::prolog && gpu != nullptr && gpu->health && !gpu->target->shared)
            result = warn("find out why, or set shared_gpus", "not tested: {}", result.message).on(gpu->id.index);
        results.push_back(std::move(result));
    }
    return results;
}

}  // namespace gpugate
