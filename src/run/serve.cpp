#include "run/serve.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>

#include "gpu/cuda_calls.h"
#include "gpu/failure.h"
#include "gpu/rank.h"
#include "run/channel.h"
#include "run/requests.h"

namespace gpugate {
namespace {

Message reply_to(const Message& request, Rank& rank) {
    rank.swept.clear();
    try {
        return {"done", answer(request.word, request.json, rank)};
    } catch (const GpuError& error) {
        return {"failed", encode(error.failure())};
    } catch (const std::exception& error) {
        return {"failed", encode(Failure{Fault::usage, error.what()})};
    }
}

void start_driver() {
    try {
        TRY_CUDA(cuInit, 0);
    } catch (const GpuError&) {
        // The first request meets the same trouble, and reports it.
        return;
    }
}

}  // namespace

void serve() {
    constexpr int socket = 3;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, "gpugate-worker");
    // Dumping a process with a GPU mapped into it takes long enough to look like a hang.
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);

    Channel channel{Descriptor(socket)};
    Rank rank;
    if (std::getenv(start_driver_variable) != nullptr) start_driver();
    while (channel.receive())
        while (const auto request = channel.next()) {
            const Message reply = reply_to(*request, rank);
            std::fflush(stdout);
            channel.send(reply.word, reply.json);
        }
    // The driver frees everything at exit, faster than NCCL's and CUDA's own destructors.
    _exit(0);
}

}  // namespace gpugate
