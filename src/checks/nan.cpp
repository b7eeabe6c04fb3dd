#include <set>

#include "checks/nan_judge.h"
#include "checks/teamwork.h"

namespace gpugate {

std::vector<Result> check_nan(Session& session) {
    const auto [team, obstacle] = ranks_for_more_collectives(session);
    if (obstacle) return {skip("{}", *obstacle)};
    const std::vector<int> gpus = on_team(session, team, {}).gpus;

    int cases = 0;
    std::set<int> named;  // the ranks in whose inputs a planted value was found
    std::optional<Failure> passing_failure;
    for (const Element type : {Element::fp16, Element::bf16, Element::fp32, Element::fp64})
        for (ScanCollectives& scan : scan_cases(type, static_cast<int>(team.size()))) {
            scan.seed = scramble(session.seed + static_cast<Word>(++cases));
            const auto outcome = ask_team(session, team, session.budget.step(), [&](int communicator) {
                scan.communicator = communicator;
                return scan;
            });
            if (outcome.failure) return {judge_failed_team(session, team, describe_case(scan), *outcome.failure)};
            if (const auto problem = judge_scan(scan, outcome.replies, gpus))
                return {problem->gpus.empty() ? on_team(session, team, *problem) : *problem};
            if (outcome.earlier_failure) passing_failure = outcome.earlier_failure;
            for (size_t rank = 0; rank < team.size(); ++rank)
                if (outcome.replies[rank].inputs.count > 0) named.insert(static_cast<int>(rank));
        }

    Result result = passing_failure ? warn_of_first_try(passing_failure->message)
                                    : pass("{} cases in 4 types; found only what was planted, on ranks {}", cases,
                                           join(std::vector(named.begin(), named.end())));
    return {on_team(session, team, std::move(result).measured(cases, std::nullopt, "cases"))};
}

}  // namespace gpugate
