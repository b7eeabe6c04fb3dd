#pragma once

#include <optional>
#include <set>
#include <vector>

#include "fabric/orders.h"
#include "fabric/post.h"
#include "run/budget.h"

namespace gpugate::fabric {

struct Errand {
    int rank = 0;
    Order order;
    std::optional<int> team;  // when one of a team fails, the others are called off
};

struct Answer {
    Reply reply;
    Seconds took{};
};

// Rank 0's end of the post.
class Dispatcher {
  public:
    Dispatcher(Post& post, Budget& budget) : post_(post), budget_(budget) {}

    // What every rank says first, unasked.
    std::vector<Answer> greetings();
    // Gives orders, at most one to a rank, and returns an answer to each within the patience and silence_limit.
    std::vector<Answer> exchange(std::vector<Errand> errands, Patience patience);
    // One order to every rank, also when the run's time is up. The answers are in the order of the ranks.
    std::vector<Answer> tell_all(const Order& order, Seconds limit);

    // The ranks that did not answer. They get no more orders.
    const std::set<int>& lost() const { return lost_; }
    Budget& budget() { return budget_; }

  private:
    std::vector<Errand> to_all(const Order& order) const;
    std::vector<Answer> deliver(std::vector<Errand>& errands, Patience patience);
    std::vector<Answer> collect(const std::vector<Errand>& errands, Seconds limit);

    Post& post_;
    Budget& budget_;
    int number_ = 0;
    std::set<int> lost_;
};

}  // namespace gpugate::fabric
