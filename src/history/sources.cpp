#include "history/sources.h"

#include <unistd.h>

#include "common/say.h"
#include "ledger/store.h"

namespace gpugate {

void each_ledger_run(const Path& state_dir, const RunFilter& filter, const RunTaker& take) {
    read_ledger(state_dir, [&](Ledger& ledger) {
        ledger.each_run(filter, [&](const std::string& json) {
            std::optional<RunRecord> run;
            try {
                run = read_record(json);
            } catch (const Error& problem) {
                say(fmt::format("a run in {} cannot be read: {}", ledger_file(state_dir).string(), problem.what()));
            }
            if (run) take(*run);
        });
    });
}

std::vector<RunRecord> shared_runs(const Path& shared_folder, const std::string& job) {
    std::vector<RunRecord> runs;
    // The file system decides who may read what: gpugate has no privilege to lend.
    for (const Path& file : list_folder(shared_folder / "jobs" / job)) {
        if (file.extension() != ".json" || access(file.c_str(), R_OK) != 0) continue;
        try {
            runs.push_back(read_record(read_file(file)));
        } catch (const Error& problem) {
            say(fmt::format("{}: {}", file.string(), problem.what()));
        }
    }
    return runs;
}

}  // namespace gpugate
