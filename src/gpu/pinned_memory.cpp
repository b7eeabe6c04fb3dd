#include "gpu/pinned_memory.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

#include "gpu/cuda_calls.h"
#include "gpu/failure.h"

namespace gpugate {
namespace {

void prefer_node(void* memory, Bytes size, size_t node) {
    constexpr size_t bits = 8 * sizeof(unsigned long);
    std::vector<unsigned long> mask(node / bits + 1);
    mask.back() = 1UL << (node % bits);
    // The kernel reads one bit fewer than it is told.
    syscall(SYS_mbind, memory, size, MPOL_PREFERRED, mask.data(), mask.size() * bits + 1, 0);
}

}  // namespace

// The driver's own allocator takes memory near the calling CPU, which need not be near the GPU.
PinnedMemory::PinnedMemory(Bytes size, std::optional<int> numa_node) : memory_(nullptr, Unmap{size}) {
    const auto refuse = [&](const std::string& why) {
        return GpuError(Fault::usage, fmt::format("cannot pin {} of host memory: {}", format_size(size), why));
    };
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw refuse(errno_text());  // NOLINT(performance-no-int-to-ptr)
    memory_.reset(memory);
    madvise(memory, size, MADV_HUGEPAGE);
    if (numa_node) prefer_node(memory, size, static_cast<size_t>(*numa_node));
    const CUresult code = TRY_CUDA(cuMemHostRegister, memory, size, 0);
    if (code == CUDA_ERROR_OUT_OF_MEMORY) throw refuse("out of memory");
    cuda::check(code, "cuMemHostRegister");
}

PinnedMemory::~PinnedMemory() { TRY_CUDA(cuMemHostUnregister, data()); }

std::optional<int> PinnedMemory::numa_node() const {
    int node = 0;
    if (syscall(SYS_get_mempolicy, &node, nullptr, 0, data(), MPOL_F_NODE | MPOL_F_ADDR) != 0) return std::nullopt;
    return node;
}

void PinnedMemory::Unmap::operator()(void* memory) const { munmap(memory, size); }

}  // namespace gpugate
