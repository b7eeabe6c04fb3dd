#pragma once

#include "ledger/ledger.h"

// The ledger among other processes, full disks and damage. Errors name the file.
namespace gpugate {

// Runs `change` in one transaction, after adding runs that were put aside. A damaged ledger is renamed and a new one
// begun, so `change` may run twice; the note that is returned says so. Waits under a second for other writers.
std::optional<std::string> change_ledger(const Path& state_dir, bool durably,
                                         const std::function<void(Ledger&)>& change);

// Keeps a run that the ledger could not take in STATE_DIR/pending, for the next writer.
void put_aside(const Path& state_dir, const RunRecord& run);

// Runs `read` on the ledger, with the runs that were put aside if they can be added now.
void read_ledger(const Path& state_dir, const std::function<void(Ledger&)>& read);

}  // namespace gpugate
