#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/plan.h"
#include "bench/report.h"

namespace gpugate {

// The ranks of a sweep, wherever they run.
struct BenchRanks {
    int count = 0;
    Bytes room = 0;                   // the least that any of them has: see room_for_buffers
    std::vector<std::string> places;  // for the heading
    // Has every rank perform TimeStep, and gives their readings (see make_row). It may throw, which ends the sweep.
    std::function<std::vector<StepReading>(const BenchStep&)> measure;
    bool silent = false;  // another process shows the results
};

// Plans, measures and prints, in the form that the options ask for. Gives the exit status: 1 if any element was
// wrong. Throws Error.
int run_sweep(const BenchOptions& options, const BenchRanks& ranks);

}  // namespace gpugate
