#include "ledger/record.h"

#include <unistd.h>

#include "ledger/ledger.h"

namespace gpugate {
namespace {

void keep_worker_log(Checked& checked) {
    constexpr size_t most_logs = 50;
    if (checked.worker_log.empty() || checked.report.verdict == Status::pass) return;
    const Path folder = checked.settings.state_dir / "logs";
    const Path file = folder / fmt::format("{:.0f}-{}.log", checked.report.time, checked.report.id);
    write_atomically(file, checked.worker_log);
    checked.report.log_file = file;
    const auto logs = list_folder(folder);
    for (size_t i = 0; i + most_logs < logs.size(); ++i) unlink(logs[i].c_str());
}

}  // namespace

void record(Checked& checked) {
    const auto attempt = [&](const char* failure, const auto& step) {
        try {
            step();
        } catch (const std::exception& problem) {
            checked.report.notes.push_back(fmt::format("{}: {}", failure, problem.what()));
        }
    };
    attempt("the workers' log was not kept", [&] { keep_worker_log(checked); });
    attempt("the ledger was not written", [&] { Ledger(checked.settings.state_dir).add(checked.report); });
}

}  // namespace gpugate
