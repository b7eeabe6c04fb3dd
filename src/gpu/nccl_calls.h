#pragma once

#include <nccl.h>

#include <vector>

#include "gpu/kernels/elements.h"
#include "gpu/library.h"

// Calls an NCCL function. NCCL throws GpuError if it fails; TRY_NCCL gives the result.
#define TRY_NCCL(function, ...) GPUGATE_NEED(::gpugate::nccl::library(), function)(__VA_ARGS__)
#define NCCL(function, ...) ::gpugate::nccl::check(TRY_NCCL(function, __VA_ARGS__), #function)

namespace gpugate::nccl {

const Library& library();
void check(ncclResult_t code, const char* call);
ncclDataType_t type_of(Element type);
// From the bytes of an invitation. Throws Error.
ncclUniqueId id_of(const std::vector<unsigned char>& bytes);

}  // namespace gpugate::nccl
