#pragma once

#include <unistd.h>

#include "slurm/plugin_options.h"

namespace gpugate::plugin {

using Options = PluginOptions;

inline Options parse_options(const std::vector<std::string>& words) { return parse_plugin_options(words, geteuid()); }

}  // namespace gpugate::plugin
