#include "config/check_names.h"

#include <algorithm>

namespace gpugate {

std::vector<std::string> check_names() {
    return {
#define CHECK(name, level, function) name,
#include "checks/table.def"
#undef CHECK
    };
}

Level built_in_level(const std::string& check) {
#define CHECK(name, level, function) \
    if (check == (name)) return Level::level;
#include "checks/table.def"
#undef CHECK
    return Level::passive;
}

Level level_of(const std::string& check, const Settings& settings) {
    if (const auto site = std::ranges::find(settings.site_checks, check, &SiteCheck::name);
        site != settings.site_checks.end())
        return site->level;
    const auto own = settings.checks.find(check);
    return own != settings.checks.end() && own->second.level ? *own->second.level : built_in_level(check);
}

}  // namespace gpugate
