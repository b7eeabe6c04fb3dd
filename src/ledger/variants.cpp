#include "ledger/variants.h"

#include <cmath>
#include <cstdlib>

#include "gpu/collective.h"
#include "gpu/deep_tasks.h"

namespace gpugate {
namespace {

std::vector<std::string> names_for(const std::string& check) {
    if (check == "collectives") return all_names<Collective>();
    if (check == "compute") return all_names<Precision>();
    if (check == "host-copy") return {"to GPU", "to host"};
    return {};
}

}  // namespace

std::vector<Variant> variants_of(const Result& result) {
    if (!result.value || !std::isfinite(*result.value)) return {};
    std::vector<Variant> variants{{std::nullopt, *result.value}};
    for (const std::string& name : names_for(result.check)) {
        if (result.message.starts_with(name + " ")) variants[0].name = name;
        const std::string mark = ", " + name + " ";
        const size_t place = result.message.find(mark);
        if (place == std::string::npos) continue;
        const double value = std::strtod(result.message.c_str() + place + mark.size(), nullptr);
        if (value > 0 && std::isfinite(value)) variants.push_back({name, value});
    }
    return variants;
}

}  // namespace gpugate
