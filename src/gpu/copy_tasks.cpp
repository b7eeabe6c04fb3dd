#include <algorithm>
#include <cstring>

#include "gpu/cuda_calls.h"
#include "gpu/deep_tasks.h"
#include "gpu/pinned_memory.h"
#include "gpu/rank.h"

namespace gpugate {
namespace {

// The first copy of a series is slower than the rest, and the median leaves it out.
constexpr int host_copies = 9;
constexpr int peer_copies = 5;

Seconds median(std::vector<Seconds> times) {
    std::ranges::sort(times);
    return times.at(times.size() / 2);
}

Bytes whole_cells(Bytes size) { return size / sizeof(Cell) * sizeof(Cell); }

void fill(Device& device, const Buffer& buffer, Word seed) {
    device.launch(WriteSweep{buffer.address(), buffer.size() / sizeof(Cell), 0, seed});
}

Mismatches verify(Device& device, const Buffer& buffer, Word seed) {
    device.launch(VerifySweep{buffer.address(), buffer.size() / sizeof(Cell), 0, seed, device.tally()});
    return device.take_mismatches();
}

bool holds_pattern_at(const PinnedMemory& host, Word position, Word seed) {
    const Cell found = static_cast<const Cell*>(host.data())[position / sizeof(Cell)];
    const Cell expected = sweep_pattern(whole_cells(position), seed);
    return found.low == expected.low && found.high == expected.high;
}

// Another worker's buffer, mapped into this one. Unlike a context on the peer, this is allowed in exclusive mode.
class PeerMemory {
  public:
    explicit PeerMemory(const SharedBuffer& source) {
        CUipcMemHandle handle{};
        if (source.handle.size() != sizeof handle) throw Error("the handle of a peer's buffer is damaged");
        std::memcpy(&handle, source.handle.data(), sizeof handle);
        const CUresult code = TRY_CUDA(cuIpcOpenMemHandle, &address_, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        // Over PCIe a GPU takes only eight peers.
        if (code == CUDA_ERROR_PEER_ACCESS_UNSUPPORTED || code == CUDA_ERROR_TOO_MANY_PEERS)
            address_ = 0;
        else
            cuda::check(code, "cuIpcOpenMemHandle");
    }
    PeerMemory(const PeerMemory&) = delete;
    PeerMemory& operator=(const PeerMemory&) = delete;
    ~PeerMemory() {
        if (address_ != 0) TRY_CUDA(cuIpcCloseMemHandle, address_);
    }

    // 0 if the driver allows no access.
    CUdeviceptr address() const { return address_; }

  private:
    CUdeviceptr address_ = 0;
};

}  // namespace

// The data goes there and back, and the GPU compares it: a CPU would take longer than all the copies.
HostCopyReading perform(const CopyWithHost& request, Rank& rank) {
    Device& device = rank.device.value();
    const Buffer buffer(whole_cells(request.size));
    const PinnedMemory host(buffer.size(), request.numa_node);
    HostCopyReading reading;
    std::vector<Seconds> to_host;
    std::vector<Seconds> to_gpu;
    for (int i = 0; i < host_copies && reading.mismatches.count == 0; ++i) {
        const Word seed = scramble(request.seed + static_cast<Word>(i));
        fill(device, buffer, seed);
        Stopwatch stopwatch(device);
        CUDA(cuMemcpyDtoHAsync, host.data(), buffer.address(), buffer.size(), device.stream());
        stopwatch.stop();
        device.set_bytes(buffer.address(), buffer.size(), 0xff);
        stopwatch.stop();
        CUDA(cuMemcpyHtoDAsync, buffer.address(), host.data(), buffer.size(), device.stream());
        stopwatch.stop();
        reading.mismatches = verify(device, buffer, seed);
        if (reading.mismatches.count > 0)
            reading.spoilt_to_host = !holds_pattern_at(host, reading.mismatches.first, seed);
        const std::vector<Seconds> laps = stopwatch.laps();
        to_host.push_back(laps.front());
        to_gpu.push_back(laps.back());
    }
    reading.to_host = median(to_host);
    reading.to_gpu = median(to_gpu);
    reading.numa_node = host.numa_node();
    return reading;
}

SharedBuffer perform(const ShareBuffer& request, Rank& rank) {
    Device& device = rank.device.value();
    rank.shared = Buffer();
    if (request.size == 0) return {};
    rank.shared = Buffer(whole_cells(request.size));
    fill(device, rank.shared, request.seed);
    device.synchronize();
    CUipcMemHandle handle{};
    CUDA(cuIpcGetMemHandle, &handle, rank.shared.address());
    return {
        {std::begin(handle.reserved), std::end(handle.reserved)}, device.ordinal(), rank.shared.size(), request.seed};
}

PeerCopyReading perform(const CopyFromPeer& request, Rank& rank) {
    Device& device = rank.device.value();
    const SharedBuffer& source = request.source;
    if (!device.can_reach(source.ordinal)) return {};
    const PeerMemory peer(source);
    if (peer.address() == 0) return {};

    const Buffer copy(source.size);
    PeerCopyReading reading{.reachable = true};
    std::vector<Seconds> times;
    for (int i = 0; i < peer_copies && reading.mismatches.count == 0; ++i) {
        device.set_bytes(copy.address(), copy.size(), 0xff);
        Stopwatch stopwatch(device);
        CUDA(cuMemcpyDtoDAsync, copy.address(), peer.address(), copy.size(), device.stream());
        stopwatch.stop();
        reading.mismatches = verify(device, copy, source.seed);
        times.push_back(stopwatch.elapsed());
    }
    reading.each = median(times);
    return reading;
}

}  // namespace gpugate
