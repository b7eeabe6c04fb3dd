#include "run/supervisor.h"

#include <algorithm>

#include "checks/checks.h"
#include "report/remedy.h"
#include "report/verdict.h"
#include "run/aftermath.h"
#include "run/claim.h"
#include "run/muster.h"
#include "run/plan.h"
#include "run/remember.h"
#include "run/resume.h"
#include "run/survey.h"

namespace gpugate {
namespace {

// Of a check that is off, only what stands in the way of the others is ever reported.
void apply_severity(const Settings& settings, Result& result) {
    const auto own = settings.checks.find(result.check);
    const Severity severity = own == settings.checks.end() ? Severity::normal : own->second.severity;
    if ((severity == Severity::warn || severity == Severity::off) && result.status == Status::fail)
        result.status = Status::warn;
    if (severity == Severity::fail && result.status == Status::warn) {
        result.status = Status::fail;
        result.soft = true;
    }
}

std::vector<Result> run_one(Session& session, const PlannedCheck& check) {
    if (session.order.on_progress) session.order.on_progress(check.name);
    const Instant start = now();
    std::vector<Result> results;
    try {
        results = check.run(session);
    } catch (const std::exception& problem) {
        results = {error(remedy::setup, "{}", problem.what())};
    }
    for (Result& result : results) {
        result.check = check.name;
        if (result.seconds == Seconds(0)) result.seconds = now() - start;
        apply_severity(session.settings, result);
        // While the job's GPUs are unknown, any GPU may be one of them.
        if (result.scope == Scope::gpu && !result.gpus.empty() && !session.job_gpus().empty())
            result.outside_job = std::ranges::any_of(
                session.gpus, [&](const NodeGpu& gpu) { return gpu.id.index == result.gpus[0] && !gpu.target; });
    }
    // Of other jobs' GPUs, only what drains the node is this job's business.
    std::erase_if(results, [](const Result& result) { return result.outside_job && result.status != Status::fail; });
    return results;
}

void add(Session& session, const std::vector<Result>& results) {
    session.results.insert(session.results.end(), results.begin(), results.end());
}

void start_contexts(Session& session) {
    muster(session);
    if (session.crew) session.crew->launch(session.crew->ranks());
}

void run_plan(Session& session, const std::vector<PlannedCheck>& plan) {
    bool opened = false;
    bool late = false;
    for (const auto& check : plan) {
        if (session.is_off(check.name)) {
            session.results.push_back(
                {.check = check.name, .status = Status::skip, .message = "turned off in the config"});
            continue;
        }
        // Every active check depends on `access`. Where it was not asked for, only its trouble is reported.
        if (check.level > Level::passive && !std::exchange(opened, true) && check.name != "access") {
            auto results = run_one(session, {"access", Level::quick, check_access});
            std::erase_if(results, [&](const Result& result) { return result.status <= Status::pass; });
            add(session, results);
        }
        const auto results = run_one(session, check);
        add(session, results);
        const bool cut_short =
            session.budget.exhausted() && std::ranges::count(results, Status::skip, &Result::status) > 0;
        if (cut_short && !std::exchange(late, true)) {
            session.results.push_back(error("raise the timeout", "the check ran out of time after {:.0f} s",
                                            session.budget.elapsed().count()));
            session.results.back().check = check.name;
        }
    }
}

// Some faults show only under load, so the checks that can see them are judged again afterwards.
void look_again(Session& session, const std::vector<PlannedCheck>& plan) {
    if (!session.crew || session.crew->seats().empty()) return;
    session.crew->dismiss();
    for (NodeGpu* gpu : session.job_gpus()) {
        if (!gpu->health || !gpu->unavailable.empty() || session.budget.exhausted()) continue;
        gpu->health_after = session.read(ReadErrors{gpu->id.index});
        gpu->health_after_time = unix_time();
    }
    if (session.reaper.is_killing()) session.reaper.wait(session.budget.step().limit);
    session.kernel_log.read_into(session.state.log);
    for (const auto& check : plan) {
        if (!is_judged_again(check.name) || session.is_off(check.name)) continue;
        const auto is_old = [&](const Result& result) { return result.check == check.name; };
        const auto results = run_one(session, check);
        const auto place = std::ranges::find_if(session.results, is_old) - session.results.begin();
        std::erase_if(session.results, is_old);
        session.results.insert(session.results.begin() + place, results.begin(), results.end());
    }
}

void note_stuck_workers(Session& session) {
    for (const auto* list : {&std::as_const(session.state.stuck), &session.reaper.stuck()})
        for (const StuckWorker& worker : *list) {
            if (!worker.still_there()) continue;
            Result result = fail(remedy::reboot, "the driver hangs: process {} cannot be killed", worker.pid);
            const auto gpu = std::ranges::find_if(
                session.gpus, [&](const NodeGpu& one) { return !worker.uuid.empty() && one.id.uuid == worker.uuid; });
            session.obstacles.insert(session.obstacles.begin(),
                                     gpu == session.gpus.end() ? result : std::move(result).on(gpu->id.index));
        }
}

std::optional<Job> job_of(const Environment& environment) {
    const auto text = [&](const char* name) { return printable(lookup(environment, name).value_or(""), 100); };
    if (text("SLURM_JOB_ID").empty()) return std::nullopt;
    return Job{.id = text("SLURM_JOB_ID"),
               .uid = to_integer<std::uint32_t>(text("SLURM_JOB_UID")),
               .user = text("SLURM_JOB_USER"),
               .partition = text("SLURM_JOB_PARTITION"),
               .restarts = to_integer<int>(text("SLURM_JOB_RESTART_COUNT")).value_or(0)};
}

Report make_report(Session& session) {
    Report report{.level = session.level,
                  .node = node_name(session.environment),
                  .seconds = session.budget.elapsed(),
                  .results = session.obstacles,
                  .id = fmt::format("{:016x}", scramble(session.seed)),
                  .time = unix_time() - session.budget.elapsed().count(),
                  .hook = session.order.hook,
                  .job = job_of(session.environment),
                  .boot_id = session.state.boot_id,
                  .driver = session.driver,
                  .log_sequence = session.state.log.cursor};
    for (Result& obstacle : report.results) {
        obstacle.check = "inventory";
        apply_severity(session.settings, obstacle);
    }
    report.results.insert(report.results.end(), session.results.begin(), session.results.end());
    for (const NodeGpu& gpu : session.gpus) (gpu.target ? report.gpus : report.other_gpus).push_back(gpu.id);
    conclude(report);
    if (report.verdict != Status::pass)
        for (const XidTally& tally : session.state.log.xids)
            if (tally.xid.kind != XidClass::application) report.kernel_lines.push_back(tally.line);
    if (report.hook == Hook::epilog)
        report.aftermath =
            judge_aftermath(report, job_start(session), job_failed(session.environment), !session.kernel_log.gap());
    return report;
}

}  // namespace

Checked run_check(const Config& config, const Order& order) {
    Session session(config, order);
    validate_order(order, session.settings);
    honour_resume(session);
    survey(session, config);
    recall(session);
    claim_gpus(session);

    // The contexts start while NVML is read. What it says can still raise the level.
    start_contexts(session);
    read_health(session);
    start_contexts(session);
    const std::vector<PlannedCheck> plan = plan_checks(session);
    run_plan(session, plan);
    look_again(session, plan);

    release_gpus(session);
    note_stuck_workers(session);

    Checked checked{make_report(session), session.settings, session.reaper.log()};
    try {
        remember(session, checked.report);
    } catch (const Error& problem) {
        checked.report.notes.push_back(fmt::format("the node's state was not saved: {}", problem.what()));
    }
    return checked;
}

}  // namespace gpugate
