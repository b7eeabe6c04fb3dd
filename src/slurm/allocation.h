#pragma once

#include <string>
#include <string_view>

#include "slurm/controller.h"

namespace gpugate {

// The whole GPUs that a running job has on a node, as SLURM_JOB_GPUS would list them; empty if there are none. One
// request if the job has no GPU at all. Throws Error.
std::string allocated_gpus(const Controller& controller, const std::string& job, const std::string& node);

// The same, from what `scontrol --details show job` prints of one job. That also holds its owner's text, which can
// imitate any line, so a record that says anything twice is refused.
std::string parse_allocated_gpus(std::string_view record, const std::string& node);

}  // namespace gpugate
