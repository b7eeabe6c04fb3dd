#include "host/driver_files.h"

#include <unistd.h>

#include <cerrno>
#include <map>

#include "common/text.h"
#include "host/pci_address.h"

namespace gpugate {

namespace {

// A control group refuses the device file, and a container, whose /dev is a tmpfs of its own, lacks it. On a host, a
// file that is missing belongs to a GPU that never started.
bool is_withheld(const Path& sysroot, int minor) {
    if (access((sysroot / "dev" / ("nvidia" + std::to_string(minor))).c_str(), R_OK) == 0) return false;
    return errno != ENOENT || contains(read_value(sysroot / "proc/mounts").value_or(""), " /dev tmpfs ");
}

}  // namespace

BoundGpus bound_gpus(const Path& sysroot) {
    BoundGpus bound;
    for (const Path& folder : list_folder(sysroot / "proc/driver/nvidia/gpus")) {
        std::map<std::string, std::string> facts;
        for (const auto& line : split(read_value(folder / "information").value_or(""), "\n"))
            if (const size_t colon = line.find(':'); colon != std::string::npos)
                facts[line.substr(0, colon)] = printable(trim(line.substr(colon + 1)));
        const auto address = pci_address(folder.filename().string());
        if (!address || facts["GPU Excluded"] == "Yes" || facts["Blacklisted"] == "Yes") continue;
        bound.addresses.push_back(*address);

        // What the driver does not know, it writes with question marks.
        const Gpu gpu{.uuid = contains(facts["GPU UUID"], "?") ? "" : facts["GPU UUID"],
                      .pci_bus_id = *address,
                      .name = facts["Model"],
                      .minor = to_integer<int>(facts["Device Minor"])};
        if (gpu.minor && is_withheld(sysroot, *gpu.minor))
            bound.confined = true;
        else
            bound.gpus.push_back(gpu);
    }
    return bound;
}

std::string kernel_module_version(const Path& sysroot) {
    for (const auto& word : split(read_value(sysroot / "proc/driver/nvidia/version").value_or(""), " \n"))
        if (contains(word, ".") && word.find_first_not_of("0123456789.") == std::string::npos) return word;
    return "";
}

}  // namespace gpugate
