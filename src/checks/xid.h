#pragma once

#include "run/session.h"

namespace gpugate {

// The hardware Xids that have not been cleared.
std::vector<XidTally> standing_xids(const Session& session);

// Whether a GPU has logged an Xid of this class or a graver one since it last passed `standard`.
bool has_untested_xid(const Session& session, const NodeGpu& gpu, XidClass least);

}  // namespace gpugate
