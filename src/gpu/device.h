#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/units.h"
#include "gpu/kernels/all.h"
#include "gpu/tasks.h"

// NOLINTBEGIN(readability-identifier-naming): the driver's own names, to keep its header out of ours
struct CUstream_st;
struct CUmod_st;
struct CUevent_st;
// NOLINTEND(readability-identifier-naming)

// One GPU as its worker sees it. Everything here throws GpuError.
namespace gpugate {

// Memory on the GPU whose context is current.
class Buffer {
  public:
    Buffer() = default;
    explicit Buffer(Bytes size);
    // Nothing if the GPU has no room.
    static std::optional<Buffer> attempt(Bytes size);

    DeviceAddress address() const { return reinterpret_cast<DeviceAddress>(memory_.get()); }
    Bytes size() const { return size_; }

  private:
    struct Free {
        void operator()(void* memory) const;
    };
    std::unique_ptr<void, Free> memory_;
    Bytes size_ = 0;
};

// Makes the GPU's primary context, which NCCL's threads also use, current on this thread. It lasts until the worker
// exits, which is faster than destroying it.
class Device {
  public:
    explicit Device(int ordinal);

    int ordinal() const { return ordinal_; }
    CUstream_st* stream() const { return stream_; }
    int multiprocessors() const;
    int major_capability() const;
    // In GB/s, from the memory's clock and bus width; 0 if the driver does not give them.
    double peak_memory_bandwidth() const;
    // Whether it can read the memory of another visible GPU.
    bool can_reach(int peer_ordinal) const;
    Bytes free_memory() const;
    Bytes total_memory() const;

    // These enqueue work on the stream.
    template <class Kernel>
    void launch(Kernel kernel) {
        launch(kernel_name(kernel), &kernel, kernel.count);
    }
    void set_bytes(DeviceAddress start, Bytes size, unsigned char value);

    // These wait for the stream.
    void synchronize();
    void upload(DeviceAddress to, const void* from, Bytes size);
    void download(void* to, DeviceAddress from, Bytes size);

    // Where verifying kernels count.
    DeviceAddress tally() const { return tally_.address(); }
    // What they counted since the last call.
    Mismatches take_mismatches();

  private:
    void launch(const char* name, void* arguments, Word count);

    int ordinal_;
    int handle_ = 0;
    CUstream_st* stream_ = nullptr;
    CUmod_st* module_ = nullptr;
    Buffer tally_;
};

// Times, on the GPU, the work that is enqueued between its construction and stop().
class Stopwatch {
  public:
    explicit Stopwatch(Device& device);
    // Each call ends a lap.
    void stop();
    // These wait for the work.
    Seconds elapsed() const;
    std::vector<Seconds> laps() const;

  private:
    struct Destroy {
        void operator()(CUevent_st* event) const;
    };
    using Event = std::unique_ptr<CUevent_st, Destroy>;
    static Seconds between(const Event& start, const Event& stop);

    CUstream_st* stream_;
    std::vector<Event> marks_;
};

// As much as can be had of a share of the free memory, but for what the driver needs to go on working.
std::vector<Buffer> allocate_free_memory(Device& device, double share);

}  // namespace gpugate
