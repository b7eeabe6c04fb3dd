#pragma once

#include "ledger/ledger.h"

// Where recorded runs are read from. A record that cannot be read is named on stderr, and the rest go on.
namespace gpugate {

using RunTaker = std::function<void(const RunRecord&)>;

// The oldest first. Throws Error.
void each_ledger_run(const Path& state_dir, const RunFilter& filter, const RunTaker& take);

// The reports of a job that conf/report-to-folder has left in SHARED_FOLDER/jobs, as far as this user may read them.
std::vector<RunRecord> shared_runs(const Path& shared_folder, const std::string& job);

}  // namespace gpugate
