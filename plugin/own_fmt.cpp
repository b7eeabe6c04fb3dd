// The plugin's own copy of the one function that it needs from libfmt, which would bring the shared libstdc++ with it.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace gpugate::plugin {

// An inline function is compiled only where something refers to it.
[[gnu::used]] std::string (*const keep_vformat)(fmt::string_view, fmt::format_args) = fmt::vformat;

}  // namespace gpugate::plugin
