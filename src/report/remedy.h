#pragma once

#include <string_view>

// Next steps that several checks share. They end a drain reason, so they are short.
namespace gpugate::remedy {

constexpr std::string_view reset = "reset the GPU";
constexpr std::string_view reboot = "reboot the node";
constexpr std::string_view replace = "replace the GPU";
constexpr std::string_view reset_or_replace = "reset the GPU; replace it if this recurs";
constexpr std::string_view reseat = "reseat the GPU";
constexpr std::string_view power_cycle = "power-cycle the node; reseat the GPU if this recurs";
constexpr std::string_view nvlinks = "check its NVLinks";
constexpr std::string_view pcie_link = "check its PCIe link";
constexpr std::string_view peer_access = "check PCIe ACS and the IOMMU";
constexpr std::string_view fabric_manager = "start nvidia-fabricmanager";
// Restarting fabric manager alone can itself break multicast.
constexpr std::string_view fabric_reset = "reboot, or stop fabric manager, reset the GPUs and start it";
constexpr std::string_view libraries = "install it, or add LD_LIBRARY_PATH to `environment` in gpugate.conf";
constexpr std::string_view setup = "check gpugate's settings and the host";

}  // namespace gpugate::remedy
