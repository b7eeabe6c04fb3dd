// libcuda: runs the product's own kernel bodies on the CPU.
#include <csignal>

#include "gpu.h"
#include "gpu/kernels/all.h"

using namespace sim;
using namespace gpugate;

// NOLINTNEXTLINE(readability-identifier-naming): what the driver's handles point to
struct CUfunc_st {
    CUresult (*run)(const void* arguments, Word threads, CUctx_st& context);
};

namespace {

constexpr double memory_bandwidth = 3.26e12;

// What a faulty GPU does to a kernel's work.
template <class Kernel>
void spoil(const Kernel& /*kernel*/, int /*gpu*/) {}

void spoil(const KnownAnswer& kernel, int gpu) {
    if (scenario().strike("wrong-compute", gpu) != nullptr) pointer_to<KnownAnswer::Sum>(kernel.sums)[2].answers ^= 1;
}

void spoil(const WriteSweep& kernel, int gpu) {
    seconds_since_first(fmt::format("load-{}", gpu));
    if (kernel.offset != 0) return;
    if (scenario().strike("bad-memory", gpu) != nullptr) pointer_to<Cell>(kernel.cells)[kernel.count - 1].high ^= 0x400;
    if (const sim::Fault* fault = scenario().strike("log-under-load", gpu))
        append_line(root() / "dev/kmsg", fault->line);
}

template <class Kernel>
CUresult run(const void* arguments, Word threads, CUctx_st& context) {
    const Kernel& kernel = *static_cast<const Kernel*>(arguments);
    if (threads < kernel.count) return CUDA_ERROR_INVALID_VALUE;
    const Word size = std::max<Word>(kernel.item_size(), 1);
    for (const auto [offset, length] :
         kernel.item_size() == 0 ? std::vector<Span>{{0, kernel.count}} : touched(kernel.count * size))
        for (Word item = offset / size; item < (offset + length) / size; ++item) kernel(item);
    spoil(kernel, context.gpu);
    context.clock += static_cast<double>(kernel.count * size) / memory_bandwidth;
    return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    constexpr unsigned fatbin_magic = 0xba55ed50;
    if (*static_cast<const unsigned*>(image) != fatbin_magic) return CUDA_ERROR_INVALID_IMAGE;
    *module = reinterpret_cast<CUmodule>(current_context());
    return current_context() != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
#define ENTRY(Kernel) {kernel_name(Kernel{}), {run<Kernel>}},
    static std::map<std::string, CUfunc_st> functions{GPUGATE_KERNELS(ENTRY)};
    if (module != reinterpret_cast<CUmodule>(current_context())) return CUDA_ERROR_INVALID_CONTEXT;
    if (!functions.contains(name)) return CUDA_ERROR_NOT_FOUND;
    *function = &functions[name];
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned /*y*/, unsigned /*z*/, unsigned threads,
                        unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/, CUstream stream, void** arguments,
                        void** /*extra*/) {
    if (!is_usable(stream)) return CUDA_ERROR_INVALID_CONTEXT;
    if (scenario().strike("crash", stream->context->gpu) != nullptr) std::raise(SIGSEGV);
    return function->run(arguments[0], Word{blocks} * threads, *stream->context);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
