#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/session.h"
#include "run/trials.h"

namespace gpugate {

// The worst link between any two of a team's ranks.
Link link_of(Session& session, const Team& team);

// The ranks that can work together, or why there are too few.
struct NcclRanks {
    std::vector<int> ranks;
    std::optional<std::string> obstacle;
};
NcclRanks ranks_on_whole_gpus(Session& session, const char* why_not_slices);
NcclRanks nccl_ranks(Session& session);

// Whether another job is at work on this node, and may be loading the same PCIe switch or NIC.
bool has_neighbours(Session& session);

}  // namespace gpugate
