#include "checks/checks.h"

namespace gpugate {
namespace {

// A GPU whose NVLinks are not in use can wait for registration for ever and work well, so only CUDA's refusal, or a
// registration that ended badly, is certain.
Result judge_fabric(const NodeGpu& /*gpu*/, const Health& health) {
    if (!health.fabric) return skip("the GPU reports no fabric state");
    if (health.fabric->problem) return fail(remedy::fabric_reset, "registration failed: {}", *health.fabric->problem);
    if (!health.fabric->registered) return warn(remedy::fabric_manager, "not registered with the NVLink fabric");
    return pass("registered");
}

}  // namespace

std::vector<Result> check_fabric(Session& session) {
    std::vector<Result> results = judge_each_gpu(session, judge_fabric);
    if (session.fabric_not_ready)
        results.push_back(fail(remedy::fabric_manager, "fabric manager is not ready (CUDA error 802)"));
    return results;
}

}  // namespace gpugate
