#include "gpu/nccl_calls.h"

#include <array>
#include <cstring>

#include "gpu/failure.h"

namespace gpugate::nccl {
namespace {

// NCCL has one code for every CUDA error, so only its last message tells them apart.
Fault fault_of(ncclResult_t code, const std::string& detail) {
    if (contains(detail, "system not yet initialized") || contains(detail, "failure 802") ||
        contains(detail, "error 802"))
        return Fault::not_ready;
    for (const char* sign : {"driver version is insufficient", "no kernel image", "unsupported toolchain",
                             "requires a newer CUDA driver", "named symbol not found", "invalid device function"})
        if (contains(detail, sign)) return Fault::library;
    if (contains(detail, "out of memory") || contains(detail, "Failed to CUDA calloc")) return Fault::no_memory;
    if (code == ncclSystemError || code == ncclInvalidArgument || code == ncclInvalidUsage) return Fault::usage;
    return Fault::device;
}

}  // namespace

const Library& library() {
    static const Library nccl("libnccl.so.2");
    return nccl;
}

void check(ncclResult_t code, const char* call) {
    if (code == ncclSuccess || code == ncclInProgress) return;
    const auto last_error = GPUGATE_FIND(library(), ncclGetLastError);
    const std::string detail = last_error != nullptr ? last_error(nullptr) : "";
    const std::string summary = TRY_NCCL(ncclGetErrorString, code);
    // The summary ends with advice for programmers, in brackets or after a dash.
    const auto kind = trim(std::string_view(summary).substr(0, summary.find_first_of("(-")));
    throw GpuError(fault_of(code, detail),
                   printable(fmt::format("{}: {}{}{}", call, kind, detail.empty() ? "" : ": ", trim(detail)), 400));
}

ncclDataType_t type_of(Element type) {
    // Some of NCCL's headers declare bf16 only beside CUDA's own; its number is fixed by the ABI.
    constexpr auto bf16 = static_cast<ncclDataType_t>(9);
    constexpr std::array types{ncclFloat16, bf16,      ncclFloat32, ncclFloat64, ncclInt8,
                               ncclUint8,   ncclInt32, ncclUint32,  ncclInt64,   ncclUint64};
    return types.at(static_cast<size_t>(type));
}

ncclUniqueId id_of(const std::vector<unsigned char>& bytes) {
    ncclUniqueId id{};
    if (bytes.size() != sizeof id) throw Error("the invitation is damaged");
    std::memcpy(&id, bytes.data(), sizeof id);
    return id;
}

}  // namespace gpugate::nccl
