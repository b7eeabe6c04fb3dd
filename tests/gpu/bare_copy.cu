// The baseline for `host-copy`: cudaMemcpy of 256 MiB of pinned memory. Prints GB/s to the GPU, then to the host.
// Like the check, it takes the median copy.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

int main() {
    constexpr size_t size = size_t{256} << 20;
    void* host = nullptr;
    void* gpu = nullptr;
    cudaError_t code = cudaMallocHost(&host, size);
    if (code == cudaSuccess) code = cudaMalloc(&gpu, size);
    for (const bool to_gpu : {true, false}) {
        std::array<double, 21> seconds{};
        for (double& time : seconds) {
            const auto start = std::chrono::steady_clock::now();
            if (code == cudaSuccess)
                code = cudaMemcpy(to_gpu ? gpu : host, to_gpu ? host : gpu, size, cudaMemcpyDefault);
            time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        }
        std::sort(seconds.begin(), seconds.end());
        if (code == cudaSuccess) std::printf("%.2f\n", size / seconds[seconds.size() / 2] / 1e9);
    }
    if (code != cudaSuccess) std::fprintf(stderr, "bare_copy: %s\n", cudaGetErrorString(code));
    return code == cudaSuccess ? 0 : 1;
}
