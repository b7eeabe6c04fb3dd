#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "checks/active.h"
#include "checks/bandwidth_judge.h"
#include "checks/links.h"

// What the checks of several GPUs together have in common.
namespace gpugate {

// Like nccl_ranks. Where an earlier check could not get a collective through, more of them would only fail likewise,
// and without that check's search for the cause.
NcclRanks ranks_for_more_collectives(Session& session);

// Whether an earlier check has shown NCCL itself to be sound.
bool nccl_has_worked(const Session& session);

// Whether there was a failure that gets another try.
bool try_again(Retrier& retrier, const std::optional<Failure>& failure);

// Looks again at an attempt that has its first sample: after a failure as a Retrier allows, and twice if it is slow.
void confirm(const Session& session, Attempt& attempt, std::optional<double> usual,
             const std::function<Sample()>& measure);

// judge_bandwidth, with the circumstances and the GPUs filled in.
Result judge_attempt(Session& session, const Attempt& attempt, std::optional<double> usual, bool library_is_sound);

// Sets the GPUs of a result that is about a whole team. Only a team of two can be blamed.
Result on_team(const Session& session, const Team& team, Result result);

// The result for a request that failed on a whole team, twice. `what` starts the message.
Result judge_failed_team(Session& session, const Team& team, const std::string& what, const Failure& failure);

template <class Reply>
struct TeamOutcome {
    std::optional<Failure> failure;
    std::optional<Failure> earlier_failure;
    std::vector<Reply> replies;  // by rank in the communicator
};

// Gives the team a communicator, and sends all its ranks the request that make(communicator) gives. A failure is tried
// again as a Retrier allows, on new workers.
template <class Make>
auto ask_team(Session& session, const Team& team, Patience patience, const Make& make) {
    TeamOutcome<typename decltype(make(0))::Reply> outcome;
    Retrier retrier(session);
    do {
        if (outcome.failure && outcome.failure->fault != Fault::not_ready) outcome.earlier_failure = outcome.failure;
        outcome.failure = Trials(*session.crew, session.seed).connect({team}).at(0);
        outcome.replies.clear();
        if (!outcome.failure)
            for (const auto& one :
                 session.crew->ask_each(team, make(session.crew->communicators.at(team)), patience, true)) {
                outcome.failure = one.failure;
                outcome.replies.push_back(one.value);
            }
    } while (try_again(retrier, outcome.failure));
    return outcome;
}

}  // namespace gpugate
