#include "bench/report.h"
#include "common/json.h"

namespace gpugate {

GPUGATE_CODEC(BenchReport)

}  // namespace gpugate
