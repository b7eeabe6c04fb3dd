#include "checks/workout.h"

#include <algorithm>
#include <map>

#include "checks/active.h"
#include "checks/links.h"
#include "report/statistics.h"

namespace gpugate {
namespace {

class Workouts {
  public:
    Workouts(Session& session, const Discipline& discipline, const Exercise& exercise)
        : session_(session), discipline_(discipline), exercise_(exercise) {}

    void measure(const std::vector<int>& ranks) {
        if (ranks.empty()) return;
        const std::vector<Workout> done = exercise_(ranks, {});
        for (size_t i = 0; i < ranks.size(); ++i) {
            Workout& workout = by_rank_[ranks[i]];
            const auto earlier = workout.failure;
            workout = done[i];
            workout.earlier_failure = earlier;
            workout.retries = earlier ? 1 : 0;
        }
    }

    void retry_failures() {
        std::vector<int> failed;
        for (const auto& [rank, workout] : by_rank_)
            if (workout.failure && worth_retrying(*workout.failure)) failed.push_back(rank);
        measure(failed);
    }

    // A MIG slice has an unknown share of its GPU, so its speeds are only reported.
    void set_yardsticks() {
        for (auto& [rank, workout] : by_rank_)
            for (Figure& figure : workout.figures) {
                if (gpu_of(rank).mig)
                    figure.floor = figure.peak = std::nullopt;
                else
                    figure.siblings = usual_of(speeds_beside(rank, figure.label));
            }
    }

    void measure_slow_ones_again() {
        for (int tries = 0; tries < discipline_.most_retries; ++tries)
            for (auto& [rank, workout] : by_rank_) {
                std::vector<std::string> slow;
                for (const Figure& figure : workout.figures)
                    if (is_slow(figure, discipline_)) slow.push_back(figure.label);
                if (!slow.empty() && !workout.has_failed()) add_measurement(workout, exercise_({rank}, slow).at(0));
            }
    }

    std::vector<Result> judge() {
        std::vector<Result> results;
        for (const auto& [rank, workout] : by_rank_) {
            const bool crowded = discipline_.shared_path && workout.retries > 0 && has_neighbours(session_);
            Result result = workout.failure ? judge_failure(rank, *workout.failure)
                                            : judge_workout(workout, discipline_, crowded).on(gpu_of(rank).index);
            // What was found before the time or the memory ran out still stands.
            if (workout.failure && result.status != Status::fail && workout.finding &&
                workout.finding->status == Status::fail)
                result = Result(*workout.finding).on(gpu_of(rank).index);
            result.seconds = workout.took;
            result.retries = workout.retries;
            result.size = workout.size;
            results.push_back(std::move(result));
        }
        return results;
    }

  private:
    const Gpu& gpu_of(int rank) const { return session_.gpu(session_.crew->seat(rank).gpu).id; }

    std::vector<double> speeds_beside(int rank, const std::string& label) const {
        std::vector<double> speeds;
        for (const auto& [other, workout] : by_rank_) {
            if (other == rank || gpu_of(other).mig || gpu_of(other).name != gpu_of(rank).name) continue;
            const auto figure = std::ranges::find(workout.figures, label, &Figure::label);
            if (figure != workout.figures.end() && !workout.has_failed()) speeds.push_back(figure->value);
        }
        return speeds;
    }

    // Whether a GPU has the memory that it should is for `memory` to say.
    Result judge_failure(int rank, const Failure& failure) const {
        if (failure.fault == Fault::no_memory)
            return error("free its memory, or lower the size in gpugate.conf", "{}", failure.message)
                .on(gpu_of(rank).index);
        return judge_failed_rank(session_, rank, failure);
    }

    Session& session_;
    const Discipline& discipline_;
    const Exercise& exercise_;
    std::map<int, Workout> by_rank_;
};

}  // namespace

std::vector<Result> work_out_each(Session& session, const Discipline& discipline, const Exercise& exercise) {
    if (!session.monitor) return {skip("NVML does not say whether the GPUs are in use")};
    const std::vector<int> ranks = session.first_ranks();
    Workouts workouts(session, discipline, exercise);
    workouts.measure(ranks);
    workouts.retry_failures();
    workouts.set_yardsticks();
    workouts.measure_slow_ones_again();
    std::vector<Result> results = workouts.judge();
    append(results, skip_the_rest(session, ranks));
    return results;
}

}  // namespace gpugate
