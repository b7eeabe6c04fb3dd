#include "config/key.h"

namespace gpugate::kind {
namespace {

std::string read_link_class(const Value& value) {
    std::string word = lower(trim(value.text()));
    const bool counted = word.starts_with("nvlink") && word[6] != '0' && to_integer<unsigned>(word.substr(6));
    if (!counted && word != "pcie" && !from_name<Route>(word))
        value.reject(fmt::format("'{}' is not one of {}, pcie, or nvlink with a link count such as nvlink18",
                                 printable(word, 40), join(all_names<Route>())));
    return word;
}

// Every kind of floor has a size and a speed. `conditions` are the keys that say where it holds.
template <class AnyFloor>
AnyFloor read_speed(const Value& value, std::vector<std::string> conditions) {
    conditions.insert(conditions.begin(), {"size", "min_busbw"});
    value.allow_only(conditions);
    AnyFloor floor;
    if (const auto* least = value.find("min_busbw")) floor.min_busbw = bandwidth().read(*least);
    if (const auto* written = value.find("size")) floor.size = floor_size().read(*written);
    return floor;
}

template <class AnyFloor>
std::string show_speed(const AnyFloor& floor, const std::string& conditions) {
    std::string text = "{ " + conditions;
    if (floor.size) text += fmt::format("size = {}; ", size().show(*floor.size));
    if (floor.min_busbw) text += fmt::format("min_busbw = {}; ", *floor.min_busbw);
    return text + "}";
}

std::string show_count(std::string_view key, std::optional<int> count) {
    return count ? fmt::format("{} = {}; ", key, *count) : "";
}

Floor read_floor(const Value& value, bool with_gpus) {
    auto floor = with_gpus ? read_speed<Floor>(value, {"link", "gpus"}) : read_speed<Floor>(value, {"link"});
    if (const auto* gpus = value.find("gpus")) floor.gpus = gpus->integer(2, 1 << 20);
    if (const auto* link = value.find("link")) floor.link = read_link_class(*link);
    return floor;
}

std::string show_floor(const Floor& floor) {
    const std::string link = floor.link.empty() ? "" : fmt::format("link = {}; ", string_literal(floor.link));
    return show_speed(floor, show_count("gpus", floor.gpus) + link);
}

FabricFloor read_fabric_floor(const Value& value, bool with_nodes) {
    auto floor = with_nodes ? read_speed<FabricFloor>(value, {"gpus_per_node", "nodes"})
                            : read_speed<FabricFloor>(value, {"gpus_per_node"});
    if (const auto* nodes = value.find("nodes")) floor.nodes = nodes->integer(1, 1 << 20);
    if (const auto* gpus = value.find("gpus_per_node")) floor.gpus_per_node = gpus->integer(1, 256);
    return floor;
}

std::string show_fabric_floor(const FabricFloor& floor) {
    return show_speed(floor, show_count("nodes", floor.nodes) + show_count("gpus_per_node", floor.gpus_per_node));
}

}  // namespace

Kind<std::vector<Floor>> floors(bool with_gpus) {
    const Kind<Floor> floor{[=](const Value& value) { return read_floor(value, with_gpus); }, show_floor};
    return distinct(
        floor, [](const Floor& entry) { return std::pair(entry.gpus, entry.link); },
        "an earlier entry has the same GPU count and link class");
}

Kind<std::vector<FabricFloor>> fabric_floors(bool with_nodes) {
    const Kind<FabricFloor> floor{[=](const Value& value) { return read_fabric_floor(value, with_nodes); },
                                  show_fabric_floor};
    return distinct(
        floor, [](const FabricFloor& entry) { return std::pair(entry.nodes, entry.gpus_per_node); },
        "an earlier entry is for the same nodes and GPUs");
}

}  // namespace gpugate::kind
