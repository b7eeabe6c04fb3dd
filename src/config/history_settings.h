#pragma once

#include <string>
#include <vector>

#include "config/level.h"
#include "host/files.h"

namespace gpugate {

// What happens to a report once the check is over, and what `gpugate watch` may do. gpugate.conf(5) describes each.
struct HistorySettings {
    std::vector<std::string> report_command;
    Seconds report_timeout{5};
    Path prometheus_file;  // empty: none
    Path shared_folder;    // where `history --job` looks besides the ledger

    int keep_runs = 20'000;
    double drift = 0.2;          // the share of its own best speed that a GPU may lose; 0: any
    int flaps = 3;               // a GPU that has failed and recovered this often warns; 0: never
    Seconds window{14 * 86400};  // how long a fault counts against a GPU

    bool auto_resume = false;
    Level watch_level = Level::standard;
    int resume_passes = 3;
    int resume_faults = 1;  // a GPU with more faults than this in the window is a repeat offender
};

}  // namespace gpugate
