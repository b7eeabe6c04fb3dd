#pragma once

#include "gpu/kernels/elements.h"
#include "gpu/kernels/known_answer.h"
#include "gpu/kernels/matrices.h"
#include "gpu/kernels/patterns.h"
#include "gpu/kernels/scan.h"
#include "gpu/kernels/sweep.h"

#define GPUGATE_KERNELS(X) \
    X(KnownAnswer)         \
    X(WriteSweep)          \
    X(VerifySweep)         \
    X(FillElements)        \
    X(VerifyElements)      \
    X(PatternPass)         \
    X(FillMatrix)          \
    X(ExpectProduct)       \
    X(CompareProduct)      \
    X(ScanElements)

namespace gpugate {

#define GPUGATE_KERNEL_NAME(Kernel) \
    constexpr const char* kernel_name(const Kernel&) { return "gpugate_" #Kernel; }
GPUGATE_KERNELS(GPUGATE_KERNEL_NAME)
#undef GPUGATE_KERNEL_NAME

}  // namespace gpugate
