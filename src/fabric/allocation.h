#pragma once

#include <functional>
#include <set>
#include <vector>

#include "fabric/dispatch.h"
#include "fabric/layout.h"

namespace gpugate::fabric {

using Team = std::vector<int>;

inline bool is_stall(const std::optional<Failure>& failure) { return failure && failure->fault == Fault::not_ready; }

// The nodes of a run, their ranks, and the worker beside each rank.
class Allocation {
  public:
    // Greets the ranks, gives each a GPU, and starts its worker. A node that fails by itself, now or later, gets its
    // `failure` set. Throws Error if the launch is wrong.
    Allocation(Dispatcher& dispatcher, bool as_nodes, Seconds fabric_wait,
               const std::function<void(const std::vector<std::string>&)>& on_names);

    const std::vector<Node>& nodes() const { return nodes_; }
    Node& node_of(int rank) { return nodes_.at(places_.at(static_cast<size_t>(rank)).first); }
    const Limit& pairs_limit() const { return pairs_limit_; }
    const Limit& allreduce_limit() const { return allreduce_limit_; }
    Budget& budget() { return dispatcher_.budget(); }
    // The ranks of some nodes, or of all.
    Team ranks_of(const std::vector<int>& nodes) const;
    Team all_ranks() const;

    // Starts a worker for each of these ranks that has none that can be used.
    void open(const Team& ranks);
    bool is_open(int rank) const { return open_.contains(rank); }
    // Leaves a rank's worker to be replaced.
    void spoil(int rank) { open_.erase(rank); }
    // Dispatcher::exchange, noting the NICs that ranks name and the ranks that fall silent.
    std::vector<Answer> exchange(const std::vector<Errand>& errands, Patience patience);
    // After CUDA error 802, which passes when fabric manager is done: pauses, and says whether to try again. A run
    // waits for fabric.wait in all.
    bool pause_for_fabric_manager();
    // Has every worker exit, and waits for that.
    void dismiss();

  private:
    Member& member_of(int rank) { return node_of(rank).members.at(places_.at(static_cast<size_t>(rank)).second); }
    bool shares_gpu(int rank);
    void find_places();
    void survey(bool as_nodes);
    void note_lost();

    Dispatcher& dispatcher_;
    std::vector<Node> nodes_;
    std::vector<std::pair<size_t, size_t>> places_;  // by rank: its node, and its position there
    Limit pairs_limit_;
    Limit allreduce_limit_;
    std::set<int> open_;
    Seconds fabric_wait_;
    std::optional<Instant> first_stall_;
};

}  // namespace gpugate::fabric
