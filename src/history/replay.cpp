#include "history/replay.h"

#include <algorithm>

#include "history/calibration.h"
#include "history/dates.h"
#include "report/table.h"
#include "report/verdict.h"

namespace gpugate {
namespace {

bool sets_limits(const Settings& settings) {
    const Expect& expect = settings.expect;
    const DeepSettings& deep = settings.deep;
    return expect.gpus || expect.nvlinks || expect.pcie_width || expect.ib_ports || !expect.driver.empty() ||
           !expect.vbios.empty() || !settings.pairs.empty() || !settings.allreduce.empty() ||
           deep.patterns.min_bandwidth || !deep.compute.min_tflops.empty() || deep.host_copy.min_bandwidth ||
           !deep.p2p.empty() || !deep.collectives.empty();
}

// The run as it would have been reported, with only the results that this config's limits decide.
class Rerun {
  public:
    Rerun(const RunRecord& run, const Settings& settings) : run_(run), settings_(settings) {
        judge_inventory();
        for (const Figures& figures : run.figures) {
            if (const auto key = expectation_of(figures)) judge_counts(figures, *key);
            if (figures.check == "pairs") judge_speeds(figures, settings.pairs, default_pairs_size);
            if (figures.check == "allreduce") judge_speeds(figures, settings.allreduce, default_allreduce_size);
            judge_deep(figures);
        }
        judge_absent("infiniband", "ib_ports", settings.expect.ib_ports);
        if (std::ranges::none_of(run.gpus, &Gpu::mig)) judge_absent("nvlink", "nvlinks", settings.expect.nvlinks);
    }

    std::optional<std::string> reason() const {
        if (std::ranges::count(results_, Status::fail, &Result::status) == 0) return std::nullopt;
        Report report{.gpus = run_.gpus, .results = results_};
        conclude(report);
        return plain_reason(report.reason);
    }

    bool other_size = false;

  private:
    void add(const std::string& check, Result result) {
        const auto own = settings_.checks.find(check);
        if (own != settings_.checks.end() &&
            (own->second.severity == Severity::off || own->second.severity == Severity::warn))
            return;
        result.check = check;
        results_.push_back(std::move(result));
    }

    void judge_inventory() {
        const Expect& expect = settings_.expect;
        const auto count = std::ssize(run_.gpus) + std::ssize(run_.other_gpus);
        if (expect.gpus && count < *expect.gpus && count > 0 && saw_whole_node(run_))
            add("inventory", fail("", "{} of {} GPUs", count, *expect.gpus));
        if (!run_.driver.empty() && !is_expected(expect.driver, run_.driver))
            add("inventory", fail("", "driver {}, expected {}", run_.driver, join(expect.driver, " or ")));
        for (const Gpu& gpu : run_.gpus)
            if (!gpu.vbios.empty() && !is_expected(expect.vbios, gpu.vbios))
                add("inventory",
                    fail("", "VBIOS {}, expected {}", gpu.vbios, join(expect.vbios, " or ")).on(gpu.index));
    }

    void judge_counts(const Figures& figures, const std::string& key) {
        const Expect& expect = settings_.expect;
        const auto wanted = key == "nvlinks"      ? expect.nvlinks
                            : key == "pcie_width" ? expect.pcie_width
                                                  : expect.ib_ports;
        for (size_t i = 0; wanted && i < figures.values.size(); ++i) {
            if (figures.values[i] >= *wanted) continue;
            Result result = fail("", "{} of {} {}", figures.values[i], *wanted, figures.unit);
            add(figures.check, figures.team == 1 ? std::move(result).on(figures.gpus[i]) : result);
        }
    }

    // A node with no port or link at all skips the check, until a config expects some.
    void judge_absent(const std::string& check, const std::string& key, std::optional<int> wanted) {
        const auto ran = run_.checks.find(check);
        if (wanted > 0 && ran != run_.checks.end() && ran->second == Status::skip && run_.verdict <= Status::warn)
            add(check, fail("", "none reported, and expect.{} is {}", key, wanted.value_or(0)));
    }

