#include "fabric/agent.h"

#include "fabric/nic.h"
#include "host/driver_files.h"
#include "run/crew.h"
#include "run/nccl_environment.h"
#include "run/selection.h"

namespace gpugate::fabric {
namespace {

// Rank 0 keeps the clock of the whole run.
constexpr Seconds unlimited{1e9};
constexpr Seconds time_to_exit{3};
// Without persistence mode the driver shuts each GPU down as its last process ends, one GPU after another.
constexpr Seconds time_to_die{20};

// With the size spelt out, since a floor is dropped where sizes differ.
Limit limit_of(const std::vector<FabricFloor>& floors, const Order& order, Bytes default_size) {
    const FabricFloor floor = fabric_floor_for(floors, order.nodes, order.gpus_per_node);
    return {floor.size.value_or(default_size), floor.min_busbw};
}

class Agent {
  public:
    Agent(Post& post, const Brief& brief)
        : post_(post),
          brief_(brief),
          environment_(overlay(own_environment(), brief.config.resolve(own_environment(), "").environment)) {
        budget_.called_off = [this] { return is_called_off(); };
    }

    Reply carry_out(const Order& order) {
        number_ = order.number;
        budget_.set_limits(unlimited, order.limit, std::clamp(order.limit / 2, time_to_exit, time_to_die));
        Reply reply{.number = order.number};
        try {
            act(order, reply);
        } catch (const GpuError& problem) {
            reply.failure = problem.failure();
        } catch (const std::exception& problem) {
            reply.failure = Failure{Fault::usage, problem.what()};
        }
        if (order.step == Step::warm_up && !std::exchange(nic_sought_, true) && crew_)
            reply.nic = nic_in_log(reaper_.log() + crew_->log(ordinal_));
        return reply;
    }

  private:
    bool is_called_off() {
        while (const auto letter = post_.receive(Topic::call_off))
            called_off_ = std::max(called_off_, to_integer<int>(letter->text).value_or(0));
        return called_off_ == number_;
    }

    template <class T>
    static T value_of(Outcome<T> outcome) {
        if (outcome.failure) throw GpuError(*outcome.failure);
        return std::move(outcome.value);
    }

    template <class Request>
    auto ask_worker(const Request& request, const Order& order) {
        return value_of(crew_.value().ask_each({ordinal_}, request, {order.limit, order.starting}).at(0));
    }

    void act(const Order& order, Reply& reply) {
        const TimeCollective call = order.collective.value_or(TimeCollective{});
        switch (order.step) {
            case Step::survey: reply.survey = survey(order); break;
            case Step::open: open(order); break;
            case Step::invite: reply.invitation = ask_worker(Invite{}, order); break;
            case Step::join: ask_worker(order.join.value(), order); break;
            case Step::leave: ask_worker(Leave{call.communicator, true}, order); break;
            case Step::warm_up:
                reply.reading = ask_worker(WarmUp{call.communicator, call.operation, call.seed}, order);
                break;
            case Step::time: reply.reading = ask_worker(call, order); break;
            case Step::room: reply.free = ask_worker(ReadFreeMemory{}, order).free; break;
            case Step::sweep: reply.sweep = ask_worker(order.sweep.value(), order); break;
            default: dismiss(order.limit);
        }
    }

