#include "checks/xid.h"

#include <algorithm>

#include "checks/checks.h"

namespace gpugate {
namespace {

// Faults of the memory and of the power supply, which no killed process can cause.
bool is_physical(const Xid& xid) {
    return xid.code == "48" || xid.code == "54" || xid.code == "64" || xid.code == "95" || xid.code == "140";
}

XidClass class_of(const Xid& xid, const XidOverrides& site) {
    if (std::ranges::count(site.ignore, xid.code) > 0) return XidClass::ignore;
    if (std::ranges::count(site.application, xid.code) > 0) return XidClass::application;
    const XidClass kind = std::ranges::count(site.hardware, xid.code) > 0 ? XidClass::hardware : xid.kind;
    return xid.while_killing && !is_physical(xid) ? std::min(kind, XidClass::suspect) : kind;
}

std::string_view remedy_for(const Xid& xid) {
    if (xid.code == "64") return remedy::replace;
    if (xid.code == "54") return "check its power cables";
    if (xid.code == "79") return remedy::power_cycle;
    return xid.needs_reboot ? remedy::reboot : remedy::reset_or_replace;
}

std::optional<Result> judge_tally(const Session& session, const XidTally& tally) {
    const std::string what = tally.xid.describe() + (tally.count > 1 ? fmt::format(", {} times", tally.count) : "");
    const bool is_news = tally.last > session.news_after;
    switch (class_of(tally.xid, session.settings.xid)) {
        case XidClass::hardware:
            if (tally.last <= session.state.cleared_at) return std::nullopt;
            return fail(remedy_for(tally.xid), "{}", what);
        case XidClass::suspect:
            if (!is_news) return std::nullopt;
            return warn("watch for more", "{}, {}", what,
                        tally.xid.while_killing ? "while gpugate killed a worker" : "not fatal");
        case XidClass::application:
            return is_news ? std::optional(pass("{}: an application's error", what)) : std::nullopt;
        default: return std::nullopt;
    }
}

// The gravest of the records that `belongs` picks; of equals, the first logged, which is the likeliest cause.
template <class Predicate>
std::optional<Result> gravest(const Session& session, const Predicate& belongs) {
    std::optional<Result> worst;
    for (const XidTally& tally : session.state.log.xids)
        if (auto result = belongs(tally.xid) ? judge_tally(session, tally) : std::nullopt;
            result && (!worst || result->status > worst->status))
            worst = std::move(result);
    return worst;
}

}  // namespace

std::vector<XidTally> standing_xids(const Session& session) {
    std::vector<XidTally> standing;
    std::ranges::copy_if(session.state.log.xids, std::back_inserter(standing), [&](const XidTally& tally) {
        return class_of(tally.xid, session.settings.xid) == XidClass::hardware && tally.last > session.state.cleared_at;
    });
    return standing;
}

bool has_untested_xid(const Session& session, const NodeGpu& gpu, XidClass least) {
    const GpuRecord* record = session.state.find(gpu.id.uuid);
    return std::ranges::any_of(session.state.log.xids, [&](const XidTally& tally) {
        return tally.xid.pci_bus_id == gpu.id.pci_bus_id && class_of(tally.xid, session.settings.xid) >= least &&
               (record == nullptr || tally.last > record->tested_at);
    });
}

std::vector<Result> check_xid(Session& session) {
    const auto& gap = session.kernel_log.gap();
    std::vector<Result> results;
    for (const NodeGpu& gpu : session.gpus) {
        auto result = gravest(session, [&](const Xid& xid) { return xid.pci_bus_id == gpu.id.pci_bus_id; });
        if (gap && (!result || result->status == Status::pass)) result = skip("{}", *gap);
        results.push_back(result.value_or(pass("no fault in the kernel log")).on(gpu.id.index));
    }

    if (auto result = gravest(session, [](const Xid& xid) { return xid.code.starts_with('s'); }))
        results.push_back(*result);
    // A GPU that is not there to be given to a job.
    for (const XidTally& tally : standing_xids(session)) {
        const auto is_it = [&](const NodeGpu& gpu) { return gpu.id.pci_bus_id == tally.xid.pci_bus_id; };
        if (tally.xid.code.starts_with('s') || std::ranges::any_of(session.gpus, is_it)) continue;
        Result& result = results.emplace_back(judge_tally(session, tally).value());
        result.message += " at " + tally.xid.pci_bus_id;
        result.outside_job = !session.job_gpus().empty();
    }
    return results;
}

}  // namespace gpugate
