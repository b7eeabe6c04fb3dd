#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/codec.h"

namespace gpugate {

struct Gpu {
    int index = -1;  // NVML's; negative, and unique in a report, for a GPU that NVML no longer lists
    std::string uuid;
    std::optional<std::string> serial;
    std::string pci_bus_id;
    std::string name;
    std::string vbios;
    std::optional<int> minor;
    std::optional<int> module_id;
    std::optional<std::string> board_part_number;
    std::vector<std::string> mig_slices;  // their UUIDs
    bool mig = false;
    bool lost = false;
    GPUGATE_FIELDS(index, uuid, serial, pci_bus_id, name, vbios, minor, module_id, board_part_number, mig_slices, mig,
                   lost)

    // "GPU 3 (serial 1650000000003)", by UUID if it has no serial and by address if it has no index.
    std::string label() const {
        const std::string place = index >= 0 ? "GPU " + std::to_string(index) : "GPU at " + pci_bus_id;
        if (serial) return place + " (serial " + *serial + ")";
        return uuid.empty() ? place : place + " (" + uuid + ")";
    }
};

// The model by which a node's profile is chosen: that of its first GPU that answers.
inline std::optional<std::string> node_model(const std::vector<Gpu>& gpus) {
    const Gpu* first = nullptr;
    for (const Gpu& gpu : gpus)
        if (!gpu.lost && !gpu.name.empty() && (first == nullptr || gpu.index < first->index)) first = &gpu;
    return first == nullptr ? std::nullopt : std::optional(first->name);
}

}  // namespace gpugate
