#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "fabric/allocation.h"
#include "fabric/measurement.h"
#include "fabric/pace.h"

// Collectives among ranks on any nodes. Teams that are given together have no rank in common, and run side by side.
namespace gpugate::fabric {

class Teams {
  public:
    explicit Teams(Allocation& allocation);

    // Connects, warms up, then times all-reduces of this size. The last output of each batch is verified.
    std::vector<Measurement> measure(const std::vector<Team>& teams, Bytes size);
    // Destroys the teams' communicators.
    void release(const std::vector<Team>& teams);

    // The team's communicator, which is made if need be; and one order to all its ranks. Both throw GpuError.
    int communicator(const Team& team);
    std::vector<Reply> ask(const Team& team, const Order& order, Patience patience);

    Word next_seed() { return seed_ = scramble(seed_ + 1); }

  private:
    // One team's part in a sequence of orders. After a failure it gets no more.
    struct Run {
        Team team;
        Measurement measurement;
        std::vector<Reply> replies;  // to the last order
    };
    using MakeOrder = std::function<std::optional<Order>(const Run& run, size_t position)>;

    std::vector<Measurement> measure_once(const std::vector<Team>& teams, Bytes size);
    void connect(std::vector<Run>& runs);
    void step(std::vector<Run>& runs, Patience patience, const MakeOrder& make);
    void take(Run& run, const Errand& errand, Answer answer);
    Patience patience(const std::vector<Run>& runs, Patience generous, Seconds needed) const;

    Allocation& allocation_;
    const Budget& budget_;
    Word seed_;
    std::set<int> joined_;  // ranks whose workers have NCCL's slow start behind them
    std::map<Team, int> communicators_;
    int communicators_made_ = 0;
    Pace pace_;
};

}  // namespace gpugate::fabric
