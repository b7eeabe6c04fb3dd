#include "fabric/nic.h"

#include <algorithm>
#include <map>
#include <set>

#include "host/infiniband.h"

namespace gpugate::fabric {
namespace {

std::string_view after(std::string_view text, std::string_view mark) {
    const size_t at = text.find(mark);
    return at == std::string_view::npos ? "" : text.substr(at + mark.size());
}

std::string before(std::string_view text, std::string_view any_of) {
    return std::string(text.substr(0, text.find_first_of(any_of)));
}

// The bridges on the way to a device; none if sysfs does not say.
Path place_of(const Path& link) {
    std::error_code ignored;
    return std::filesystem::canonical(link, ignored);
}

struct Adapter {
    Path place;
    std::string name;
};

std::vector<std::string> nearest_to(const Path& gpu, const std::vector<Adapter>& adapters) {
    std::map<std::ptrdiff_t, std::vector<std::string>> by_shared_steps;
    for (const auto& [place, name] : adapters) {
        const auto parting = std::mismatch(gpu.begin(), gpu.end(), place.begin(), place.end()).first;
        by_shared_steps[std::distance(gpu.begin(), parting)].push_back(name);
    }
    return by_shared_steps.rbegin()->second;
}

}  // namespace

std::optional<Nic> nic_in_log(std::string_view log) {
    std::map<std::string, std::string> names;  // by "IB/0"
    std::set<std::string> used;
    for (const std::string& line : split(log, "\n")) {
        // "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]; OOB eth0:10.0.0.1<0>"
        const std::string network = before(after(line, "NET/"), " /");
        for (const auto& word : split(before(after(line, " : Using "), ";"), " "))
            if (word.starts_with('['))
                names[network + "/" + before(word.substr(1), "]")] = before(after(word, "]"), ":");
        // "NET/IB : Made virtual device [2] name=mlx5_0+mlx5_1 speed=400000 ndevs=2"
        if (const auto made = after(line, "Made virtual device ["); !made.empty())
            names[network + "/" + before(made, "]")] = before(after(made, "name="), " ");
        // "Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/1/GDRDMA"
        if (const auto route = after(line, "[send] via NET/"); !route.empty())
            used.insert(network + "/" + before(after(route, "/"), "/( "));
    }
    std::vector<std::string> found;
    for (const auto& device : used)
        if (!names[device].empty()) found.push_back(names[device]);
    if (found.empty()) return std::nullopt;
    return Nic{printable(join(found, "+"), 60), true};
}

std::optional<Nic> nearest_nic(const Path& sysroot, const std::string& address, std::vector<std::string> addresses) {
    std::vector<Adapter> adapters;
    for (const RdmaPort& port : rdma_ports(sysroot)) {
        const std::string name = before(port.name, ":");
        if (adapters.empty() || adapters.back().name != name)
            adapters.push_back({place_of(sysroot / "sys/class/infiniband" / name / "device"), name});
    }
    if (adapters.empty()) return std::nullopt;
    std::ranges::sort(adapters, {},
                      [](const Adapter& one) { return std::tuple(one.place, one.name.size(), one.name); });

    const auto candidates_of = [&](const std::string& gpu) {
        return nearest_to(place_of(sysroot / "sys/bus/pci/devices" / gpu), adapters);
    };
    const auto candidates = candidates_of(address);
    std::erase_if(addresses, [&](const std::string& other) { return candidates_of(other) != candidates; });
    const auto earlier = std::ranges::count_if(addresses, [&](const std::string& other) { return other < address; });
    if (static_cast<size_t>(earlier) >= addresses.size()) return Nic{candidates[0]};
    return Nic{candidates[static_cast<size_t>(earlier) * candidates.size() / addresses.size()]};
}

}  // namespace gpugate::fabric
