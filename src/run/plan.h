#pragma once

#include <functional>
#include <string>
#include <vector>

#include "run/session.h"

namespace gpugate {

struct PlannedCheck {
    std::string name;
    Level level;  // as built in: above `passive`, it needs a context
    std::function<std::vector<Result>(Session&)> run;
};

// Throws Error if the order names a check that does not exist.
void validate_order(const Order& order, const Settings& settings);

// The level that order, settings and evidence call for. Before the GPUs' health is read, it takes their counters
// as unchanged.
Level choose_level(Session& session);

// The checks to run at the session's level, built-in ones first.
std::vector<PlannedCheck> plan_checks(const Session& session);

// What must be the same for an earlier pass to stand in for a new one.
std::string pass_conditions(Session& session);

}  // namespace gpugate
