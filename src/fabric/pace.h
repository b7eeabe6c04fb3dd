#pragma once

#include <algorithm>
#include <optional>

#include "fabric/orders.h"

namespace gpugate::fabric {

// How long a pair may take. Until something has hung, a busy host gets the benefit of the doubt. After that, what
// matters is to name the node in time, and the pairs that worked show how long one needs.
class Pace {
  public:
    void note_hang() { hang_seen_ = true; }
    // One rank makes an invitation alone, and much faster than two can connect.
    void note_success(Step step, Seconds took) {
        if (step != Step::invite) slowest_ = std::max(slowest_.value_or(took), took);
    }

    // `needed` is the time that the data may take.
    Seconds limit(Seconds generous, Seconds step_timeout, Seconds needed) const {
        if (!hang_seen_) return generous;
        return std::min(generous, needed + (slowest_ ? Seconds(2) + 3 * *slowest_ : step_timeout));
    }

  private:
    bool hang_seen_ = false;
    std::optional<Seconds> slowest_;
};

}  // namespace gpugate::fabric
