#include "checks/load_judge.h"

#include <algorithm>

#include "checks/checks.h"
#include "report/statistics.h"

namespace gpugate {
namespace {

constexpr std::uint64_t software_thermal_slowdown = 0x20;
// Healthy memory corrects a few errors in a month.
constexpr std::uint64_t worrying_corrections = 100;

// The bits flicker while clocks change, so only one that every sample over a second shows counts.
bool persists(const LoadRecord& record, std::uint64_t bit) {
    int run = 0;
    for (const LoadSample& sample : record.samples) {
        run = (sample.events.value_or(0) & bit) != 0 ? run + 1 : 0;
        if ((run - 1) * load_sample_interval >= Seconds(1)) return true;
    }
    return false;
}

std::optional<int> highest(const LoadRecord& record, std::optional<int> LoadSample::*reading) {
    std::optional<int> most;
    for (const LoadSample& sample : record.samples) most = std::max(most, sample.*reading);
    return most;
}

std::optional<Result> judge_slowdown(const LoadRecord& record) {
    const auto degrees = highest(record, &LoadSample::temperature);
    const std::string temperature = degrees ? fmt::format(", at {} C", *degrees) : "";
    if (persists(record, power_brake))
        return fail("check the power supplies", "the power brake (0x80) is on under load");
    if (persists(record, thermal_slowdown))
        return fail("check its cooling", "thermal slowdown (0x40) under load{}", temperature);
    if (persists(record, hardware_slowdown))
        return fail("check its power and cooling", "hardware slowdown (0x08) under load{}", temperature);
    if (persists(record, software_thermal_slowdown))
        return warn("check its cooling", "the driver lowers its clock (0x20) under load{}", temperature);
    return std::nullopt;
}

std::optional<Result> judge_generation(const LoadRecord& record, std::optional<int> expected) {
    const auto reached = highest(record, &LoadSample::pcie_generation);
    const auto best = highest(record, &LoadSample::best_pcie_generation);
    if (!reached) return std::nullopt;
    if (reached < expected)
        return fail(remedy::reseat, "PCIe Gen{} under load, expected Gen{}", *reached, *expected).softly();
    if (!expected && reached < best)
        return warn("reseat the GPU, or set expect.pcie_generation if it is wired so", "PCIe Gen{} of Gen{} under load",
                    *reached, *best);
    return std::nullopt;
}

// Whether these drain the node is for `ecc` to say, which is judged again after the load.
std::optional<Result> judge_ecc_growth(const LoadRecord& record) {
    if (const auto count = growth(record.before.ecc_uncorrected, record.after.ecc_uncorrected); count > 0)
        return warn(remedy::reset_or_replace, "{} uncorrectable ECC errors under load", count);
    if (const auto count = growth(record.before.ecc_corrected, record.after.ecc_corrected);
        count >= worrying_corrections)
        return warn("plan to replace the GPU", "{} ECC errors corrected under load", count);
    return std::nullopt;
}

}  // namespace

std::optional<Result> judge_load(const LoadRecord& record, const LoadExpectations& expected) {
    std::optional<Result> gravest;
    for (const auto& finding : {expected.clocks ? judge_slowdown(record) : std::nullopt,
                                expected.ecc ? judge_ecc_growth(record) : std::nullopt,
                                expected.pcie ? judge_generation(record, expected.pcie_generation) : std::nullopt})
        if (finding && (!gravest || finding->status > gravest->status)) gravest = finding;
    return gravest;
}

std::string describe_load(const LoadRecord& record) {
    std::vector<double> clocks;
    for (const LoadSample& sample : record.samples)
        if (sample.clock) clocks.push_back(*sample.clock);

    std::vector<std::string> parts;
    if (!clocks.empty()) parts.push_back(fmt::format("{:.0f} MHz", median_of(clocks)));
    if (const auto watts = highest(record, &LoadSample::power)) parts.push_back(fmt::format("{} W", *watts));
    if (const auto degrees = highest(record, &LoadSample::temperature)) parts.push_back(fmt::format("{} C", *degrees));
    if (const auto generation = highest(record, &LoadSample::pcie_generation))
        parts.push_back(fmt::format("PCIe Gen{}", *generation));
    if (record.after.ecc_corrected)
        parts.push_back(fmt::format("{} ECC errors", growth(record.before.ecc_corrected, record.after.ecc_corrected)));
    return join(parts);
}

}  // namespace gpugate
