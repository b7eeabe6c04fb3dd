#include "checks/checks.h"
#include "run/claim.h"

namespace gpugate {
namespace {

// The grace period has passed by now: claim_gpus waits for it.
Result judge_processes(const NodeGpu& gpu, Bytes max_used) {
    if (gpu.target->shared || gpu.id.mig) return skip("other jobs may use the GPU");
    if (!gpu.usage.processes) return skip("NVML does not say what uses the GPU");

    std::vector<std::string> leftovers;
    for (const auto& [process, name, kind] : gpu.occupants)
        if (kind == Occupant::Kind::leftover)
            leftovers.push_back(fmt::format("{} ({}{})", process.pid, name.empty() ? "gone" : name,
                                            process.memory ? ", " + format_size(*process.memory) : ""));
    if (!leftovers.empty()) return fail("end them, or reset the GPU", "left over: pid {}", join(leftovers)).softly();
    if (const Bytes held = unexplained_memory(gpu.usage); held > max_used)
        return fail(remedy::reset, "{} is held by no process", format_size(held))
            .measured(static_cast<double>(held), static_cast<double>(max_used), "B")
            .softly();
    return pass("nothing is left over");
}

}  // namespace

std::vector<Result> check_processes(Session& session) {
    std::vector<Result> results;
    for (const NodeGpu* gpu : session.job_gpus())
        results.push_back(judge_processes(*gpu, session.settings.processes.max_used).on(gpu->id.index));
    return results;
}

}  // namespace gpugate
