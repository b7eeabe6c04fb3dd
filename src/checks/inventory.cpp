#include <algorithm>

#include "checks/checks.h"

namespace gpugate {
namespace {

Result judge_gpu(const NodeGpu& gpu, const Expect& expect) {
    if (gpu.id.lost || (gpu.health_after && gpu.health_after->lost))
        return fail(remedy::power_cycle, "{}",
                    gpu.id.index < 0 ? "missing from the bus" : "lost: the driver cannot reach it");
    if (!gpu.health) return skip("NVML gave no readings");
    if (!is_expected(expect.vbios, gpu.id.vbios))
        return fail("update the VBIOS", "VBIOS {}, expected {}", gpu.id.vbios, join(expect.vbios, " or ")).softly();
    // The GPU computes without it, but no longer keeps its record of errors.
    if (gpu.health->inforom_corrupt) return warn("have the InfoROM flashed again", "the InfoROM is corrupt");
    if (gpu.health->persistence == false)
        return warn("run nvidia-persistenced", "persistence mode is off, so the driver is slow to start");
    return pass("VBIOS {}", gpu.id.vbios);
}

std::vector<Result> judge_node(const Session& session) {
    const Expect& expect = session.settings.expect;
    std::vector<Result> results;
    std::vector<std::string> removed(session.removed.size());
    std::ranges::transform(session.removed, removed.begin(), &Gpu::label);
    const std::string gone = removed.empty() ? "" : join(removed) + " is gone";

    // A lost GPU has a result of its own, which says whether the job can do without it.
    const auto count = static_cast<int>(session.gpus.size());
    const int wanted = session.confined ? count : expect.gpus.value_or(count);
    if (count < wanted)
        results.push_back(fail(remedy::power_cycle, "{} of {} GPUs{}{}", count, wanted, gone.empty() ? "" : ": ", gone)
                              .measured(count, wanted, "GPUs")
                              .softly());
    else if (count > wanted)
        results.push_back(
            warn("check the profile", "{} GPUs, expected {}", count, wanted).measured(count, wanted, "GPUs"));
    else if (!gone.empty() && !expect.gpus)
        results.push_back(warn("run `gpugate clear` if it was removed on purpose", "{} since the last boot", gone));

    if (!is_expected(expect.driver, session.driver))
        results.push_back(
            fail("install the expected driver", "driver {}, expected {}", session.driver, join(expect.driver, " or "))
                .softly());
    return results;
}

}  // namespace

std::vector<Result> check_inventory(Session& session) {
    std::vector<Result> results;
    for (const NodeGpu& gpu : session.gpus) results.push_back(judge_gpu(gpu, session.settings.expect).on(gpu.id.index));
    if (!session.listed) return results;
    for (Result& result : judge_node(session)) results.push_back(std::move(result));
    return results;
}

}  // namespace gpugate
