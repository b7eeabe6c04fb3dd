#pragma once

#include <string>
#include <vector>

#include "bench/options.h"
#include "gpu/bench_tasks.h"

namespace gpugate {

struct BenchPlan {
    std::vector<BenchStep> steps;
    std::vector<std::string> notes;  // what differs from what was asked for
};

// The sizes that the flags ask for. Throws Error if they are too many.
std::vector<Bytes> sizes_asked_for(const BenchOptions& options);

// `room` is the memory that each rank has for its buffers. Throws Error if no size is left.
BenchPlan plan_bench(const BenchOptions& options, int ranks, Bytes room);

// The room for each of the ranks that share a GPU with this much free.
Bytes room_for_buffers(Bytes free, int ranks_on_gpu);

}  // namespace gpugate
