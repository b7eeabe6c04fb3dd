#pragma once

#include <thread>

#include "checks/checks.h"
#include "report/wording.h"

// What the checks that work on each GPU apart have in common.
namespace gpugate {

// Of the free memory, where that is a NUMA node: taking the last of it would set the out-of-memory killer to work.
constexpr double numa_share = 0.9;

// Whether a second try could end otherwise. A hang is not tried again: it would cost as long, and settle nothing.
inline bool worth_retrying(const Failure& failure) {
    return failure.fault == Fault::crash || failure.fault == Fault::device || failure.fault == Fault::not_ready ||
           failure.fault == Fault::no_memory || failure.fault == Fault::usage;
}

// Paces the tries after a failure: one more at once or, while the fabric is not ready, more until fabric.wait is over.
class Retrier {
  public:
    explicit Retrier(const Session& session)
        : deadline_(now() + std::min(session.settings.fabric_wait, session.budget.left() / 2)) {}

    bool again(bool fabric_not_ready) {
        if (!fabric_not_ready || now() >= deadline_) return tries_++ == 0;
        std::this_thread::sleep_for(std::min(Seconds(0.5), deadline_ - now()));
        ++tries_;
        return true;
    }

  private:
    Instant deadline_;
    int tries_ = 0;
};

// A `skip` for each of the job's GPUs that has none of these ranks.
std::vector<Result> skip_the_rest(Session& session, const std::vector<int>& ranks);

// The result for a rank whose request failed every time.
Result judge_failed_rank(Session& session, int rank, const Failure& failure);

// Sends each rank the request that make(rank) gives, and judges its reply with judge(rank, reply). What fails is tried
// again on a new worker, and only warns if that works. The results are in the order of `ranks`.
template <class Make, class Judge>
std::vector<Result> measure_each(Session& session, const std::vector<int>& ranks, Patience patience, const Make& make,
                                 const Judge& judge) {
    std::vector<Result> results(ranks.size());
    std::vector<std::optional<Failure>> failures(ranks.size());
    std::vector<size_t> due(ranks.size());
    for (size_t i = 0; i < due.size(); ++i) due[i] = i;
    std::optional<Retrier> retrier;
    for (int retries = 0; !due.empty(); ++retries) {
        std::vector<Task<decltype(make(0))>> tasks;
        tasks.reserve(due.size());
        for (const size_t i : due) tasks.push_back({ranks[i], make(ranks[i])});
        const auto outcomes = session.crew->ask(tasks, patience);
        for (size_t t = 0; t < due.size(); ++t) {
            const int rank = ranks[due[t]];
            const auto earlier = std::exchange(failures[due[t]], outcomes[t].failure);
            Result& result = results[due[t]];
            result = outcomes[t].failure ? judge_failed_rank(session, rank, *outcomes[t].failure)
                                         : judge(rank, outcomes[t].value).on(session.crew->seat(rank).gpu);
            if (earlier && result.status == Status::pass && earlier->fault != Fault::not_ready)
                result = warn_of_first_try(earlier->message).on(result.gpus[0]);
            result.seconds = outcomes[t].took;
            result.retries = retries;
        }
        std::erase_if(due, [&](size_t i) { return !failures[i] || !worth_retrying(*failures[i]); });
        if (!retrier) retrier.emplace(session);
        const bool not_ready =
            std::ranges::any_of(due, [&](size_t i) { return failures[i]->fault == Fault::not_ready; });
        if (due.empty() || retrier->again(not_ready)) continue;
        session.fabric_not_ready = session.fabric_not_ready || not_ready;
        break;
    }
    return results;
}

inline void append(std::vector<Result>& results, const std::vector<Result>& more) {
    results.insert(results.end(), more.begin(), more.end());
}

}  // namespace gpugate
