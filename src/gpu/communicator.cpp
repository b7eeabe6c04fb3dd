#include "gpu/communicator.h"

#include <thread>

#include "gpu/cuda_calls.h"
#include "gpu/nccl_calls.h"

namespace gpugate {
namespace {

DeviceAddress at_least(Buffer& buffer, Bytes size) {
    if (buffer.size() < size) {
        buffer = Buffer();
        buffer = Buffer(size);
    }
    return buffer.address();
}

}  // namespace

void Communicator::await_call() const {
    for (;;) {
        ncclResult_t state = ncclSuccess;
        NCCL(ncclCommGetAsyncError, handle, &state);
        if (state != ncclInProgress) return nccl::check(state, "a call in the background");
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
}

void Communicator::finish(Device& device) const {
    for (;;) {
        const CUresult state = TRY_CUDA(cuStreamQuery, device.stream());
        if (state != CUDA_ERROR_NOT_READY) return cuda::check(state, "a collective");
        ncclResult_t background = ncclSuccess;
        NCCL(ncclCommGetAsyncError, handle, &background);
        nccl::check(background, "a collective");
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
}

Exchange::Exchange(Device& device, const Communicator& communicator, const Operation& operation, Word seed,
                   Buffer& input, Buffer& output)
    : device_(device), communicator_(communicator), operation_(operation), seed_(seed) {
    const int ranks = communicator.ranks;
    const Bytes segment = operation.segment_size(ranks);
    input_ = at_least(input, segment * static_cast<Bytes>(operation.input_segments(ranks)));
    output_ = at_least(output, segment * static_cast<Bytes>(operation.output_segments(ranks)));

    DeviceAddress next = input_;
    for (const Contents& contents : operation.input(communicator.rank, ranks, seed)) {
        device.launch(FillElements{.buffer = next, .count = operation.segment_elements(ranks), .contents = contents});
        next += segment;
    }
    for (int i = 0; i < operation.output_segments(ranks); ++i)
        device.set_bytes(output_ + segment * static_cast<Bytes>(i), segment, 0xff);
}

void Exchange::enqueue() const {
    const auto [handle, rank, ranks] = communicator_;
    const size_t count = operation_.segment_elements(ranks);
    const ncclDataType_t type = nccl::type_of(operation_.type);
    auto* input = pointer_to<char>(input_);
    auto* output = pointer_to<char>(output_);
    auto* stream = device_.stream();
    switch (operation_.collective) {
        case Collective::all_reduce: return NCCL(ncclAllReduce, input, output, count, type, ncclSum, handle, stream);
        case Collective::all_gather: return NCCL(ncclAllGather, input, output, count, type, handle, stream);
        case Collective::reduce_scatter:
            return NCCL(ncclReduceScatter, input, output, count, type, ncclSum, handle, stream);
        case Collective::broadcast: return NCCL(ncclBroadcast, input, output, count, type, 0, handle, stream);
        case Collective::reduce: return NCCL(ncclReduce, input, output, count, type, ncclSum, 0, handle, stream);
        case Collective::send_receive:
            NCCL(ncclGroupStart);
            NCCL(ncclSend, input, count, type, (rank + 1) % ranks, handle, stream);
            NCCL(ncclRecv, output, count, type, (rank + ranks - 1) % ranks, handle, stream);
            return NCCL(ncclGroupEnd);
        case Collective::all_to_all:
            NCCL(ncclGroupStart);
            for (int peer = 0; peer < ranks; ++peer) {
                const Bytes offset = operation_.segment_size(ranks) * static_cast<Bytes>(peer);
                NCCL(ncclSend, input + offset, count, type, peer, handle, stream);
                NCCL(ncclRecv, output + offset, count, type, peer, handle, stream);
            }
            return NCCL(ncclGroupEnd);
    }
}

Mismatches Exchange::verify() const {
    const Word count = operation_.segment_elements(communicator_.ranks);
    Word offset = 0;
    for (const Contents& contents : operation_.output(communicator_.rank, communicator_.ranks, seed_)) {
        device_.launch(VerifyElements{.buffer = output_ + offset * size_of(operation_.type),
                                      .count = count,
                                      .contents = contents,
                                      .offset = offset,
                                      .tally = device_.tally()});
        offset += count;
    }
    communicator_.finish(device_);
    return device_.take_mismatches();
}

}  // namespace gpugate
