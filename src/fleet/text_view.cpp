#include "fleet/views.h"

namespace gpugate {

std::string format_fleet(const FleetSummary& fleet) {
    std::string text = fleet_headline(fleet) + "\n";
    for (const FleetSection& section : fleet_sections(fleet))
        text +=
            "\n" + section.title + (section.table.size() == 1 ? ": none\n" : "\n" + format_table(section.table, "  "));
    return text;
}

}  // namespace gpugate
