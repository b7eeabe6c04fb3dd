#include <algorithm>
#include <set>

#include "checks/teamwork.h"

namespace gpugate {
namespace {

class PeerCopies {
  public:
    explicit PeerCopies(Session& session) : session_(session), seed_(session.seed) {}

    // The pairs have no rank in common. Each GPU reads the other's memory in turn, and the slower way counts.
    std::vector<Sample> measure(const std::vector<Trial>& pairs) {
        std::vector<Sample> samples(pairs.size());
        std::vector<Task<ShareBuffer>> offers;
        for (size_t i = 0; i < pairs.size(); ++i)
            for (const int rank : pairs[i].team)
                offers.push_back({rank, {pairs[i].operation.size, seed_ = scramble(seed_ + 1)}, static_cast<int>(i)});
        const auto shared = session_.crew->ask(offers, session_.budget.step());
        for (size_t i = 0; i < pairs.size(); ++i) samples[i].failure = shared[2 * i].failure;

        for (const size_t reader : {0, 1}) {
            std::vector<Task<CopyFromPeer>> copies;
            for (size_t i = 0; i < pairs.size(); ++i)
                if (!samples[i].went_wrong())
                    copies.push_back({pairs[i].team[reader], {shared[2 * i + 1 - reader].value}, static_cast<int>(i)});
            const auto outcomes = session_.crew->ask(copies, patience(pairs));
            for (size_t t = 0; t < copies.size(); ++t) {
                const auto i = static_cast<size_t>(copies[t].team.value_or(0));
                take(samples[i], pairs[i], outcomes[t]);
            }
        }
        return samples;
    }

    bool is_unreachable(const Team& pair) const { return unreachable_.contains(pair); }

  private:
    // Once a pair has hung the node has failed, and what matters is to reach the other pairs in time.
    Patience patience(const std::vector<Trial>& pairs) const {
        Bytes most = 0;
        for (const Trial& pair : pairs) most = std::max(most, pair.operation.size);
        const Seconds needed = 5 * time_to_move(most);
        const Seconds step = session_.budget.step().limit;
        return {(hang_seen_ ? std::min(step, Seconds(2)) : step) + needed};
    }

    void take(Sample& sample, const Trial& pair, const Outcome<PeerCopyReading>& outcome) {
        sample.failure = outcome.failure;
        sample.seconds += outcome.took;
        if (outcome.failure) {
            hang_seen_ = hang_seen_ || outcome.failure->fault == Fault::hang;
            return;
        }
        if (!outcome.value.reachable) unreachable_.insert(pair.team);
        const double speed = gigabytes_per_second(pair.operation.size, outcome.value.each);
        sample.busbw = std::exchange(sample.connected, true) ? std::min(sample.busbw, speed) : speed;
        sample.mismatches = outcome.value.mismatches;
        sample.mismatches.first /= sizeof(Word);
    }

    Session& session_;
    Word seed_;
    bool hang_seen_ = false;
    std::set<Team> unreachable_;
};

Attempt attempt_for(Session& session, const Team& pair) {
    const Link link = link_of(session, pair);
    const Floor floor = floor_for(session.settings.deep.p2p, 2, link);
    return {.trial = {pair, {.size = floor.size.value_or(default_deep_size)}, !link.on_nvlink()},
            .link = link,
            .floor = floor.min_busbw};
}

// Side by side on NVLink, and else one at a time.
void measure_round(PeerCopies& copies, std::vector<Attempt>& round) {
    std::vector<Trial> together;
    for (const Attempt& attempt : round)
        if (!attempt.trial.alone) together.push_back(attempt.trial);
    const std::vector<Sample> samples = copies.measure(together);
    auto next = samples.begin();
    for (Attempt& attempt : round)
        attempt.sample = attempt.trial.alone ? copies.measure({attempt.trial}).at(0) : *next++;
}

// Many boards and virtual machines allow no peer access over PCIe, and NCCL then goes through the host.
Result judge_unreachable(const Link& link) {
    return link.on_nvlink() ? warn(remedy::nvlinks, "no peer access, though NVLink joins them")
                            : skip("the driver allows no peer access");
}

}  // namespace

std::vector<Result> check_p2p(Session& session) {
    const auto [ranks, obstacle] = ranks_on_whole_gpus(session, "MIG slices have no peers");
    if (obstacle) return {skip("{}", *obstacle)};
    PeerCopies copies(session);
    std::vector<Attempt> attempts;
    std::vector<Result> results;
    for (const auto& pairs : round_robin(ranks)) {
        std::vector<Attempt> round;
        round.reserve(pairs.size());
        for (const Team& pair : pairs) round.push_back(attempt_for(session, pair));
        measure_round(copies, round);
        for (const Attempt& attempt : round) {
            if (copies.is_unreachable(attempt.trial.team))
                results.push_back(on_team(session, attempt.trial.team, judge_unreachable(attempt.link)));
            else
                attempts.push_back(attempt);
        }
    }
    for (Attempt& attempt : attempts) {
        const auto usual = usual_speed(attempts, attempt.link);
        confirm(session, attempt, usual, [&] { return copies.measure({attempt.trial}).at(0); });
        results.push_back(judge_attempt(session, attempt, usual, true));
    }
    session.crew->ask_each(ranks, ShareBuffer{}, session.budget.step());
    std::ranges::sort(results, {}, &Result::ranks);
    return results;
}

}  // namespace gpugate
