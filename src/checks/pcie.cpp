#include <utility>

#include "checks/checks.h"

namespace gpugate {
namespace {

// The generation is not judged here: an idle link drops to the first to save power.
Result judge_pcie(const NodeGpu& gpu, const Health& health, const Settings& settings) {
    const auto [width, max_width, chip_to_chip] = health.pcie;
    const auto expected = settings.expect.pcie_width;
    const std::uint64_t replays =
        gpu.earlier ? growth(gpu.earlier->counters.pcie_replays, health.counters.pcie_replays) : 0;
    const double minutes = gpu.earlier ? (gpu.health_time - gpu.earlier->time) / 60 : 0;
    if (width && expected && *width < *expected)
        return fail(remedy::reseat, "link is x{}, expected x{}", *width, *expected)
            .measured(*width, expected, "lanes")
            .softly();
    if (settings.max_pcie_replays && std::cmp_greater(replays, *settings.max_pcie_replays))
        return fail(remedy::reseat, "{} replays since the last check > {}", replays, *settings.max_pcie_replays)
            .softly();
    // A GPU with a chip-to-chip link to its CPU hardly uses PCIe, and has one lane.
    if (width && !expected && width < max_width && !chip_to_chip)
        return warn("reseat the GPU, or set expect.pcie_width if it is wired so", "link is x{} of x{}", *width,
                    *max_width)
            .measured(*width, std::nullopt, "lanes");
    if (replays >= 100 && static_cast<double>(replays) > 8 * minutes)
        return warn(remedy::reseat, "{} replays since the last check", replays);
    if (!width) return skip("the GPU reports no link width");
    return pass("link is x{}", *width).measured(*width, expected, "lanes");
}

}  // namespace

std::vector<Result> check_pcie(Session& session) {
    return judge_each_gpu(
        session, [&](const NodeGpu& gpu, const Health& health) { return judge_pcie(gpu, health, session.settings); });
}

}  // namespace gpugate
