#pragma once

#include "gpu/deep_tasks.h"
#include "gpu/device.h"

struct cublasContext;  // NOLINT(readability-identifier-naming): cuBLAS's own name

namespace gpugate {

// A square product of two matrices that have `side` rows of `depth` elements each (kernels/matrices.h).
struct Gemm {
    Precision precision = Precision::bf16;
    int side = 0;
    int depth = 0;

    Element input_type() const;
    // Wide enough to hold every sum exactly.
    Element output_type() const { return precision == Precision::fp64 ? Element::fp64 : Element::fp32; }
};

// cuBLAS on a device's stream, until the worker exits. Everything here throws GpuError.
class Blas {
  public:
    explicit Blas(Device& device);

    // Enqueues it; false if this GPU cannot do it.
    bool multiply(const Gemm& gemm, DeviceAddress left, DeviceAddress right, DeviceAddress product) const;

  private:
    cublasContext* handle_ = nullptr;
};

}  // namespace gpugate
