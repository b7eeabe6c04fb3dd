#pragma once

#include <vector>

#include "config/floor.h"
#include "run/session.h"
#include "run/trials.h"

namespace gpugate {

// Measures a verified all-reduce on each team, round by round, and looks again at whatever did not pass before it
// counts. One result for each team, in the order of their ranks.
std::vector<Result> measure_bandwidth(Session& session, const std::vector<std::vector<Team>>& rounds,
                                      const std::vector<Floor>& floors, Bytes default_size);

}  // namespace gpugate
