#include "run/crew.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "run/serve.h"

namespace gpugate {
namespace {

// NCCL needs every peer visible, in one order on all ranks. A process can see only one MIG slice.
std::vector<std::string> visible_from(const Seat& seat, const std::vector<Seat>& seats) {
    const auto is_slice = [](const Seat& one) { return one.device.starts_with("MIG-"); };
    if (is_slice(seat)) return {seat.device};
    std::vector<std::string> devices;
    for (const auto& other : seats)
        if (other.first && !is_slice(other)) devices.push_back(other.device);
    return devices;
}

int team_of(const Task<Message>& task) { return task.team.value_or(-1 - task.rank); }

}  // namespace

Crew::Crew(std::vector<Seat> seats, Environment environment, bool load_nccl, Budget& budget, Reaper& reaper)
    : seats_(std::move(seats)),
      members_(seats_.size()),
      environment_(std::move(environment)),
      load_nccl_(load_nccl),
      budget_(budget),
      reaper_(reaper) {}

std::vector<int> Crew::ranks() const {
    std::vector<int> all(seats_.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
}

void Crew::spawn(int rank) {
    if (member(rank).worker || budget_.left(true) <= Seconds(0)) return;
    // In exclusive mode a GPU takes no context while its last one lives.
    reaper_.wait(std::min(budget_.step().limit, std::max(budget_.left(), Seconds(1))));
    const auto in_the_way = [&](const StuckWorker& one) { return one.uuid == seat(rank).device && one.still_there(); };
    if (std::ranges::any_of(reaper_.stuck(), in_the_way)) return;

    Environment environment = environment_;
    environment["CUDA_VISIBLE_DEVICES"] = join(visible_from(seat(rank), seats_), ",");
    environment[start_driver_variable] = "1";
    // The driver unpacks NCCL's kernels into some 300 MB of fresh heap. Huge pages take a fifth off that time.
    if (load_nccl_) environment.emplace("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    // NCCL refuses two ranks on one GPU unless it takes them for different hosts.
    if (std::ranges::count(seats_, false, &Seat::first) > 0)
        environment["NCCL_HOSTID"] = fmt::format("gpugate-{}", rank);
    member(rank).worker = std::make_unique<Worker>(environment);
}

void Crew::stand_by() {
    for (const int rank : ranks()) spawn(rank);
}

void Crew::launch(const std::vector<int>& ranks) {
    for (const int rank : ranks) {
        spawn(rank);
        if (!member(rank).worker || std::exchange(member(rank).opening, true)) continue;
        const auto devices = visible_from(seat(rank), seats_);
        const auto ordinal = std::ranges::find(devices, seat(rank).device) - devices.begin();
        member(rank).worker->send(
            to_message(OpenDevice{.ordinal = static_cast<int>(ordinal), .load_nccl = load_nccl_}));
    }
}

std::map<int, Failure> Crew::start(const std::vector<int>& ranks) {
    launch(ranks);
    std::map<int, Failure> failures;
    std::vector<Awaited> opening;
    for (const int rank : ranks) {
        if (member(rank).worker && !member(rank).open)
            opening.push_back({member(rank).worker.get(), rank});
        else if (!member(rank).worker && budget_.left(true) <= Seconds(0))
            failures[rank] = {Fault::out_of_time, "the check ran out of time"};
        else if (!member(rank).worker)
            failures[rank] = {Fault::hang, "hung: an earlier worker on this GPU cannot be killed"};
    }
    const auto outcomes = await_replies(opening, budget_.startup(), budget_);
    for (size_t i = 0; i < opening.size(); ++i) {
        const int rank = opening[i].team;
        member(rank).open = true;
        if (!outcomes[i].failure) continue;
        failures[rank] = *outcomes[i].failure;
        retire(rank);
    }
    return failures;
}

std::vector<Outcome<std::string>> Crew::exchange(const std::vector<Task<Message>>& tasks, Patience patience) {
    std::vector<int> ranks(tasks.size());
    std::ranges::transform(tasks, ranks.begin(), &Task<Message>::rank);
    std::map<int, Failure> unable;  // by team
    if (budget_.exhausted()) {
        for (const auto& task : tasks) unable[team_of(task)] = {Fault::out_of_time, "the check ran out of time"};
    } else {
        const auto failures = start(ranks);
        for (const auto& task : tasks)
            if (failures.contains(task.rank)) unable.emplace(team_of(task), failures.at(task.rank));
    }

    std::vector<Awaited> awaited;
    for (const auto& task : tasks) {
        if (unable.contains(team_of(task))) continue;
        member(task.rank).worker->send(task.request);
        awaited.push_back({member(task.rank).worker.get(), team_of(task)});
    }
    const auto replies = await_replies(awaited, patience, budget_);

    std::vector<Outcome<std::string>> outcomes;
    auto reply = replies.begin();
    for (const auto& task : tasks) {
        if (unable.contains(team_of(task))) {
            outcomes.push_back({.failure = unable.at(team_of(task))});
            continue;
        }
        outcomes.push_back(*reply++);
        if (outcomes.back().failure) retire(task.rank);
    }
    return outcomes;
}

void Crew::restart_with(Environment environment) {
    dismiss();
    environment_ = std::move(environment);
}

void Crew::dismiss() {
    for (size_t rank = 0; rank < members_.size(); ++rank) {
        reaper_.dismiss(std::move(members_[rank].worker), seats_[rank].device);
        members_[rank] = {};
    }
    communicators.clear();
}

void Crew::retire(int rank) {
    reaper_.kill(std::move(member(rank).worker), seat(rank).device);
    member(rank) = {};
    std::erase_if(communicators, [&](const auto& entry) { return std::ranges::count(entry.first, rank) > 0; });
}

std::string Crew::log(int rank) const {
    const auto& worker = members_.at(static_cast<size_t>(rank)).worker;
    return worker ? worker->log() : "";
}

}  // namespace gpugate
