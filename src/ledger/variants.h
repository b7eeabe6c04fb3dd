#pragma once

#include "report/result.h"

namespace gpugate {

// One of the things that a check measures in the same unit: a collective, a precision, a direction.
struct Variant {
    std::optional<std::string> name;  // nothing if the result does not say
    double value = 0;
};

// A result has one value, and only its message says of what, or gives the others: "bf16 700, fp16 680 TFLOP/s".
std::vector<Variant> variants_of(const Result& result);

}  // namespace gpugate
