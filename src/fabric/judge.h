#pragma once

#include <string>
#include <vector>

#include "fabric/layout.h"
#include "fabric/report.h"
#include "fabric/search.h"

// From measurements to results and findings. These measure nothing.
namespace gpugate::fabric {

// Adds a result for each probe, and a finding for each node, rail or pair that did not pass. Without `by_rail`, the
// search has one rail, which stands for all of a node's GPUs together.
void judge_search(const Search& search, const std::vector<Node>& nodes, Bytes size, bool by_rail, FabricReport& report);

// The all-reduce of the whole allocation: one measurement, or more if the first did not pass.
void judge_allreduce(const std::vector<Measurement>& tries, const std::vector<Node>& nodes, Bytes size,
                     std::optional<double> floor, FabricReport& report);

// Adds a finding for each node that failed by itself.
void judge_nodes(const std::vector<Node>& nodes, FabricReport& report);

// For a node with a rank that does not answer. Unless a third node does, it may be our own that is cut off.
Charge charge_silence(const std::string& node, const std::string& message, const std::string& own_node, bool witnessed);

}  // namespace gpugate::fabric
