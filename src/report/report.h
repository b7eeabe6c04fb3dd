#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/level.h"
#include "gpu/identity.h"
#include "report/result.h"

namespace gpugate {

// Who asked for a check.
enum class Hook { manual, prolog, epilog, watch };
GPUGATE_NAMES(Hook, "manual", "prolog", "epilog", "watch")

struct Job {
    std::string id;
    std::optional<std::uint32_t> uid;
    std::string user;
    std::string partition;
    int restarts = 0;
    GPUGATE_FIELDS(id, uid, user, partition, restarts)
};

// An epilog's answer to "did the hardware fail during this job?".
enum class Finding { clean, failed, unknown };
GPUGATE_NAMES(Finding, "clean", "failed", "unknown")

struct Aftermath {
    Finding finding = Finding::unknown;
    bool job_failed = false;
    std::string message;
    GPUGATE_FIELDS(finding, job_failed, message)
};

// One run of the checker, as `gpugate check --json` prints it. gpugate(1) describes the fields.
struct Report {
    int schema = 1;
    Status verdict = Status::error;
    Level level = Level::standard;
    std::string node;
    Seconds seconds{};
    std::string reason;
    std::vector<int> culprits;
    std::vector<Gpu> gpus;  // the job's
    std::vector<Result> results;

    std::string check;       // the one that `reason` is about
    std::string remedy;      // likewise
    bool soft = false;       // it failed, and every failure is soft
    bool stops_job = false;  // it failed, and not only outside the job

    std::string id;
    double time = 0;  // its start, in seconds since 1970
    Hook hook = Hook::manual;
    std::optional<Job> job;
    std::optional<Aftermath> aftermath;
    std::string boot_id;
    std::string driver;
    std::vector<Gpu> other_gpus;
    std::optional<std::uint64_t> log_sequence;  // the last kernel log record read
    std::vector<std::string> kernel_lines;      // the driver's, if it did not pass
    std::optional<std::string> log_file;        // what failed workers printed, with NCCL's log
    std::vector<std::string> notes;             // trouble that leaves the verdict alone, such as a full disk
    GPUGATE_FIELDS(schema, verdict, level, node, seconds, reason, culprits, gpus, results, check, remedy, soft,
                   stops_job, id, time, hook, job, aftermath, boot_id, driver, other_gpus, log_sequence, kernel_lines,
                   log_file, notes)

    // Among `gpus` and `other_gpus`; null if there is none.
    const Gpu* find_gpu(int index) const;
    std::string label(int index) const;
    int exit_status() const { return exit_status_of(verdict); }
};

}  // namespace gpugate
