#include "run/plan.h"

#include <algorithm>

#include "checks/checks.h"
#include "checks/xid.h"
#include "config/check_names.h"
#include "run/aftermath.h"

namespace gpugate {
namespace {

std::vector<PlannedCheck> all_checks(const Settings& settings) {
    std::vector<PlannedCheck> checks{
#define CHECK(name, level, function) {name, Level::level, function},
#include "checks/table.def"
#undef CHECK
    };
    for (const SiteCheck& site : settings.site_checks)
        checks.push_back(
            {site.name, Level::passive, [site](Session& session) { return run_site_check(session, site); }});
    return checks;
}

bool passed_lately(Session& session) {
    if (session.settings.recheck_after <= Seconds(0) || session.kernel_log.gap() || session.job_gpus().empty())
        return false;
    const std::string conditions = pass_conditions(session);
    return std::ranges::all_of(session.job_gpus(), [&](const NodeGpu* gpu) {
        const GpuRecord* record = session.state.find(gpu->id.uuid);
        if (record == nullptr || !record->last_pass || record->last_pass->conditions != conditions) return false;
        const CounterSample& then = record->last_pass->sample;
        const Seconds age(unix_time() - then.time);
        return age >= Seconds(0) && age < session.settings.recheck_after &&
               (!gpu->health || gpu->health->counters == then.counters) &&
               !has_untested_xid(session, *gpu, XidClass::ignore);
    });
}

}  // namespace

void validate_order(const Order& order, const Settings& settings) {
    std::vector<std::string> known = check_names();
    for (const SiteCheck& site : settings.site_checks) known.push_back(site.name);
    for (const auto& name : order.only) {
        if (std::ranges::count(known, name) > 0) continue;
        const auto meant = nearest(name, known);
        throw Error("there is no check '{}'; {}", printable(name, 40),
                    meant ? "did you mean '" + *meant + "'?" : "the checks are " + join(known));
    }
}

Level choose_level(Session& session) {
    const Order& order = session.order;
    const Settings& settings = session.settings;
    if (!order.only.empty() && !order.level) {
        Level highest = Level::passive;
        for (const auto& check : plan_checks(session)) highest = std::max(highest, level_of(check.name, settings));
        return highest;
    }
    if (order.hook == Hook::manual || order.hook == Hook::watch) return order.level.value_or(settings.level);

    const bool suspicious = std::ranges::any_of(
        session.job_gpus(), [&](const NodeGpu* gpu) { return has_untested_xid(session, *gpu, XidClass::application); });
    const Level retest = std::min(Level::standard, settings.max_level);
    if (order.hook == Hook::epilog)
        return suspicious || (job_failed(session.environment) && !passed_lately(session)) ? retest : Level::passive;
    if (!order.level && passed_lately(session)) return std::min(settings.level, Level::quick);
    return std::max({settings.level, std::min(order.level.value_or(Level::passive), settings.max_level),
                     suspicious ? retest : Level::passive});
}

std::vector<PlannedCheck> plan_checks(const Session& session) {
    const auto& only = session.order.only;
    std::vector<PlannedCheck> checks = all_checks(session.settings);
    std::erase_if(checks, [&](const PlannedCheck& check) {
        return only.empty() ? level_of(check.name, session.settings) > session.level
                            : std::ranges::count(only, check.name) == 0;
    });
    return checks;
}

std::string pass_conditions(Session& session) {
    std::string conditions = session.driver + format_settings(session.settings);
    for (const NodeGpu* gpu : session.job_gpus()) conditions += gpu->id.uuid + join(gpu->target->slices);
    return fmt::format("{:x}", std::hash<std::string>{}(conditions));
}

}  // namespace gpugate
