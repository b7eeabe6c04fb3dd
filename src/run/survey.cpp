#include "run/survey.h"

#include <algorithm>

#include "run/muster.h"
#include "run/roster.h"

namespace gpugate {
namespace {

// True if a worker of an earlier check is still stuck in the driver. Another would only queue behind it.
bool driver_is_stuck(Session& session) {
    std::erase_if(session.state.stuck, [](const StuckWorker& worker) { return !worker.still_there(); });
    return !session.state.stuck.empty();
}

void ask_for_inventory(Session& session) {
    session.reaper.kill(std::move(session.monitor), "");
    session.monitor = std::make_unique<Worker>(session.environment);
    session.monitor->send(to_message(ReadInventory{}));
}

// A crash or a failed call must repeat to count.
Outcome<Inventory> await_inventory(Session& session) {
    const auto await = [&] {
        return read_outcome<ReadInventory>(
            await_replies({{session.monitor.get()}}, session.budget.startup(), session.budget).at(0));
    };
    Outcome<Inventory> outcome = await();
    if (!outcome.failure || (outcome.failure->fault != Fault::crash && outcome.failure->fault != Fault::device))
        return outcome;
    ask_for_inventory(session);
    return await();
}

// Without NVML, the kernel module and earlier checks still name the GPUs.
std::vector<Gpu> presumed_gpus(const Session& session, const BoundGpus& bound) {
    std::vector<Gpu> gpus = take_roster({}, bound, session.state.gpus).gpus;
    int index = 0;
    for (Gpu& gpu : gpus) {
        gpu.index = index++;
        gpu.lost = false;
    }
    return gpus;
}

// A machine that has no driver is broken only if it is meant to have GPUs.
bool gpus_are_expected(const Session& session) {
    return session.order.hook != Hook::manual || session.settings.expect.gpus || !session.state.gpus.empty() ||
           lookup(session.environment, "SLURM_JOB_GPUS");
}

void note_failed_inventory(Session& session, Failure failure) {
    if (failure.fault == Fault::mismatch)
        failure.message = fmt::format("driver {} and library {} differ", session.driver, failure.message);
    if (failure.fault == Fault::no_driver && !gpus_are_expected(session)) failure.fault = Fault::usage;
    session.lose_monitor(failure);
    // A package upgrade does this to every node at once.
    session.obstacles.back().soft = failure.fault == Fault::mismatch;
}

void mark_targets(Session& session, const std::vector<Gpu>& gpus) {
    const auto targets = session.order.gpus.empty() ? select_by_environment(session.environment, gpus, session.confined)
                                                    : select_named(session.order.gpus, gpus);
    for (Target target : targets) {
        target.shared = target.shared || session.settings.shared_gpus;
        session.gpu(target.index).target = target;
    }
}

// Starting CUDA takes longer than anything else, and needs only the GPUs' UUIDs. So it begins beside NVML, on what
// the kernel module says. The workers make no context until NVML has confirmed that, and the GPUs are claimed.
void start_cuda_early(Session& session, const BoundGpus& bound) {
    const std::vector<Gpu> gpus = presumed_gpus(session, bound);
    for (const Gpu& gpu : gpus) session.gpus.push_back({.id = gpu});
    session.driver = kernel_module_version(session.sysroot);
    try {
        mark_targets(session, gpus);
        const auto is_plain = [](const NodeGpu* gpu) { return !gpu->id.uuid.empty() && !gpu->target->shared; };
        if (std::ranges::all_of(session.job_gpus(), is_plain)) muster(session);
        if (session.crew) session.crew->stand_by();
    } catch (const Error&) {
        // Only time is lost: the choice that counts is made, and reported, with NVML's list.
        session.crew.reset();
    }
    session.gpus.clear();
}

void select_targets(Session& session, const std::vector<Gpu>& gpus) {
    try {
        mark_targets(session, gpus);
    } catch (const Error& problem) {
        session.obstacles.push_back(error(session.order.gpus.empty() ? "check gres.conf, or name them with --gpus" : "",
                                          "cannot tell which GPUs to check: {}", problem.what()));
    }
}

}  // namespace

void survey(Session& session, const Config& config) {
    const bool stuck = driver_is_stuck(session);
    if (!stuck) {
        ask_for_inventory(session);
        start_cuda_early(session, bound_gpus(session.sysroot));
    }
    const Outcome<Inventory> inventory = stuck ? Outcome<Inventory>{} : await_inventory(session);
    // Read again, because NVML loads the driver and makes its device files if nothing has yet.
    const BoundGpus bound = bound_gpus(session.sysroot);
    const bool listed = session.listed = !stuck && !inventory.failure;
    Roster roster =
        listed ? take_roster(inventory.value.gpus, bound, session.state.gpus) : Roster{presumed_gpus(session, bound)};
    session.driver = listed ? inventory.value.driver : kernel_module_version(session.sysroot);
    session.confined = bound.confined;
    session.removed = std::move(roster.removed);
    if (const auto model = node_model(roster.gpus)) session.apply_settings(config, *model);

    if (inventory.failure) note_failed_inventory(session, *inventory.failure);
    if (listed && roster.gpus.empty())
        session.obstacles.push_back(judged(gpus_are_expected(session) ? Status::fail : Status::error,
                                           "check the kernel log", "the driver finds no GPU"));

    const bool cuda_may_work = listed || (inventory.failure && inventory.failure->fault == Fault::mismatch);
    for (const Gpu& gpu : roster.gpus) {
        session.gpus.push_back({.id = gpu});
        if (!cuda_may_work || gpu.uuid.empty()) session.gpus.back().unavailable = "the driver does not answer";
        if (gpu.lost) session.gpus.back().unavailable = "the GPU is lost";
    }
    if (!roster.gpus.empty()) select_targets(session, roster.gpus);
}

void read_health(Session& session) {
    for (NodeGpu& gpu : session.gpus) {
        if (gpu.id.lost) continue;
        gpu.health = session.read(ReadHealth{gpu.id.index, gpu.target && session.level == Level::deep});
        gpu.health_time = unix_time();
        if (gpu.health && gpu.health->lost) {
            gpu.id.lost = true;
            gpu.health.reset();
        }
    }
    session.ports = rdma_ports(session.sysroot);
}

}  // namespace gpugate
