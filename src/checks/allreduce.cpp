#include <algorithm>

#include "checks/bandwidth.h"
#include "checks/checks.h"
#include "checks/links.h"

namespace gpugate {

std::vector<Result> check_allreduce(Session& session) {
    const auto [ranks, obstacle] = nccl_ranks(session);
    if (obstacle) return {skip("{}", *obstacle)};
    // It could only hang too, and use up the time.
    const auto hung = [](const Result& result) {
        return result.check == "pairs" && result.message.starts_with("hung");
    };
    if (std::ranges::any_of(session.results, hung)) return {skip("a pair hung")};
    return measure_bandwidth(session, {{ranks}}, session.settings.allreduce, default_allreduce_size);
}

}  // namespace gpugate
