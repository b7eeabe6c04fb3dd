#include "checks/loopback_judge.h"

#include <algorithm>

namespace gpugate {

std::optional<Result> judge_transport(const Transport& transport, const std::vector<RdmaPort>& ports) {
    if (transport.network.empty()) return error("see NCCL's log", "NCCL's log does not say which transport it chose");
    if (transport.bypassed) return error("see NCCL's log", "NCCL bypassed the NICs, though told not to");
    if (!transport.on_sockets() || ports.empty()) return std::nullopt;
    if (!transport.provider.empty())
        return error("set FI_PROVIDER to the NICs' provider", "NCCL fell back to sockets: its plugin chose {}",
                     transport.describe());
    // EFA has no link layer that the kernel knows.
    if (std::ranges::count(ports, "Unknown", &RdmaPort::layer) > 0)
        return error("install aws-ofi-nccl, or add its folder to LD_LIBRARY_PATH in `environment`",
                     "NCCL fell back to sockets: EFA needs the plugin libnccl-net.so");
    return error("install one of them, and check NCCL_IB_DISABLE and NCCL_IB_HCA",
                 "NCCL fell back to sockets: {} needs libibverbs.so.1 or the plugin libnccl-net.so", ports[0].name);
}

Result judge_loopback(Result measured, const std::optional<Transport>& transport, const std::vector<Bytes>& sizes,
                      bool binding) {
    Result result = std::move(measured);
    result.scope = Scope::node;
    result.link = "network";
    if (result.status == Status::pass && result.value)
        result.message = fmt::format("{} GB/s at {}{}{}", format_figure(*result.value), exact_size(sizes.front()),
                                     sizes.size() > 1 ? " to " + exact_size(sizes.back()) : "",
                                     result.retries > 0 ? ", after a retry," : "");
    if (result.status == Status::fail) result.remedy = "check the NICs, their cables and GPUDirect RDMA";
    if (transport) result.message += " via " + transport->describe();

    if (transport && transport->on_sockets()) {
        result.link = "sockets";
        if (!result.value) return result;
        result.message += ", not through a NIC: the node has no active RDMA port";
        result.remedy = "check that its RDMA adapters are attached and up";
        result.status = std::max(result.status, Status::warn);
    }
    // NICs may be on rails or storage networks that were never meant to reach each other.
    if (!binding && result.status == Status::fail) {
        result.status = Status::warn;
        result.remedy = "set loopback.min_busbw if the NICs should reach each other, or turn `loopback` off";
    }
    return result;
}

}  // namespace gpugate
