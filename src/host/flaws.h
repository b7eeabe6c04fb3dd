#pragma once

#include "host/files.h"

namespace gpugate {

// A file, folder or link that someone could change who should not.
struct Flaw {
    enum class Kind { owner, writable, missing, unreachable };
    Kind kind;
    Path part;
    std::string text;
};

// What lets others than root and `user` change what `path` names: the file, every folder above it, and every link on
// the way. A part that is missing or unreachable ends the list.
std::vector<Flaw> find_flaws(const Path& path, uid_t user);

}  // namespace gpugate
