#include <algorithm>
#include <map>
#include <thread>

#include "checks/checks.h"

namespace gpugate {
namespace {

// The slowdown bits that stay set in every sample over a second, by GPU. They flicker while clocks change, as they do
// when our own contexts start. A healthy node costs no wait.
std::map<int, std::uint64_t> persisting_bits(Session& session) {
    std::map<int, std::uint64_t> bits;
    for (const NodeGpu& gpu : session.gpus)
        bits[gpu.id.index] =
            gpu.health ? gpu.health->clocks.events.value_or(0) & (hardware_slowdown | thermal_slowdown | power_brake)
                       : 0;
    for (int sample = 0; sample < 10 && std::ranges::any_of(bits, [](const auto& entry) { return entry.second != 0; });
         ++sample) {
        std::this_thread::sleep_for(Seconds(0.1));
        for (auto& [index, set] : bits)
            if (set != 0) set &= session.read(ReadClocks{index}).value_or(ClockHealth{}).events.value_or(0);
    }
    return bits;
}

Result judge_clocks(const ClockHealth& clocks, std::uint64_t persisting) {
    const std::string temperature = clocks.temperature ? fmt::format(" at {} C", *clocks.temperature) : "";
    if ((persisting & power_brake) != 0) return fail("check the power supplies", "the power brake is on (0x80)");
    if ((persisting & thermal_slowdown) != 0)
        return fail("check its cooling", "thermal slowdown (0x40){}", temperature);
    if ((persisting & hardware_slowdown) != 0)
        return fail("check its power and cooling", "hardware slowdown (0x08){}", temperature);
    if (clocks.margin && *clocks.margin <= 0)
        return warn("check its cooling", "no margin to its temperature limit{}", temperature);
    if (clocks.power_limit && clocks.power_limit < clocks.default_power_limit)
        return warn("restore the limit, unless it is meant", "power limit is {} W, the default {} W",
                    *clocks.power_limit, *clocks.default_power_limit);
    if (!clocks.events) return skip("the GPU reports no clock events");
    return pass("no slowdown{}", temperature);
}

}  // namespace

std::vector<Result> check_clocks(Session& session) {
    const auto bits = persisting_bits(session);
    return judge_each_gpu(session, [&](const NodeGpu& gpu, const Health& health) {
        return judge_clocks(health.clocks, bits.at(gpu.id.index));
    });
}

}  // namespace gpugate
