#pragma once

#include <future>
#include <map>
#include <optional>
#include <vector>

#include "gpu/communicator.h"
#include "gpu/device.h"

namespace gpugate {

// What a GPU's worker keeps between requests.
struct Rank {
    std::optional<Device> device;
    std::map<int, Communicator> communicators;
    // Kept from one collective to the next, because freeing memory stalls the GPU.
    Buffer input;
    Buffer output;
    std::future<void> loading;
    std::vector<std::future<void>> leaving;
};

}  // namespace gpugate
