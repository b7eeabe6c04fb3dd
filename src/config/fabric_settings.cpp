#include "config/fabric_settings.h"

#include <climits>

namespace gpugate {

FabricFloor fabric_floor_for(const std::vector<FabricFloor>& floors, int nodes, int gpus_per_node) {
    const auto looseness = [](const FabricFloor& floor) {
        return std::pair(!floor.gpus_per_node, floor.nodes.value_or(INT_MAX));
    };
    const FabricFloor* best = nullptr;
    for (const FabricFloor& floor : floors) {
        if (floor.nodes.value_or(nodes) < nodes || floor.gpus_per_node.value_or(gpus_per_node) != gpus_per_node)
            continue;
        if (best == nullptr || looseness(floor) < looseness(*best)) best = &floor;
    }
    return best != nullptr ? *best : FabricFloor{};
}

}  // namespace gpugate
