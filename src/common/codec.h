#pragma once

#include <string>
#include <string_view>

// Lists the members of a struct that go to JSON, under their own names.
#define GPUGATE_FIELDS(...)                   \
    template <class Visitor>                  \
    void fields(const Visitor& visit) {       \
        visit(#__VA_ARGS__, __VA_ARGS__);     \
    }                                         \
    template <class Visitor>                  \
    void fields(const Visitor& visit) const { \
        visit(#__VA_ARGS__, __VA_ARGS__);     \
    }

namespace gpugate {

// The JSON library is slow to compile, so only files that say GPUGATE_CODEC(T) (common/json.h) include it.

// One line of JSON.
template <class T>
std::string encode(const T& value);

// Ignores unknown fields and leaves absent ones at their defaults, so that releases can read each other's files.
// Throws Error.
template <class T>
T decode(std::string_view json);

}  // namespace gpugate
