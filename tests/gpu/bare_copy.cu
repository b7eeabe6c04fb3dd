// The baseline for `host-copy`: cudaMemcpy of 256 MiB of pinned memory. Prints GB/s to the GPU, then to the host.
#include <chrono>
#include <cstdio>

int main() {
    constexpr size_t size = size_t{256} << 20;
    constexpr int copies = 20;
    void* host = nullptr;
    void* gpu = nullptr;
    cudaError_t code = cudaMallocHost(&host, size);
    if (code == cudaSuccess) code = cudaMalloc(&gpu, size);
    for (const bool to_gpu : {true, false}) {
        auto start = std::chrono::steady_clock::now();
        for (int i = -1; i < copies && code == cudaSuccess; ++i) {
            if (i == 0) start = std::chrono::steady_clock::now();
            code = cudaMemcpy(to_gpu ? gpu : host, to_gpu ? host : gpu, size, cudaMemcpyDefault);
        }
        const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        if (code == cudaSuccess) std::printf("%.2f\n", copies * size / time.count() / 1e9);
    }
    if (code != cudaSuccess) std::fprintf(stderr, "bare_copy: %s\n", cudaGetErrorString(code));
    return code == cudaSuccess ? 0 : 1;
}
