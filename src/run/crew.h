#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "run/reaper.h"

namespace gpugate {

// The place of one worker.
struct Seat {
    int gpu = 0;         // NVML's index
    std::string device;  // the UUID of that GPU, or of a MIG slice of it
    bool first = true;   // the first rank on its device, which does the work that needs the device alone
    bool operator==(const Seat&) const = default;
};

template <class Request>
struct Task {
    int rank = 0;
    Request request;
    std::optional<int> team;  // tasks with the same team wait for each other, and fail together
};

// The workers on the job's GPUs, one for each rank. A worker starts when it is first needed. One that fails is
// killed, since CUDA's errors stick, and the next task for its rank gets a new one.
class Crew {
  public:
    Crew(std::vector<Seat> seats, Environment environment, bool load_nccl, Budget& budget, Reaper& reaper);
    Crew(const Crew&) = delete;
    Crew& operator=(const Crew&) = delete;
    ~Crew() { dismiss(); }

    const std::vector<Seat>& seats() const { return seats_; }
    const Seat& seat(int rank) const { return seats_.at(static_cast<size_t>(rank)); }
    std::vector<int> ranks() const;
    Budget& budget() { return budget_; }

    // Starts every worker, which starts the driver but makes no context yet.
    void stand_by();
    // Starts these ranks' workers and their contexts, without waiting for them.
    void launch(const std::vector<int>& ranks);
    // Starts them and waits for their contexts. Gives the failure of each that has none.
    std::map<int, Failure> start(const std::vector<int>& ranks);

    // Runs tasks side by side, at most one for each rank.
    template <class Request>
    std::vector<Outcome<typename Request::Reply>> ask(const std::vector<Task<Request>>& tasks, Patience patience) {
        std::vector<Task<Message>> messages;
        messages.reserve(tasks.size());
        for (const auto& task : tasks) messages.push_back({task.rank, to_message(task.request), task.team});
        std::vector<Outcome<typename Request::Reply>> outcomes;
        for (const auto& raw : exchange(messages, patience)) outcomes.push_back(read_outcome<Request>(raw));
        return outcomes;
    }

    // The same request to each of these ranks, which work apart or, with `together`, as one team.
    template <class Request>
    auto ask_each(const std::vector<int>& ranks, const Request& request, Patience patience, bool together = false) {
        std::vector<Task<Request>> tasks;
        tasks.reserve(ranks.size());
        for (const int rank : ranks) tasks.push_back({rank, request, together ? std::optional(0) : std::nullopt});
        return ask(tasks, patience);
    }

    const Environment& environment() const { return environment_; }
    // Dismisses the workers, so that their successors start with this environment.
    void restart_with(Environment environment);
    // Lets every worker exit, without waiting for it.
    void dismiss();
    // Kills a rank's worker, and keeps its log.
    void retire(int rank);
    // The end of what a rank's worker has printed; empty if it has none.
    std::string log(int rank) const;

    // The communicators that stand, by their ranks. One is forgotten when a member's worker goes.
    std::map<std::vector<int>, int> communicators;
    int communicators_made = 0;
    // What a warm-up gave, by communicator and operation.
    std::map<std::pair<int, std::string>, Seconds> rough_times;
    // Whether a rank's worker has joined a communicator, and so has NCCL's slow start behind it.
    bool has_joined(int rank) const { return members_.at(static_cast<size_t>(rank)).joined; }
    void note_joined(int rank) { member(rank).joined = true; }

  private:
    struct Member {
        std::unique_ptr<Worker> worker;
        bool opening = false;
        bool open = false;
        bool joined = false;
    };
    Member& member(int rank) { return members_.at(static_cast<size_t>(rank)); }
    void spawn(int rank);
    std::vector<Outcome<std::string>> exchange(const std::vector<Task<Message>>& tasks, Patience patience);

    std::vector<Seat> seats_;
    std::vector<Member> members_;
    Environment environment_;
    bool load_nccl_;
    Budget& budget_;
    Reaper& reaper_;
};

}  // namespace gpugate
