#pragma once

#include "common/json.h"

namespace gpugate {

// The text that format_settings gives, as one object.
Json settings_as_json(std::string_view text);

}  // namespace gpugate
