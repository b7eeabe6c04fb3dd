#include "fabric/allocation.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "slurm/hostlist.h"

namespace gpugate::fabric {
namespace {

constexpr Seconds least_time_to_dismiss{6};

std::vector<std::string> read_greetings(const std::vector<Answer>& greetings) {
    std::vector<std::string> names;
    std::vector<std::string> troubled;
    std::optional<std::string> trouble;
    for (const auto& [reply, took] : greetings) {
        if (reply.node.empty()) throw Error("rank {} started, but never answered", names.size());
        names.push_back(reply.node);
        if (reply.failure && !trouble) trouble = reply.failure->message;
        if (reply.failure && reply.failure->message == trouble) troubled.push_back(reply.node);
    }
    if (trouble) throw Error("{}{}", troubled.size() == names.size() ? "" : host_list(troubled) + ": ", *trouble);
    return names;
}

}  // namespace

Allocation::Allocation(Dispatcher& dispatcher, bool as_nodes, Seconds fabric_wait,
                       const std::function<void(const std::vector<std::string>&)>& on_names)
    : dispatcher_(dispatcher), fabric_wait_(fabric_wait) {
    nodes_ = group_ranks(read_greetings(dispatcher.greetings()), as_nodes);
    find_places();
    std::vector<std::string> names;
    names.reserve(places_.size());
    for (const auto& [node, position] : places_) names.push_back(nodes_[node].name);
    on_names(names);

    survey(as_nodes);
    // The speed of ranks that take turns on one GPU depends on the order in which their contexts were made. With the
    // last rank's first, it is set by the GPU's time slices alone, and so can be repeated.
    for (int rank = static_cast<int>(places_.size()) - 1; as_nodes && rank >= 0; --rank)
        if (shares_gpu(rank)) open({rank});
    open(all_ranks());
    if (std::ranges::all_of(nodes_, [](const Node& node) { return node.failure && !node.silent; }))
        throw Error("no node can use its GPUs; {}: {}", nodes_[0].name, nodes_[0].failure->message);
}

void Allocation::find_places() {
    for (size_t node = 0; node < nodes_.size(); ++node)
        for (size_t position = 0; position < nodes_[node].members.size(); ++position) {
            const auto rank = static_cast<size_t>(nodes_[node].members[position].rank);
            places_.resize(std::max(places_.size(), rank + 1));
            places_[rank] = {node, position};
        }
}

void Allocation::survey(bool as_nodes) {
    Order order{.step = Step::survey, .nodes = static_cast<int>(nodes_.size()), .gpus_per_node = INT_MAX};
    for (const Node& node : nodes_)
        order.gpus_per_node = std::min(order.gpus_per_node, static_cast<int>(node.members.size()));
    std::vector<Errand> errands;
    errands.reserve(places_.size());
    for (int rank = 0; rank < std::ssize(places_); ++rank) errands.push_back({rank, order});

    std::vector<Reply> replies;
    std::vector<Limit> pairs;
    std::vector<Limit> allreduce;
    for (Answer& answer : dispatcher_.exchange(std::move(errands), dispatcher_.budget().startup())) {
        if (const auto& found = answer.reply.survey) {
            pairs.push_back(found->pairs);
            allreduce.push_back(found->allreduce);
        }
        replies.push_back(std::move(answer.reply));
    }
    note_lost();
    seat_ranks(nodes_, replies, as_nodes);
    find_places();
    pairs_limit_ = common_limit(pairs);
    allreduce_limit_ = common_limit(allreduce);
}

bool Allocation::shares_gpu(int rank) {
    return std::ranges::any_of(all_ranks(), [&](int other) {
        return other != rank && member_of(other).port.gpu.uuid == member_of(rank).port.gpu.uuid;
    });
}

void Allocation::note_lost() {
    for (const int rank : dispatcher_.lost()) {
        Node& node = node_of(rank);
        if (node.silent) continue;
        node.silent = true;
        node.failure = Failure{Fault::hang, fmt::format("rank {} stopped answering", rank)};
        node.failed_rail.reset();
    }
}

Team Allocation::ranks_of(const std::vector<int>& nodes) const {
    Team team;
    for (const int node : nodes)
        for (const Member& member : nodes_.at(static_cast<size_t>(node)).members) team.push_back(member.rank);
    return team;
}

Team Allocation::all_ranks() const {
    std::vector<int> all(nodes_.size());
    std::iota(all.begin(), all.end(), 0);
    return ranks_of(all);
}

void Allocation::open(const Team& ranks) {
    constexpr int tries = 2;
    for (int attempt = 1; attempt <= tries;) {
        std::vector<Errand> errands;
        for (const int rank : ranks) {
            if (open_.contains(rank) || node_of(rank).failure) continue;
            const Member& member = member_of(rank);
            const auto ordinal = std::ranges::find(member.devices, member.port.gpu.uuid) - member.devices.begin();
            errands.push_back(
                {rank, {.step = Step::open, .devices = member.devices, .ordinal = static_cast<int>(ordinal)}});
        }
        if (errands.empty()) return;
        const auto answers = dispatcher_.exchange(errands, dispatcher_.budget().startup());
        const bool stalled =
            std::ranges::any_of(answers, [](const Answer& one) { return is_stall(one.reply.failure); }) &&
            pause_for_fabric_manager();
        for (size_t i = 0; i < errands.size(); ++i) {
            const int rank = errands[i].rank;
            const auto& failure = answers[i].reply.failure;
            if (!failure) open_.insert(rank);
            if (!failure || failure->fault == Fault::out_of_time || node_of(rank).failure) continue;
            // A second wait as long as the first would leave no time for the other nodes.
            if ((stalled || attempt < tries) && failure->fault != Fault::hang && failure->fault != Fault::slow_start)
                continue;
            node_of(rank).failure = failure;
            node_of(rank).failed_rail = places_[static_cast<size_t>(rank)].second;
        }
        note_lost();
        if (!stalled) ++attempt;
    }
}

bool Allocation::pause_for_fabric_manager() {
    if (!first_stall_) first_stall_ = now();
    const Seconds left = std::min(*first_stall_ + fabric_wait_ - now(), budget().left() / 2);
    if (left <= Seconds(0)) return false;
    std::this_thread::sleep_for(std::min(left, Seconds(0.5)));
    return true;
}

std::vector<Answer> Allocation::exchange(const std::vector<Errand>& errands, Patience patience) {
    auto answers = dispatcher_.exchange(errands, patience);
    for (size_t i = 0; i < errands.size(); ++i)
        if (const auto& nic = answers[i].reply.nic) member_of(errands[i].rank).port.nic = nic;
    note_lost();
    return answers;
}

void Allocation::dismiss() {
    const auto answers = dispatcher_.tell_all({Step::dismiss}, std::max(least_time_to_dismiss, budget().step().limit));
    for (int rank = 0; rank < std::ssize(answers); ++rank)
        if (Node& node = node_of(rank); !node.failure) node.failure = answers[static_cast<size_t>(rank)].reply.failure;
    note_lost();
}

}  // namespace gpugate::fabric
