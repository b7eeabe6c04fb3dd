#include "checks/teamwork.h"

namespace gpugate {
namespace {

TeamOutcome<SubcommReading> run_case(Session& session, const Team& team, SubcommCase which) {
    // A case makes up to three communicators.
    return ask_team(session, team, {3 * session.budget.step().limit}, [&](int communicator) {
        RunSubcommCase request{
            .communicator = communicator, .which = which, .seed = scramble(session.seed + static_cast<Word>(which))};
        if (which == SubcommCase::non_blocking)
            request.invitation = session.crew->ask_each({team[0]}, Invite{}, session.budget.step()).at(0).value;
        return request;
    });
}

// Nothing if the case passed.
std::optional<Result> judge_case(Session& session, const Team& team, const std::string& which,
                                 const TeamOutcome<SubcommReading>& outcome) {
    // Splitting came with NCCL 2.18.
    if (outcome.failure && outcome.failure->fault == Fault::library && nccl_has_worked(session))
        return skip("{}", outcome.failure->message);
    if (outcome.failure) return judge_failed_team(session, team, which, *outcome.failure);
    for (size_t rank = 0; rank < team.size(); ++rank) {
        const SubcommReading& reading = outcome.replies[rank];
        if (!reading.wrong) continue;
        return on_team(session, team,
                       fail("check the links between the GPUs", "{}: {} from {} on rank {} (GPU {})", which,
                            counted(reading.mismatches.count, "wrong element"), name(*reading.wrong), rank,
                            session.crew->seat(team[rank]).gpu));
    }
    if (!outcome.earlier_failure) return std::nullopt;
    Result result = warn_of_first_try(outcome.earlier_failure->message);
    result.message.insert(0, which + ": ");
    return on_team(session, team, result);
}

}  // namespace

std::vector<Result> check_subcomms(Session& session) {
    const auto [team, obstacle] = ranks_for_more_collectives(session);
    if (obstacle) return {skip("{}", *obstacle)};
    // The children need the multicast slots that earlier checks' communicators are giving back.
    Trials(*session.crew, session.seed).settle(team);

    std::vector<Result> results;
    std::vector<std::string> passed;
    std::vector<std::string> not_run;
    bool given_up = false;
    for (const auto& which : all_names<SubcommCase>()) {
        if (given_up) {
            not_run.push_back(which);
            continue;
        }
        const auto outcome = run_case(session, team, parse_name<SubcommCase>(which));
        if (const auto problem = judge_case(session, team, which, outcome))
            results.push_back(*problem);
        else
            passed.push_back(which);
        given_up = outcome.failure.has_value();
    }
    if (!passed.empty())
        results.push_back(on_team(session, team,
                                  pass("{} on {} ranks", join(passed), team.size())
                                      .measured(static_cast<double>(passed.size()), std::nullopt, "cases")));
    if (!not_run.empty()) results.push_back(skip("{}: an earlier case did not finish", join(not_run)));
    return results;
}

}  // namespace gpugate
