#include <future>

#include "fabric/announce.h"
#include "fabric/lead.h"
#include "fabric/mpi_post.h"
#include "run/serve.h"

namespace gpugate::fabric {
namespace {

constexpr Seconds time_to_finalize{20};

int run_rank(const Options& options, bool speaks) {
    const Instant start = now();
    const Seconds limit = options.brief.config.resolve(own_environment(), "").init_timeout;
    // The others wait a little longer, so that the launcher does not kill rank 0 before it has spoken.
    set_alarm(limit + Seconds(speaks ? 0 : 5),
              speaks
                  ? fmt::format("MPI did not start within {} s (init_timeout): a rank is missing or cannot be reached",
                                limit.count())
                  : "",
              2);
    MpiPost post;
    int status = 0;
    {
        Watch watch(post, [&](std::vector<Charge> findings, bool last_words) {
            Options changed = options;
            if (last_words) changed.requeue = changed.drain = false;
            if (options.bench) changed.json = options.bench->json;
            return announce({.seconds = now() - start, .findings = std::move(findings)}, changed);
        });
        std::future<int> leading;
        if (post.rank() == 0) leading = std::async(std::launch::async, [&] { return lead(post, watch, options); });
        obey(post, options.brief);
        // Only rank 0 has a status, since a launcher prints a line for every rank that has one.
        if (leading.valid()) status = leading.get();
    }
    set_alarm(time_to_finalize, "", status);
    post.finalize();
    return status;
}

int run(int argc, char** argv) {
    const Environment environment = own_environment();
    const auto rank = lookup(environment, "PMIX_RANK");
    const bool speaks =
        rank.value_or(lookup(environment, "SLURM_PROCID").value_or(lookup(environment, "PMI_RANK").value_or("0"))) ==
        "0";
    const auto options = read_options(argc, argv, speaks);
    if (!options) return 0;
    if (rank) return run_rank(*options, speaks);
    if (!speaks) return 0;
    throw Error(
        "{}",
        options->brief.problem.value_or(
            "this was started without PMIx; use srun --mpi=pmix or Open MPI's mpirun, with one rank for each GPU"));
}

}  // namespace
}  // namespace gpugate::fabric

int main(int argc, char** argv) {
    if (argc == 2 && argv[1] == gpugate::worker_argument) gpugate::serve();
    try {
        return gpugate::fabric::run(argc, argv);
    } catch (const std::exception& problem) {
        gpugate::fabric::complain(problem.what());
        return 2;
    }
}
