#pragma once

#include <string>
#include <vector>

#include "config/level.h"
#include "host/environment.h"

namespace gpugate {

// NCCL_COMM_ID would send every communicator to one address, and NCCL_COMM_BLOCKING make calls return unfinished.
void drop_unusable_nccl_settings(Environment& environment);

// The environment of workers that test one node: NCCL is kept off the network, and otherwise as the site has it.
Environment worker_environment(Environment site, Level level);

// The names of the site's own NCCL settings, in the environment or /etc/nccl.conf, that apply to those workers.
std::vector<std::string> site_nccl_settings(const Environment& site);
Environment without_site_nccl_settings(Environment environment, const Environment& site);

}  // namespace gpugate
