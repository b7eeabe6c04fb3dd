#include "fabric/dispatch.h"

#include <map>

#include "run/worker.h"

namespace gpugate::fabric {
namespace {

Failure out_of_time() { return {Fault::out_of_time, "the check ran out of time (fabric.timeout)"}; }

}  // namespace

std::vector<Errand> Dispatcher::to_all(const Order& order) const {
    std::vector<Errand> errands;
    errands.reserve(static_cast<size_t>(post_.ranks()));
    for (int rank = 0; rank < post_.ranks(); ++rank) errands.push_back({rank, order});
    return errands;
}

std::vector<Answer> Dispatcher::greetings() { return collect(to_all({}), budget_.step().limit); }

std::vector<Answer> Dispatcher::tell_all(const Order& order, Seconds limit) {
    auto errands = to_all(order);
    return deliver(errands, {limit});
}

std::vector<Answer> Dispatcher::exchange(std::vector<Errand> errands, Patience patience) {
    const Seconds left = budget_.left(patience.starting);
    if (left <= Seconds(0)) return std::vector(errands.size(), Answer{{.failure = out_of_time()}});

    const Instant start = now();
    auto answers = deliver(errands, {std::min(patience.limit, left), patience.starting});
    if (patience.starting) budget_.charge_startup(now() - start);
    // A wait that was cut short shows no hang.
    for (Answer& answer : answers)
        if (auto& failure = answer.reply.failure;
            left < patience.limit && failure && (failure->fault == Fault::hang || failure->fault == Fault::slow_start))
            failure = out_of_time();
    return answers;
}

std::vector<Answer> Dispatcher::deliver(std::vector<Errand>& errands, Patience patience) {
    ++number_;
    for (auto& [rank, order, team] : errands) {
        order.number = number_;
        order.limit = patience.limit;
        order.starting = patience.starting;
        if (!lost_.contains(rank)) post_.send(rank, Topic::order, encode(order));
    }
    return collect(errands, patience.limit);
}

std::vector<Answer> Dispatcher::collect(const std::vector<Errand>& errands, Seconds limit) {
    const Instant start = now();
    std::vector answers(errands.size(), Answer{{.failure = Failure{Fault::hang, "stopped answering"}}});
    std::map<int, size_t> awaited;  // positions, by rank
    for (size_t i = 0; i < errands.size(); ++i)
        if (!lost_.contains(errands[i].rank)) awaited[errands[i].rank] = i;

    std::map<int, Instant> failed_at;  // by team
    std::set<int> called_off;
    Instant heard = start;
    for (WakingTime waited; !awaited.empty();) {
        if (const auto letter = post_.receive(Topic::reply)) {
            auto reply = decode<Reply>(letter->text);
            const auto asked = awaited.find(letter->from);
            if (reply.number != number_ || asked == awaited.end()) continue;
            if (const auto team = errands[asked->second].team; team && reply.failure) failed_at.emplace(*team, now());
            heard = now();
            answers[asked->second] = {std::move(reply), heard - start};
            awaited.erase(asked);
            continue;
        }
        if (waited.read() > limit + silence_limit) break;
        for (const auto& [rank, position] : awaited) {
            if (failed_at.empty()) break;
            const auto failed = failed_at.find(errands[position].team.value_or(-1));
            if (failed != failed_at.end() && now() > failed->second + team_grace && called_off.insert(rank).second)
                post_.send(rank, Topic::call_off, std::to_string(number_));
        }
        doze(heard);
    }
    for (const auto& [rank, position] : awaited) lost_.insert(rank);
    return answers;
}

}  // namespace gpugate::fabric
