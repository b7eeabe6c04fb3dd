#include "history/hindsight.h"

#include <algorithm>

#include "history/dates.h"
#include "report/remedy.h"
#include "report/verdict.h"

namespace gpugate {
namespace {

// A wrong VBIOS or a driver that is not loaded also outlasts a reboot, and needs no screwdriver.
bool may_be_hardware(const Result& result) {
    if (result.remedy == remedy::replace || (result.soft && !result.value)) return false;
    return result.scope != Scope::node || contains(result.remedy, "power-cycle") || result.remedy == remedy::reboot ||
           result.remedy == remedy::fabric_reset;
}

}  // namespace

std::vector<Result> judge_past(const RunRecord& run, const std::map<int, std::vector<Baseline>>& baselines,
                               const std::vector<Episode>& episodes, const HistorySettings& settings) {
    std::vector<Result> warnings;
    const std::vector<GpuSpeed> speeds = speeds_of(run);
    for (const Gpu& gpu : run.gpus) {
        const auto known = baselines.find(gpu.index);
        if (known != baselines.end())
            for (const Baseline& baseline : advance_baselines(known->second, speeds, gpu))
                if (baseline.has_drifted(settings.drift))
                    warnings.push_back(warn("run a deep check", "{} has drifted to {} {} from its own {}",
                                            baseline.metric, format_figure(baseline.recent.back()), baseline.unit,
                                            format_figure(baseline.best))
                                           .on(gpu.index));
        if (const int faults = count_faults(episodes, tracking_name(run, gpu));
            settings.flaps > 0 && faults >= settings.flaps)
            warnings.push_back(warn("inspect the hardware", "failed and recovered {} times in {}", faults,
                                    format_span(settings.window))
                                   .on(gpu.index));
    }
    for (Result& warning : warnings) warning.check = "history";
    return warnings;
}

void escalate_recurring(Report& report, const std::vector<Episode>& episodes) {
    for (const Offence& offence : offences_of(report)) {
        const std::string gpu = offence.gpu != nullptr ? tracking_name(report, *offence.gpu) : "";
        if (std::ranges::none_of(episodes, [&](const Episode& episode) {
                return episode.gpu == gpu && episode.check == offence.check && episode.boot_id != report.boot_id;
            }))
            continue;
        for (Result& result : report.results)
            if (result.status == Status::fail && result.check == offence.check && may_be_hardware(result) &&
                (offence.gpu == nullptr || std::ranges::count(result.gpus, offence.gpu->index) > 0))
                result.remedy = inspection_remedy;
    }
}

Report with_hindsight(Report report, Ledger& ledger, const HistorySettings& settings) {
    if (report.verdict == Status::error) return report;
    const std::vector<Episode> episodes = ledger.episodes(report.time - settings.window.count());
    if (report.verdict == Status::fail) {
        escalate_recurring(report, episodes);
    } else {
        const RunRecord run = fold(report);
        std::map<int, std::vector<Baseline>> baselines;
        if (!speeds_of(run).empty())
            for (const Gpu& gpu : run.gpus) baselines[gpu.index] = ledger.baselines(tracking_name(run, gpu));
        for (Result& warning : judge_past(run, baselines, episodes, settings))
            report.results.push_back(std::move(warning));
    }
    conclude(report);
    return report;
}

}  // namespace gpugate
