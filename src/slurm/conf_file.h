#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/environment.h"

namespace gpugate {

// One line of slurm.conf or gres.conf: its Key=value words, with the keys in lower case.
using ConfLine = std::map<std::string, std::string>;

// Follows Include. Throws Error.
std::vector<ConfLine> read_slurm_file(const Path& file);

// SLURM_CONF, or where Slurm itself would look, the cache of configless mode included. Throws Error.
Path find_slurm_conf(const Environment& environment);

}  // namespace gpugate
