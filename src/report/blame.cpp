#include "report/blame.h"

#include <algorithm>
#include <map>
#include <set>

namespace gpugate {

Blame assign_blame(const std::vector<PairOutcome>& pairs) {
    std::map<int, int> bad;
    std::set<int> has_good_pair;
    std::set<std::pair<int, int>> bad_links;
    for (const auto& pair : pairs) {
        if (pair.bad) bad_links.insert(std::minmax(pair.first, pair.second));
        for (const int gpu : std::set{pair.first, pair.second}) {
            if (pair.bad)
                ++bad[gpu];
            else
                has_good_pair.insert(gpu);
        }
    }
    const auto those = [&](const auto& chosen) {
        std::vector<int> gpus;
        for (const auto& [gpu, count] : bad)
            if (chosen(gpu, count)) gpus.push_back(gpu);
        return gpus;
    };

    if (bad_links.size() == 1) return {Blame::Kind::link, those([](int, int) { return true; })};
    if (has_good_pair.empty()) return {Blame::Kind::node, {}};
    auto culprits = those([&](int gpu, int count) { return count > 1 && !has_good_pair.contains(gpu); });
    if (!culprits.empty()) return {Blame::Kind::gpu, std::move(culprits)};
    int most = 0;
    for (const auto& [gpu, count] : bad) most = std::max(most, count);
    return {Blame::Kind::suspect, those([&](int, int count) { return count == most; })};
}

}  // namespace gpugate
