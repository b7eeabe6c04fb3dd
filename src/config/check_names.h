#pragma once

#include <string>
#include <vector>

namespace gpugate {

// The names of the built-in checks, for code that must not link the checks themselves.
inline std::vector<std::string> check_names() {
    return {
#define CHECK(name, level, function) name,
#include "checks/table.def"
#undef CHECK
    };
}

}  // namespace gpugate
