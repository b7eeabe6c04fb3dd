#include <algorithm>

#include "checks/teamwork.h"

namespace gpugate {
namespace {

// fp32 is timed against the floor. The other types differ from it only in their arithmetic.
constexpr Bytes size_for_other_types = 4 * MiB;

class Collectives {
  public:
    Collectives(Session& session, Team team)
        : session_(session),
          trials_(*session.crew, scramble(session.seed + static_cast<Word>(session.results.size()))),
          team_(std::move(team)),
          has_worked_(nccl_has_worked(session)) {}

    // The first type that goes wrong; else fp32, unless another needed a second try.
    Attempt run(Collective collective) {
        const auto& floors = session_.settings.deep.collectives;
        const auto own = floors.find(std::string(name(collective)));
        const Floor floor = own == floors.end()
                                ? Floor{}
                                : floor_for(own->second, static_cast<int>(team_.size()), link_of(session_, team_));
        Attempt timed =
            attempt(team_, {collective, Element::fp32, floor.size.value_or(default_deep_size)}, floor.min_busbw);
        for (const Element type : {Element::fp16, Element::bf16, Element::fp64}) {
            if (timed.sample.went_wrong()) break;
            Attempt other = attempt(team_, {collective, type, size_for_other_types}, std::nullopt);
            if (other.sample.went_wrong()) return other;
            if (other.earlier_failure) timed.earlier_failure = other.earlier_failure;
            timed.retries += other.retries;
            timed.sample.seconds += other.sample.seconds;
        }
        return timed;
    }

    Result judge(const Attempt& attempt) {
        const Operation& operation = attempt.trial.operation;
        Result result = judge_attempt(session_, attempt, std::nullopt, has_worked_);
        result.message = fmt::format("{} in {}: {}", name(operation.collective), name(operation.type), result.message);
        if (result.value) result.variants = {{std::string(name(operation.collective)), *result.value}};
        return result;
    }

    // The same operation on every pair, to find the GPU or link behind a failure of the group. Nothing if that
    // singles none out.
    std::vector<Result> narrow_down(const Operation& operation) {
        std::vector<Result> results;
        for (const auto& pairs : round_robin(team_)) {
            std::vector<Trial> round;
            round.reserve(pairs.size());
            for (const Team& pair : pairs) round.push_back({pair, operation});
            const std::vector<Sample> samples = trials_.run(round);
            trials_.release(pairs);
            for (size_t i = 0; i < round.size(); ++i)
                results.push_back(judge({.trial = round[i], .link = link_for(pairs[i]), .sample = samples[i]}));
        }
        const auto any = [&](Status status) { return std::ranges::count(results, status, &Result::status) > 0; };
        return any(Status::fail) && any(Status::pass) ? results : std::vector<Result>{};
    }

  private:
    // How much of its links' rate a collective reaches is known only for all-reduce, which `allreduce` judges.
    Link link_for(const Team& team) {
        Link link = link_of(session_, team);
        link.rate = 0;
        return link;
    }

    Attempt attempt(const Team& team, const Operation& operation, std::optional<double> floor) {
        Attempt one{.trial = {team, operation}, .link = link_for(team), .floor = floor};
        const auto measure = [&] { return trials_.run({one.trial}).at(0); };
        one.sample = measure();
        confirm(session_, one, std::nullopt, measure);
        has_worked_ = has_worked_ || !one.sample.failure;
        return one;
    }

    Session& session_;
    Trials trials_;
    Team team_;
    bool has_worked_;
};

}  // namespace

std::vector<Result> check_collectives(Session& session) {
    const auto [ranks, obstacle] = ranks_for_more_collectives(session);
    if (obstacle) return {skip("{}", *obstacle)};
    Collectives collectives(session, ranks);
    std::vector<Result> results;
    std::optional<Operation> first_broken;
    bool given_up = false;
    for (const auto& collective : all_names<Collective>()) {
        if (given_up) {
            results.push_back(skip("{}: an earlier collective did not finish", collective));
            continue;
        }
        const Attempt attempt = collectives.run(parse_name<Collective>(collective));
        results.push_back(collectives.judge(attempt));
        // No GPU is to blame for fabric manager.
        const bool stalled = attempt.sample.failure && attempt.sample.failure->fault == Fault::not_ready;
        if (!first_broken && attempt.sample.went_wrong() && !stalled && results.back().status == Status::fail)
            first_broken = attempt.trial.operation;
        given_up = attempt.sample.failure && attempt.sample.failure->fault != Fault::no_memory;
    }
    if (!first_broken || ranks.size() < 3) return results;
    // The pairs come first, so that the drain reason names the culprit.
    std::vector<Result> pairs = collectives.narrow_down(*first_broken);
    append(pairs, results);
    return pairs;
}

}  // namespace gpugate
