#pragma once

#include <nvml.h>

#include <cctype>

#include "scenario.h"

// NOLINTNEXTLINE(readability-identifier-naming): what NVML's handles point to
struct nvmlDevice_st {
    int gpu = 0;
    int slice = -1;
};

namespace sim {

inline bool unsupported(const char* reading) { return scenario().lists("unsupported", reading); }

inline nvmlReturn_t give_text(const std::string& text, char* buffer, unsigned size) {
    if (text.size() >= size) return NVML_ERROR_INSUFFICIENT_SIZE;
    buffer[text.copy(buffer, size)] = '\0';
    return NVML_SUCCESS;
}

template <class T, class V>
nvmlReturn_t give(T* place, V value, bool supported = true) {
    if (supported) *place = static_cast<T>(value);
    return supported ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

inline double reading(nvmlDevice_t device, const char* key, double otherwise = 0) {
    return scenario().number(key, otherwise, device->gpu);
}

// NVML writes addresses with a long domain and in capitals.
inline nvmlReturn_t give_address(int gpu, nvmlPciInfo_t* pci) {
    *pci = {};
    std::string address = fmt::format("{:0>16}", scenario().address(gpu));
    for (char& c : address) c = static_cast<char>(std::toupper(c));
    return give_text(address, pci->busId, sizeof pci->busId);
}

}  // namespace sim
