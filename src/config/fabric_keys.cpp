#include "config/key.h"

namespace gpugate {

std::vector<Key> fabric_keys() {
    using namespace kind;
    return {
        key("fabric.timeout", SETTING(fabric.timeout), duration(Seconds(0.1))),
        key("fabric.pairs", SETTING(fabric.pairs), fabric_floors(false)),
        key("fabric.allreduce", SETTING(fabric.allreduce), fabric_floors(true)),
        key("fabric.min_share", SETTING(fabric.min_share), share()),
        key("fabric.max_requeues", SETTING(fabric.max_requeues), integer(0, 1000)),
    };
}

}  // namespace gpugate
