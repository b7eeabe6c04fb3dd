#pragma once

#include <string>

#include "common/names.h"

namespace gpugate {

// From the best to the worst. `same_gpu` joins two ranks on one GPU.
enum class Route { nvlink, pcie_switch, same_socket, cross_socket, same_gpu };
GPUGATE_NAMES(Route, "nvlink", "pcie-switch", "same-socket", "cross-socket", "same-gpu")

// What joins two GPUs. Speeds are comparable only within one class, which is what name() gives.
struct Link {
    Route route = Route::cross_socket;
    int nvlinks = 0;
    double rate = 0;  // GB/s each way over all its NVLinks; 0 if unknown

    bool on_nvlink() const { return route == Route::nvlink; }
    std::string name() const {
        return std::string(gpugate::name(route)) + (on_nvlink() ? std::to_string(nvlinks) : "");
    }
    std::string family() const {
        return on_nvlink() || route == Route::same_gpu ? std::string(gpugate::name(route)) : "pcie";
    }
};

}  // namespace gpugate
