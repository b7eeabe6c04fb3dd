#include "common/json.h"
#include "fabric/orders.h"
#include "fabric/report.h"

namespace gpugate {

GPUGATE_CODEC(fabric::Order)
GPUGATE_CODEC(fabric::Reply)
GPUGATE_CODEC(fabric::Pulse)
template std::string encode(const fabric::FabricReport&);

}  // namespace gpugate
