#include <deque>

#include "gpu/cuda_calls.h"
#include "gpu/deep_tasks.h"
#include "gpu/nccl_calls.h"
#include "gpu/rank.h"

namespace gpugate {
namespace {

// Makes a context current on this thread, or none, for as long as it lives.
class CurrentContext {
  public:
    explicit CurrentContext(CUcontext context) {
        CUDA(cuCtxGetCurrent, &before_);
        CUDA(cuCtxSetCurrent, context);
    }
    CurrentContext(const CurrentContext&) = delete;
    CurrentContext& operator=(const CurrentContext&) = delete;
    ~CurrentContext() { TRY_CUDA(cuCtxSetCurrent, before_); }

  private:
    CUcontext before_ = nullptr;
};

// Runs on the GPU that owns the buffer, whichever is current, and on the stream that the collective uses. Adds to what
// has been found already.
void scan(Device& device, DeviceAddress buffer, Word count, Element type, Mismatches& found) {
    CUcontext owner = nullptr;
    CUDA(cuPointerGetAttribute, static_cast<void*>(&owner), CU_POINTER_ATTRIBUTE_CONTEXT, buffer);
    const CurrentContext current(owner);
    device.launch(ScanElements{buffer, count, type, device.tally()});
    const Mismatches more = device.take_mismatches();
    if (found.count == 0)
        found = more;
    else
        found.count += more.count;
}

Word bits_to_plant(Planted planted, Element type) {
    const Word infinity = infinity_bits(type);
    if (planted == Planted::largest_finite) return infinity - 1;
    // Of the bits below the exponent, the highest makes a quiet NaN.
    return planted == Planted::infinity ? infinity : infinity | infinity >> 1;
}

// One collective of a group, and which of its buffers this rank uses.
struct Call {
    Element type = Element::fp32;
    Buffer input;
    Buffer output;
    Word sent = 0;  // elements
    Word received = 0;
    std::optional<Exchange> exchange;
};

// A buffer that is only received into, or not used at all, holds garbage: all ones, which is a NaN in every type.
void prepare(Call& call, Device& device, const Communicator& communicator, const Operation& operation, Word seed) {
    const auto [handle, rank, ranks] = communicator;
    call.type = operation.type;
    call.exchange.emplace(device, communicator, operation, seed, call.input, call.output);
    call.sent = operation.segment_elements(ranks) * static_cast<Word>(operation.input_segments(ranks));
    call.received = operation.segment_elements(ranks) * operation.output(rank, ranks, seed).size();
    if (operation.collective != Collective::broadcast || rank == 0) return;
    call.sent = 0;
    device.set_bytes(call.input.address(), call.input.size(), 0xff);
}

}  // namespace

ScanReading perform(const ScanCollectives& request, Rank& rank) {
    Device& device = rank.device.value();
    const Communicator& communicator = rank.communicators.at(request.communicator);
    std::deque<Call> calls;
    Word seed = request.seed;
    for (const Operation& operation : request.operations)
        prepare(calls.emplace_back(), device, communicator, operation, seed = scramble(seed + 1));
    if (request.planted != Planted::nothing && request.planting_rank == communicator.rank) {
        const Call& first = calls.at(0);
        const Word bits = bits_to_plant(request.planted, first.type);
        device.upload(first.input.address() + (first.sent - 1) * size_of(first.type), &bits, size_of(first.type));
    }

    // A worker may not have a context on a second GPU, so having none stands in for the wrong one being current.
    ScanReading reading;
    {
        const CurrentContext none(nullptr);
        for (const Call& call : calls) scan(device, call.input.address(), call.sent, call.type, reading.inputs);
    }
    // In a group nothing is enqueued until its end, so no output can be scanned before that.
    if (calls.size() > 1) NCCL(ncclGroupStart);
    for (const Call& call : calls) call.exchange.value().enqueue();
    if (calls.size() > 1) NCCL(ncclGroupEnd);
    communicator.finish(device);
    const CurrentContext none(nullptr);
    for (const Call& call : calls) scan(device, call.output.address(), call.received, call.type, reading.outputs);
    return reading;
}

}  // namespace gpugate