    void judge_deep(const Figures& figures) {
        const DeepSettings& deep = settings_.deep;
        const std::string variant = figures.variant.value_or("");
        if (figures.check == "p2p") judge_speeds(figures, deep.p2p, default_deep_size);
        if (figures.check == "collectives" && deep.collectives.contains(variant))
            judge_speeds(figures, deep.collectives.at(variant), default_deep_size);
        if (figures.check == "memory-patterns" && deep.patterns.min_bandwidth)
            judge_values(figures, *deep.patterns.min_bandwidth);
        if (figures.check == "compute" && deep.compute.min_tflops.contains(variant))
            judge_values(figures, deep.compute.min_tflops.at(variant));
        if (figures.check == "host-copy" && deep.host_copy.min_bandwidth && has_size(figures, deep.host_copy.size))
            judge_values(figures, *deep.host_copy.min_bandwidth);
    }

    bool has_size(const Figures& figures, Bytes size) {
        other_size = other_size || figures.size != size;
        return figures.size == size;
    }

    void judge_speeds(const Figures& figures, const std::vector<Floor>& floors, Bytes default_size) {
        const auto link = link_named(figures.link);
        const Floor floor = link ? floor_for(floors, figures.team, *link) : Floor{};
        if (floor.min_busbw && has_size(figures, floor.size.value_or(default_size)))
            judge_values(figures, *floor.min_busbw);
    }

    void judge_values(const Figures& figures, double floor) {
        // A MIG slice has an unknown share of its GPU, and no floor.
        if (figures.team == 1 && std::ranges::any_of(run_.gpus, &Gpu::mig)) return;
        if (std::ranges::none_of(figures.values, [&](double value) { return value < floor; })) return;
        // The pairs that pass are needed too, to tell whom the others point to.
        for (size_t i = 0; i < figures.values.size(); ++i) {
            Result result = judged(figures.values[i] < floor ? Status::fail : Status::pass, "", "{}{} < {} {}",
                                   figures.variant ? *figures.variant + " " : "", format_figure(figures.values[i]),
                                   format_figure(floor), figures.unit);
            result.gpus = figures.team_of(i);
            result.scope = figures.team == 1 ? Scope::gpu : figures.team == 2 ? Scope::pair : Scope::node;
            result.value = figures.values[i];
            add(figures.check, result);
        }
    }

    const RunRecord& run_;
    const Settings& settings_;
    std::vector<Result> results_;
};

}  // namespace

size_t ReplaySummary::new_failures() const {
    return failures.size() -
           static_cast<size_t>(std::ranges::count(failures, Status::fail, &ReplayedFailure::recorded));
}

void Replay::add(const RunRecord& run) {
    const std::array key{run.node, run.job ? run.job->partition : "", run.gpus.empty() ? "" : run.gpus[0].name};
    if (!settings_.contains(key)) settings_[key] = config_.resolve(key[0], key[1], key[2]);
    const Settings& settings = settings_[key];
    const Rerun rerun(run, settings);
    ++summary_.runs;
    summary_.unmatched += sets_limits(settings) ? 0 : 1;
    summary_.other_size += rerun.other_size ? 1 : 0;
    if (const auto reason = rerun.reason())
        summary_.failures.push_back(
            {run.time, run.node, run.id, run.job ? std::optional(run.job->id) : std::nullopt, run.verdict, *reason});
}

ReplaySummary Replay::summarize() {
    std::ranges::sort(summary_.failures, {}, &ReplayedFailure::time);
    return summary_;
}

std::string format_replay(const ReplaySummary& summary) {
    Table table{{"time (UTC)", "node", "job", "was", "would fail with"}};
    std::set<std::string> nodes;
    for (const ReplayedFailure& one : summary.failures) {
        table.push_back(
            {format_date(one.time), one.node, one.job.value_or("-"), std::string(name(one.recorded)), one.reason});
        nodes.insert(one.node);
    }
    std::string text = summary.failures.empty()
                           ? fmt::format("0 of {} would have failed\n", counted(summary.runs, "run"))
                           : fmt::format("{}\n{} of {} would have failed, on {}; {} had not failed before\n",
                                         format_table(table), summary.failures.size(), counted(summary.runs, "run"),
                                         counted(nodes.size(), "node"), summary.new_failures());
    if (summary.unmatched > 0)
        text += fmt::format("Not judged: {} for which the config has no floor or expectation\n",
                            counted(summary.unmatched, "run"));
    if (summary.other_size > 0)
        text += fmt::format("Not fully judged: {} measured at another size than the floor's\n",
                            counted(summary.other_size, "run"));
    return text;
}

}  // namespace gpugate
