#include "run/aftermath.h"

#include <algorithm>

#include "report/verdict.h"

namespace gpugate {

bool job_failed(const Environment& environment) {
    const auto nonzero = [&](const char* name) {
        return lookup(environment, name).value_or("").find_first_not_of("0:") != std::string::npos;
    };
    return nonzero("SLURM_JOB_EXIT_CODE2") || nonzero("SLURM_JOB_DERIVED_EC");
}

Aftermath judge_aftermath(const Report& report, const JobStart* start, bool failed, bool log_was_whole) {
    const auto any = [&](const auto& holds) { return std::ranges::any_of(report.results, holds); };
    const auto answer = [&](Finding finding, const std::string& message) {
        return Aftermath{finding, failed, printable(message, 300)};
    };
    const std::string reason = plain_reason(report.reason);
    const bool sound_at_start = start != nullptr && start->passed;

    if (any([](const Result& result) { return result.status == Status::fail && !result.soft && !result.outside_job; }))
        return answer(
            Finding::failed,
            (sound_at_start ? "hardware failed during this job: " : "hardware is faulty after this job: ") + reason);
    if (report.stops_job) return answer(Finding::unknown, "the check after this job failed: " + reason);
    if (any([](const Result& result) { return result.status == Status::error; }) || report.verdict == Status::error)
        return answer(Finding::unknown, "the GPUs could not be checked after this job");
    if (!sound_at_start)
        return answer(Finding::unknown, start != nullptr ? "the GPUs did not pass before this attempt"
                                                         : "the GPUs were not checked before this attempt");
    const auto memory_error = std::ranges::find_if(report.results, [](const Result& result) {
        return result.check == "ecc" && result.status == Status::warn && contains(result.message, "uncorrectable");
    });
    if (memory_error != report.results.end())
        return answer(Finding::failed, fmt::format("hardware failed during this job: {} ecc {}",
                                                   report.label(memory_error->gpus.at(0)), memory_error->message));
    if (!log_was_whole ||
        any([](const Result& result) { return result.check == "xid" && result.status == Status::skip; }))
        return answer(Finding::unknown, "no fault was found, but the kernel log was not read whole");

    std::vector<int> indices(report.gpus.size());
    std::ranges::transform(report.gpus, indices.begin(), &Gpu::index);
    const auto swept = [&](int gpu) {
        return any([&](const Result& result) {
            return result.check == "memory" && result.status != Status::skip && result.gpus == std::vector{gpu};
        });
    };
    const bool tested = std::ranges::all_of(indices, swept);
    if (!tested && report.level > Level::passive)
        return answer(Finding::unknown, "no fault was logged, but not every GPU could be tested after this job");
    std::string message =
        fmt::format("GPU{} {} {}", indices.size() == 1 ? "" : "s", join(indices, ","),
                    tested ? "tested clean after this job" : "logged no hardware fault during this job");
    if (report.verdict == Status::warn) message += ", with a warning: " + reason;
    return answer(Finding::clean, message);
}

}  // namespace gpugate
