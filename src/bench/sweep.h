#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/plan.h"
#include "bench/report.h"
#include "gpu/failure.h"

namespace gpugate {

// The ranks of a sweep, wherever they run.
struct BenchRanks {
    int count = 0;
    Bytes room = 0;                   // the least that any of them has: see room_for_buffers
    std::vector<std::string> places;  // for the heading
    // Has every rank perform TimeStep, and gives their readings (see make_row). It may throw, which ends the sweep.
    std::function<std::vector<StepReading>(const BenchStep&)> measure;
};

// Plans, measures and prints, in the form that the options ask for. Gives the exit status: 1 if any element was
// wrong. Throws Error.
int run_sweep(const BenchOptions& options, const BenchRanks& ranks);

// How long a step may take beyond step_timeout.
Seconds time_for(const BenchStep& step);

// Whether a sweep that ends with this has failed (status 1), or could not be run (status 2).
inline bool fails_a_sweep(const Failure& failure) { return failure.is_evidence() && failure.fault != Fault::no_memory; }

}  // namespace gpugate
