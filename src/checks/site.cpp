#include <algorithm>

#include "checks/checks.h"
#include "host/command.h"

namespace gpugate {
namespace {

// Only a command that says so fails the node: a crash or an overrun is the command's own trouble.
Result judge_site_check(const CommandResult& outcome, Seconds limit) {
    const auto lines = split(outcome.output, "\n");
    const std::string said = lines.empty() ? "" : printable(lines.back(), 300);
    if (outcome.succeeded()) return pass("{}", said.empty() ? "passed" : said);
    if (!outcome.ending)
        return error("mend the command, or raise its timeout", "no answer in {} s", format_figure(limit.count()));
    if (outcome.ending->status == 1) return fail("", "{}", said.empty() ? outcome.describe() : said).softly();
    return error("mend the command", "{}", outcome.describe());
}

}  // namespace

std::vector<Result> run_site_check(Session& session, const SiteCheck& check) {
    std::vector<std::string> uuids;
    std::vector<int> indices;
    for (const NodeGpu* gpu : session.job_gpus()) {
        if (gpu->id.lost || (check.level > Level::passive && !gpu->unavailable.empty())) continue;
        indices.push_back(gpu->id.index);
        uuids.push_back(gpu->id.mig ? join(gpu->target->slices, ",") : gpu->id.uuid);
    }
    if (uuids.empty()) return {skip("no GPU of the job is free to be tested")};
    if (session.budget.exhausted()) return {skip("the check ran out of time")};
    if (session.order.hook != Hook::manual) require_trusted(check.command.at(0));

    // The command may want the GPUs to itself.
    if (session.crew) session.crew->dismiss();
    session.reaper.wait(session.budget.step().limit);
    Environment environment = session.environment;
    environment["GPUGATE_GPUS"] = environment["CUDA_VISIBLE_DEVICES"] = join(uuids, ",");
    environment["GPUGATE_GPU_INDICES"] = join(indices, ",");
    environment["GPUGATE_LEVEL"] = name(session.level);
    environment.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");

    const Seconds limit = std::min(check.timeout, session.budget.left());
    Result result =
        judge_site_check(run_command(check.command, environment, limit, "", session.order.called_off), limit);
    result.gpus = indices;
    if (indices.size() == 1) result.scope = Scope::gpu;
    return {result};
}

}  // namespace gpugate
