#include "run/nccl_environment.h"

#include "common/text.h"

namespace gpugate {
namespace {

Environment forced() {
    return {{"NCCL_SOCKET_IFNAME", "lo"}, {"NCCL_NET", "Socket"},     {"NCCL_NET_PLUGIN", "none"},
            {"NCCL_IB_DISABLE", "1"},     {"NCCL_MNNVL_ENABLE", "0"}, {"NCCL_RAS_ENABLE", "0"}};
}

// Settings that cannot matter to workers which stay off the network.
bool is_idle(const std::string& name) {
    for (const char* start : {"NCCL_DEBUG", "NCCL_VERSION", "NCCL_IB_", "NCCL_NET_", "NCCL_SOCKET_"})
        if (name.starts_with(start)) return true;
    return forced().contains(name);
}

Environment settings_in_file(const Environment& site) {
    return overlay({}, split(read_value(sysroot_of(site) / "etc/nccl.conf").value_or(""), "\n"));
}

}  // namespace

void drop_unusable_nccl_settings(Environment& environment) {
    environment.erase("NCCL_COMM_ID");
    environment.erase("NCCL_COMM_BLOCKING");
}

Environment worker_environment(Environment site, Level level) {
    for (const auto& [name, value] : forced()) site[name] = value;
    drop_unusable_nccl_settings(site);
    site.emplace("NCCL_DEBUG", "WARN");
    // One work queue takes a third off the time to make a context, and the light levels use one stream.
    if (level < Level::deep) site["CUDA_DEVICE_MAX_CONNECTIONS"] = "1";
    return site;
}

std::vector<std::string> site_nccl_settings(const Environment& site) {
    Environment all = settings_in_file(site);
    all.insert(site.begin(), site.end());
    std::vector<std::string> names;
    for (const auto& [name, value] : all)
        if (name.starts_with("NCCL_") && !is_idle(name)) names.push_back(name);
    return names;
}

Environment without_site_nccl_settings(Environment environment, const Environment& site) {
    const Environment in_file = settings_in_file(site);
    for (const auto& name : site_nccl_settings(site)) {
        environment.erase(name);
        // NCCL always reads its file, but leaves a variable alone that is already set.
        if (in_file.contains(name)) environment[name] = "";
    }
    return environment;
}

}  // namespace gpugate
