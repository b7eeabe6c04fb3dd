#pragma once

#include "gpu/bench_tasks.h"
#include "gpu/deep_tasks.h"
#include "gpu/monitor.h"
#include "gpu/tasks.h"

// Every request that a worker answers.
#define GPUGATE_REQUESTS(X) \
    X(ReadInventory)        \
    X(ReadUsage)            \
    X(ReadHealth)           \
    X(ReadErrors)           \
    X(ReadClocks)           \
    X(OpenDevice)           \
    X(ComputeKnownAnswer)   \
    X(SweepMemory)          \
    X(Invite)               \
    X(Join)                 \
    X(Leave)                \
    X(WarmUp)               \
    X(TimeCollective)       \
    X(ReadFreeMemory)       \
    X(TimeStep)             \
    X(RunPatterns)          \
    X(PrepareGemms)         \
    X(StartGemms)           \
    X(FinishGemms)          \
    X(SampleLoad)           \
    X(CopyWithHost)         \
    X(ShareBuffer)          \
    X(CopyFromPeer)         \
    X(RunSubcommCase)       \
    X(ScanCollectives)

namespace gpugate {

#define GPUGATE_REQUEST_NAME(Request) \
    constexpr std::string_view request_name(const Request&) { return #Request; }
GPUGATE_REQUESTS(GPUGATE_REQUEST_NAME)
#undef GPUGATE_REQUEST_NAME

// The reply to a request, from its JSON. Throws Error.
template <class Request>
typename Request::Reply decode_reply(std::string_view json);

// Performs a request, given as its name and JSON, and returns the reply's JSON. Throws GpuError or Error.
std::string answer(std::string_view name, std::string_view json, Rank& rank);

}  // namespace gpugate
