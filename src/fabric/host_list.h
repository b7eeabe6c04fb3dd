#pragma once

#include <string>
#include <vector>

namespace gpugate::fabric {

// A Slurm host list such as "gpu[01-03,07],login".
std::string host_list(const std::vector<std::string>& names);

}  // namespace gpugate::fabric
