#include "checks/bandwidth.h"
#include "checks/checks.h"
#include "checks/links.h"

namespace gpugate {

std::vector<Result> check_pairs(Session& session) {
    const auto [ranks, obstacle] = nccl_ranks(session);
    if (obstacle) return {skip("{}", *obstacle)};
    return measure_bandwidth(session, round_robin(ranks), session.settings.pairs, default_pairs_size);
}

}  // namespace gpugate
