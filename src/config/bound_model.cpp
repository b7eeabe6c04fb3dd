#include "config/bound_model.h"

#include "host/driver_files.h"

namespace gpugate {

std::string bound_model(const Config& config, const Environment& environment) {
    const BoundGpus bound = bound_gpus(sysroot_of(overlay(environment, config.resolve(environment, "").environment)));
    return bound.gpus.empty() ? "" : bound.gpus[0].name;
}

}  // namespace gpugate
