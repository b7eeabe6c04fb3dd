#include "checks/bandwidth.h"

#include <algorithm>

#include "checks/teamwork.h"
#include "run/nccl_environment.h"

namespace gpugate {
namespace {

bool failed_with(const Attempt& attempt, Fault fault) {
    return attempt.sample.failure && attempt.sample.failure->fault == fault;
}

class Bandwidth {
  public:
    Bandwidth(Session& session, std::vector<Attempt> attempts)
        : session_(session),
          trials_(*session.crew, session.seed + static_cast<Word>(session.results.size())),
          attempts_(std::move(attempts)) {}

    void measure() {
        const auto all = those([](const Attempt&) { return true; });
        const auto samples = run(all);
        for (size_t i = 0; i < all.size(); ++i) all[i]->sample = samples[i];
    }

    void retry_failures() {
        for (Retrier retrier(session_);;) {
            const auto failed = those([](const Attempt& one) {
                return one.sample.failure && one.sample.mismatches.count == 0 && worth_retrying(*one.sample.failure);
            });
            const bool not_ready =
                std::ranges::any_of(failed, [](const Attempt* one) { return failed_with(*one, Fault::not_ready); });
            if (failed.empty() || !retrier.again(not_ready)) return;
            const auto samples = run(failed);
            for (size_t i = 0; i < failed.size(); ++i) {
                // If time ran out, the failure was never confirmed, and does not count.
                failed[i]->earlier_failure = std::exchange(failed[i]->sample, samples[i]).failure;
                ++failed[i]->retries;
            }
        }
    }

    // Each slow team gets one more measurement before any gets a third.
    void measure_slow_ones_again() {
        constexpr int most_tries = 3;
        for (int tries = 0; tries < most_tries; ++tries)
            for (Attempt* attempt :
                 those([&](const Attempt& one) { return is_slow(one, usual_speed(attempts_, one.link)); })) {
                // Later tries are only a courtesy to a noisy node, and must leave time for the other checks.
                if (tries > 0 && session_.budget.left() < session_.budget.elapsed()) return;
                // Waiting for old communicators to go takes half a second, so the first try does without.
                if (tries == 1) trials_.settle(attempt->trial.team);
                add_measurement(*attempt, run({attempt}).at(0));
            }
    }

    void try_without_multicast() {
        Environment environment = session_.crew->environment();
        if (lookup(environment, "NCCL_NVLS_ENABLE") == "0") return;
        environment["NCCL_NVLS_ENABLE"] = "0";
        const auto failed = those([](const Attempt& one) {
            return one.link.on_nvlink() && !one.sample.connected &&
                   (failed_with(one, Fault::device) || failed_with(one, Fault::not_ready));
        });
        for (Attempt* attempt : passing_with(environment, failed, false)) attempt->passes_without_multicast = true;
    }

    void try_without_site_settings() {
        if (site_nccl_settings(session_.environment).empty()) return;
        const auto failed = those([](const Attempt& one) {
            if (one.sample.mismatches.count > 0) return false;
            return one.sample.failure ? one.sample.failure->is_evidence() : one.floor && is_slow(one, std::nullopt);
        });
        const auto passing =
            passing_with(without_site_nccl_settings(session_.crew->environment(), session_.environment), failed, true);
        if (passing.empty()) return;
        // A fault that comes and goes would pass without the settings too, so they must make it fail once more.
        const Sample control = run({passing[0]}).at(0);
        const bool comes_and_goes = !control.went_wrong() && control.busbw >= passing[0]->floor.value_or(0);
        for (Attempt* attempt : passing) attempt->passes_without_site_settings = !comes_and_goes;
        if (comes_and_goes && !passing[0]->sample.failure) passing[0]->sample = control;
    }

