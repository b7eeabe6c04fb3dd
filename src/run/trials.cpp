#include "run/trials.h"

#include <algorithm>
#include <cmath>

namespace gpugate {
namespace {

constexpr Seconds timed_span{0.020};
// One call alone is too coarse where ranks take turns on a GPU, in slices of a tenth of its time.
constexpr double fewest_iterations = 2;
constexpr double most_iterations = 200;

}  // namespace

// Until something has hung, a busy host gets the benefit of the doubt. After that the node has failed anyway, and
// what matters is to reach the other pairs in time.
Patience Trials::patience(Patience generous, Seconds needed) const {
    generous.limit = std::max(generous.limit, std::min(needed, crew_.budget().left() / 2));
    if (hang_seen_ && slowest_success_)
        generous.limit = std::min(generous.limit, Seconds(2) + needed + 3 * *slowest_success_);
    return generous;
}

void Trials::note(const std::optional<Failure>& failure, Seconds took) {
    if (failure) hang_seen_ = hang_seen_ || failure->fault == Fault::hang;
    if (!failure) slowest_success_ = std::max(slowest_success_.value_or(took), took);
}

std::vector<std::optional<Failure>> Trials::connect(const std::vector<Team>& teams) {
    std::vector<std::optional<Failure>> failures(teams.size());
    std::vector<Task<Invite>> invites;
    std::vector<int> ranks;
    for (size_t i = 0; i < teams.size(); ++i) {
        if (crew_.communicators.contains(teams[i])) continue;
        invites.push_back({teams[i].front(), {}, static_cast<int>(i)});
        ranks.insert(ranks.end(), teams[i].begin(), teams[i].end());
    }
    if (invites.empty()) return failures;
    // A group sets up far more than a pair does, so it is a start-up of its own.
    const bool first_time =
        teams[0].size() > 2 || !std::ranges::all_of(ranks, [&](int rank) { return crew_.has_joined(rank); });
    const Patience limit = patience(first_time ? crew_.budget().startup() : crew_.budget().step(), Seconds(0));
    if (!crew_.budget().exhausted()) crew_.launch(ranks);

    const auto invitations = crew_.ask(invites, limit);
    std::vector<Task<Join>> joins;
    for (size_t i = 0; i < invites.size(); ++i) {
        const auto position = static_cast<size_t>(*invites[i].team);
        failures[position] = invitations[i].failure;
        if (failures[position]) continue;
        Join join{.communicator = ++crew_.communicators_made,
                  .invitation = invitations[i].value,
                  .ranks = static_cast<int>(teams[position].size())};
        for (const int rank : teams[position]) {
            joins.push_back({rank, join, invites[i].team});
            ++join.rank;
        }
    }
    const auto joined = crew_.ask(joins, limit);
    for (size_t i = 0; i < joins.size(); ++i) {
        const auto position = static_cast<size_t>(*joins[i].team);
        failures[position] = joined[i].failure;
        note(joined[i].failure, joined[i].took);
        if (joined[i].failure) continue;
        crew_.note_joined(joins[i].rank);
        crew_.communicators[teams[position]] = joins[i].request.communicator;
    }
    return failures;
}

// One request to all ranks of the chosen trials. Gives each trial's time for one operation, averaged over its ranks.
template <class MakeRequest>
std::vector<Seconds> Trials::measure(const std::vector<Trial>& trials, const std::vector<size_t>& chosen,
                                     std::vector<Sample>& samples, const MakeRequest& make) {
    std::vector<Task<decltype(make(size_t{}, 0))>> tasks;
    Bytes most = 0;
    Patience generous = crew_.budget().step();
    for (const size_t i : chosen) {
        const int communicator = crew_.communicators.at(trials[i].team);
        const auto request = make(i, communicator);
        // NCCL connects on first use, which takes a group much longer than a pair.
        const bool used = std::ranges::any_of(crew_.rough_times,
                                              [&](const auto& entry) { return entry.first.first == communicator; });
        if (!used && trials[i].team.size() > 2)
            generous = {std::min(3 * crew_.budget().step().limit, crew_.budget().startup().limit), true};
        for (const int rank : trials[i].team) tasks.push_back({rank, request, static_cast<int>(i)});
        most = std::max(most, trials[i].operation.size * trials[i].team.size());
    }
    const Patience limit = patience(generous, time_to_move(most));
    auto outcomes = crew_.ask(tasks, limit);
    // Waiting for a collective uses CPU too, so here that is no sign of progress.
    for (auto& outcome : outcomes)
        if (outcome.failure && outcome.failure->fault == Fault::slow_start)
            outcome.failure = {Fault::hang, fmt::format("hung for {} s", format_figure(limit.limit.count()))};
    std::vector<Seconds> each(trials.size());
    for (size_t t = 0; t < tasks.size(); ++t) {
        const auto i = static_cast<size_t>(*tasks[t].team);
        const auto ranks = static_cast<double>(trials[i].team.size());
        note(outcomes[t].failure, outcomes[t].took);
        samples[i].failure = outcomes[t].failure;
        samples[i].seconds += outcomes[t].took / ranks;
        if (samples[i].mismatches.count == 0) samples[i].mismatches = outcomes[t].value.mismatches;
        each[i] += outcomes[t].value.each / ranks;
    }
    return each;
}

std::vector<Sample> Trials::run(const std::vector<Trial>& trials) {
    std::vector<Team> teams(trials.size());
    std::ranges::transform(trials, teams.begin(), &Trial::team);
    const Instant start = now();
    std::vector<Sample> samples;
    std::vector<size_t> joined;
    for (const auto& failure : connect(teams)) {
        if (!failure) joined.push_back(samples.size());
        samples.push_back({.failure = failure, .seconds = now() - start});
    }

    // Fresh data every time, so that nothing left in a buffer can pass for a result.
    const Word warm_seed = seed_ = scramble(seed_ + 1);
    const Word timed_seed = seed_ = scramble(seed_ + 1);
    // A communicator that has already run this very operation is warm, and its time known.
    const auto purpose = [&](size_t i) {
        return std::pair(crew_.communicators.at(trials[i].team), encode(WarmUp{.operation = trials[i].operation}));
    };
    std::vector<size_t> cold;
    std::ranges::copy_if(joined, std::back_inserter(cold),
                         [&](size_t i) { return !crew_.rough_times.contains(purpose(i)); });
    const auto rough = measure(trials, cold, samples, [&](size_t i, int communicator) {
        return WarmUp{communicator, trials[i].operation, warm_seed};
    });

    std::vector<std::vector<size_t>> turns(1);
    for (const size_t i : joined) {
        samples[i].connected = !samples[i].failure;
        if (!samples[i].connected || samples[i].mismatches.count > 0) continue;
        crew_.rough_times.emplace(purpose(i), std::max(rough[i], Seconds(1e-6)));
        (trials[i].alone ? turns.emplace_back() : turns.front()).push_back(i);
    }
    for (const auto& turn : turns) {
        const auto each = measure(trials, turn, samples, [&](size_t i, int communicator) {
            const double iterations = std::clamp(std::round(timed_span / crew_.rough_times.at(purpose(i))),
                                                 fewest_iterations, most_iterations);
            return TimeCollective{communicator, trials[i].operation, timed_seed, static_cast<int>(iterations)};
        });
        for (const size_t i : turn)
            samples[i].busbw = trials[i].operation.bus_bandwidth(static_cast<int>(trials[i].team.size()), each[i]);
    }
    return samples;
}

void Trials::release(const std::vector<Team>& teams) {
    std::vector<Task<Leave>> tasks;
    for (const Team& team : teams)
        if (const auto standing = crew_.communicators.extract(team))
            for (const int rank : team) tasks.push_back({rank, Leave{.communicator = standing.mapped()}});
    crew_.ask(tasks, crew_.budget().step());
}

void Trials::settle(const Team& team) { crew_.ask_each(team, Leave{.wait = true}, crew_.budget().step()); }

std::vector<std::vector<Team>> round_robin(const std::vector<int>& ranks) {
    // One rank stays put while the others turn in a circle. With an odd count, one sits out each round.
    std::vector<std::optional<int>> circle(ranks.begin(), ranks.end());
    if (circle.size() % 2 != 0) circle.emplace_back();
    std::vector<std::vector<Team>> rounds;
    for (size_t round = 1; round < circle.size() && ranks.size() > 1; ++round) {
        auto& pairs = rounds.emplace_back();
        for (size_t i = 0; i < circle.size() / 2; ++i)
            if (const auto a = circle[i], b = circle[circle.size() - 1 - i]; a && b)
                pairs.push_back({std::min(*a, *b), std::max(*a, *b)});
        std::rotate(circle.begin() + 1, circle.end() - 1, circle.end());
    }
    return rounds;
}

}  // namespace gpugate
