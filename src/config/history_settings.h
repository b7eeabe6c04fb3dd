#pragma once

namespace gpugate {

struct HistorySettings {};

}  // namespace gpugate
