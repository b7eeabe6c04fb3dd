#include <algorithm>

#include "config/key.h"
#include "gpu/deep_tasks.h"

namespace gpugate {
namespace {

using namespace kind;

Kind<Bytes> buffer_size() { return size_between(MiB, 16 * GiB); }

Kind<std::string> gdr_level() {
    return {[](const Value& value) {
                const std::vector<std::string> levels{"LOC", "PIX", "PXB", "PHB", "SYS", "0", "1", "2", "3", "4", "5"};
                const auto found = std::ranges::find(levels, lower(value.text()), lower);
                if (found == levels.end()) value.reject("must be one of " + join(levels));
                return *found;
            },
            text().show};
}

// A group whose members are named after the values of an enum.
template <Named E, class T>
Kind<std::map<std::string, T>> by_name(const Kind<T>& item) {
    return {[=](const Value& value) {
                value.allow_only(all_names<E>());
                std::map<std::string, T> items;
                for (const Value& member : value.members()) items[member.key] = item.read(member);
                return items;
            },
            [=](const std::map<std::string, T>& items) {
                std::string shown = "{ ";
                for (const auto& [member, one] : items) shown += fmt::format("{} = {}; ", member, item.show(one));
                return shown + "}";
            }};
}

}  // namespace

std::vector<Key> deep_keys() {
    return {
        key("expect.pcie_generation", SETTING(deep.pcie_generation), integer(1, 9)),
        key("memory-patterns.rounds", SETTING(deep.patterns.rounds), integer(1, 1'000'000)),
        key("memory-patterns.hold", SETTING(deep.patterns.hold), duration()),
        key("memory-patterns.min_bandwidth", SETTING(deep.patterns.min_bandwidth), bandwidth()),
        key("compute.time", SETTING(deep.compute.time), duration(Seconds(0.1))),
        key("compute.min_tflops", SETTING(deep.compute.min_tflops), by_name<Precision>(number())),
        key("host-copy.size", SETTING(deep.host_copy.size), buffer_size()),
        key("host-copy.min_bandwidth", SETTING(deep.host_copy.min_bandwidth), bandwidth()),
        key("p2p", SETTING(deep.p2p), floors(false)),
        key("collectives", SETTING(deep.collectives), by_name<Collective>(floors(true))),
        key("loopback.min_busbw", SETTING(deep.loopback.min_busbw), bandwidth()),
        key("loopback.min_size", SETTING(deep.loopback.min_size), buffer_size()),
        key("loopback.max_size", SETTING(deep.loopback.max_size), buffer_size()),
        key("loopback.gdr_level", SETTING(deep.loopback.gdr_level), gdr_level()),
    };
}

}  // namespace gpugate
