#pragma once

#include "run/supervisor.h"

namespace gpugate {

// Keeps the evidence of a finished check. Never throws: what cannot be kept becomes one of the report's notes.
void record(Checked& checked);

}  // namespace gpugate
