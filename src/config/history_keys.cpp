#include "config/key.h"

namespace gpugate {

std::vector<Key> history_keys() { return {}; }

}  // namespace gpugate
