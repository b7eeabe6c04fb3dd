#include <algorithm>

#include "checks/bandwidth.h"
#include "checks/checks.h"
#include "checks/links.h"

namespace gpugate {

std::vector<Result> check_allreduce(Session& session) {
    const auto [ranks, obstacle] = nccl_ranks(session);
    if (obstacle) return {skip("{}", *obstacle)};
    const auto any_pair = [&](const auto& holds) {
        return std::ranges::any_of(session.results,
                                   [&](const Result& result) { return result.check == "pairs" && holds(result); });
    };
    // It could only hang too, and use up the time.
    if (any_pair([](const Result& pair) { return pair.message.starts_with("hung"); })) return {skip("a pair hung")};
    const bool nccl_has_worked = any_pair([](const Result& pair) { return pair.value.has_value(); });
    return measure_bandwidth(session, {{ranks}}, session.settings.allreduce, default_allreduce_size, nccl_has_worked);
}

}  // namespace gpugate
