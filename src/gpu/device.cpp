#include "gpu/device.h"

#include <algorithm>

#include "gpu/cuda_calls.h"
#include "gpu/failure.h"

// The fatbin of kernels.cu (kernels/embed.S).
extern "C" const unsigned long long gpugate_kernels[];

namespace gpugate {

Buffer::Buffer(Bytes size) {
    auto buffer = attempt(size);
    if (!buffer) throw GpuError(Fault::no_memory, fmt::format("cannot allocate {} on the GPU", format_size(size)));
    *this = std::move(*buffer);
}

std::optional<Buffer> Buffer::attempt(Bytes size) {
    CUdeviceptr address = 0;
    const CUresult code = TRY_CUDA(cuMemAlloc, &address, std::max<Bytes>(size, 1));
    if (code == CUDA_ERROR_OUT_OF_MEMORY) return std::nullopt;
    cuda::check(code, "cuMemAlloc");
    Buffer buffer;
    buffer.memory_.reset(pointer_to<void>(address));
    buffer.size_ = size;
    return buffer;
}

void Buffer::Free::operator()(void* memory) const { TRY_CUDA(cuMemFree, reinterpret_cast<CUdeviceptr>(memory)); }

Device::Device(int ordinal) : ordinal_(ordinal) {
    CUDA(cuInit, 0);
    int version = 0;
    CUDA(cuDriverGetVersion, &version);
    if (version / 1000 < CUDA_VERSION / 1000)
        throw GpuError(Fault::library, fmt::format("the driver is for CUDA {}, and gpugate was built with CUDA {}",
                                                   version / 1000, CUDA_VERSION / 1000));
    CUDA(cuDeviceGet, &handle_, ordinal);
    CUcontext context = nullptr;
    CUDA(cuDevicePrimaryCtxRetain, &context, handle_);
    CUDA(cuCtxSetCurrent, context);
    CUDA(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    CUDA(cuModuleLoadData, &module_, gpugate_kernels);
    tally_ = Buffer(sizeof(Tally));
    const Tally none;
    upload(tally(), &none, sizeof none);
}

int Device::multiprocessors() const {
    int count = 0;
    CUDA(cuDeviceGetAttribute, &count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, handle_);
    return count;
}

int Device::major_capability() const {
    int major = 0;
    CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle_);
    return major;
}

double Device::peak_memory_bandwidth() const {
    int kilohertz = 0;
    int bits = 0;
    TRY_CUDA(cuDeviceGetAttribute, &kilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, handle_);
    TRY_CUDA(cuDeviceGetAttribute, &bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, handle_);
    // Data moves on both edges of the clock.
    return 2.0 * kilohertz * bits / 8 / 1e6;
}

bool Device::can_reach(int peer_ordinal) const {
    if (peer_ordinal == ordinal_) return true;
    CUdevice peer = 0;
    int allowed = 0;
    CUDA(cuDeviceGet, &peer, peer_ordinal);
    CUDA(cuDeviceCanAccessPeer, &allowed, handle_, peer);
    return allowed != 0;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it needs this device's context
Bytes Device::free_memory() const {
    size_t free = 0;
    size_t total = 0;
    CUDA(cuMemGetInfo, &free, &total);
    return free;
}

Bytes Device::total_memory() const {
    size_t total = 0;
    CUDA(cuDeviceTotalMem, &total, handle_);
    return total;
}

void Device::launch(const char* name, void* arguments, Word count) {
    if (count == 0) return;
    CUfunction function = nullptr;
    CUDA(cuModuleGetFunction, &function, module_, name);
    const auto blocks = static_cast<unsigned>((count + kernel_block_size - 1) / kernel_block_size);
    CUDA(cuLaunchKernel, function, blocks, 1, 1, kernel_block_size, 1, 1, 0, stream_, &arguments, nullptr);
}

void Device::set_bytes(DeviceAddress start, Bytes size, unsigned char value) {
    CUDA(cuMemsetD8Async, start, value, size, stream_);
}

void Device::synchronize() { CUDA(cuStreamSynchronize, stream_); }

void Device::upload(DeviceAddress to, const void* from, Bytes size) {
    CUDA(cuMemcpyHtoDAsync, to, from, size, stream_);
    synchronize();
}

void Device::download(void* to, DeviceAddress from, Bytes size) {
    CUDA(cuMemcpyDtoHAsync, to, from, size, stream_);
    synchronize();
}

Mismatches Device::take_mismatches() {
    Tally counted;
    download(&counted, tally(), sizeof counted);
    if (counted.wrong == 0) return {};
    const Tally none;
    upload(tally(), &none, sizeof none);
    return {.count = counted.wrong, .first = counted.first, .bits = counted.bits};
}

Stopwatch::Stopwatch(Device& device) : stream_(device.stream()) { stop(); }

void Stopwatch::stop() {
    CUevent event = nullptr;
    CUDA(cuEventCreate, &event, CU_EVENT_DEFAULT);
    marks_.emplace_back(event);
    CUDA(cuEventRecord, event, stream_);
}

Seconds Stopwatch::elapsed() const { return between(marks_.front(), marks_.back()); }

std::vector<Seconds> Stopwatch::laps() const {
    std::vector<Seconds> times(marks_.size() - 1);
    for (size_t i = 0; i < times.size(); ++i) times[i] = between(marks_[i], marks_[i + 1]);
    return times;
}

Seconds Stopwatch::between(const Event& start, const Event& stop) {
    CUDA(cuEventSynchronize, stop.get());
    float milliseconds = 0;
    CUDA(cuEventElapsedTime, &milliseconds, start.get(), stop.get());
    return Seconds(milliseconds / 1e3);
}

void Stopwatch::Destroy::operator()(CUevent_st* event) const { TRY_CUDA(cuEventDestroy, event); }

std::vector<Buffer> allocate_free_memory(Device& device, double share) {
    constexpr Bytes spare = 256 * MiB;
    constexpr Bytes page = 2 * MiB;
    const Bytes free = device.free_memory();
    Bytes wanted =
        std::min(free - std::min(free, spare), static_cast<Bytes>(static_cast<double>(free) * share)) / page * page;

    // Not all that is reported free can be had, or had in one piece.
    std::vector<Buffer> chunks;
    for (Bytes size = wanted; size >= page; size = std::min(size, wanted)) {
        if (auto chunk = Buffer::attempt(size)) {
            chunks.push_back(std::move(*chunk));
            wanted -= size;
        } else {
            size = size / 2 / page * page;
        }
    }
    if (chunks.empty())
        throw GpuError(Fault::no_memory, fmt::format("cannot allocate any of the {} that is free", format_size(free)));
    return chunks;
}

}  // namespace gpugate
