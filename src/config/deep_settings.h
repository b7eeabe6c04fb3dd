#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/floor.h"

namespace gpugate {

struct PatternSettings {
    int rounds = 2;
    Seconds hold{1};
    std::optional<double> min_bandwidth;
};

struct ComputeSettings {
    Seconds time{20};                          // shared among the precisions
    std::map<std::string, double> min_tflops;  // by precision
};

struct HostCopySettings {
    Bytes size = 256 * MiB;
    std::optional<double> min_bandwidth;
};

// Each is unset unless the site has set it, since setting any says that the NICs are meant to work.
struct LoopbackSettings {
    std::optional<double> min_busbw;
    std::optional<Bytes> min_size;
    std::optional<Bytes> max_size;
    std::optional<std::string> gdr_level;
};

// The settings of the checks of the `deep` level. gpugate.conf(5) describes each.
struct DeepSettings {
    PatternSettings patterns;
    ComputeSettings compute;
    std::optional<int> pcie_generation;  // expected under load
    HostCopySettings host_copy;
    std::vector<Floor> p2p;
    std::map<std::string, std::vector<Floor>> collectives;  // by collective
    LoopbackSettings loopback;
};

}  // namespace gpugate
