#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/codec.h"
#include "common/names.h"

namespace gpugate {

enum class XidClass {
    ignore,
    application,  // a job's own bug, most likely: test the GPU again
    suspect,      // not fatal, or not in the catalogue: warn, and test the GPU again
    hardware,
};
GPUGATE_NAMES(XidClass, "ignore", "application", "suspect", "hardware")

// A fault that the driver logged.
struct Xid {
    std::string code;  // "79"; "s20034" for an NVSwitch's SXid; empty if the GPU failed to start
    std::string pci_bus_id;
    XidClass kind = XidClass::ignore;
    bool needs_reboot = false;
    bool while_killing = false;  // gpugate was killing a worker, which may have caused it
    GPUGATE_FIELDS(code, pci_bus_id, kind, needs_reboot, while_killing)
    bool operator==(const Xid&) const = default;

    // "Xid 79 (fell off the bus)"
    std::string describe() const;
};

// Reads a kernel message, classed by NVIDIA's Xid catalogue. The message must start with the driver's words: later
// in a line, as in a file name, they could be a user's.
std::optional<Xid> parse_xid(std::string_view message);

}  // namespace gpugate
