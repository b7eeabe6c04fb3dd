#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "host/infiniband.h"
#include "host/lock.h"
#include "report/report.h"
#include "run/crew.h"
#include "run/selection.h"
#include "run/state.h"

namespace gpugate {

// What a caller asks of the supervisor.
struct Order {
    Hook hook = Hook::manual;
    std::optional<Level> level;     // in a prolog, the user's request
    std::vector<std::string> gpus;  // indices or UUIDs; none: as the environment says
    std::vector<std::string> only;
    std::optional<int> ranks_per_gpu;
    std::function<void(const std::string& check)> on_progress;
    std::function<bool()> called_off;  // see Budget
};

// A process on a GPU.
struct Occupant {
    enum class Kind { leftover, job, daemon };
    GpuProcess process;
    std::string name;  // empty if the process is gone
    Kind kind = Kind::leftover;
};

// One of the node's GPUs, and what this check has learnt of it.
struct NodeGpu {
    Gpu id;
    std::optional<Target> target;  // if it is the job's
    Usage usage;
    std::vector<Occupant> occupants;
    std::string unavailable;               // why it gets no context; empty if it may have one
    std::optional<CounterSample> earlier;  // from the last check; in an epilog, from the job's prolog
    std::optional<Health> health;          // before the active checks
    std::optional<Health> health_after;    // counters and memory, after them
    double health_time = 0;
    double health_after_time = 0;
};

// Everything that one run of the checker knows. Checks read it, ask its workers, and return results.
struct Session {
    // Reads the state and the kernel log, and calls no driver.
    Session(const Config& config, Order its_order);

    Order order;
    Environment environment;  // ours, with the settings' additions
    Settings settings;
    Path sysroot;
    Budget budget;
    Locks locks;
    Level level = Level::passive;
    Word seed;  // differs from run to run

    NodeState state;  // as the last check left it, but for the log, which is up to date
    KernelLog kernel_log;
    std::optional<std::uint64_t> news_after;  // log records after this one are news to this check
    std::vector<RdmaPort> ports;

    std::string driver;
    std::vector<NodeGpu> gpus;
    std::vector<Gpu> removed;  // see Roster
    bool confined = false;     // see BoundGpus
    bool listed = false;       // by NVML, so that `gpus` and `driver` are certain
    // Trouble that belongs to no check, such as GPUs that cannot be listed. It is reported whatever was asked for.
    std::vector<Result> obstacles;
    bool fabric_not_ready = false;

    Reaper reaper;
    std::unique_ptr<Worker> monitor;  // the NVML worker, until it fails
    std::optional<Crew> crew;
    std::vector<int> usable;  // the ranks whose GPUs passed `access`
    std::vector<Result> results;

    void apply_settings(const Config& config, const std::string& model);
    NodeGpu& gpu(int index);
    std::vector<NodeGpu*> job_gpus();
    // The usable ranks that are the first on their device.
    std::vector<int> first_ranks() const;
    bool is_off(const std::string& check) const;

    // Asks the NVML worker. Its first failure becomes an obstacle, and it is not asked again.
    template <class Request>
    std::optional<typename Request::Reply> read(const Request& request) {
        if (!monitor) return std::nullopt;
        auto outcome = ask(*monitor, request, budget.step(), budget);
        if (!outcome.failure) return std::move(outcome.value);
        lose_monitor(*outcome.failure);
        return std::nullopt;
    }
    void lose_monitor(const Failure& failure);
};

}  // namespace gpugate
