#include "host/xid.h"

#include <algorithm>
#include <initializer_list>
#include <map>

#include "host/pci_address.h"

namespace gpugate {
namespace {

bool among(unsigned code, std::initializer_list<unsigned> codes) { return std::ranges::count(codes, code) > 0; }

bool consume(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

// A process name, which is the user's text, comes before the driver's own words: so the last match is the one to trust.
void classify(Xid& xid, unsigned code, std::string_view text) {
    if (among(code, {46, 48, 54, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, 143, 151, 155, 156, 158})) {
        xid.kind = XidClass::hardware;
        xid.needs_reboot = among(code, {79, 151});
    } else if (code >= 144 && code <= 150) {
        const size_t word = text.rfind("atal ");
        const bool fatal = word != std::string_view::npos && word > 0 && text[word - 1] == 'F';
        xid.kind = fatal ? XidClass::hardware : XidClass::suspect;
    } else if (code == 154) {
        const size_t to = text.rfind(" to 0x");
        const std::string_view action = to == std::string_view::npos ? "" : text.substr(to);
        xid.needs_reboot = contains(action, "Reboot");
        xid.kind = xid.needs_reboot || contains(action, "Reset") ? XidClass::hardware
                   : contains(action, "None")                    ? XidClass::ignore
                                                                 : XidClass::suspect;
    } else if (among(code, {37, 38, 44, 63, 92, 121, 137}) ||
               (code == 45 && contains(text, "caused by previous Xid"))) {
        xid.kind = XidClass::ignore;
    } else {
        xid.kind = among(code, {8, 11, 13, 25, 31, 32, 39, 40, 41, 43, 45, 68, 69}) ? XidClass::application
                                                                                    : XidClass::suspect;
    }
}

// "[PCI:]ADDRESS[ GPU-I:NN]): CODE, TEXT"
std::optional<Xid> parse_numbered(std::string_view text, bool on_switch) {
    consume(text, "PCI:");
    const auto address = pci_address(text.substr(0, text.find_first_of(" )")));
    const size_t close = text.find("): ");
    if (!address || close == std::string_view::npos) return std::nullopt;
    text.remove_prefix(close + 3);
    const size_t comma = std::min(text.find(','), text.size());
    const auto code = to_integer<unsigned>(text.substr(0, comma));
    if (!code) return std::nullopt;
    text.remove_prefix(comma);

    Xid xid{.code = (on_switch ? "s" : "") + std::to_string(*code), .pci_bus_id = *address};
    if (!on_switch) {
        classify(xid, *code, text);
    } else if (text.starts_with(", Fatal")) {
        xid.kind = XidClass::hardware;
        xid.needs_reboot = true;
    } else if (text.starts_with(", Non-fatal")) {
        xid.kind = XidClass::suspect;
    }
    return xid;
}

// "ADDRESS: GPU has fallen off the bus", and its kin that have no number.
std::optional<Xid> parse_unnumbered(std::string_view text) {
    const auto address = pci_address(text.substr(0, text.find_first_of(" \\\n")));
    if (!address) return std::nullopt;
    if (contains(text, "fallen off the bus")) return Xid{"79", *address, XidClass::hardware, true};
    if (contains(text, "RmInitAdapter failed")) return Xid{"", *address, XidClass::hardware, true};
    return std::nullopt;
}

}  // namespace

std::string Xid::describe() const {
    static const std::map<std::string, std::string> meanings{{"13", "graphics engine exception"},
                                                             {"31", "memory page fault"},
                                                             {"43", "stopped processing"},
                                                             {"48", "double-bit ECC error"},
                                                             {"54", "auxiliary power not connected"},
                                                             {"62", "microcontroller halt"},
                                                             {"64", "row remapping failed"},
                                                             {"74", "NVLink error"},
                                                             {"79", "fell off the bus"},
                                                             {"94", "contained memory error"},
                                                             {"95", "uncontained memory error"},
                                                             {"109", "context switch timeout"},
                                                             {"119", "GSP timeout"},
                                                             {"120", "GSP error"},
                                                             {"140", "unrecovered ECC error"},
                                                             {"154", "recovery action"}};
    if (code.empty()) return "RmInitAdapter failed";
    if (code[0] == 's') return fmt::format("SXid {} on the NVSwitch at {}", code.substr(1), pci_bus_id);
    const auto meaning = meanings.find(code);
    return meaning == meanings.end() ? "Xid " + code : fmt::format("Xid {} ({})", code, meaning->second);
}

std::optional<Xid> parse_xid(std::string_view message) {
    if (consume(message, "NVRM: ")) {
        if (consume(message, "Xid (")) return parse_numbered(message, false);
        if (consume(message, "GPU at ") || consume(message, "GPU ") || consume(message, "The NVIDIA GPU "))
            return parse_unnumbered(message);
    } else if (consume(message, "nvidia-nvswitch")) {
        message.remove_prefix(std::min(message.find_first_not_of("0123456789"), message.size()));
        if (consume(message, ": SXid (")) return parse_numbered(message, true);
    }
    return std::nullopt;
}

}  // namespace gpugate
