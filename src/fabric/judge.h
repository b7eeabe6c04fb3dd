#pragma once

#include <string>
#include <vector>

#include "fabric/layout.h"
#include "fabric/measurement.h"
#include "fabric/report.h"

// From measurements to results and findings. These measure nothing.
namespace gpugate::fabric {

constexpr std::string_view check_node = "run gpugate check on it";
constexpr std::string_view check_switches = "check the switches, NCCL's settings and the floor";

// The remedy is empty unless the failure has one of its own.
Result judge_measurement(const Measurement& sample, Bytes size, std::optional<double> floor);

// Makes what is graver a warning, and adds `why` to its message.
void soften(Result& result, std::string_view why);

TeamResult result_for(const std::string& check, const Result& judged, const Measurement& sample, Bytes size,
                      std::optional<double> floor);

// Whether what the pairs have found accounts for this outcome of the whole allocation. What is only slow accounts for
// no wrong data and no failure.
bool accounts_for(const FabricReport& report, const Measurement& whole);

// The all-reduce of the whole allocation: one measurement, or more if the first did not pass.
void judge_allreduce(const std::vector<Measurement>& tries, const std::vector<Node>& nodes, Bytes size,
                     std::optional<double> floor, FabricReport& report);

// Adds a finding for each node that failed by itself.
void judge_nodes(const std::vector<Node>& nodes, FabricReport& report);

// For a node with a rank that does not answer. Unless a third node does, it may be our own that is cut off.
Charge charge_silence(const std::string& node, const std::string& message, const std::string& own_node, bool witnessed);

}  // namespace gpugate::fabric
