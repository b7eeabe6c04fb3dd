#include "fabric/host_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text.h"

namespace gpugate::fabric {
namespace {

// Numbers in order, as "01-03,07". Slurm pads every number of a range to the width of its first.
std::string ranges_of(const std::vector<std::string>& numbers) {
    std::vector<std::pair<std::string, std::string>> ranges;
    for (const std::string& number : numbers) {
        if (!ranges.empty() &&
            number == fmt::format("{:0{}}", std::stol(ranges.back().second) + 1, ranges.back().first.size()))
            ranges.back().second = number;
        else
            ranges.emplace_back(number, number);
    }
    std::vector<std::string> texts(ranges.size());
    std::ranges::transform(ranges, texts.begin(), [](const auto& range) {
        return range.first == range.second ? range.first : range.first + "-" + range.second;
    });
    return join(texts, ",");
}

}  // namespace

std::string host_list(const std::vector<std::string>& names) {
    constexpr size_t most_digits = 9;
    std::vector<std::string> entries;
    std::map<std::string, std::vector<std::string>> numbers;  // by prefix
    for (const std::string& name : std::set(names.begin(), names.end())) {
        const size_t start = name.find_last_not_of("0123456789") + 1;
        if (start == name.size() || name.size() - start > most_digits)
            entries.push_back(name);
        else
            numbers[name.substr(0, start)].push_back(name.substr(start));
    }
    for (auto& [prefix, its] : numbers) {
        std::ranges::stable_sort(its, {}, &std::string::size);
        entries.push_back(its.size() == 1 ? prefix + its[0] : fmt::format("{}[{}]", prefix, ranges_of(its)));
    }
    std::ranges::sort(entries);
    return join(entries, ",");
}

}  // namespace gpugate::fabric
