#pragma once

#include "run/session.h"

// What is read before any check. What goes wrong here becomes one of the session's obstacles.
namespace gpugate {

// Lists the node's GPUs, settles the profile, and picks the job's GPUs.
void survey(Session& session, const Config& config);

void read_health(Session& session);

}  // namespace gpugate
