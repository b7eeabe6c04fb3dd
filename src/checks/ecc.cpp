#include <algorithm>

#include "checks/checks.h"

namespace gpugate {
namespace {

// Corrected errors, a second. Healthy memory has a few in a month.
constexpr double worrying_rate = 10;
constexpr std::uint64_t fewest_for_a_rate = 100;
// NVIDIA replaces a GPU that has retired this many pages.
constexpr int worn_out_pages = 60;

double corrected_rate(const Counters& earlier, const Counters& later, double seconds, std::uint64_t fewest) {
    const std::uint64_t added = growth(earlier.ecc_corrected, later.ecc_corrected);
    return added < fewest ? 0 : static_cast<double>(added) / std::max(seconds, 0.001);
}

// The higher of the rates since the last check and under this check's load.
double highest_rate(const NodeGpu& gpu, const Health& before, std::uint64_t fewest) {
    double rate = 0;
    if (gpu.earlier)
        rate = corrected_rate(gpu.earlier->counters, before.counters, gpu.health_time - gpu.earlier->time, fewest);
    if (gpu.health_after)
        rate = std::max(rate, corrected_rate(before.counters, gpu.health_after->counters,
                                             gpu.health_after_time - gpu.health_time, fewest));
    return rate;
}

std::optional<Result> judge_repairs(const MemoryHealth& memory) {
    if (memory.remap_failed == true) return fail(remedy::replace, "row remapping failed");
    if (memory.sram_threshold_exceeded == true)
        return fail(remedy::replace, "SRAM errors passed the driver's threshold");
    if (memory.recovery == Recovery::reboot) return fail(remedy::reboot, "the driver asks for a reboot");
    if (memory.recovery == Recovery::reset) return fail(remedy::reset, "the driver asks for a reset");
    if (memory.remap_pending == true) return fail(remedy::reset, "a row remap is pending");
    if (memory.retirement_pending == true) return fail(remedy::reset, "a page retirement is pending");
    if (memory.repair_pending == true) return fail(remedy::reset, "a channel or TPC repair is pending");
    return std::nullopt;
}

const Health& latest_of(const NodeGpu& gpu, const Health& before) {
    return gpu.health_after && !gpu.health_after->lost ? *gpu.health_after : before;
}

Result judge_ecc(const NodeGpu& gpu, const Health& before, bool logged_as_contained, std::optional<double> max_rate) {
    const Health& latest = latest_of(gpu, before);
    if (auto result = judge_repairs(latest.memory)) return *result;

    // A contained error ends only the process that met it, and the driver then asks for no recovery.
    const std::uint64_t uncorrected = latest.counters.ecc_uncorrected.value_or(0);
    if (uncorrected > 0 && !logged_as_contained && latest.memory.recovery != Recovery::none)
        return fail(remedy::reset_or_replace, "{} uncorrectable ECC errors", uncorrected)
            .measured(static_cast<double>(uncorrected), 0, "errors");

    // One error in a check of a few milliseconds is not a rate.
    if (const double rate = highest_rate(gpu, before, 10); max_rate && rate > *max_rate)
        return fail(remedy::replace, "{} corrected errors a second > {}", format_figure(rate), format_figure(*max_rate))
            .measured(rate, max_rate, "errors/s")
            .softly();
    if (const double rate = highest_rate(gpu, before, fewest_for_a_rate); rate > worrying_rate)
        return warn("plan to replace the GPU", "{} corrected errors a second", format_figure(rate))
            .measured(rate, max_rate, "errors/s");
    if (uncorrected > (gpu.earlier ? gpu.earlier->counters.ecc_uncorrected.value_or(0) : 0))
        return warn("reset the GPU when it is idle", "{} uncorrectable ECC errors, contained", uncorrected);
    if (latest.memory.recovery == Recovery::drain_p2p)
        return warn("let its peer-to-peer work end", "the driver asks to drain peer traffic");
    if (latest.memory.retired_pages >= worn_out_pages)
        return warn("plan to replace the GPU", "{} pages retired", *latest.memory.retired_pages);

    if (!latest.counters.ecc_uncorrected && !latest.memory.remap_failed && !latest.memory.retirement_pending)
        return skip("the GPU reports no ECC data");
    return pass("no new uncorrectable error, no repair pending");
}

}  // namespace

std::vector<Result> check_ecc(Session& session) {
    return judge_each_gpu(session, [&](const NodeGpu& gpu, const Health& health) {
        const auto logged = [&](const char* code, std::optional<std::uint64_t> after) {
            return std::ranges::any_of(session.state.log.xids, [&](const XidTally& tally) {
                return tally.xid.code == code && tally.xid.pci_bus_id == gpu.id.pci_bus_id && tally.last > after;
            });
        };
        // New errors need an Xid 94 of their own. Where the log has a gap, nothing says that there was none.
        const GpuRecord* record = session.state.find(gpu.id.uuid);
        const Counters& earlier = gpu.earlier ? gpu.earlier->counters : health.counters;
        const bool rose = growth(earlier.ecc_uncorrected, latest_of(gpu, health).counters.ecc_uncorrected) > 0;
        const bool contained =
            !logged("95", {}) &&
            (session.kernel_log.gap() || logged("94", rose && record != nullptr ? record->tested_at : std::nullopt));
        return judge_ecc(gpu, health, contained, session.settings.max_corrected_rate);
    });
}

}  // namespace gpugate
