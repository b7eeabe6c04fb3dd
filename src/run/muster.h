#pragma once

#include "run/session.h"

namespace gpugate {

// Chooses the level from what is known so far, and gives the session the crew that it needs: none for passive checks.
// A crew that already fits is kept. No worker is started.
void muster(Session& session);

}  // namespace gpugate
