#include "report/report.h"

#include "common/json.h"

namespace gpugate {

const Gpu* Report::find_gpu(int index) const {
    for (const auto* list : {&gpus, &other_gpus})
        for (const Gpu& gpu : *list)
            if (gpu.index == index) return &gpu;
    return nullptr;
}

std::string Report::label(int index) const {
    const Gpu* gpu = find_gpu(index);
    return gpu != nullptr ? gpu->label() : fmt::format("GPU {}", index);
}

GPUGATE_CODEC(Report)

}  // namespace gpugate
