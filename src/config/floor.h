#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/units.h"
#include "gpu/link.h"

namespace gpugate {

// One entry of `pairs` or `allreduce`: the size to measure at, and the least bus bandwidth at that size.
struct Floor {
    std::optional<int> gpus;
    std::string link;  // a link class; empty for all
    std::optional<Bytes> size;
    std::optional<double> min_busbw;
};

// The sizes of a floor that names none.
constexpr Bytes default_pairs_size = 40'000'000;  // ten million floats
constexpr Bytes default_allreduce_size = 256 * MiB;
constexpr Bytes default_deep_size = 64 * MiB;  // p2p and collectives

// The entry that fits most closely, or an empty one. The GPU count weighs more than the link class.
Floor floor_for(const std::vector<Floor>& floors, int gpus, const Link& link);

}  // namespace gpugate
