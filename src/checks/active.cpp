#include "checks/active.h"

#include <algorithm>

#include "report/wording.h"

namespace gpugate {

std::vector<Result> skip_the_rest(Session& session, const std::vector<int>& ranks) {
    std::vector<Result> results;
    for (const NodeGpu* gpu : session.job_gpus())
        if (std::ranges::none_of(ranks, [&](int rank) { return session.crew->seat(rank).gpu == gpu->id.index; }))
            results.push_back(skip("{}", gpu->unavailable.empty() ? "the GPU did not pass `access`" : gpu->unavailable)
                                  .on(gpu->id.index));
    if (session.job_gpus().empty()) results.push_back(skip("no GPU was identified"));
    return results;
}

Result judge_failed_rank(Session& session, int rank, const Failure& failure) {
    Result result = result_of(failure, remedy::reset_or_replace).on(session.crew->seat(rank).gpu);
    // These meet every GPU of the node alike.
    if (failure.fault == Fault::not_ready || failure.fault == Fault::mismatch || failure.fault == Fault::library)
        result.scope = Scope::node;
    // The inventory has named both versions. Now that they are known to break CUDA, that failure is no longer soft.
    if (failure.fault == Fault::mismatch)
        for (Result& obstacle : session.obstacles) obstacle.soft = false;
    return result;
}

}  // namespace gpugate
