#include <utility>

#include "checks/active.h"
#include "checks/workout.h"

namespace gpugate {
namespace {

void add_round(PatternReading& all, const PatternReading& round) {
    const PatternReading before = std::exchange(all, round);
    all.passes += before.passes;
    all.moved += before.moved;
    all.time += before.time;
}

void describe(Workout& workout, const PatternReading& reading, std::optional<double> floor) {
    const auto [wrong, first, bits] = reading.mismatches;
    workout.size = reading.swept;
    if (wrong > 0) {
        workout.finding =
            fail(remedy::replace, "{}, after {}", describe_wrong_words(wrong, first, bits), reading.stage);
        return;
    }
    Figure figure{.value = gigabytes_per_second(reading.moved, reading.time), .floor = floor};
    workout.remark =
        fmt::format("{} passes over {} of {}", reading.passes, format_size(reading.swept), format_size(reading.total));
    if (reading.peak > 0) {
        figure.peak = reading.peak;
        workout.remark += fmt::format(", at {:.0f}% of the peak", 100 * figure.value / reading.peak);
    }
    workout.figures = {figure};
}

std::vector<Workout> run_rounds(Session& session, const std::vector<int>& ranks, int rounds, Seconds hold) {
    std::vector<Workout> workouts(ranks.size());
    std::vector<PatternReading> readings(ranks.size());
    for (int round = 0; round < rounds; ++round) {
        std::vector<Task<RunPatterns>> tasks;
        for (size_t i = 0; i < ranks.size(); ++i) {
            if (workouts[i].failure || readings[i].mismatches.count > 0) continue;
            const bool numa = session.gpu(session.crew->seat(ranks[i]).gpu).usage.memory_is_numa_node;
            const Word seed = scramble(session.seed + static_cast<Word>(round));
            tasks.push_back({ranks[i], {seed, numa ? numa_share : 1, hold}, static_cast<int>(i)});
        }
        if (tasks.empty()) break;
        // A round moves all memory 34 times, which takes the slowest GPUs a quarter of a minute.
        const auto outcomes = session.crew->ask(tasks, {2 * (session.budget.step().limit + hold)});
        for (size_t t = 0; t < tasks.size(); ++t) {
            const auto i = static_cast<size_t>(tasks[t].team.value_or(0));
            workouts[i].failure = outcomes[t].failure;
            workouts[i].took += outcomes[t].took;
            add_round(readings[i], outcomes[t].value);
        }
    }
    for (size_t i = 0; i < ranks.size(); ++i)
        if (!workouts[i].failure) describe(workouts[i], readings[i], session.settings.deep.patterns.min_bandwidth);
    return workouts;
}

}  // namespace

std::vector<Result> check_memory_patterns(Session& session) {
    const PatternSettings& settings = session.settings.deep.patterns;
    const Discipline discipline{.unit = "GB/s",
                                .remedy = "check its memory clock and cooling",
                                .least_share_of_siblings = 0.8,
                                .most_retries = 2};
    return work_out_each(session, discipline, [&](const auto& ranks, const auto& again) {
        return again.empty() ? run_rounds(session, ranks, settings.rounds, settings.hold)
                             : run_rounds(session, ranks, 1, Seconds(0));
    });
}

}  // namespace gpugate
