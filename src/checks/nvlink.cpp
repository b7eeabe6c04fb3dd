#include <algorithm>
#include <utility>

#include "checks/checks.h"

namespace gpugate {
namespace {

// Links that were never fitted look like links that broke, so only the admin's count can fail a GPU.
Result judge_nvlink(const NodeGpu& gpu, const Health& health, const Settings& settings, int on_a_sibling,
                    int in_its_past) {
    if (gpu.id.mig) return skip("MIG turns NVLink off");
    const int up = health.nvlink.up.value_or(0);
    const auto expected = settings.expect.nvlinks;
    const std::uint64_t errors =
        gpu.earlier ? growth(gpu.earlier->counters.nvlink_errors, health.counters.nvlink_errors) : 0;
    if (expected && up < *expected)
        return fail(remedy::reseat, "{} of {} NVLinks up", up, *expected).measured(up, expected, "links").softly();
    if (settings.max_nvlink_errors && std::cmp_greater(errors, *settings.max_nvlink_errors))
        return fail(remedy::nvlinks, "{} link recoveries since the last check > {}", errors,
                    *settings.max_nvlink_errors)
            .softly();
    if (!expected && up < on_a_sibling)
        return warn(remedy::reseat, "{} NVLinks up, other GPUs have {}", up, on_a_sibling)
            .measured(up, std::nullopt, "links");
    if (!expected && up < in_its_past)
        return warn(remedy::reseat, "{} NVLinks up, it has had {}", up, in_its_past)
            .measured(up, std::nullopt, "links");
    if (errors > 0) return warn(remedy::nvlinks, "{} link recoveries since the last check", errors);
    if (!health.nvlink.up) return skip("the GPU reports no NVLink");
    return pass("{} NVLinks up", up).measured(up, expected, "links");
}

}  // namespace

std::vector<Result> check_nvlink(Session& session) {
    return judge_each_gpu(session, [&](const NodeGpu& gpu, const Health& health) {
        int on_a_sibling = 0;
        for (const NodeGpu& other : session.gpus)
            if (other.health && other.id.name == gpu.id.name)
                on_a_sibling = std::max(on_a_sibling, other.health->nvlink.up.value_or(0));
        const GpuRecord* record = session.state.find(gpu.id.uuid);
        return judge_nvlink(gpu, health, session.settings, on_a_sibling, record != nullptr ? record->most_nvlinks : 0);
    });
}

}  // namespace gpugate
