#include <climits>
#include <set>

#include "config/key.h"

namespace gpugate {
namespace {

using namespace kind;

FabricFloor read_floor(const Value& value, bool with_nodes) {
    std::vector<std::string> known{"gpus_per_node", "size", "min_busbw"};
    if (with_nodes) known.emplace_back("nodes");
    value.allow_only(known);
    FabricFloor floor;
    if (const auto* nodes = value.find("nodes")) floor.nodes = nodes->integer(1, 1 << 20);
    if (const auto* gpus = value.find("gpus_per_node")) floor.gpus_per_node = gpus->integer(1, 256);
    if (const auto* least = value.find("min_busbw")) floor.min_busbw = bandwidth().read(*least);
    if (const auto* written = value.find("size")) floor.size = floor_size().read(*written);
    return floor;
}

std::string show_floor(const FabricFloor& floor) {
    std::string text = "{ ";
    if (floor.nodes) text += fmt::format("nodes = {}; ", *floor.nodes);
    if (floor.gpus_per_node) text += fmt::format("gpus_per_node = {}; ", *floor.gpus_per_node);
    if (floor.size) text += fmt::format("size = {}; ", size().show(*floor.size));
    if (floor.min_busbw) text += fmt::format("min_busbw = {}; ", *floor.min_busbw);
    return text + "}";
}

Kind<std::vector<FabricFloor>> fabric_floors(bool with_nodes) {
    const auto list =
        list_of(Kind<FabricFloor>{[=](const Value& value) { return read_floor(value, with_nodes); }, show_floor});
    return {[=](const Value& value) {
                auto floors = list.read(value);
                std::set<std::pair<std::optional<int>, std::optional<int>>> seen;
                for (const FabricFloor& floor : floors)
                    if (!seen.emplace(floor.nodes, floor.gpus_per_node).second)
                        value.items()[seen.size()].reject("an earlier entry is for the same nodes and GPUs");
                return floors;
            },
            list.show};
}

}  // namespace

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

std::vector<Key> fabric_keys() {
    return {
        key("fabric.timeout", SETTING(fabric.timeout), duration(Seconds(0.1))),
        key("fabric.pairs", SETTING(fabric.pairs), fabric_floors(false)),
        key("fabric.allreduce", SETTING(fabric.allreduce), fabric_floors(true)),
        key("fabric.min_share", SETTING(fabric.min_share), share()),
        key("fabric.max_requeues", SETTING(fabric.max_requeues), integer(0, 1000)),
    };
}

}  // namespace gpugate
