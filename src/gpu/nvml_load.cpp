#include "gpu/deep_tasks.h"
#include "gpu/nvml_calls.h"

namespace gpugate {

LoadSample perform(const SampleLoad& request) {
    nvmlDevice_t gpu = nvml::device(request.index);
    if (gpu == nullptr) return {};
    const auto milliwatts = NVML_READ(unsigned, nvmlDeviceGetPowerUsage, gpu);
    return {.clock = NVML_READ(unsigned, nvmlDeviceGetClockInfo, gpu, NVML_CLOCK_SM),
            .temperature = NVML_READ(unsigned, nvmlDeviceGetTemperature, gpu, NVML_TEMPERATURE_GPU),
            .power = milliwatts ? std::optional(static_cast<int>(*milliwatts / 1000)) : std::nullopt,
            .events = NVML_READ(unsigned long long, nvmlDeviceGetCurrentClocksThrottleReasons, gpu),
            .pcie_generation = NVML_READ(unsigned, nvmlDeviceGetCurrPcieLinkGeneration, gpu),
            .best_pcie_generation = NVML_READ(unsigned, nvmlDeviceGetMaxPcieLinkGeneration, gpu)};
}

}  // namespace gpugate
