#pragma once

#include <string>
#include <vector>

#include "gpu/identity.h"
#include "host/files.h"

// What the kernel module says under /proc/driver/nvidia, which needs no GPU library.
namespace gpugate {

struct BoundGpus {
    std::vector<Gpu> gpus;               // with an address, and perhaps a name, UUID and minor
    std::vector<std::string> addresses;  // of those, and of any that this process may not open
    // There are more, which this process may not open: it is in a container, or in a job's control group.
    bool confined = false;
};

BoundGpus bound_gpus(const Path& sysroot);
// Empty if the module is not loaded.
std::string kernel_module_version(const Path& sysroot);

}  // namespace gpugate
