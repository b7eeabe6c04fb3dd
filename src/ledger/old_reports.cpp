#include "ledger/old_reports.h"

#include <cstdlib>

namespace gpugate {
namespace {

// As they were then.
std::vector<std::string> names_for(const std::string& check) {
    if (check == "collectives")
        return {"allreduce", "allgather", "reducescatter", "broadcast", "reduce", "alltoall", "sendrecv"};
    if (check == "compute") return {"bf16", "fp16", "tf32", "fp64"};
    if (check == "host-copy") return {"to GPU", "to host"};
    return {};
}

}  // namespace

void recover_variants(Result& result) {
    if (!result.value || !result.variants.empty()) return;
    for (const std::string& name : names_for(result.check)) {
        if (result.message.starts_with(name + " ")) result.variants.push_back({name, *result.value});
        const std::string mark = ", " + name + " ";
        const size_t place = result.message.find(mark);
        if (place == std::string::npos) continue;
        const double value = std::strtod(result.message.c_str() + place + mark.size(), nullptr);
        if (value > 0) result.variants.push_back({name, value});
    }
}

}  // namespace gpugate
