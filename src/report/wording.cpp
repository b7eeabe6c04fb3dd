#include "report/wording.h"

#include "report/remedy.h"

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

Result result_of(const Failure& failure, std::string_view remedy) {
    switch (failure.fault) {
        case Fault::out_of_time: return skip("{}", failure.message);
        case Fault::library: return error(remedy::libraries, "{}", failure.message);
        case Fault::usage: return error(remedy::setup, "{}", failure.message);
        case Fault::slow_start: return error("turn persistence mode on, or raise init_timeout", "{}", failure.message);
        case Fault::no_driver: return fail("load the NVIDIA driver", "{}", failure.message);
        case Fault::mismatch: return fail("reboot, or reload the driver", "{}", failure.message);
        case Fault::not_ready: return fail(remedy::fabric_manager, "{}", failure.message);
        default: return fail(remedy, "{}", failure.message);
    }
}

}  // namespace gpugate
