// The baseline for `standard` on one GPU: a context, one write and one read of all free memory, and nothing else.
#include <unistd.h>

#include <cstdio>

namespace {

__global__ void write_all(ulonglong2* cells, size_t count) {
    const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) cells[i] = {i, ~i};
}

__global__ void verify_all(const ulonglong2* cells, size_t count) {
    const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const ulonglong2 cell = cells[i];
    if (cell.x != i || cell.y != ~i) __trap();
}

}  // namespace

int main() {
    size_t free = 0;
    size_t total = 0;
    ulonglong2* cells = nullptr;
    cudaError_t code = cudaMemGetInfo(&free, &total);
    const size_t count = (free - (size_t{256} << 20)) / sizeof *cells;
    if (code == cudaSuccess) code = cudaMalloc(&cells, count * sizeof *cells);
    if (code == cudaSuccess) {
        write_all<<<(count + 511) / 512, 512>>>(cells, count);
        verify_all<<<(count + 511) / 512, 512>>>(cells, count);
        code = cudaDeviceSynchronize();
    }
    if (code != cudaSuccess) std::fprintf(stderr, "bare_sweep: %s\n", cudaGetErrorString(code));
    _exit(code == cudaSuccess ? 0 : 1);
}
