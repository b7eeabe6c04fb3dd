#include "checks/teamwork.h"

#include <algorithm>

namespace gpugate {
namespace {

bool uses_nccl(const Result& result) {
    return result.check == "pairs" || result.check == "allreduce" || result.check == "collectives";
}

}  // namespace

NcclRanks ranks_for_more_collectives(Session& session) {
    const auto broken = std::ranges::find_if(session.results, [](const Result& result) {
        return uses_nccl(result) && (result.status == Status::error || (result.status > Status::pass && !result.value));
    });
    if (broken != session.results.end()) return {.obstacle = fmt::format("`{}` did not pass", broken->check)};
    return nccl_ranks(session);
}

bool nccl_has_worked(const Session& session) {
    return std::ranges::any_of(session.results, [](const Result& result) { return uses_nccl(result) && result.value; });
}

bool went_wrong(const Sample& sample) { return sample.failure || sample.mismatches.count > 0; }

void confirm(Attempt& attempt, std::optional<double> usual, const std::function<Sample()>& measure) {
    if (attempt.sample.failure && attempt.sample.mismatches.count == 0 && worth_retrying(*attempt.sample.failure)) {
        attempt.earlier_failure = std::exchange(attempt.sample, measure()).failure;
        ++attempt.retries;
    }
    for (int tries = 0; tries < 2 && is_slow(attempt, usual); ++tries) {
        const Sample sample = measure();
        if (sample.failure && sample.failure->fault != Fault::hang) {
            attempt.slow_only_once = tries == 0;
            return;
        }
        ++attempt.retries;
        if (went_wrong(sample) || sample.busbw > attempt.sample.busbw) attempt.sample = sample;
    }
}

Result judge_attempt(Session& session, const Attempt& attempt, std::optional<double> usual, bool library_is_sound) {
    const Circumstances circumstances{
        .usual = usual,
        .crashes_everywhere = !library_is_sound,
        .has_neighbours = attempt.floor && is_slow(attempt, std::nullopt) && has_neighbours(session)};
    return on_team(session, attempt.trial.team, judge_bandwidth(attempt, circumstances));
}

Result on_team(const Session& session, const Team& team, Result result) {
    result.gpus.clear();
    for (const int rank : team) result.gpus.push_back(session.crew->seat(rank).gpu);
    result.ranks = team;
    result.scope = team.size() == 2 ? Scope::pair : Scope::node;
    return result;
}

Result judge_failed_team(Session& session, const Team& team, const std::string& what, const Failure& failure) {
    const Attempt attempt{.trial = {team}, .link = link_of(session, team), .sample = {.failure = failure}};
    Result result = judge_attempt(session, attempt, std::nullopt, nccl_has_worked(session));
    result.message = what + ": " + result.message;
    result.unit.clear();
    result.size.reset();
    return result;
}

}  // namespace gpugate
