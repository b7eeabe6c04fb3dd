#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/failure.h"
#include "report/result.h"

namespace gpugate {

// One speed of one GPU, and what it is held against.
struct Figure {
    std::string label;  // "bf16"; empty if it is the check's only one
    double value = 0;
    std::optional<double> floor;
    std::optional<double> peak;
    double siblings = 0;  // what the node's other GPUs of this model reach, if it has any
};

// What one GPU did in a check that verifies data and measures speeds.
struct Workout {
    std::optional<Failure> failure;
    std::optional<Result> finding;  // wrong data, or trouble that was seen on the way
    std::vector<Figure> figures;    // the first is the one that a pass reports as its value
    std::string remark;
    std::optional<Bytes> size;
    Seconds took{};
    int retries = 0;
    std::optional<Failure> earlier_failure;
    bool slow_only_once = false;  // there was no time to measure it again

    bool has_failed() const { return failure || (finding && finding->status == Status::fail); }
};

// How a check's speeds are judged.
struct Discipline {
    std::string unit;
    std::string_view remedy;  // for a slow GPU
    double least_share_of_siblings = 0;
    int most_retries = 1;
    bool shared_path = false;  // another job can slow it
};

bool is_slow(const Figure& figure, const Discipline& discipline);

// Takes in a further measurement of a slow GPU. The better figure stands. A single failed call settles nothing, but a
// hang or wrong data does.
void add_measurement(Workout& workout, const Workout& again);

// Of a workout whose requests all succeeded. The caller sets the result's GPU.
Result judge_workout(const Workout& workout, const Discipline& discipline, bool has_neighbours);

}  // namespace gpugate
