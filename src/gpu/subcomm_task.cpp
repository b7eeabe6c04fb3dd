#include <deque>

#include "gpu/deep_tasks.h"
#include "gpu/failure.h"
#include "gpu/nccl_calls.h"
#include "gpu/rank.h"

namespace gpugate {
namespace {

constexpr Bytes size = MiB;
constexpr std::array usual_collectives{Collective::all_reduce, Collective::all_gather, Collective::broadcast,
                                       Collective::reduce};

// Ways to divide the ranks. With fewer than four they stay together, since a group of one would move no data.
enum class Division { halves, alternate, whole, all_but_first };

int colour_of(Division division, int rank, int ranks) {
    if (division == Division::all_but_first) return rank == 0 ? NCCL_SPLIT_NOCOLOR : 0;
    if (division == Division::whole || ranks < 4) return 0;
    return division == Division::halves ? rank * 2 / ranks : rank % 2;
}

struct Child {
    Communicator communicator;
    int colour = 0;
};

// After an exception nothing is destroyed: that could wait for ever, and the worker is about to be killed.
class SubcommRun {
  public:
    SubcommRun(Device& device, const Communicator& parent, Word seed) : device_(device), parent_{parent}, seed_(seed) {}

    void split_and_use(Division division, ncclConfig_t* config = nullptr) {
        const Child child = split(division, config);
        for (const Collective collective : usual_collectives) enqueue(child, collective);
        finish({child});
    }

    void three_alive() {
        const std::vector children{split(Division::halves), split(Division::alternate), split(Division::whole)};
        for (const Collective collective : usual_collectives)
            for (const Child& child : children) {
                enqueue(child, collective);
                verify();
            }
        finish(children);
    }

    // Nothing is waited for until all is enqueued, as when a framework overlaps its groups.
    void interleaved() {
        const Child child = split(Division::alternate);
        for (const Collective collective : usual_collectives) {
            enqueue(parent_, collective);
            enqueue(child, collective);
        }
        finish({child});
    }

    void configured() {
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.minCTAs = 1;
        config.maxCTAs = 2;
        split_and_use(Division::halves, &config);
    }

    void non_blocking(const Invitation& invitation) {
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.blocking = 0;
        Child child{{.rank = parent_.communicator.rank, .ranks = parent_.communicator.ranks}};
        Communicator& own = child.communicator;
        NCCL(ncclCommInitRankConfig, &own.handle, own.ranks, nccl::id_of(invitation.bytes), own.rank, &config);
        own.await_call();
        for (const Collective collective : usual_collectives) enqueue(child, collective);
        finish({child});
    }

    SubcommReading reading;

  private:
    struct Pending {
        Collective collective;
        Buffer input;
        Buffer output;
        std::optional<Exchange> exchange;
    };

    // The keys reverse the order of the ranks, so that a child cannot pass for its parent.
    Child split(Division division, ncclConfig_t* config = nullptr) const {
        const auto [handle, rank, ranks] = parent_.communicator;
        Child child{.colour = colour_of(division, rank, ranks)};
        Communicator& own = child.communicator;
        for (int other = 0; other < ranks; ++other) {
            if (colour_of(division, other, ranks) != child.colour) continue;
            ++own.ranks;
            own.rank += other > rank ? 1 : 0;
        }
        NCCL(ncclCommSplit, handle, child.colour, ranks - rank, &own.handle, config);
        if ((own.handle == nullptr) != (child.colour == NCCL_SPLIT_NOCOLOR))
            throw GpuError(Fault::usage, fmt::format("ncclCommSplit ignored the colour of rank {}", rank));
        return child;
    }

    // All ranks count their calls alike, also those that stay out, so the data differs by call and by group.
    void enqueue(const Child& child, Collective collective) {
        const Word seed = scramble(seed_ + 2 * ++calls_ + static_cast<Word>(child.colour));
        if (child.communicator.handle == nullptr) return;
        Pending& call = pending_.emplace_back();
        call.collective = collective;
        call.exchange.emplace(device_, child.communicator, Operation{collective, Element::fp32, size}, seed, call.input,
                              call.output);
        call.exchange->enqueue();
        child.communicator.await_call();
    }

    void verify() {
        for (const Pending& call : pending_) {
            const Mismatches found = call.exchange.value().verify();
            if (found.count == 0 || reading.wrong) continue;
            reading.mismatches = found;
            reading.wrong = call.collective;
        }
        pending_.clear();
    }

    // The parent's all-reduce shows that it still works, and keeps any rank from leaving before all have finished.
    void finish(const std::vector<Child>& children) {
        verify();
        enqueue(parent_, Collective::all_reduce);
        verify();
        for (const auto& [child, colour] : children) {
            if (child.handle == nullptr) continue;
            NCCL(ncclCommFinalize, child.handle);
            child.await_call();
            NCCL(ncclCommDestroy, child.handle);
        }
    }

    Device& device_;
    Child parent_;
    Word seed_;
    Word calls_ = 0;
    std::deque<Pending> pending_;
};

}  // namespace

SubcommReading perform(const RunSubcommCase& request, Rank& rank) {
    SubcommRun run(rank.device.value(), rank.communicators.at(request.communicator), request.seed);
    switch (request.which) {
        case SubcommCase::split: run.split_and_use(Division::halves); break;
        case SubcommCase::three_alive: run.three_alive(); break;
        case SubcommCase::interleaved: run.interleaved(); break;
        case SubcommCase::configured: run.configured(); break;
        case SubcommCase::non_blocking: run.non_blocking(request.invitation); break;
        case SubcommCase::recreated:
            run.split_and_use(Division::alternate);
            run.split_and_use(Division::alternate);
            break;
        case SubcommCase::subset: run.split_and_use(Division::all_but_first); break;
    }
    return run.reading;
}

}  // namespace gpugate
