#include "fabric/teams.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <random>

namespace gpugate::fabric {
namespace {

// Longer than on one node, since a network's pace varies more from call to call.
constexpr Seconds timed_span{0.1};
constexpr double fewest_iterations = 3;
constexpr double most_iterations = 100;
constexpr Seconds time_to_dismiss{6};

// No working path is slower than 0.1 GB/s.
Seconds time_to_move(Bytes size, int calls) { return Seconds(static_cast<double>(size) * calls / 1e8); }

// When a worker fails, its peers fail because of it: a crash explains their errors, and an error their silence.
int telling(const Failure& failure) {
    if (failure.fault == Fault::crash || contains(failure.message, "was killed by")) return 5;
    if (failure.fault == Fault::out_of_time) return 0;
    if (failure.fault == Fault::hang) return 1;
    if (failure.fault == Fault::slow_start) return 2;
    return contains(failure.message, "remote process") ? 3 : 4;
}

Seconds average_time(const std::vector<Reply>& replies) {
    Seconds sum{};
    for (const Reply& reply : replies) sum += reply.reading.each;
    return sum / static_cast<double>(replies.size());
}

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

Teams::Teams(Dispatcher& dispatcher, bool as_nodes,
             const std::function<void(const std::vector<std::string>&)>& on_names)
    : dispatcher_(dispatcher), seed_(std::random_device{}()) {
    nodes_ = group_ranks(read_greetings(dispatcher.greetings()), as_nodes);
    find_places();
    std::vector<std::string> names;
    names.reserve(places_.size());
    for (const auto& [node, position] : places_) names.push_back(nodes_[node].name);
    on_names(names);

    survey(as_nodes);
    open(all_ranks());
    if (std::ranges::all_of(nodes_, [](const Node& node) { return node.failure && !node.silent; }))
        throw Error("no node can use its GPUs; {}: {}", nodes_[0].name, nodes_[0].failure->message);
}

void Teams::find_places() {
    for (size_t node = 0; node < nodes_.size(); ++node)
        for (size_t position = 0; position < nodes_[node].members.size(); ++position) {
            const auto rank = static_cast<size_t>(nodes_[node].members[position].rank);
            places_.resize(std::max(places_.size(), rank + 1));
            places_[rank] = {node, position};
        }
}

void Teams::survey(bool as_nodes) {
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

void Teams::note_lost() {
    for (const int rank : dispatcher_.lost()) {
        Node& node = node_of(rank);
        if (node.silent) continue;
        node.silent = true;
        node.failure = Failure{Fault::hang, fmt::format("rank {} stopped answering", rank)};
        node.failed_rail.reset();
    }
}

Team Teams::ranks_of(const std::vector<int>& nodes) const {
    Team team;
    for (const int node : nodes)
        for (const Member& member : nodes_.at(static_cast<size_t>(node)).members) team.push_back(member.rank);
    return team;
}

Team Teams::all_ranks() const {
    std::vector<int> all(nodes_.size());
    std::iota(all.begin(), all.end(), 0);
    return ranks_of(all);
}

void Teams::open(const Team& ranks) {
    constexpr int tries = 2;
    for (int attempt = 1; attempt <= tries; ++attempt) {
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
        for (size_t i = 0; i < errands.size(); ++i) {
            const int rank = errands[i].rank;
            const auto& failure = answers[i].reply.failure;
            if (!failure) open_.insert(rank);
            if (!failure || failure->fault == Fault::out_of_time || node_of(rank).failure) continue;
            // A second wait as long as the first would leave no time for the other nodes.
            if (attempt < tries && failure->fault != Fault::hang && failure->fault != Fault::slow_start) continue;
            node_of(rank).failure = failure;
            node_of(rank).failed_rail = places_[static_cast<size_t>(rank)].second;
        }
        note_lost();
    }
}

// Until something has hung, a busy host gets the benefit of the doubt. After that, what matters is to name the node
// in time, and the pairs that worked show how long one may take.
Patience Teams::patience(const std::vector<Run>& runs, Patience generous, Seconds needed) const {
    generous.limit = std::max(generous.limit, std::min(needed, dispatcher_.budget().left() / 4));
    if (hang_seen_ && slowest_pair_ && !runs.empty() && runs[0].team.size() == 2)
        generous.limit = std::min(generous.limit, Seconds(2) + needed + 3 * *slowest_pair_);
    return generous;
}

void Teams::take(Run& run, int rank, Answer answer) {
    Measurement& measurement = run.measurement;
    if (answer.reply.nic) member_of(rank).port.nic = answer.reply.nic;
    if (measurement.mismatches.count == 0) measurement.mismatches = answer.reply.reading.mismatches;
    if (auto failure = answer.reply.failure) {
        hang_seen_ = hang_seen_ || failure->fault == Fault::hang;
        // All the ranks of a team wait alike, so the one that reports a hang need not be its cause.
        if (telling(*failure) > 2) failure->message += " on " + node_of(rank).name;
        if (!measurement.failure || telling(*failure) > telling(*measurement.failure)) measurement.failure = failure;
    } else if (run.team.size() == 2) {
        slowest_pair_ = std::max(slowest_pair_.value_or(answer.took), answer.took);
    }
    run.replies.push_back(std::move(answer.reply));
}

void Teams::step(std::vector<Run>& runs, Patience patience, const MakeOrder& make) {
    std::vector<Errand> errands;
    for (size_t i = 0; i < runs.size(); ++i) {
        for (size_t position = 0; runs[i].measurement.has_speed() && position < runs[i].team.size(); ++position)
            if (auto order = make(runs[i], position))
                errands.push_back({runs[i].team[position], std::move(*order), static_cast<int>(i)});
        runs[i].replies.clear();
    }
    if (errands.empty()) return;
    auto answers = dispatcher_.exchange(errands, patience);
    std::map<size_t, Seconds> took;
    for (size_t e = 0; e < errands.size(); ++e) {
        const auto i = static_cast<size_t>(*errands[e].team);
        took[i] = std::max(took[i], answers[e].took);
        take(runs[i], errands[e].rank, std::move(answers[e]));
    }
    note_lost();

    // NCCL's and CUDA's errors stick, so every member of a team that failed gets a new worker.
    for (const auto& [i, time] : took) {
        runs[i].measurement.seconds += time;
        if (!runs[i].measurement.failure) continue;
        for (const int rank : runs[i].team) {
            open_.erase(rank);
            joined_.erase(rank);
        }
    }
    std::erase_if(communicators_, [&](const auto& entry) {
        return !std::ranges::all_of(entry.first, [&](int rank) { return open_.contains(rank); });
    });
}

void Teams::connect(std::vector<Run>& runs) {
    Team ranks;
    for (const Run& run : runs) ranks.insert(ranks.end(), run.team.begin(), run.team.end());
    open(ranks);
    std::set<const Run*> unconnected;
    for (Run& run : runs) {
        if (!communicators_.contains(run.team)) unconnected.insert(&run);
        for (const int rank : run.team)
            if (!open_.contains(rank))
                run.measurement.failure =
                    node_of(rank).failure.value_or(Failure{Fault::out_of_time, "the check ran out of time"});
    }
    if (unconnected.empty()) return;

    const bool slow_start =
        runs[0].team.size() > 2 || !std::ranges::includes(joined_, std::set(ranks.begin(), ranks.end()));
    const Budget& budget = dispatcher_.budget();
    const Patience limit = patience(runs, slow_start ? budget.startup() : budget.step(), Seconds(0));
    step(runs, limit, [&](const Run& run, size_t position) {
        return position == 0 && unconnected.contains(&run) ? std::optional(Order{Step::invite}) : std::nullopt;
    });
    // One number serves all the teams, since no rank is in two.
    const int number = ++communicators_made_;
    step(runs, limit, [&](const Run& run, size_t position) -> std::optional<Order> {
        if (!unconnected.contains(&run)) return std::nullopt;
        return Order{.step = Step::join,
                     .join = Join{number, run.replies.at(0).invitation, static_cast<int>(position),
                                  static_cast<int>(run.team.size())}};
    });
    for (const Run* run : unconnected) {
        if (run->measurement.failure) continue;
        communicators_[run->team] = number;
        joined_.insert(run->team.begin(), run->team.end());
    }
}

std::vector<Measurement> Teams::measure(const std::vector<Team>& teams, Bytes size) {
    std::vector<Run> runs;
    runs.reserve(teams.size());
    for (const Team& team : teams) runs.push_back({team});
    connect(runs);

    const Operation operation{.size = size};
    const auto call = [&](Step kind, int calls) {
        // Fresh data every time, so that nothing left in a buffer can pass for a result.
        const Word seed = next_seed();
        std::map<const Run*, int> numbers;
        for (const Run& run : runs)
            if (run.measurement.has_speed()) numbers[&run] = communicators_.at(run.team);
        step(runs, patience(runs, dispatcher_.budget().step(), time_to_move(size, calls)), [&](const Run& run, size_t) {
            return Order{.step = kind,
                         .collective = TimeCollective{numbers.at(&run), operation, seed, run.measurement.iterations}};
        });
    };
    call(Step::warm_up, 2);
    for (auto& [team, measurement, replies] : runs)
        if (measurement.has_speed())
            measurement.iterations = static_cast<int>(std::clamp(
                timed_span / std::max(average_time(replies), Seconds(1e-6)), fewest_iterations, most_iterations));
    call(Step::time, static_cast<int>(fewest_iterations) + 1);

    std::vector<Measurement> measurements;
    for (auto& [team, measurement, replies] : runs) {
        if (measurement.has_speed())
            measurement.busbw = operation.bus_bandwidth(static_cast<int>(team.size()), average_time(replies));
        measurements.push_back(measurement);
    }
    return measurements;
}

void Teams::release(const std::vector<Team>& teams) {
    std::vector<Run> runs;
    for (const Team& team : teams)
        if (communicators_.contains(team)) runs.push_back({team});
    step(runs, dispatcher_.budget().step(), [&](const Run& run, size_t) {
        return Order{.step = Step::leave, .collective = TimeCollective{communicators_.at(run.team)}};
    });
    for (const Team& team : teams) communicators_.erase(team);
}

int Teams::communicator(const Team& team) {
    std::vector<Run> runs{{team}};
    connect(runs);
    if (const auto& failure = runs[0].measurement.failure) throw GpuError(failure->fault, failure->message);
    return communicators_.at(team);
}

std::vector<Reply> Teams::ask(const Team& team, const Order& order, Patience patience) {
    std::vector<Run> runs{{team}};
    step(runs, patience, [&](const Run&, size_t) { return order; });
    if (const auto& failure = runs[0].measurement.failure) throw GpuError(failure->fault, failure->message);
    return std::move(runs[0].replies);
}

void Teams::dismiss() {
    const auto answers = dispatcher_.tell_all({Step::dismiss}, time_to_dismiss);
    for (int rank = 0; rank < std::ssize(answers); ++rank)
        if (Node& node = node_of(rank); !node.failure) node.failure = answers[static_cast<size_t>(rank)].reply.failure;
    note_lost();
}

}  // namespace gpugate::fabric
