#pragma once

namespace gpugate {

struct DeepSettings {};

}  // namespace gpugate
