#include "gpu/transport.h"

#include <optional>

#include "common/text.h"

namespace gpugate {
namespace {

// What follows `marker` in the line, in any letter case, up to one of `ends`.
std::optional<std::string> after(const std::string& line, std::string_view marker, std::string_view ends) {
    const size_t found = lower(line).find(marker);
    if (found == std::string::npos) return std::nullopt;
    const std::string_view rest = std::string_view(line).substr(found + marker.size());
    return printable(trim(rest.substr(0, rest.find_first_of(ends))), 40);
}

bool is_socket_provider(const std::string& provider) {
    return provider == "tcp" || provider == "sockets" || provider == "udp";
}

}  // namespace

bool Transport::on_sockets() const { return network == "Socket" || is_socket_provider(provider); }

std::string Transport::describe() const {
    return "NET/" + network + (provider.empty() ? "" : " (" + provider + ")") +
           (gpu_direct ? " with GPUDirect RDMA" : "");
}

Transport read_transport(std::string_view log) {
    Transport transport;
    for (const std::string& line : split(log, "\n")) {
        const auto connection = after(line, " via net/", "/");
        const auto network = connection ? connection : after(line, "nccl info using network ", "");
        if (network && transport.network != "Socket") transport.network = *network;
        const auto provider = after(line, "net/ofi selected provider is ", " ,;");
        if (provider && !is_socket_provider(transport.provider)) transport.provider = *provider;
        transport.gpu_direct = transport.gpu_direct || (connection && contains(line, "/GDRDMA"));
        transport.bypassed = transport.bypassed || contains(line, " via P2P/") || contains(line, " via SHM/");
    }
    return transport;
}

}  // namespace gpugate
