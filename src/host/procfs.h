#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "host/files.h"

namespace gpugate {

struct ProcessStatus {
    std::string name;
    int parent = 0;
    bool ended = false;  // a zombie with no thread left
    std::uint64_t cpu_ticks = 0;
    std::uint64_t started = 0;  // tells a process from a later one with the same id
};

std::optional<ProcessStatus> process_status(const Path& sysroot, int pid);

// The ids of the Slurm jobs that have a step running on this node.
std::set<std::string> running_jobs(const Path& sysroot);
// Whether a process belongs to such a job. Only what the kernel says counts: a user can forge an environment.
bool in_running_job(const Path& sysroot, int pid);

std::string boot_id(const Path& sysroot);

}  // namespace gpugate
