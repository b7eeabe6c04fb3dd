#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/collective.h"

// Requests to a GPU's worker. Each names its reply, and `perform` produces it inside the worker or throws GpuError.
namespace gpugate {

// What a worker keeps between requests (gpu/rank.h).
struct Rank;

struct Done {};

struct Mismatches {
    Word count = 0;
    Word first = 0;
    Word bits = 0;
    GPUGATE_FIELDS(count, first, bits)
};

// Always the first request.
struct OpenDevice {
    using Reply = Done;
    int ordinal = 0;  // in CUDA_VISIBLE_DEVICES
    bool load_nccl = false;
    GPUGATE_FIELDS(ordinal, load_nccl)
};
Done perform(const OpenDevice& request, Rank& rank);

struct AnswerReading {
    int multiprocessors = 0;
    int reached = 0;
    std::vector<int> wrong;  // the multiprocessors that gave a wrong answer
    GPUGATE_FIELDS(multiprocessors, reached, wrong)
};
struct ComputeKnownAnswer {
    using Reply = AnswerReading;
    Word seed = 0;
    GPUGATE_FIELDS(seed)
};
AnswerReading perform(const ComputeKnownAnswer& request, Rank& rank);

struct SweepReading {
    Bytes total = 0;
    Bytes free = 0;
    Bytes swept = 0;
    Seconds time{};  // on the GPU, to write and to verify
    Mismatches mismatches;
    GPUGATE_FIELDS(total, free, swept, time, mismatches)
};
struct SweepMemory {
    using Reply = SweepReading;
    Word seed = 0;
    double share = 1;   // of the free memory
    bool keep = false;  // until the next request; if the worker exits instead, that frees it sooner
    GPUGATE_FIELDS(seed, share, keep)
};
SweepReading perform(const SweepMemory& request, Rank& rank);

// The ranks of a communicator meet through an invitation, which one of them makes.
struct Invitation {
    std::vector<unsigned char> bytes;
    GPUGATE_FIELDS(bytes)
};
struct Invite {
    using Reply = Invitation;
};
Invitation perform(const Invite& request, Rank& rank);

struct Join {
    using Reply = Done;
    int communicator = 0;  // the number by which later requests name it
    Invitation invitation;
    int rank = 0;
    int ranks = 0;
    GPUGATE_FIELDS(communicator, invitation, rank, ranks)
};
Done perform(const Join& request, Rank& rank);

// Destroys a communicator in the background. With `wait`, replies only when all that were left are gone.
struct Leave {
    using Reply = Done;
    std::optional<int> communicator;
    bool wait = false;
    GPUGATE_FIELDS(communicator, wait)
};
Done perform(const Leave& request, Rank& rank);

struct CollectiveReading {
    Seconds each{};
    Mismatches mismatches;  // in elements
    GPUGATE_FIELDS(each, mismatches)
};

// Connects, then gives a rough time by the host's clock. Verified.
struct WarmUp {
    using Reply = CollectiveReading;
    int communicator = 0;
    Operation operation;
    Word seed = 0;
    GPUGATE_FIELDS(communicator, operation, seed)
};
CollectiveReading perform(const WarmUp& request, Rank& rank);

// Enqueues an untimed call, which absorbs the skew between the ranks, then the timed ones. Verified.
struct TimeCollective {
    using Reply = CollectiveReading;
    int communicator = 0;
    Operation operation;
    Word seed = 0;
    int iterations = 1;
    GPUGATE_FIELDS(communicator, operation, seed, iterations)
};
CollectiveReading perform(const TimeCollective& request, Rank& rank);

}  // namespace gpugate
