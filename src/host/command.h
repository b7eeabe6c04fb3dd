#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "host/child.h"

namespace gpugate {

struct CommandResult {
    std::optional<Ending> ending;  // nothing: it overran its limit and was killed
    std::string output;
    std::string errors;

    bool succeeded() const { return ending && ending->status == 0; }
    // How it ended and the last line that it printed, as one printable line.
    std::string describe() const;
};

// Runs argv (argv[0] is a path; no shell) with `input` on its stdin, for at most `limit`, or until `called_off` says
// so. Throws Error if it cannot be started.
CommandResult run_command(const std::vector<std::string>& argv, const Environment& environment, Seconds limit,
                          std::string_view input = {}, const std::function<bool()>& called_off = {});

}  // namespace gpugate
