#pragma once

#include "report/report.h"

namespace gpugate {

constexpr std::string_view reason_prefix = "gpugate: ";
constexpr size_t longest_reason = 200;
// Report::check of a drain by gpugate-fabric, which has no results.
constexpr const char* network_check = "network";

// Derives verdict, reason, culprits, check, remedy, soft and stops_job from the results.
void conclude(Report& report);

// A drain reason: one printable line. What happened is shortened before the remedy is.
std::string make_reason(const std::string& what, const std::string& remedy);

// A drain reason without its "gpugate: ".
std::string plain_reason(const std::string& reason);

}  // namespace gpugate
