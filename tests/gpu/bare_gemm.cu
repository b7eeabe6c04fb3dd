// The baseline for `compute`: cuBLAS in a loop, with nothing between the calls. `bare_gemm SECONDS` prints the
// TFLOP/s of each precision. At its power limit a GPU's speed depends on the data, so that is of the check's kind.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr int side = 4096;

void require(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "bare_gemm: %s failed\n", what);
    std::exit(1);
}

__device__ unsigned mix(unsigned x) {
    for (int round = 0; round < 3; ++round) x = (x ^ (x >> 15)) * 0x2c1b3c6dU;
    return x >> 8;
}

// Random signs, and a magnitude from 1 to 15 for each run of 64.
template <class T>
__global__ void fill(T* elements) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    elements[i] = T((mix(i) % 2 == 0 ? 1.0F : -1.0F) * static_cast<float>(1 + mix(~(i / 64)) % 15));
}

template <class T, class Sum>
void measure(const char* name, cudaDataType input, cudaDataType output, cublasComputeType_t compute, int depth,
             double seconds) {
    cublasHandle_t blas = nullptr;
    T* both = nullptr;
    Sum* product = nullptr;
    const size_t count = size_t{side} * depth;
    require(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS, "cublasCreate");
    require(cudaMalloc(&both, 2 * count * sizeof(T)) == cudaSuccess, "cudaMalloc");
    require(cudaMalloc(&product, sizeof(Sum) * side * side) == cudaSuccess, "cudaMalloc");
    fill<<<2 * count / 256, 256>>>(both);
    const auto multiply = [&](int calls) {
        const Sum one = 1;
        const Sum zero = 0;
        for (int i = 0; i < calls; ++i)
            require(cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, side, side, depth, &one, both, input, depth,
                                 both + count, input, depth, &zero, product, output, side, compute,
                                 CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_SUCCESS,
                    "cublasGemmEx");
        require(cudaDeviceSynchronize() == cudaSuccess, "a multiplication");
    };

    multiply(1);
    const auto start = std::chrono::steady_clock::now();
    double elapsed = 0;
    long calls = 0;
    for (; elapsed < seconds; calls += 50) {
        multiply(50);
        elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::printf("%s %.1f\n", name, 2.0 * side * side * depth * calls / elapsed / 1e12);
    cudaFree(both);
    cudaFree(product);
    cublasDestroy(blas);
}

}  // namespace

int main(int argc, char** argv) {
    const double seconds = argc == 2 ? std::atof(argv[1]) : 0;
    require(seconds > 0, "reading SECONDS");
    measure<__nv_bfloat16, float>("bf16", CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, 32768, seconds);
    measure<__half, float>("fp16", CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 32768, seconds);
    measure<float, float>("tf32", CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 32768, seconds);
    measure<double, double>("fp64", CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, 8192, seconds);
}
