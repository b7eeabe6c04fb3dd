#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/files.h"

namespace gpugate::plugin {

// The words after the plugin's path in plugstack.conf.
struct Options {
    std::optional<Path> config;
    Path checker = GPUGATE_BINDIR "/gpugate";
    Path run_dir;
    // What is wrong with them. Every check is then an error: a misspelt config= must not mean the default policy.
    std::string mistake;
};

Options parse_options(const std::vector<std::string>& words);

}  // namespace gpugate::plugin
