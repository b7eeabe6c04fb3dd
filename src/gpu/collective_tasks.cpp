#include "gpu/failure.h"
#include "gpu/nccl_calls.h"
#include "gpu/rank.h"

namespace gpugate {

Invitation perform(const Invite& /*request*/, Rank& /*rank*/) {
    ncclUniqueId id{};
    NCCL(ncclGetUniqueId, &id);
    return {{std::begin(id.internal), std::end(id.internal)}};
}

Done perform(const Join& request, Rank& rank) {
    Communicator communicator{.rank = request.rank, .ranks = request.ranks};
    NCCL(ncclCommInitRank, &communicator.handle, request.ranks, nccl::id_of(request.invitation.bytes), request.rank);
    rank.communicators[request.communicator] = communicator;
    return {};
}

Done perform(const Leave& request, Rank& rank) {
    if (request.communicator) {
        ncclComm* handle = rank.communicators.at(*request.communicator).handle;
        rank.communicators.erase(*request.communicator);
        rank.leaving.push_back(std::async(std::launch::async, [handle] { TRY_NCCL(ncclCommDestroy, handle); }));
    }
    if (request.wait) rank.leaving.clear();
    return {};
}

CollectiveReading perform(const WarmUp& request, Rank& rank) {
    Device& device = rank.device.value();
    const Communicator& communicator = rank.communicators.at(request.communicator);
    const Exchange exchange(device, communicator, request.operation, request.seed, rank.input, rank.output);
    exchange.enqueue();
    communicator.finish(device);
    const Instant start = now();
    exchange.enqueue();
    communicator.finish(device);
    return {.each = now() - start, .mismatches = exchange.verify()};
}

CollectiveReading perform(const TimeCollective& request, Rank& rank) {
    Device& device = rank.device.value();
    const Exchange exchange(device, rank.communicators.at(request.communicator), request.operation, request.seed,
                            rank.input, rank.output);
    exchange.enqueue();
    Stopwatch stopwatch(device);
    for (int i = 0; i < request.iterations; ++i) exchange.enqueue();
    stopwatch.stop();
    const Mismatches mismatches = exchange.verify();
    return {.each = stopwatch.elapsed() / request.iterations, .mismatches = mismatches};
}

}  // namespace gpugate
