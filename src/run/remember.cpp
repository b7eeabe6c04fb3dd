#include "run/remember.h"

#include <algorithm>

#include "run/plan.h"

namespace gpugate {
namespace {

std::optional<CounterSample> latest_sample(const NodeGpu& gpu) {
    if (gpu.health_after && !gpu.health_after->lost)
        return CounterSample{gpu.health_after->counters, gpu.health_after_time};
    if (gpu.health) return CounterSample{gpu.health->counters, gpu.health_time};
    return std::nullopt;
}

bool passed(const Report& report) {
    return report.verdict != Status::error && !report.stops_job &&
           std::ranges::count(report.results, Status::error, &Result::status) == 0;
}

// A run that judged no counter leaves their growth to the next.
bool ran_any(const Session& session, const std::vector<std::string>& checks) {
    const auto& only = session.order.only;
    return only.empty() || std::ranges::find_first_of(only, checks) != only.end();
}

GpuRecord& record_for(NodeState& state, const Gpu& gpu) {
    // Another GPU at its address has been swapped out.
    std::erase_if(state.gpus, [&](const GpuRecord& one) {
        return one.gpu.pci_bus_id == gpu.pci_bus_id && one.gpu.uuid != gpu.uuid;
    });
    const auto found = std::ranges::find_if(state.gpus, [&](const GpuRecord& one) { return one.gpu.uuid == gpu.uuid; });
    return found == state.gpus.end() ? state.gpus.emplace_back() : *found;
}

void remember_gpus(NodeState& state, Session& session, const Report& report) {
    const bool thorough = session.level >= Level::standard && session.order.only.empty() && passed(report);
    const std::string conditions = thorough ? pass_conditions(session) : "";
    for (const NodeGpu& gpu : session.gpus) {
        if (!gpu.health) continue;
        GpuRecord& record = record_for(state, gpu.id);
        record.gpu = gpu.id;
        record.seen = true;
        record.most_nvlinks = std::max(record.most_nvlinks, gpu.health->nvlink.up.value_or(0));
        if (gpu.target && !record.sample) record.sample = latest_sample(gpu);
        // Another GPU's growth is kept for its own check to warn of, unless it may have been what failed this one.
        if (ran_any(session, {"ecc", "nvlink", "pcie"}) && (gpu.target || report.verdict == Status::fail))
            record.sample = latest_sample(gpu);
        if (!gpu.target) continue;
        if (!passed(report)) record.last_pass.reset();
        if (!thorough || !gpu.unavailable.empty()) continue;
        record.last_pass = LastPass{conditions, *record.sample};
        record.tested_at = session.state.log.cursor;
    }
}

void remember_job(NodeState& state, Session& session, const Report& report) {
    if (!report.job) return;
    if (report.hook == Hook::epilog) state.jobs.erase(report.job->id);
    if (report.hook != Hook::prolog) return;
    JobStart start{.time = report.time, .passed = passed(report), .cursor = session.state.log.cursor};
    for (const NodeGpu* gpu : session.job_gpus())
        if (const auto sample = latest_sample(*gpu)) start.samples[gpu->id.uuid] = *sample;
    state.jobs[report.job->id] = start;

    // Attempts that had no epilog leave their entries behind.
    constexpr size_t most_jobs = 256;
    if (state.jobs.size() > most_jobs)
        state.jobs.erase(std::ranges::min_element(
            state.jobs, {}, [](const auto& entry) { return std::pair(entry.second.passed, entry.second.time); }));
}

}  // namespace

const JobStart* job_start(const Session& session) {
    const auto found = session.state.jobs.find(lookup(session.environment, "SLURM_JOB_ID").value_or(""));
    return found == session.state.jobs.end() ? nullptr : &found->second;
}

void recall(Session& session) {
    const JobStart* start = session.order.hook == Hook::epilog ? job_start(session) : nullptr;
    if (start != nullptr) session.news_after = start->cursor;
    for (NodeGpu& gpu : session.gpus) {
        if (const GpuRecord* record = session.state.find(gpu.id.uuid)) gpu.earlier = record->sample;
        if (start != nullptr && start->samples.contains(gpu.id.uuid)) gpu.earlier = start->samples.at(gpu.id.uuid);
    }
}

void remember(Session& session, const Report& report) {
    update_state(session.settings.state_dir, session.state.boot_id, [&](NodeState& state) {
        // Another check may have read further meanwhile.
        if (session.state.log.cursor > state.log.cursor) state.log = session.state.log;
        if (passed(report) && report.verdict != Status::fail)
            state.cleared_at = std::max(state.cleared_at, session.state.cleared_at);
        for (const RdmaPort& port : session.ports)
            if (port.times_down && (ran_any(session, {"infiniband"}) || !state.times_down.contains(port.name)))
                state.times_down[port.name] = *port.times_down;
        std::erase_if(state.stuck, [](const StuckWorker& worker) { return !worker.still_there(); });
        state.stuck.insert(state.stuck.end(), session.reaper.stuck().begin(), session.reaper.stuck().end());
        remember_gpus(state, session, report);
        remember_job(state, session, report);
    });
}

}  // namespace gpugate
