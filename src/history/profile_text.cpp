#include <algorithm>

#include "config/key.h"
#include "history/calibration.h"
#include "report/table.h"

namespace gpugate {
namespace {

// A pattern that matches only this name.
std::string literal_pattern(const std::string& model) {
    std::string pattern;
    for (const char c : model) pattern += contains("*?[\\", {&c, 1}) ? std::string{'\\', c} : std::string{c};
    return pattern;
}

std::string format_floors(const ProposedProfile& profile, const std::string& check) {
    std::vector<const ProposedFloor*> floors;
    for (const ProposedFloor& floor : profile.floors)
        if (floor.check == check) floors.push_back(&floor);
    if (floors.empty()) return "";
    std::string text = fmt::format("    {} = (\n", check);
    for (const ProposedFloor* floor : floors)
        text += fmt::format("      {{ {}link = {}; size = \"{}\"; min_busbw = {}; }}{}  # measured {}\n",
                            check == "pairs" ? "" : fmt::format("gpus = {}; ", floor->gpus),
                            string_literal(floor->link), exact_size(floor->size), floor->min_busbw,
                            floor == floors.back() ? " " : ",", format_figure(floor->measured));
    return text + "    );\n";
}

std::string format_profile(const ProposedProfile& profile, double margin) {
    std::string text = fmt::format("  {{\n    # From {} on {}. Floors are in GB/s, {:.3g}% below what was measured.\n",
                                   counted(profile.runs, "run"), counted(profile.nodes, "node"), 100 * margin);
    for (const auto& warning : profile.warnings) text += "    # Warning: " + printable(warning) + "\n";
    text +=
        fmt::format("    match = {{ model = {}; }};\n    expect = {{ ", string_literal(literal_pattern(profile.model)));
    for (const auto& [key, count] : profile.expect) text += fmt::format("{} = {}; ", key, count);
    return text + "};\n" + format_floors(profile, "pairs") + format_floors(profile, "allreduce") + "  }";
}

}  // namespace

std::string format_profiles(const std::vector<ProposedProfile>& profiles, double margin) {
    std::vector<std::string> texts(profiles.size());
    std::ranges::transform(profiles, texts.begin(),
                           [&](const auto& profile) { return format_profile(profile, margin); });
    return "profiles = (\n" + join(texts, ",\n") + "\n);\n";
}

}  // namespace gpugate
