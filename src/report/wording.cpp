#include "report/wording.h"

namespace gpugate {

std::string describe_miss(double value, double floor, std::string_view unit) {
    if (format_figure(value) == format_figure(floor)) return fmt::format("{:.3f} < {} {}", value, floor, unit);
    return fmt::format("{} < {} {}", format_figure(value), format_figure(floor), unit);
}

std::string describe_wrong_elements(std::uint64_t count, std::uint64_t first) {
    return fmt::format("{}, first at {}", counted(count, "wrong element"), first);
}

std::string describe_wrong_words(std::uint64_t count, std::uint64_t first, std::uint64_t bits) {
    return fmt::format("{}, first at offset {:#x}, bits {:#x}", counted(count, "wrong word"), first, bits);
}

Result warn_of_first_try(const std::string& message) {
    return warn("watch for more", "passed at the second try; the first: {}", message);
}

}  // namespace gpugate
