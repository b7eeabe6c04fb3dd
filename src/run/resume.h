#pragma once

#include "run/session.h"

namespace gpugate {

// An admin who resumes a node that gpugate drained has dealt with the Xids logged until then. This clears them for
// the session, and `remember` makes that last only if the live checks pass. The controller is asked only while such
// an Xid stands.
void honour_resume(Session& session);

}  // namespace gpugate
