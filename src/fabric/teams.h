#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "fabric/dispatch.h"
#include "fabric/layout.h"
#include "fabric/measurement.h"

// Collectives among ranks on any nodes. Teams that are given together have no rank in common, and run side by side.
namespace gpugate::fabric {

using Team = std::vector<int>;

class Teams {
  public:
    // Greets the ranks, gives each a GPU, and starts its worker. A node that fails by itself, now or later, gets its
    // `failure` set. Throws Error if the launch is wrong.
    Teams(Dispatcher& dispatcher, bool as_nodes, const std::function<void(const std::vector<std::string>&)>& on_names);

    const std::vector<Node>& nodes() const { return nodes_; }
    const Limit& pairs_limit() const { return pairs_limit_; }
    const Limit& allreduce_limit() const { return allreduce_limit_; }
    // The ranks of some nodes, or of all.
    Team ranks_of(const std::vector<int>& nodes) const;
    Team all_ranks() const;

    // Connects, warms up, then times all-reduces of this size. Every output is verified.
    std::vector<Measurement> measure(const std::vector<Team>& teams, Bytes size);
    // Destroys the teams' communicators.
    void release(const std::vector<Team>& teams);

    // The team's communicator, which is made if need be; and one order to all its ranks. Both throw GpuError.
    int communicator(const Team& team);
    std::vector<Reply> ask(const Team& team, const Order& order, Patience patience);

    Word next_seed() { return seed_ = scramble(seed_ + 1); }
    // Has every worker exit, and waits for that.
    void dismiss();

  private:
    // One team's part in a sequence of orders. After a failure it gets no more.
    struct Run {
        Team team;
        Measurement measurement;
        std::vector<Reply> replies;  // to the last order
    };
    using MakeOrder = std::function<std::optional<Order>(const Run& run, size_t position)>;

    Node& node_of(int rank) { return nodes_.at(places_.at(static_cast<size_t>(rank)).first); }
    Member& member_of(int rank) { return node_of(rank).members.at(places_.at(static_cast<size_t>(rank)).second); }
    void find_places();
    void survey(bool as_nodes);
    void note_lost();
    void open(const Team& ranks);
    void connect(std::vector<Run>& runs);
    void step(std::vector<Run>& runs, Patience patience, const MakeOrder& make);
    void take(Run& run, int rank, Answer answer);
    Patience patience(const std::vector<Run>& runs, Patience generous, Seconds needed) const;

    Dispatcher& dispatcher_;
    std::vector<Node> nodes_;
    std::vector<std::pair<size_t, size_t>> places_;  // by rank: its node, and its position there
    Limit pairs_limit_;
    Limit allreduce_limit_;
    Word seed_;
    std::set<int> open_;    // ranks whose workers can be used
    std::set<int> joined_;  // and have NCCL's slow start behind them
    std::map<Team, int> communicators_;
    int communicators_made_ = 0;
    bool hang_seen_ = false;
    std::optional<Seconds> slowest_pair_;
};

}  // namespace gpugate::fabric
