#include "checks/active.h"

namespace gpugate {
namespace {

Result judge_memory(const SweepReading& sweep, bool numa) {
    const auto [wrong, first, bits] = sweep.mismatches;
    if (wrong > 0) return fail(remedy::replace, "{}", describe_wrong_words(wrong, first, bits));
    const double speed = gigabytes_per_second(2 * sweep.swept, sweep.time);
    const std::string coverage = fmt::format("{} of {}", format_size(sweep.swept), format_size(sweep.total));
    Result result = sweep.swept < (numa ? sweep.free : sweep.total) / 2
                        ? warn("find what holds its memory, or reset the GPU", "only {} could be allocated", coverage)
                        : pass("{} verified at {} GB/s", coverage, format_figure(speed));
    result.size = sweep.swept;
    return std::move(result).measured(speed, std::nullopt, "GB/s");
}

}  // namespace

std::vector<Result> check_memory(Session& session) {
    const auto is_numa = [&](int rank) { return session.gpu(session.crew->seat(rank).gpu).usage.memory_is_numa_node; };
    // Without NVML, nothing says that the memory is not another job's.
    if (!session.monitor) return {skip("NVML does not say whether the GPUs are in use")};
    const std::vector<int> ranks = session.first_ranks();
    std::vector<Result> results = measure_each(
        session, ranks, session.budget.step(),
        [&](int rank) {
            return SweepMemory{session.seed, is_numa(rank) ? numa_share : 1, session.crew->seats().size() == 1};
        },
        [&](int rank, const SweepReading& sweep) { return judge_memory(sweep, is_numa(rank)); });
    append(results, skip_the_rest(session, ranks));
    return results;
}

}  // namespace gpugate
