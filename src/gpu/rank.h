#pragma once

#include <future>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "gpu/communicator.h"
#include "gpu/device.h"

namespace gpugate {

class Blas;
class GemmLoad;

// What a GPU's worker keeps between requests.
struct Rank {
    std::optional<Device> device;
    std::map<int, Communicator> communicators;
    // Kept from one collective to the next, because freeing memory stalls the GPU.
    Buffer input;
    Buffer output;
    Buffer shared;              // with peers
    std::vector<Buffer> swept;  // see SweepMemory::keep
    // Shared pointers, so that only gemm_tasks.cpp needs to know these types.
    std::shared_ptr<Blas> blas;
    std::shared_ptr<GemmLoad> gemm_load;
    std::future<void> loading;
    std::vector<std::future<void>> leaving;
};

}  // namespace gpugate
