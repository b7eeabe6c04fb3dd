#pragma once

#include "fabric/allocation.h"
#include "fabric/report.h"

namespace gpugate::fabric {

// Pairs the nodes until each is known to be good or bad, then has them all reduce together. It dismisses the workers.
FabricReport check_fabric(Allocation& allocation, const Limit& pairs, const Limit& allreduce, double least_share);

}  // namespace gpugate::fabric
