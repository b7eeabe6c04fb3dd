#pragma once

#include <string>
#include <string_view>

namespace gpugate {

// The way that NCCL chose for its data. It has no call that tells this, but logs it with NCCL_DEBUG=INFO.
struct Transport {
    std::string network;   // "IB", "Socket", "Libfabric"; empty if the log names none
    std::string provider;  // libfabric's, such as "efa"
    bool gpu_direct = false;
    bool bypassed = false;  // some connection goes over NVLink, PCIe or shared memory instead

    bool on_sockets() const;
    // "NET/Libfabric (efa) with GPUDirect RDMA"
    std::string describe() const;
};

// From the logs of all ranks. If any of them uses sockets, so does the result.
Transport read_transport(std::string_view log);

}  // namespace gpugate
