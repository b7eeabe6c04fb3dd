#pragma once

#include "report/result.h"

namespace gpugate {

// Reports that were stored before results had `variants` give them only in the message: "bf16 700, fp16 680 TFLOP/s".
void recover_variants(Result& result);

}  // namespace gpugate
