#pragma once

#include <string_view>
#include <vector>

#include "report/remedy.h"
#include "run/session.h"

namespace gpugate {

#define CHECK(name, level, function) std::vector<Result> function(Session& session);
#include "checks/table.def"
#undef CHECK

std::vector<Result> run_site_check(Session& session, const SiteCheck& check);

// The passive checks that also see what the active ones bring out.
inline bool is_judged_again(std::string_view check) {
    return check == "inventory" || check == "ecc" || check == "xid" || check == "fabric";
}

// One result for each GPU of the node, the job's or not, from judge(NodeGpu, Health).
template <class Judge>
std::vector<Result> judge_each_gpu(const Session& session, const Judge& judge) {
    std::vector<Result> results;
    results.reserve(session.gpus.size());
    for (const NodeGpu& gpu : session.gpus)
        results.push_back((gpu.health ? judge(gpu, *gpu.health) : skip("NVML gave no readings")).on(gpu.id.index));
    return results;
}

// How much a counter has risen. One that fell was reset with its driver, and says nothing.
inline std::uint64_t growth(std::optional<std::uint64_t> earlier, std::optional<std::uint64_t> later) {
    return earlier && later && *later > *earlier ? *later - *earlier : 0;
}

}  // namespace gpugate
