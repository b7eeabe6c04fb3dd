#pragma once

#include <fmt/core.h>

#include <cstdio>

#include "common/text.h"

namespace gpugate {

// One line on stderr.
inline void say(std::string_view line, std::string_view program = "gpugate") {
    std::fputs(fmt::format("{}: {}\n", program, printable(line)).c_str(), stderr);
}

}  // namespace gpugate
