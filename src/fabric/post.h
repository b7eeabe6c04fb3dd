#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "common/clock.h"

namespace gpugate::fabric {

// Each has one reader in a rank.
enum class Topic { order, reply, call_off, watch };

struct Letter {
    int from = 0;
    std::string text;
};

// Messages between the ranks, from any thread. Nothing here waits for another rank, which may be dead.
class Post {
  public:
    virtual ~Post() = default;
    virtual int rank() const = 0;
    virtual int ranks() const = 0;
    virtual void send(int to, Topic topic, const std::string& text) = 0;
    virtual std::optional<Letter> receive(Topic topic) = 0;
    // Ends every rank.
    [[noreturn]] virtual void abort(int status) = 0;
};

// How long a rank may stay silent after its word was due, before it counts as lost.
constexpr Seconds silence_limit{10};

// The time since it was made, without long gaps between two readings: a pause of our own is no other rank's silence.
class WakingTime {
  public:
    Seconds read() {
        const Instant before = std::exchange(last_, now());
        return sum_ += std::min(last_ - before, Seconds(1));
    }

  private:
    Instant last_ = now();
    Seconds sum_{};
};

// The pause between two looks at the post. It grows with the wait, so that a short one stays short and a long one
// leaves the CPU to NCCL's own threads.
inline void doze(Instant waiting_since) {
    std::this_thread::sleep_for(std::clamp((now() - waiting_since) / 20, Seconds(0.0002), Seconds(0.01)));
}

}  // namespace gpugate::fabric
