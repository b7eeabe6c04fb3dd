#pragma once

#include "attempt.h"
#include "options.h"

namespace gpugate::plugin {

// From its start until a node registers, slurmctld starts GPU jobs without naming their GPUs to the prolog, where they
// look like jobs that have none. On a node with GPUs, this asks, and completes `attempt`. Trouble is only logged.
void ask_for_unnamed_gpus(const Options& options, Attempt& attempt);

}  // namespace gpugate::plugin
