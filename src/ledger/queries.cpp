#include <cstdlib>
#include <set>

#include "ledger/ledger.h"

namespace gpugate {

void Ledger::each_run(const RunFilter& filter, const std::function<void(const std::string&)>& take) {
    const std::string chosen = fmt::format(
        "SELECT run, time FROM runs WHERE time >= ?1{}{}{} ORDER BY time DESC LIMIT ?4",
        filter.job ? " AND job = ?2" : "",
        filter.gpu ? " AND run IN (SELECT run FROM run_gpus WHERE serial = ?3 OR uuid = ?3 COLLATE NOCASE)" : "",
        filter.failures_only ? " AND verdict = 'fail'" : "");
    auto rows = database_.prepare("SELECT run FROM (" + chosen + ") ORDER BY time, run");
    rows.with(filter.since, filter.job, filter.gpu, filter.last.value_or(-1));
    // Sorting whole records would need a temporary file.
    auto record = database_.prepare("SELECT record FROM runs WHERE run = ?");
    while (rows.step())
        if (record.with(rows.integer(0)).step()) take(record.text(0));
}

std::vector<Episode> Ledger::episodes(double since) {
    auto rows = database_.prepare(
        "SELECT gpu, check_name, boot_id, began, ended IS NULL FROM episodes WHERE ended IS NULL OR began >= ?");
    std::vector<Episode> found;
    for (rows.with(since); rows.step();)
        found.push_back({rows.text(0), rows.text(1), rows.text(2), rows.real(3), rows.integer(4) != 0});
    return found;
}

std::vector<Baseline> Ledger::baselines(const std::string& gpu) {
    auto rows = database_.prepare("SELECT metric, unit, best, recent FROM baselines WHERE gpu = ?");
    std::vector<Baseline> found;
    for (rows.with(gpu); rows.step();) {
        found.push_back({rows.text(0), rows.text(1), rows.real(2)});
        for (const auto& word : split(rows.text(3), " "))
            found.back().recent.push_back(std::strtod(word.c_str(), nullptr));
    }
    return found;
}

std::vector<Fitting> Ledger::fittings(const std::string& address) {
    auto rows = database_.prepare("SELECT gpu, since FROM fittings WHERE address = ? ORDER BY fitting DESC LIMIT 2");
    std::vector<Fitting> found;
    for (rows.with(address); rows.step();) found.push_back({rows.text(0), rows.real(1)});
    return found;
}

std::map<std::string, std::int64_t> Ledger::tallies() {
    std::map<std::string, std::int64_t> counts;
    for (auto rows = database_.prepare("SELECT name, count FROM tallies"); rows.step();)
        counts[rows.text(0)] = rows.integer(1);
    return counts;
}

int count_faults(const std::vector<Episode>& episodes, const std::string& gpu) {
    // One fault can fail several checks in one run.
    std::set<double> beginnings;
    for (const Episode& episode : episodes)
        if (episode.gpu == gpu) beginnings.insert(episode.began);
    return static_cast<int>(beginnings.size());
}

}  // namespace gpugate
