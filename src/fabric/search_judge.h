#pragma once

#include "fabric/judge.h"
#include "fabric/search.h"

namespace gpugate::fabric {

// Adds a result for each probe, and a finding for each node, rail or pair that did not pass. Without `by_rail`, the
// search has one rail, which stands for all of a node's GPUs together.
void judge_search(const Search& search, const std::vector<Node>& nodes, Bytes size, bool by_rail, FabricReport& report);

}  // namespace gpugate::fabric
