#pragma once

#include <memory>
#include <optional>

#include "common/units.h"

namespace gpugate {

// Host memory that the current context's GPU can reach by DMA. Throws GpuError, never one that counts against the GPU
// for want of host memory.
class PinnedMemory {
  public:
    // The node is a wish: a cpuset may forbid it, or it may be full.
    PinnedMemory(Bytes size, std::optional<int> numa_node);
    PinnedMemory(const PinnedMemory&) = delete;
    PinnedMemory& operator=(const PinnedMemory&) = delete;
    ~PinnedMemory();

    void* data() const { return memory_.get(); }
    // Where its first page is.
    std::optional<int> numa_node() const;

  private:
    struct Unmap {
        Bytes size;
        void operator()(void* memory) const;
    };
    std::unique_ptr<void, Unmap> memory_;
};

}  // namespace gpugate
