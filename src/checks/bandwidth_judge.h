#pragma once

#include <optional>
#include <vector>

#include "config/floor.h"
#include "report/result.h"
#include "run/trials.h"

namespace gpugate {

// One team's all-reduce, and what came of it.
struct Attempt {
    Trial trial;
    Link link;
    std::optional<double> floor;
    Sample sample;
    int retries = 0;
    std::optional<Failure> earlier_failure;
    bool measured_again = false;
    bool slow_only_once = false;  // it could not be measured again
    bool passes_without_multicast = false;
    bool passes_without_site_settings = false;
};

// What else bears on the judgement.
struct Circumstances {
    std::optional<double> usual;  // the speed of other teams of its link class
    bool crashes_everywhere = false;
    bool has_neighbours = false;
    std::vector<std::string> site_settings;
};

// The speed that the better quarter of a link class reaches, so that even a bad GPU among three leaves it alone.
std::optional<double> usual_speed(const std::vector<Attempt>& attempts, const Link& link);

// Whether it worked, but below the floor or far below what its links or its class lead one to expect.
bool is_slow(const Attempt& attempt, std::optional<double> usual);

// Takes in another measurement of a slow attempt. The best speed counts; a failed call or a crash only if it repeats.
void add_measurement(Attempt& attempt, const Sample& again);

// The caller sets the result's GPUs.
Result judge_bandwidth(const Attempt& attempt, const Circumstances& circumstances);

}  // namespace gpugate
