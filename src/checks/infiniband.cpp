#include <algorithm>
#include <utility>

#include "checks/checks.h"

namespace gpugate {
namespace {

constexpr std::string_view cable = "check its cable and switch port";
// Re-plugging a cable, or restarting its switch, takes a link down once or twice.
constexpr std::uint64_t fewest_flaps = 3;

std::string gigabits(double rate) { return format_figure(rate * 8) + " Gb/s"; }

// Nodes often have a slower port for storage, so a port is odd only if it is alone among several faster ones.
std::optional<double> rate_of_siblings(const RdmaPort& port, const std::vector<RdmaPort>& ports) {
    std::optional<double> best;
    int faster = 0;
    for (const RdmaPort& other : ports) {
        if (&other == &port || other.layer != port.layer || !other.rate || !port.rate) continue;
        if (*other.rate == *port.rate) return std::nullopt;
        faster += *other.rate > *port.rate ? 1 : 0;
        best = std::max(best, other.rate);
    }
    return faster > 1 ? best : std::nullopt;
}

std::optional<Result> judge_port(const RdmaPort& port, const std::vector<RdmaPort>& ports, std::uint64_t flaps,
                                 const Settings& settings) {
    if (settings.max_ib_flaps && std::cmp_greater(flaps, *settings.max_ib_flaps))
        return fail(cable, "{} went down {} times since the last check > {}", port.name, flaps, *settings.max_ib_flaps)
            .softly();
    if (flaps >= fewest_flaps) return warn(cable, "{} went down {} times since the last check", port.name, flaps);
    if (const auto usual = settings.expect.ib_rate ? std::nullopt : rate_of_siblings(port, ports))
        return warn(cable, "{} runs at {}, other ports at {}", port.name, gigabits(*port.rate), gigabits(*usual));
    return std::nullopt;
}

// With both a count and a rate, that many ports must have that rate. With a rate alone, every active port must.
Result judge_count(const std::vector<RdmaPort>& ports, const Expect& expect) {
    std::vector<std::string> down;
    std::vector<std::string> slow;
    for (const RdmaPort& port : ports) {
        if (!port.active) down.push_back(port.name + " is down");
        if (port.rate && port.rate < expect.ib_rate)
            slow.push_back(
                fmt::format("{} runs at {} < {}", port.name, gigabits(*port.rate), gigabits(*expect.ib_rate)));
    }
    const auto good = static_cast<int>(ports.size() - down.size() - slow.size());
    if (expect.ib_ports ? good >= *expect.ib_ports : slow.empty())
        return ports.empty() ? skip("the node has no RDMA port")
                             : pass("{} of {} ports active", ports.size() - down.size(), ports.size())
                                   .measured(good, expect.ib_ports, "ports");
    if (!expect.ib_ports) return fail(cable, "{}", join(slow)).softly();
    slow.insert(slow.end(), down.begin(), down.end());
    return fail(cable, "{} of {} ports{}{}", good, *expect.ib_ports, slow.empty() ? "" : ": ", join(slow))
        .measured(good, expect.ib_ports, "ports")
        .softly();
}

}  // namespace

std::vector<Result> check_infiniband(Session& session) {
    std::vector<Result> results{judge_count(session.ports, session.settings.expect)};
    for (const RdmaPort& port : session.ports) {
        const auto earlier = session.state.times_down.find(port.name);
        const std::uint64_t flaps =
            earlier == session.state.times_down.end() ? 0 : growth(earlier->second, port.times_down);
        if (auto result = judge_port(port, session.ports, flaps, session.settings)) results.push_back(*result);
    }
    return results;
}

}  // namespace gpugate
