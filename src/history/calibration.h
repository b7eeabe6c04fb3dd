#pragma once

#include <set>
#include <tuple>

#include "gpu/link.h"
#include "ledger/run_record.h"

namespace gpugate {

struct ProposedFloor {
    std::string check;
    int gpus = 0;
    std::string link;
    Bytes size = 0;
    double measured = 0;
    double min_busbw = 0;
    size_t nodes = 0;
    GPUGATE_FIELDS(check, gpus, link, size, measured, min_busbw, nodes)
};

struct ProposedProfile {
    std::string model;
    size_t nodes = 0;
    size_t runs = 0;
    std::map<std::string, int> expect;
    std::vector<ProposedFloor> floors;
    std::vector<std::string> warnings;
    GPUGATE_FIELDS(model, nodes, runs, expect, floors, warnings)
};

struct Proposal {
    int schema = 1;
    double margin = 0;
    std::vector<ProposedProfile> profiles;
    std::string config;  // the profiles, as gpugate.conf takes them
    GPUGATE_FIELDS(schema, margin, profiles, config)
};

// What one node has measured, over any number of runs.
struct NodeMeasurements {
    using Test = std::tuple<std::string, int, std::string, Bytes>;  // check, GPUs, link class, size
    using Teams = std::map<std::vector<int>, std::vector<double>>;

    size_t runs = 0;
    std::map<Test, Teams> speeds;
    std::map<std::string, std::map<int, std::vector<double>>> counts;  // by key of `expect`, then GPU or -1
    std::map<int, std::string> labels;
};

// Turns runs into a profile for each GPU model. Every figure is a median, over runs and then over nodes, so that a few
// bad nodes leave it alone.
class Calibration {
  public:
    // A run that failed, or could not finish, is left out.
    void add(const RunRecord& run);
    // Floors are `margin` below what was measured. Throws Error if there is no run to go by.
    Proposal propose(double margin) const;

  private:
    std::map<std::string, std::map<std::string, NodeMeasurements>> models_;  // then by node
};

std::string format_profiles(const std::vector<ProposedProfile>& profiles, double margin);

// The inverse of Link::name, without the rate; nothing for a class that this release does not know.
std::optional<Link> link_named(const std::string& name);

// Whether a run saw all its node's GPUs. One by hand inside a job may be confined to the job's.
inline bool saw_whole_node(const Report& run) { return run.hook != Hook::manual || !run.job; }

// The key of `expect` that a check's figures are held against, or nothing.
std::optional<std::string> expectation_of(const Figures& figures);

}  // namespace gpugate
