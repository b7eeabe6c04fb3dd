#include "host/procfs.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/text.h"

namespace gpugate {
namespace {

Path folder_of(const Path& sysroot, int pid) { return sysroot / "proc" / std::to_string(pid); }

// The job of a step daemon, whose title is "slurmstepd: [JOB.STEP]". Anyone can take that title, but not as root.
std::optional<std::string> job_of_step_daemon(const Path& folder) {
    constexpr std::string_view prefix = "slurmstepd: [";
    struct stat info {};
    if (stat(folder.c_str(), &info) != 0 || (info.st_uid != 0 && info.st_uid != geteuid())) return std::nullopt;
    // The name comes first because reading a stuck process's command line can block.
    if (read_value(folder / "comm") != "slurmstepd") return std::nullopt;
    const std::string title = read_value(folder / "cmdline").value_or("");
    if (!title.starts_with(prefix)) return std::nullopt;
    return title.substr(prefix.size(), title.find_first_of(".]", prefix.size()) - prefix.size());
}

}  // namespace

std::optional<ProcessStatus> process_status(const Path& sysroot, int pid) {
    const std::string line = read_value(folder_of(sysroot, pid) / "stat").value_or("");
    const size_t open = line.find('(');
    const size_t close = line.rfind(')');
    if (open == std::string::npos || close == std::string::npos || close < open) return std::nullopt;
    const auto fields = split(line.substr(close + 1), " ");
    if (fields.size() < 20) return std::nullopt;
    // Numbered as in proc(5).
    const auto field = [&](size_t number) { return to_integer<std::uint64_t>(fields[number - 3]).value_or(0); };
    return ProcessStatus{.name = line.substr(open + 1, close - open - 1),
                         .parent = static_cast<int>(field(4)),
                         .ended = fields[0] == "Z" && field(20) <= 1,
                         .cpu_ticks = field(14) + field(15),
                         .started = field(22)};
}

std::set<std::string> running_jobs(const Path& sysroot) {
    std::set<std::string> jobs;
    for (const Path& folder : list_folder(sysroot / "proc"))
        if (to_integer<int>(folder.filename().string()))
            if (const auto job = job_of_step_daemon(folder)) jobs.insert(*job);
    return jobs;
}

bool in_running_job(const Path& sysroot, int pid) {
    constexpr int deepest = 256;
    for (int ancestor = pid, depth = 0; ancestor > 1 && depth < deepest; ++depth) {
        if (job_of_step_daemon(folder_of(sysroot, ancestor))) return true;
        ancestor = process_status(sysroot, ancestor).value_or(ProcessStatus{}).parent;
    }
    // A process that has left its parents is still in the job's control group.
    const auto groups = split(read_value(folder_of(sysroot, pid) / "cgroup").value_or(""), "/\n");
    return std::ranges::any_of(running_jobs(sysroot), [&](const std::string& job) {
        return std::ranges::count(groups, "job_" + job) + std::ranges::count(groups, job) > 0;
    });
}

std::string boot_id(const Path& sysroot) { return read_value(sysroot / "proc/sys/kernel/random/boot_id").value_or(""); }

}  // namespace gpugate
