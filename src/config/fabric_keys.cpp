#include "config/key.h"

namespace gpugate {

std::vector<Key> fabric_keys() { return {}; }

}  // namespace gpugate