    std::vector<Target> select(const std::vector<Gpu>& gpus, bool confined) const {
        Environment job = own_environment();
        // A task that is bound to its own GPU is still told the numbers of all the step's.
        if (confined)
            for (const char* name : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES"}) job.erase(name);
        return select_by_environment(job, gpus, confined);
    }

    Survey survey(const Order& order) {
        auto monitor = std::make_unique<Worker>(environment_);
        const auto read = [&](const auto& request) {
            auto outcome = ask(*monitor, request, {order.limit, true}, budget_);
            if (outcome.failure && (outcome.failure->fault == Fault::hang || outcome.failure->fault == Fault::crash))
                outcome.failure->message.insert(0, "NVML ");
            if (outcome.failure && outcome.failure->fault == Fault::mismatch)
                outcome.failure->message.insert(0, "the driver's version is not its library's, ");
            return value_of(std::move(outcome));
        };
        const std::vector<Gpu> gpus = read(ReadInventory{}).gpus;
        if (gpus.empty()) throw Error("the driver lists no GPU");
        const Settings settings = brief_.config.resolve(own_environment(), gpus[0].name);
        environment_ = overlay(own_environment(), settings.environment);

        const Path sysroot = sysroot_of(environment_);
        const BoundGpus bound = bound_gpus(sysroot);
        Survey found{.unknown_gpus = static_cast<int>(std::max(bound.addresses.size(), gpus.size()) - gpus.size()),
                     .busy = settings.shared_gpus,
                     .pairs = limit_of(settings.fabric.pairs, order, default_pair_size),
                     .allreduce = limit_of(settings.fabric.allreduce, order, default_allreduce_size)};
        const auto targets = select(gpus, bound.confined);
        for (const Gpu& gpu : gpus) {
            if (gpu.lost) throw GpuError(Fault::device, gpu.label() + " is lost");
            const auto target = std::ranges::find(targets, gpu.index, &Target::index);
            if (target == targets.end()) {
                const auto processes = read(ReadUsage{gpu.index}).processes;
                found.busy = found.busy || !processes || !processes->empty();
                continue;
            }
            if (gpu.mig) throw Error("MIG is on, and NCCL cannot use its slices");
            found.busy = found.busy || target->shared;
            found.ports.push_back({gpu, nearest_nic(sysroot, gpu.pci_bus_id, bound.addresses)});
        }
        reaper_.dismiss(std::move(monitor), "");
        return found;
    }

    Environment worker_settings() const {
        Environment environment = environment_;
        if (brief_.as_nodes) {
            environment = worker_environment(environment, Level::deep);
            environment["NCCL_HOSTID"] = fmt::format("gpugate-{}", post_.rank());
        }
        drop_unusable_nccl_settings(environment);
        // Only its log says which adapter NCCL chose.
        environment["NCCL_DEBUG"] = "INFO";
        environment.emplace("NCCL_DEBUG_SUBSYS", "INIT,NET");
        return environment;
    }

    void open(const Order& order) {
        // Its last communicator may have lost a member, and then it may never exit by itself.
        if (crew_) crew_->retire(ordinal_);
        std::vector<Seat> seats;
        seats.reserve(order.devices.size());
        for (const auto& device : order.devices) seats.push_back({.device = device});
        ordinal_ = order.ordinal;
        crew_.emplace(std::move(seats), worker_settings(), true, budget_, reaper_);
        for (const auto& [rank, failure] : crew_->start({ordinal_})) throw GpuError(failure);
    }

    void dismiss(Seconds limit) {
        const Instant start = now();
        crew_.reset();
        reaper_.wait(time_to_exit);
        for (; std::ranges::any_of(reaper_.stuck(), &StuckWorker::still_there); doze(start))
            if (now() - start > limit)
                throw GpuError(Fault::hang, "a worker is stuck in the driver and cannot be killed");
    }

    Post& post_;
    const Brief& brief_;
    Environment environment_;
    Budget budget_{unlimited, unlimited, time_to_exit};
    Reaper reaper_;
    std::optional<Crew> crew_;
    int ordinal_ = 0;
    int number_ = 0;
    int called_off_ = -1;
    bool nic_sought_ = false;
};

}  // namespace

void obey(Post& post, const Brief& brief) {
    Reply hello{.node = printable(node_name(own_environment()), 255)};
    if (brief.problem) hello.failure = Failure{Fault::usage, *brief.problem};
    post.send(0, Topic::reply, encode(hello));

    Agent agent(post, brief);
    for (Instant idle_since = now();;) {
        const auto letter = post.receive(Topic::order);
        if (!letter) {
            doze(idle_since);
            continue;
        }
        const auto order = decode<Order>(letter->text);
        // After an error, this is the first that the worker hears of the end.
        if (order.step == Step::exit) return static_cast<void>(agent.carry_out(order));
        post.send(0, Topic::reply, encode(agent.carry_out(order)));
        idle_since = now();
    }
}

}  // namespace gpugate::fabric
