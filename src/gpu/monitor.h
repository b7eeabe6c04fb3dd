#pragma once

#include "gpu/readings.h"

// Requests to the NVML worker. Each names its reply, and `perform` produces it inside the worker or throws GpuError.
namespace gpugate {

// Fault::mismatch carries the library's version as its message.
struct ReadInventory {
    using Reply = Inventory;
};
Inventory perform(const ReadInventory& request);

struct ReadUsage {
    using Reply = Usage;
    int index = 0;
    GPUGATE_FIELDS(index)
};
Usage perform(const ReadUsage& request);

struct ReadHealth {
    using Reply = Health;
    int index = 0;
    bool thorough = false;  // also what is slow to read
    GPUGATE_FIELDS(index, thorough)
};
Health perform(const ReadHealth& request);

// The part of Health that load can change: counters, memory and lost.
struct ReadErrors {
    using Reply = Health;
    int index = 0;
    GPUGATE_FIELDS(index)
};
Health perform(const ReadErrors& request);

struct ReadClocks {
    using Reply = ClockHealth;
    int index = 0;
    GPUGATE_FIELDS(index)
};
ClockHealth perform(const ReadClocks& request);

}  // namespace gpugate
