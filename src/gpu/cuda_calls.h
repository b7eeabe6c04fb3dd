#pragma once

#include <cuda.h>

#include "gpu/library.h"

// Calls a function of the CUDA driver API. CUDA throws GpuError if it fails; TRY_CUDA gives the result.
#define TRY_CUDA(function, ...) GPUGATE_NEED(::gpugate::cuda::library(), function)(__VA_ARGS__)
#define CUDA(function, ...) ::gpugate::cuda::check(TRY_CUDA(function, __VA_ARGS__), #function)

namespace gpugate::cuda {

const Library& library();
void check(CUresult code, const char* call);

}  // namespace gpugate::cuda