    std::vector<Result> judge() {
        Circumstances circumstances{.site_settings = site_nccl_settings(session_.environment)};
        circumstances.crashes_everywhere =
            !nccl_has_worked(session_) && std::ranges::all_of(attempts_, [](const Attempt& one) {
                return failed_with(one, Fault::crash) || failed_with(one, Fault::out_of_time);
            });
        circumstances.has_neighbours =
            !those([](const Attempt& one) { return one.floor && is_slow(one, std::nullopt); }).empty() &&
            has_neighbours(session_);

        std::ranges::sort(attempts_, {}, [](const Attempt& one) { return one.trial.team; });
        std::vector<Result> results;
        for (const Attempt& attempt : attempts_) {
            circumstances.usual = usual_speed(attempts_, attempt.link);
            Result& result =
                results.emplace_back(on_team(session_, attempt.trial.team, judge_bandwidth(attempt, circumstances)));
            if (attempt.passes_without_multicast || failed_with(attempt, Fault::not_ready)) result.scope = Scope::node;
        }
        return results;
    }

  private:
    template <class Predicate>
    std::vector<Attempt*> those(const Predicate& chosen) {
        std::vector<Attempt*> found;
        for (Attempt& attempt : attempts_)
            if (chosen(attempt)) found.push_back(&attempt);
        return found;
    }

    // In order, side by side for as long as the teams have no rank in common.
    std::vector<Sample> run(const std::vector<Attempt*>& chosen) {
        std::vector<Sample> samples;
        while (samples.size() < chosen.size()) {
            std::vector<Trial> round;
            std::vector<Team> teams;
            std::vector<int> busy;
            for (size_t i = samples.size(); i < chosen.size(); ++i) {
                const Team& team = chosen[i]->trial.team;
                if (std::ranges::find_first_of(busy, team) != busy.end()) break;
                busy.insert(busy.end(), team.begin(), team.end());
                round.push_back(chosen[i]->trial);
                teams.push_back(team);
            }
            for (Sample& sample : trials_.run(round)) samples.push_back(std::move(sample));
            // A switch has few multicast slots. A team of all the ranks is kept: the next check needs it.
            if (teams[0].size() < session_.usable.size()) trials_.release(teams);
            // No other team can fare better without the library.
            if (samples.back().failure && samples.back().failure->fault == Fault::library)
                samples.resize(chosen.size(), Sample(samples.back()));
        }
        return samples;
    }

    // Those of `failed` that pass in another environment. If the first does not, the rest are spared.
    std::vector<Attempt*> passing_with(const Environment& environment, const std::vector<Attempt*>& failed,
                                       bool at_full_speed) {
        if (failed.empty()) return {};
        const Environment usual = session_.crew->environment();
        session_.crew->restart_with(environment);
        const auto passes = [&](const Attempt* attempt, const Sample& sample) {
            return !sample.went_wrong() && (!at_full_speed || sample.busbw >= attempt->floor.value_or(0));
        };
        std::vector<Attempt*> passing;
        if (passes(failed[0], run({failed[0]}).at(0))) {
            passing.push_back(failed[0]);
            const std::vector rest(failed.begin() + 1, failed.end());
            const auto samples = run(rest);
            for (size_t i = 0; i < rest.size(); ++i)
                if (passes(rest[i], samples[i]) ||
                    (samples[i].failure && samples[i].failure->fault == Fault::out_of_time))
                    passing.push_back(rest[i]);
        }
        session_.crew->restart_with(usual);
        return passing;
    }

    Session& session_;
    Trials trials_;
    std::vector<Attempt> attempts_;
};

}  // namespace

std::vector<Result> measure_bandwidth(Session& session, const std::vector<std::vector<Team>>& rounds,
                                      const std::vector<Floor>& floors, Bytes default_size) {
    std::vector<Attempt> attempts;
    for (const auto& round : rounds)
        for (const Team& team : round) {
            const Link link = link_of(session, team);
            const Floor floor = floor_for(floors, static_cast<int>(team.size()), link);
            attempts.push_back({.trial = {team, {.size = floor.size.value_or(default_size)}, !link.on_nvlink()},
                                .link = link,
                                .floor = floor.min_busbw});
        }
    Bandwidth bandwidth(session, std::move(attempts));
    bandwidth.measure();
    bandwidth.retry_failures();
    bandwidth.measure_slow_ones_again();
    bandwidth.try_without_multicast();
    bandwidth.try_without_site_settings();
    return bandwidth.judge();
}

}  // namespace gpugate
