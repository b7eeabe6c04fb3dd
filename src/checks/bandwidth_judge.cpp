#include "checks/bandwidth_judge.h"

#include <algorithm>

#include "report/remedy.h"
#include "report/statistics.h"
#include "report/wording.h"

namespace gpugate {
namespace {

constexpr double least_share_of_class = 0.6;
// Published healthy results reach half their links' rate from 16 MiB on, and a misrouted node's a fifth.
constexpr double least_share_of_links = 0.25;
constexpr Bytes smallest_telling_size = 32'000'000;

bool below_its_links(const Attempt& attempt) {
    return attempt.trial.operation.size >= smallest_telling_size &&
           attempt.sample.busbw < least_share_of_links * attempt.link.rate;
}

std::string_view remedy_for_path(const Attempt& attempt) {
    if (attempt.trial.team.size() > 2) return attempt.link.on_nvlink() ? remedy::fabric_reset : remedy::peer_access;
    return attempt.link.on_nvlink() ? remedy::nvlinks : remedy::peer_access;
}

Result judge_failure(const Attempt& attempt, const Circumstances& circumstances) {
    const Failure& failure = *attempt.sample.failure;
    if (attempt.passes_without_multicast)
        return fail(remedy::fabric_reset, "NVLink multicast (NVLS) is broken: passes only without it").softly();
    if (failure.fault == Fault::crash && circumstances.crashes_everywhere)
        return error("install a working NCCL", "NCCL {} on every try", failure.message);
    if (failure.fault == Fault::no_memory) return error("lower its size in gpugate.conf", "{}", failure.message);
    Result result = result_of(failure, remedy_for_path(attempt));
    result.soft = !attempt.sample.connected;
    return result;
}

Result judge_speed(const Attempt& attempt, const Circumstances& circumstances) {
    const std::string speed = format_figure(attempt.sample.busbw);
    if (!is_slow(attempt, circumstances.usual)) {
        const std::string retried = attempt.retries == 0 ? ""
                                    : attempt.earlier_failure
                                        ? ", after a retry; first: " + attempt.earlier_failure->message
                                        : ", after a retry";
        const bool worrying = attempt.earlier_failure && attempt.earlier_failure->fault != Fault::not_ready;
        return judged(worrying ? Status::warn : Status::pass, worrying ? "watch for more" : "", "{} GB/s at {}{}",
                      speed, exact_size(attempt.trial.operation.size), retried);
    }
    const bool pair = attempt.trial.team.size() == 2;
    const std::string_view remedy = !pair                      ? "check the links between the GPUs"
                                    : attempt.link.on_nvlink() ? remedy::nvlinks
                                                               : remedy::pcie_link;
    if (!attempt.floor && below_its_links(attempt))
        return warn(remedy, "{} GB/s on NVLinks that carry {}", speed, format_figure(attempt.link.rate));
    if (!attempt.floor)
        return warn(remedy, "{} GB/s where other pairs reach {}", speed, format_figure(*circumstances.usual));

    const std::string miss = describe_miss(attempt.sample.busbw, *attempt.floor, "GB/s");
    if (attempt.slow_only_once) return warn("raise the timeout", "{}, with no time to measure again", miss);
    if (circumstances.has_neighbours && !attempt.link.on_nvlink())
        return warn("check again on an idle node", "{}, beside another job", miss);
    return fail(remedy, "{}", miss).softly();
}

}  // namespace

std::optional<double> usual_speed(const std::vector<Attempt>& attempts, const Link& link) {
    // Ranks on one GPU take turns on it, so their speeds tell nothing of each other.
    if (link.route == Route::same_gpu) return std::nullopt;
    std::vector<double> speeds;
    for (const Attempt& attempt : attempts)
        if (!attempt.sample.went_wrong() && attempt.link.name() == link.name()) speeds.push_back(attempt.sample.busbw);
    if (speeds.size() < 2) return std::nullopt;
    return usual_of(std::move(speeds));
}

bool is_slow(const Attempt& attempt, std::optional<double> usual) {
    if (attempt.sample.went_wrong()) return false;
    if (attempt.floor) return attempt.sample.busbw < *attempt.floor;
    return below_its_links(attempt) || attempt.sample.busbw < least_share_of_class * usual.value_or(0);
}

void add_measurement(Attempt& attempt, const Sample& again) {
    if (const auto& failure = again.failure; failure && failure->fault != Fault::hang && again.mismatches.count == 0) {
        const bool telling = failure->is_evidence() && failure->fault != Fault::not_ready;
        const bool repeats = attempt.earlier_failure && attempt.earlier_failure->fault != Fault::not_ready;
        if (!telling || !repeats) {
            if (telling) attempt.earlier_failure = failure;
            attempt.slow_only_once = !attempt.measured_again;
            return;
        }
    }
    ++attempt.retries;
    attempt.measured_again = true;
    attempt.slow_only_once = false;
    if (again.went_wrong() || again.busbw > attempt.sample.busbw) attempt.sample = again;
}

Result judge_bandwidth(const Attempt& attempt, const Circumstances& circumstances) {
    const auto [wrong, first, bits] = attempt.sample.mismatches;
    Result result = wrong > 0 ? fail(remedy_for_path(attempt), "{}", describe_wrong_elements(wrong, first))
                    : attempt.sample.failure ? judge_failure(attempt, circumstances)
                                             : judge_speed(attempt, circumstances);
    if (attempt.passes_without_site_settings)
        result = error("correct these NCCL settings", "passes only without {}: {}", join(circumstances.site_settings),
                       result.message);
    result.unit = "GB/s";
    result.limit = attempt.floor;
    if (!attempt.sample.went_wrong()) result.value = attempt.sample.busbw;
    result.seconds = attempt.sample.seconds;
    result.retries = attempt.retries;
    result.ranks = attempt.trial.team;
    result.link = attempt.link.name();
    result.size = attempt.trial.operation.size;
    return result;
}

}  // namespace gpugate
