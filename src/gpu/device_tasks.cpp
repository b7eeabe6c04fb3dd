#include <algorithm>

#include "gpu/cuda_calls.h"
#include "gpu/failure.h"
#include "gpu/nccl_calls.h"
#include "gpu/rank.h"

namespace gpugate {

Done perform(const OpenDevice& request, Rank& rank) {
    CUDA(cuInit, 0);
    int count = 0;
    CUDA(cuDeviceGetCount, &count);
    // CUDA stops at the first name that it does not know, so a later GPU is hidden through no fault of its own.
    if (count <= request.ordinal)
        throw GpuError(count == request.ordinal ? Fault::device : Fault::usage,
                       count == request.ordinal ? "NVML lists this GPU, but CUDA does not"
                                                : "hidden from CUDA by an earlier GPU that CUDA does not list");
    // NCCL loads while the driver makes the context. If it cannot, the first request that needs it says so.
    if (request.load_nccl) rank.loading = std::async(std::launch::async, [] { nccl::library(); });
    rank.device.emplace(request.ordinal);
    return {};
}

AnswerReading perform(const ComputeKnownAnswer& request, Rank& rank) {
    Device& device = rank.device.value();
    std::vector<KnownAnswer::Sum> sums(KnownAnswer::most_multiprocessors);
    const Buffer on_device(sums.size() * sizeof sums[0]);
    device.upload(on_device.address(), sums.data(), on_device.size());

    // Blocks cannot be placed, but the GPU deals them out in turn: several for each multiprocessor reach them all.
    AnswerReading reading{.multiprocessors = device.multiprocessors()};
    const Word blocks = 8 * static_cast<Word>(reading.multiprocessors);
    const KnownAnswer kernel{.sums = on_device.address(),
                             .count = blocks * kernel_block_size,
                             .seed = request.seed,
                             .multiprocessors = static_cast<unsigned>(reading.multiprocessors)};
    device.launch(kernel);
    Word per_block = 0;
    for (Word lane = 0; lane < kernel_block_size; ++lane) per_block += kernel.answer(lane);
    device.download(sums.data(), on_device.address(), on_device.size());

    Word items = 0;
    for (size_t i = 0; i < sums.size(); ++i) {
        items += sums[i].items;
        reading.reached += sums[i].items > 0 ? 1 : 0;
        if (sums[i].answers != sums[i].items / kernel_block_size * per_block)
            reading.wrong.push_back(static_cast<int>(i));
    }
    if (items != kernel.count)
        throw GpuError(Fault::device, fmt::format("{} of a kernel's {} threads ran", items, kernel.count));
    return reading;
}

SweepReading perform(const SweepMemory& request, Rank& rank) {
    Device& device = rank.device.value();
    SweepReading reading{.total = device.total_memory(), .free = device.free_memory()};
    std::vector<Buffer> chunks = allocate_free_memory(device, request.share);

    // All is written before any is read, so that the reads come from memory and not from the cache.
    Stopwatch stopwatch(device);
    for (const Buffer& chunk : chunks) {
        device.launch(WriteSweep{chunk.address(), chunk.size() / sizeof(Cell), reading.swept, request.seed});
        reading.swept += chunk.size();
    }
    Bytes offset = 0;
    for (const Buffer& chunk : chunks) {
        device.launch(VerifySweep{chunk.address(), chunk.size() / sizeof(Cell), offset, request.seed, device.tally()});
        offset += chunk.size();
    }
    stopwatch.stop();
    reading.time = stopwatch.elapsed();
    reading.mismatches = device.take_mismatches();
    if (request.keep) rank.swept = std::move(chunks);
    return reading;
}

}  // namespace gpugate
