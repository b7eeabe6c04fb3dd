#include "checks/bandwidth.h"
#include "checks/checks.h"
#include "checks/links.h"

namespace gpugate {

std::vector<Result> check_pairs(Session& session) {
    constexpr Bytes ten_million_floats = 40'000'000;
    const auto [ranks, obstacle] = nccl_ranks(session);
    if (obstacle) return {skip("{}", *obstacle)};
    return measure_bandwidth(session, round_robin(ranks), session.settings.pairs, ten_million_floats, false);
}

}  // namespace gpugate
