#pragma once

#include "gpu/device.h"

struct ncclComm;  // NOLINT(readability-identifier-naming): NCCL's own name

// Everything here throws GpuError.
namespace gpugate {

// This rank's end of an NCCL communicator. Unless it is destroyed, the worker's exit ends it.
struct Communicator {
    ncclComm* handle = nullptr;
    int rank = 0;
    int ranks = 0;

    // On a non-blocking communicator, waits until the last call has been carried out; the next must not come earlier.
    void await_call() const;
    // Waits for the device's stream, watching for errors that NCCL meets in the background.
    void finish(Device& device) const;
};

// One collective on known data.
class Exchange {
  public:
    // Grows the buffers if they are too small, fills the input, and poisons the output, so that a collective that
    // moves nothing cannot pass.
    Exchange(Device& device, const Communicator& communicator, const Operation& operation, Word seed, Buffer& input,
             Buffer& output);

    void enqueue() const;
    // Waits, then compares every element of the output.
    Mismatches verify() const;

  private:
    Device& device_;
    Communicator communicator_;
    Operation operation_;
    Word seed_;
    DeviceAddress input_;
    DeviceAddress output_;
};

}  // namespace gpugate
