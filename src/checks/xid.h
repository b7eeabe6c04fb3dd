#pragma once

#include "run/session.h"

namespace gpugate {

// Whether a GPU has logged an Xid of this class or a graver one since it last passed `standard`.
bool has_untested_xid(const Session& session, const NodeGpu& gpu, XidClass least);

}  // namespace gpugate
