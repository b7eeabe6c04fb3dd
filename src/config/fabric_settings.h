#pragma once

#include <optional>
#include <vector>

#include "common/units.h"

namespace gpugate {

// One entry of `fabric.pairs` or `fabric.allreduce`: the size to measure at, and the least bus bandwidth at that size.
struct FabricFloor {
    std::optional<int> nodes;  // it holds for allocations of up to this many
    std::optional<int> gpus_per_node;
    std::optional<Bytes> size;
    std::optional<double> min_busbw;
};

// For gpugate-fabric. gpugate.conf(5) describes each.
struct FabricSettings {
    Seconds timeout{120};
    std::vector<FabricFloor> pairs;
    std::vector<FabricFloor> allreduce;
    double min_share = 0.6;
    int max_requeues = 3;
};

// The entry that fits most closely, or an empty one. Bus bandwidth does not rise with the node count, so the floor of
// a larger allocation is safe for a smaller one.
FabricFloor fabric_floor_for(const std::vector<FabricFloor>& floors, int nodes, int gpus_per_node);

}  // namespace gpugate
