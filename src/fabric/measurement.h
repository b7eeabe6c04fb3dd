#pragma once

#include <optional>

#include "gpu/failure.h"
#include "gpu/tasks.h"

namespace gpugate::fabric {

// What came of one team's all-reduce.
struct Measurement {
    std::optional<Failure> failure;
    Mismatches mismatches;
    double busbw = 0;
    int iterations = 0;  // of the timed calls
    Seconds seconds{};   // all that it took

    bool has_speed() const { return !failure && mismatches.count == 0; }
    bool ran_out_of_time() const { return mismatches.count == 0 && failure && failure->fault == Fault::out_of_time; }
};

}  // namespace gpugate::fabric
