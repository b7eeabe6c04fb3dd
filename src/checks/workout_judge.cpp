#include "checks/workout_judge.h"

#include <algorithm>

#include "report/wording.h"

namespace gpugate {
namespace {

// GDDR that carries its ECC in line delivers little more than two thirds of its peak.
constexpr double least_share_of_peak = 0.5;

bool below_floor(const Figure& figure) { return figure.value < figure.floor.value_or(0); }

std::string labelled(const Figure& figure, const std::string& speed) {
    return figure.label.empty() ? speed : figure.label + " " + speed;
}

Result judge_missed_floor(const Figure& figure, const Workout& workout, const Discipline& discipline,
                          bool has_neighbours) {
    const std::string miss = labelled(figure, describe_miss(figure.value, figure.floor.value_or(0), discipline.unit));
    if (workout.slow_only_once) return warn("raise the timeout", "{}, with no time to measure again", miss);
    if (has_neighbours && discipline.shared_path)
        return warn("check again on an idle node", "{}, beside another job", miss);
    return fail(discipline.remedy, "{}", miss).softly();
}

Result judge_slow(const Figure& figure, const Discipline& discipline) {
    const std::string speed = labelled(figure, format_figure(figure.value) + " " + discipline.unit);
    if (figure.value < discipline.least_share_of_siblings * figure.siblings)
        return warn(discipline.remedy, "{} where other GPUs reach {}", speed, format_figure(figure.siblings));
    return warn(discipline.remedy, "{} of a peak of {}", speed, format_figure(figure.peak.value_or(0)));
}

Result judge_pass(const Workout& workout, const Discipline& discipline) {
    if (workout.earlier_failure) return warn_of_first_try(workout.earlier_failure->message);
    std::vector<std::string> speeds(workout.figures.size());
    std::ranges::transform(workout.figures, speeds.begin(),
                           [](const Figure& figure) { return labelled(figure, format_figure(figure.value)); });
    return pass("{} {}{}{}", join(speeds), discipline.unit, workout.retries > 0 ? ", after a retry" : "",
                workout.remark.empty() ? "" : "; " + workout.remark);
}

}  // namespace

bool is_slow(const Figure& figure, const Discipline& discipline) {
    return below_floor(figure) || figure.value < discipline.least_share_of_siblings * figure.siblings ||
           figure.value < least_share_of_peak * figure.peak.value_or(0);
}

void add_measurement(Workout& workout, const Workout& again) {
    workout.took += again.took;
    if (again.failure && again.failure->fault != Fault::hang) {
        // The try after a failure gave the first figure, and confirms none.
        workout.slow_only_once = workout.retries == (workout.earlier_failure ? 1 : 0);
        return;
    }
    ++workout.retries;
    workout.slow_only_once = false;
    workout.failure = again.failure;
    if (again.has_failed()) workout.finding = again.finding;
    for (Figure& figure : workout.figures)
        if (const auto second = std::ranges::find(again.figures, figure.label, &Figure::label);
            second != again.figures.end())
            figure.value = std::max(figure.value, second->value);
}

Result judge_workout(const Workout& workout, const Discipline& discipline, bool has_neighbours) {
    if (workout.finding && (workout.has_failed() || workout.figures.empty())) return *workout.finding;
    if (workout.figures.empty()) return skip("the GPU supports none of it");
    const auto with = [&](const Figure& figure, Result result) {
        for (const Figure& each : workout.figures)
            if (!each.label.empty()) result.variants.push_back({each.label, each.value});
        return std::move(result).measured(figure.value, figure.floor, discipline.unit);
    };
    for (const Figure& figure : workout.figures)
        if (below_floor(figure)) return with(figure, judge_missed_floor(figure, workout, discipline, has_neighbours));
    for (const Figure& figure : workout.figures)
        if (is_slow(figure, discipline)) return with(figure, judge_slow(figure, discipline));
    return with(workout.figures[0], workout.finding ? *workout.finding : judge_pass(workout, discipline));
}

}  // namespace gpugate
