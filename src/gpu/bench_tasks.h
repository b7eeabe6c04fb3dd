#pragma once

#include "gpu/tasks.h"

// The requests of a sweep over sizes.
namespace gpugate {

struct FreeMemory {
    Bytes free = 0;
    GPUGATE_FIELDS(free)
};
struct ReadFreeMemory {
    using Reply = FreeMemory;
};
FreeMemory perform(const ReadFreeMemory& request, Rank& rank);

// One size of a sweep.
struct BenchStep {
    Operation operation;
    int warm_ups = 2;
    int iterations = 1;
    int checks = 1;  // further calls, each on fresh data and verified
    GPUGATE_FIELDS(operation, warm_ups, iterations, checks)

    int calls() const { return warm_ups + iterations + checks; }
};

// One rank's times for one call.
struct StepReading {
    Seconds average{};
    Seconds fastest{};
    Seconds slowest{};
    Word wrong = 0;
    GPUGATE_FIELDS(average, fastest, slowest, wrong)
};

// The untimed calls absorb the skew between the ranks: the host does not wait between them and the timed ones.
struct TimeStep {
    using Reply = StepReading;
    int communicator = 0;
    BenchStep step;
    Word seed = 0;
    GPUGATE_FIELDS(communicator, step, seed)
};
StepReading perform(const TimeStep& request, Rank& rank);

}  // namespace gpugate
