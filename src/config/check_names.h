#pragma once

#include <string>
#include <vector>

#include "config/settings.h"

// The table of checks, for code that must not link the checks themselves.
namespace gpugate {

// Of the built-in checks.
std::vector<std::string> check_names();

// Passive for a name that is not in the table.
Level built_in_level(const std::string& check);

// The level from which a check runs, built in or the site's own. The site can change it.
Level level_of(const std::string& check, const Settings& settings);

}  // namespace gpugate
