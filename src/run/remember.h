#pragma once

#include "run/session.h"

// Between a session and the node's state.
namespace gpugate {

// Sets what this check compares with: the last check's counters and log cursor or, in an epilog, those of the prolog.
void recall(Session& session);

// What the prolog of the session's job saw; null if there was none.
const JobStart* job_start(const Session& session);

// Saves what later checks need to know of this one. Throws Error.
void remember(Session& session, const Report& report);

}  // namespace gpugate
