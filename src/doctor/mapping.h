#pragma once

#include "doctor/finding.h"
#include "slurm/gres.h"

namespace gpugate::doctor {

// Whether each number that Slurm can give a job on this node stands for one of `gpus`, of which there is at least one.
Finding judge_mapping(const Gres& gres, const std::vector<Gpu>& gpus, const std::string& node, const Path& gres_conf);

}  // namespace gpugate::doctor
