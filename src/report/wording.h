#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gpu/failure.h"
#include "report/result.h"
#include "report/table.h"

// Phrases that several judges share.
namespace gpugate {

// "57 < 150 GB/s", with more digits where rounding would make it read "150 < 150".
std::string describe_miss(double value, double floor, std::string_view unit);

// "3 wrong elements, first at 7".
std::string describe_wrong_elements(std::uint64_t count, std::uint64_t first);

// "3 wrong words, first at offset 0x80, bits 0x400", where `first` is an offset in bytes.
std::string describe_wrong_words(std::uint64_t count, std::uint64_t first, std::uint64_t bits);

// The warning for what failed with this message, and then passed.
Result warn_of_first_try(const std::string& message);

// The result for a request that failed: `fail` if that is evidence against the node, with this remedy unless the
// failure has one of its own; `skip` if time ran out; else `error`.
Result result_of(const Failure& failure, std::string_view remedy);

}  // namespace gpugate
