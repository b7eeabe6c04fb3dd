#pragma once

#include <functional>
#include <string>
#include <vector>

#include "checks/workout_judge.h"
#include "run/session.h"

namespace gpugate {

// Works these ranks' GPUs, and gives a workout for each. `again` is empty, or has the labels of the figures that are
// being measured a second time, for which a short form will do.
using Exercise =
    std::function<std::vector<Workout>(const std::vector<int>& ranks, const std::vector<std::string>& again)>;

// Exercises every usable GPU. What fails is tried once more, and a slow GPU is measured again, alone, before it counts.
std::vector<Result> work_out_each(Session& session, const Discipline& discipline, const Exercise& exercise);

}  // namespace gpugate
