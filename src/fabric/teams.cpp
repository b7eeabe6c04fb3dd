#include "fabric/teams.h"

#include <algorithm>
#include <random>

#include "run/worker.h"

namespace gpugate::fabric {
namespace {

// Longer than on one node, since a network's pace varies more from call to call.
constexpr Seconds timed_span{0.1};
constexpr double fewest_iterations = 3;
constexpr double most_iterations = 100;

Seconds average_time(const std::vector<Reply>& replies) {
    Seconds sum{};
    for (const Reply& reply : replies) sum += reply.reading.each;
    return sum / static_cast<double>(replies.size());
}

}  // namespace

Teams::Teams(Allocation& allocation)
    : allocation_(allocation), budget_(allocation.budget()), seed_(std::random_device{}()) {}

Patience Teams::patience(const std::vector<Run>& runs, Patience generous, Seconds needed) const {
    generous.limit = std::max(generous.limit, std::min(needed, budget_.left() / 4));
    if (!runs.empty() && runs[0].team.size() == 2)
        generous.limit = pace_.limit(generous.limit, budget_.step().limit, needed);
    return generous;
}

void Teams::take(Run& run, const Errand& errand, Answer answer) {
    Measurement& measurement = run.measurement;
    if (measurement.mismatches.count == 0) measurement.mismatches = answer.reply.reading.mismatches;
    if (auto failure = answer.reply.failure) {
        if (failure->fault == Fault::hang) pace_.note_hang();
        // All the ranks of a team wait alike, so the one that reports a hang need not be its cause.
        if (telling(*failure) > 2) failure->message += " on " + allocation_.node_of(errand.rank).name;
        if (!measurement.failure || telling(*failure) > telling(*measurement.failure)) measurement.failure = failure;
    } else if (run.team.size() == 2) {
        pace_.note_success(errand.order.step, answer.took);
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
    auto answers = allocation_.exchange(errands, patience);
    std::map<size_t, Seconds> took;
    for (size_t e = 0; e < errands.size(); ++e) {
        const auto i = static_cast<size_t>(*errands[e].team);
        took[i] = std::max(took[i], answers[e].took);
        take(runs[i], errands[e], std::move(answers[e]));
    }

    // NCCL's and CUDA's errors stick, so every member of a team that failed gets a new worker.
    for (const auto& [i, time] : took) {
        runs[i].measurement.seconds += time;
        if (!runs[i].measurement.failure) continue;
        for (const int rank : runs[i].team) {
            allocation_.spoil(rank);
            joined_.erase(rank);
        }
    }
    std::erase_if(communicators_, [&](const auto& entry) {
        return !std::ranges::all_of(entry.first, [&](int rank) { return allocation_.is_open(rank); });
    });
}

void Teams::connect(std::vector<Run>& runs) {
    Team ranks;
    for (const Run& run : runs) ranks.insert(ranks.end(), run.team.begin(), run.team.end());
    allocation_.open(ranks);
    std::set<const Run*> unconnected;
    for (Run& run : runs) {
        if (!communicators_.contains(run.team)) unconnected.insert(&run);
        for (const int rank : run.team)
            if (!allocation_.is_open(rank))
                run.measurement.failure = allocation_.node_of(rank).failure.value_or(
                    Failure{Fault::out_of_time, "the check ran out of time"});
    }
    if (unconnected.empty()) return;

    const bool slow_start =
        runs[0].team.size() > 2 || !std::ranges::includes(joined_, std::set(ranks.begin(), ranks.end()));
    const Patience limit = patience(runs, slow_start ? budget_.startup() : budget_.step(), Seconds(0));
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

std::vector<Measurement> Teams::measure_once(const std::vector<Team>& teams, Bytes size) {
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
        step(runs, patience(runs, budget_.step(), calls * time_to_move(size)), [&](const Run& run, size_t) {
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

std::vector<Measurement> Teams::measure(const std::vector<Team>& teams, Bytes size) {
    std::vector<Measurement> measurements = measure_once(teams, size);
    for (;;) {
        std::vector<size_t> positions;
        std::vector<Team> stalled;
        for (size_t i = 0; i < teams.size(); ++i) {
            if (measurements[i].mismatches.count > 0 || !is_stall(measurements[i].failure)) continue;
            positions.push_back(i);
            stalled.push_back(teams[i]);
        }
        if (stalled.empty() || !allocation_.pause_for_fabric_manager()) return measurements;
        const std::vector<Measurement> again = measure_once(stalled, size);
        for (size_t i = 0; i < positions.size(); ++i) measurements[positions[i]] = again[i];
    }
}

void Teams::release(const std::vector<Team>& teams) {
    std::vector<Run> runs;
    for (const Team& team : teams)
        if (communicators_.contains(team)) runs.push_back({team});
    step(runs, budget_.step(), [&](const Run& run, size_t) {
        return Order{.step = Step::leave, .collective = TimeCollective{communicators_.at(run.team)}};
    });
    for (const Team& team : teams) communicators_.erase(team);
}

int Teams::communicator(const Team& team) {
    std::vector<Run> runs{{team}};
    connect(runs);
    if (const auto& failure = runs[0].measurement.failure) throw GpuError(*failure);
    return communicators_.at(team);
}

std::vector<Reply> Teams::ask(const Team& team, const Order& order, Patience patience) {
    std::vector<Run> runs{{team}};
    step(runs, patience, [&](const Run&, size_t) { return order; });
    if (const auto& failure = runs[0].measurement.failure) throw GpuError(*failure);
    return std::move(runs[0].replies);
}

}  // namespace gpugate::fabric
