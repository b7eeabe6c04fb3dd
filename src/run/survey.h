#pragma once

#include "run/session.h"

// The steps that come before any check, in order. What goes wrong in them becomes one of the session's obstacles.
namespace gpugate {

// Lists the node's GPUs, settles the profile, and picks the job's GPUs.
void survey(Session& session, const Config& config);

// Waits until no other check has the job's GPUs, and for the last job's processes to go. Then decides which GPUs
// may have a context.
void claim_gpus(Session& session);

void read_health(Session& session);

// Lets every worker exit, and waits for it: the next user of the GPUs must find them free.
void release_gpus(Session& session);

// Memory in use that no process accounts for.
Bytes unexplained_memory(const Usage& usage);

}  // namespace gpugate
