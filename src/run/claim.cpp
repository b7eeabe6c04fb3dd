#include "run/claim.h"

#include <algorithm>
#include <thread>

#include "host/procfs.h"

namespace gpugate {
namespace {

constexpr const char* mps_server = "nvidia-cuda-mps-server";

// The kernel keeps only the first 15 characters of a process's name.
bool is_named(const std::string& name, const std::string& pattern) {
    return glob_matches(pattern, name) || (name.size() == 15 && pattern.starts_with(name));
}

Occupant identify(const Session& session, const GpuProcess& process) {
    Occupant occupant{.process = process,
                      .name = process_status(session.sysroot, process.pid).value_or(ProcessStatus{}).name};
    if (occupant.name.empty()) return occupant;
    std::vector<std::string> allowed{mps_server, "nv-hostengine", "dcgm-exporter", "nvidia-persistenced", "Xorg", "X"};
    allowed.insert(allowed.end(), session.settings.processes.allow.begin(), session.settings.processes.allow.end());
    if (in_running_job(session.sysroot, process.pid))
        occupant.kind = Occupant::Kind::job;
    else if (std::ranges::any_of(allowed, [&](const std::string& pattern) { return is_named(occupant.name, pattern); }))
        occupant.kind = Occupant::Kind::daemon;
    return occupant;
}

bool has(const NodeGpu& gpu, Occupant::Kind kind) {
    return std::ranges::count(gpu.occupants, kind, &Occupant::kind) > 0;
}

// True if nothing is left that may still go away.
bool look_at(Session& session, NodeGpu& gpu) {
    gpu.usage = session.read(ReadUsage{gpu.id.index}).value_or(Usage{});
    gpu.occupants.clear();
    // Other jobs' processes are rightly on a shared GPU, and on the other slices of a MIG one.
    if (gpu.target->shared || gpu.id.mig) return true;
    for (const auto& process : gpu.usage.processes.value_or(std::vector<GpuProcess>{}))
        gpu.occupants.push_back(identify(session, process));
    return !has(gpu, Occupant::Kind::leftover) && unexplained_memory(gpu.usage) <= session.settings.processes.max_used;
}

std::string why_unavailable(const Session& session, const NodeGpu& gpu) {
    const bool serves_mps =
        std::ranges::any_of(gpu.occupants, [](const Occupant& one) { return is_named(one.name, mps_server); });
    const bool exclusive = gpu.usage.mode == ComputeMode::exclusive;
    if (gpu.target->shared || serves_mps) return "the GPU is shared with other jobs";
    if (has(gpu, Occupant::Kind::job)) return "a running job is using the GPU";
    // With all of a GPU's slices to test, any process is on one of them.
    const bool slice_in_use = gpu.id.mig && gpu.target->slices.size() == gpu.id.mig_slices.size() &&
                              gpu.usage.processes && !gpu.usage.processes->empty();
    if (has(gpu, Occupant::Kind::leftover) || slice_in_use) return "another process is using the GPU";
    if (gpu.usage.mode == ComputeMode::prohibited) return "the GPU's compute mode is prohibited";
    if (exclusive && !gpu.occupants.empty()) return "a daemon holds the GPU, which is in exclusive mode";
    if (exclusive && session.order.ranks_per_gpu.value_or(session.settings.ranks_per_gpu) > 1)
        return "a GPU in exclusive mode takes only one rank";
    if (gpu.id.mig && gpu.target->slices.empty()) return "MIG is on, and the GPU has no slice";
    return "";
}

// In the order of the GPUs, so that two checks cannot wait for each other.
bool lock(Session& session, const NodeGpu& gpu) {
    std::vector<std::string> devices = gpu.id.mig ? gpu.target->slices : std::vector{gpu.id.uuid};
    std::ranges::sort(devices);
    const Instant start = now();
    const Seconds limit = std::min(session.settings.init_timeout, session.budget.left(true));
    bool locked = true;
    for (const auto& device : devices)
        while (locked && !session.locks.acquire(device, Seconds(0.02)))
            locked = now() - start < limit && session.budget.left(true) > Seconds(0);
    session.budget.charge_startup(now() - start);
    return locked;
}

}  // namespace

Bytes unexplained_memory(const Usage& usage) {
    if (!usage.used || !usage.processes || usage.memory_is_numa_node) return 0;
    Bytes left = *usage.used;
    for (const auto& process : *usage.processes) left -= std::min(left, process.memory.value_or(left));
    return left;
}

void release_gpus(Session& session) {
    if (session.crew) session.crew->dismiss();
    session.reaper.dismiss(std::move(session.monitor), "");
    session.reaper.wait(session.settings.step_timeout);
}

void claim_gpus(Session& session) {
    // A watch gives way to any check that raises this flag.
    if (session.order.hook != Hook::watch) session.locks.announce("wanted");
    std::vector<NodeGpu*> claimed;
    for (NodeGpu* gpu : session.job_gpus()) {
        if (!gpu->unavailable.empty()) continue;
        if (gpu->target->shared || lock(session, *gpu)) {
            claimed.push_back(gpu);
            continue;
        }
        gpu->unavailable = "another check is using the GPU";
        session.obstacles.push_back(error("wait for it to end", "{}", gpu->unavailable).on(gpu->id.index));
    }

    const Seconds grace = session.is_off("processes")
                              ? Seconds(0)
                              : std::min(session.settings.processes.grace, session.budget.left() / 2);
    const Instant deadline = now() + grace;
    for (NodeGpu* gpu : claimed) {
        while (!look_at(session, *gpu) && now() < deadline && !session.budget.exhausted())
            std::this_thread::sleep_for(Seconds(0.05));
        gpu->unavailable = why_unavailable(session, *gpu);
    }
}

}  // namespace gpugate
