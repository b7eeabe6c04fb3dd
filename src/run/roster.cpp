#include "run/roster.h"

#include <algorithm>

namespace gpugate {
namespace {

bool has(const std::vector<Gpu>& gpus, const Gpu& wanted) {
    return std::ranges::any_of(gpus, [&](const Gpu& gpu) {
        return (!gpu.pci_bus_id.empty() && gpu.pci_bus_id == wanted.pci_bus_id) ||
               (!gpu.uuid.empty() && gpu.uuid == wanted.uuid);
    });
}

}  // namespace

Roster take_roster(std::vector<Gpu> listed, const BoundGpus& bound, const std::vector<GpuRecord>& known) {
    Roster roster{.gpus = std::move(listed)};
    std::vector<Gpu> missing;
    for (const Gpu& gpu : bound.gpus) {
        if (has(roster.gpus, gpu)) continue;
        const auto record = std::ranges::find_if(known, [&](const GpuRecord& one) {
            return gpu.uuid.empty() ? one.gpu.pci_bus_id == gpu.pci_bus_id : one.gpu.uuid == gpu.uuid;
        });
        missing.push_back(record == known.end() ? gpu : record->gpu);
        missing.back().pci_bus_id = gpu.pci_bus_id;
        missing.back().minor = gpu.minor;
    }
    for (const GpuRecord& record : known)
        if (!bound.confined && !has(roster.gpus, record.gpu) && !has(missing, record.gpu))
            (record.seen ? missing : roster.removed).push_back(record.gpu);

    // NVML numbers by address, so the nameless entries of its list are the missing GPUs in that order.
    std::ranges::sort(missing, {}, &Gpu::pci_bus_id);
    int unlisted = 0;
    for (Gpu& gpu : missing) {
        gpu.lost = true;
        const auto nameless =
            std::ranges::find_if(roster.gpus, [](const Gpu& one) { return one.lost && one.pci_bus_id.empty(); });
        gpu.index = nameless == roster.gpus.end() ? --unlisted : nameless->index;
        (nameless == roster.gpus.end() ? roster.gpus.emplace_back() : *nameless) = gpu;
    }
    for (Gpu& gpu : roster.removed) gpu.index = --unlisted;
    return roster;
}

}  // namespace gpugate
