#include "config/key.h"

namespace gpugate {

std::vector<Key> deep_keys() { return {}; }

}  // namespace gpugate
