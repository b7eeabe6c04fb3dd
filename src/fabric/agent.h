#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "fabric/orders.h"
#include "fabric/post.h"

namespace gpugate::fabric {

// What a rank knows once it has read its command line and its config file.
struct Brief {
    Config config;
    bool as_nodes = false;               // each rank poses as a node
    std::optional<std::string> problem;  // why it could not read them
};

// Introduces this rank to rank 0, then carries out its orders until the one to exit. Every call to a GPU library is
// left to a worker, so this answers even when that hangs.
void obey(Post& post, const Brief& brief);

}  // namespace gpugate::fabric
