#include "checks/links.h"

#include <algorithm>
#include <utility>

#include "host/procfs.h"

namespace gpugate {
namespace {

Link link_between(const NodeGpu& a, const NodeGpu& b) {
    if (!a.health || !b.health) return {};
    const NvlinkHealth& nvlink = a.health->nvlink;
    const int links = static_cast<int>(std::ranges::count(nvlink.peers, b.id.pci_bus_id)) +
                      std::min(nvlink.to_switches, b.health->nvlink.to_switches);
    if (links > 0) return {Route::nvlink, links, links * nvlink.rate};
    return std::cmp_less(b.id.index, a.health->routes.size()) ? Link{a.health->routes[static_cast<size_t>(b.id.index)]}
                                                              : Link{};
}

}  // namespace

Link link_of(Session& session, const Team& team) {
    // Ranks that pose as hosts of their own talk over sockets, whatever joins their GPUs.
    if (std::ranges::count(session.crew->seats(), false, &Seat::first) > 0) return {Route::same_gpu};
    std::optional<Link> worst;
    for (size_t i = 0; i < team.size(); ++i)
        for (size_t j = 0; j < i; ++j) {
            const Link link = link_between(session.gpu(session.crew->seat(team[j]).gpu),
                                           session.gpu(session.crew->seat(team[i]).gpu));
            if (!worst || std::pair(link.route, -link.nvlinks) > std::pair(worst->route, -worst->nvlinks)) worst = link;
        }
    return worst.value_or(Link{});
}

NcclRanks ranks_on_whole_gpus(Session& session, const char* why_not_slices) {
    NcclRanks found;
    std::ranges::copy_if(session.usable, std::back_inserter(found.ranks),
                         [&](int rank) { return !session.gpu(session.crew->seat(rank).gpu).id.mig; });
    if (found.ranks.size() > 1) return found;
    if (found.ranks.size() < session.usable.size()) return {.obstacle = why_not_slices};
    return {.obstacle = session.job_gpus().size() == 1 && !found.ranks.empty() ? "needs two GPUs, and the job has one"
                                                                               : "fewer than two GPUs can be tested"};
}

NcclRanks nccl_ranks(Session& session) {
    if (std::ranges::any_of(session.gpus, [](const NodeGpu& gpu) { return gpu.id.lost; }))
        return {.obstacle = "NCCL cannot start while a GPU of the node is lost"};
    if (!session.monitor) return {.obstacle = "NCCL needs NVML, which does not answer"};
    return ranks_on_whole_gpus(session, "NCCL does not run between MIG slices");
}

bool has_neighbours(Session& session) {
    auto jobs = running_jobs(session.sysroot);
    jobs.erase(lookup(session.environment, "SLURM_JOB_ID").value_or(""));
    return !jobs.empty() || std::ranges::any_of(session.gpus, [&](const NodeGpu& gpu) {
        if (gpu.id.lost || (gpu.target && gpu.unavailable.empty())) return false;
        const auto usage = session.read(ReadUsage{gpu.id.index});
        return usage && usage->processes && !usage->processes->empty();
    });
}

}  // namespace gpugate
