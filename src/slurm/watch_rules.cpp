#include "slurm/watch_rules.h"

#include <algorithm>

#include "history/dates.h"

namespace gpugate {
namespace {

const Gpu* find_same(const Report& report, const Gpu& gpu) {
    for (const auto* list : {&report.gpus, &report.other_gpus})
        if (const auto found = std::ranges::find(*list, gpu.uuid, &Gpu::uuid); found != list->end()) return &*found;
    return nullptr;
}

// The result in `latest` that shows a failure not to be gone, or not to have been looked for.
std::optional<std::string> still_in_doubt(const Result& failure, const Report& latest) {
    bool passed = false;
    for (const Result& result : latest.results) {
        if (result.check != failure.check) continue;
        // `inventory` also warns of things, such as persistence mode, that it never fails for.
        if (result.status == Status::pass || (result.status == Status::warn && result.check == "inventory"))
            passed = true;
        else if (result.status != Status::skip ||
                 std::ranges::find_first_of(result.gpus, failure.gpus) != result.gpus.end())
            return fmt::format("{} did not pass: {}", result.check, result.message);
    }
    return passed ? std::nullopt : std::optional(failure.check + ", which failed, did not run");
}

}  // namespace

bool is_drained_for(const NodeRow& node, const Report& cause) {
    const std::string reason(trim(cause.reason));
    if (!node.drained() || reason.empty() || !node.reason.starts_with(reason)) return false;
    // Slurm adds these to a reason when the node is restarted, as it is for most repairs.
    std::string added = lower(node.reason.substr(reason.size()));
    for (const char* remark : {" : reboot issued", " : reboot complete", " : reboot asap",
                               " : node unexpectedly rebooted", " : not responding"})
        added = replace_all(added, remark, "");
    return added.empty();
}

bool has_new_gpu(const Report& cause, const Report& latest) {
    return std::ranges::any_of(latest.gpus, [&](const Gpu& gpu) { return find_same(cause, gpu) == nullptr; });
}

std::optional<std::string> why_not_cured(const Report& cause, const Report& latest) {
    if (latest.verdict > Status::warn) return plain_reason(latest.reason);
    if (latest.level < cause.level)
        return fmt::format("it failed a {} check, and this one was {}", name(cause.level), name(latest.level));
    if (has_new_gpu(cause, latest) && latest.level < Level::deep) return "a new GPU needs a deep check";
    const size_t had = cause.gpus.size() + cause.other_gpus.size();
    if (const size_t has = latest.gpus.size() + latest.other_gpus.size(); has < had)
        return fmt::format("it has {} of its {} GPUs", has, had);
    for (const Result& result : latest.results)
        if (result.check == "access" && result.status == Status::skip) return "a GPU was not tested: " + result.message;
    for (const Result& failure : cause.results)
        if (auto doubt = failure.status == Status::fail ? still_in_doubt(failure, latest) : std::nullopt) return doubt;
    return std::nullopt;
}

std::optional<std::string> repeat_offender(const Report& latest, const std::vector<Episode>& episodes,
                                           const HistorySettings& settings) {
    std::vector<std::pair<std::string, std::string>> parts{{"", "the node"}};
    for (const Gpu& gpu : latest.gpus) parts.emplace_back(tracking_name(latest, gpu), gpu.label());
    for (const auto& [tracked, label] : parts)
        if (const int faults = count_faults(episodes, tracked); faults > settings.resume_faults)
            return fmt::format("{} is a repeat offender, with {} faults in {}", label, faults,
                               format_span(settings.window));
    return std::nullopt;
}

}  // namespace gpugate
