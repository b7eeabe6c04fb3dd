#pragma once

namespace gpugate {

struct FabricSettings {};

}  // namespace gpugate
