#pragma once

#include <vector>

#include "host/driver_files.h"
#include "run/state.h"

namespace gpugate {

struct Roster {
    std::vector<Gpu> gpus;     // those that NVML lists, then those that it has lost track of
    std::vector<Gpu> removed;  // known from an earlier boot only: perhaps taken out on purpose
};

// A GPU that leaves the bus may vanish from NVML, which then numbers the rest anew. The kernel module and earlier
// checks still know which one it was.
Roster take_roster(std::vector<Gpu> listed, const BoundGpus& bound, const std::vector<GpuRecord>& known);

}  // namespace gpugate
