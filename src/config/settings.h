#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/deep_settings.h"
#include "config/fabric_settings.h"
#include "config/floor.h"
#include "config/history_settings.h"
#include "config/level.h"
#include "host/files.h"

namespace gpugate {

enum class OnFailure { requeue, cancel, report };
GPUGATE_NAMES(OnFailure, "requeue", "cancel", "report")

enum class OnError { allow, fail };
GPUGATE_NAMES(OnError, "allow", "fail")

// `warn` turns a check's failures into warnings, `fail` its warnings into failures.
enum class Severity { normal, off, warn, fail };
GPUGATE_NAMES(Severity, "default", "off", "warn", "fail")

struct CheckSettings {
    Severity severity = Severity::normal;
    std::optional<Level> level;
};

struct SiteCheck {
    std::string name;
    std::vector<std::string> command;
    Level level = Level::standard;
    Seconds timeout{20};
};

struct Expect {
    std::optional<int> gpus;
    std::optional<int> nvlinks;
    std::optional<int> pcie_width;
    std::optional<int> ib_ports;
    std::optional<double> ib_rate;  // GB/s
    std::vector<std::string> driver;
    std::vector<std::string> vbios;
};

// Beyond these, soft failures stop draining. Each limit is the greater of a count and a share of the cluster.
struct DrainLimit {
    int nodes = 3;
    double share = 0.10;
    Seconds window{1800};
    int standing_nodes = 3;
    double standing_share = 0.20;
    int job_attempts = 2;  // attempts of one job that may drain for the same check
    Seconds spread{10};    // the longest that a failing node waits before it counts
};

// Codes whose class the site overrides: "79" for an Xid, "s20034" for an SXid.
struct XidOverrides {
    std::vector<std::string> hardware;
    std::vector<std::string> application;
    std::vector<std::string> ignore;
};

struct ProcessSettings {
    std::vector<std::string> allow;  // besides the daemons that are always allowed
    Seconds grace{5};
    Bytes max_used = GiB;
};

// The settings in force on one node for one job. gpugate.conf(5) describes each.
struct Settings {
    Level level = Level::standard;
    Level max_level = Level::deep;
    OnFailure on_failure = OnFailure::requeue;
    bool drain = true;
    OnError on_error = OnError::allow;
    DrainLimit drain_limit;
    Seconds recheck_after{0};
    Path off_file = "/etc/gpugate/off";
    Path slurm_bin_dir;  // empty: beside the running Slurm daemon, then the usual folders

    Seconds timeout{60};
    Seconds deep_timeout{300};
    Seconds step_timeout{20};
    Seconds init_timeout{90};

    Path state_dir;
    std::vector<std::string> environment;
    bool shared_gpus = false;
    int ranks_per_gpu = 1;

    std::map<std::string, CheckSettings> checks;
    std::vector<SiteCheck> site_checks;
    Expect expect;
    std::vector<Floor> pairs;
    std::vector<Floor> allreduce;

    XidOverrides xid;
    ProcessSettings processes;
    Seconds fabric_wait{10};
    std::optional<double> max_corrected_rate;
    std::optional<int> max_nvlink_errors;
    std::optional<int> max_pcie_replays;
    std::optional<int> max_ib_flaps;

    DeepSettings deep;
    HistorySettings history;
    FabricSettings fabric;

    std::optional<size_t> profile;  // the position of the profile that applies

    Seconds timeout_for(Level at) const { return at == Level::deep ? deep_timeout : timeout; }
    // The longest that a check can take, with the time to reap its workers and record it.
    Seconds longest_check(Level at) const { return init_timeout + timeout_for(at) + step_timeout + Seconds(15); }
};

}  // namespace gpugate
