#pragma once

#include "run/session.h"

namespace gpugate {

struct Checked {
    Report report;
    Settings settings;       // those that applied
    std::string worker_log;  // what failed workers printed
};

// Runs one check from start to verdict, and leaves no worker behind that can be killed. It calls no GPU library
// itself. Throws Error if the order is bad.
Checked run_check(const Config& config, const Order& order);

}  // namespace gpugate
