#pragma once

#include <optional>
#include <vector>

#include "run/crew.h"

// Collectives among the crew's ranks. Teams that are given together must have no rank in common: they run side by side.
namespace gpugate {

using Team = std::vector<int>;

struct Trial {
    Team team;
    Operation operation;
    bool alone = false;  // its path is shared, so nothing else may run while it is timed
};

struct Sample {
    std::optional<Failure> failure;
    bool connected = false;  // its first collective worked
    Mismatches mismatches;
    double busbw = 0;
    Seconds seconds{};  // all that the trial took

    bool went_wrong() const { return failure || mismatches.count > 0; }
};

class Trials {
  public:
    Trials(Crew& crew, Word seed) : crew_(crew), seed_(seed) {}

    // Gives each team a communicator (Crew::communicators), unless it has one.
    std::vector<std::optional<Failure>> connect(const std::vector<Team>& teams);
    // Connects, warms up, then times about 20 ms of the operation. The last output of each is verified.
    std::vector<Sample> run(const std::vector<Trial>& trials);
    // Destroys the teams' communicators in the background.
    void release(const std::vector<Team>& teams);
    // Waits until those of this team's ranks are gone, so that nothing disturbs a measurement.
    void settle(const Team& team);

  private:
    Patience patience(Patience generous, Seconds needed) const;
    void note(const std::optional<Failure>& failure, Seconds took);
    template <class MakeRequest>
    std::vector<Seconds> measure(const std::vector<Trial>& trials, const std::vector<size_t>& chosen,
                                 std::vector<Sample>& samples, const MakeRequest& make);

    Crew& crew_;
    Word seed_;
    bool hang_seen_ = false;
    std::optional<Seconds> slowest_success_;
};

// Every pair of the ranks once, in as few rounds of disjoint pairs as there can be.
std::vector<std::vector<Team>> round_robin(const std::vector<int>& ranks);

}  // namespace gpugate
