#pragma once

#include <string>

#include "config/config.h"

namespace gpugate {

// The GPU model as the kernel module gives it, without a GPU being opened; empty if it gives none. A profile can
// depend on the model, and NVML's environment on the profile, so this is asked first.
std::string bound_model(const Config& config, const Environment& environment);

}  // namespace gpugate
