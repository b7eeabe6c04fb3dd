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

bool try_again(Retrier& retrier, const std::optional<Failure>& failure) {
    return failure && worth_retrying(*failure) && retrier.again(failure->fault == Fault::not_ready);
}

void confirm(const Session& session, Attempt& attempt, std::optional<double> usual,
             const std::function<Sample()>& measure) {
    for (Retrier retrier(session); attempt.sample.mismatches.count == 0 && try_again(retrier, attempt.sample.failure);
         ++attempt.retries)
        attempt.earlier_failure = std::exchange(attempt.sample, measure()).failure;
    for (int tries = 0; tries < 2 && is_slow(attempt, usual); ++tries) add_measurement(attempt, measure());
}

Result judge_attempt(Session& session, const Attempt& attempt, std::optional<double> usual, bool library_is_sound) {
    const Circumstances circumstances{
        .usual = usual,
        .crashes_everywhere = !library_is_sound,
        .has_neighbours = attempt.floor && is_slow(attempt, std::nullopt) && has_neighbours(session)};
    Result result = on_team(session, attempt.trial.team, judge_bandwidth(attempt, circumstances));
    if (attempt.sample.failure && attempt.sample.failure->fault == Fault::not_ready) result.scope = Scope::node;
    return result;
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
