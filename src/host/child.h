#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "host/environment.h"

namespace gpugate {

// How a process ended.
struct Ending {
    int status = -1;
    int signal = 0;
    std::string describe() const;
};

// A process that we started, in a process group of its own, with default signal handling and no descriptors but the
// given ones. It is killed when this object or this thread ends. Nothing here waits without a limit.
class Child {
  public:
    // argv[0] is a path. `descriptors` become 0, 1, 2, ...; -1 is /dev/null. Throws Error if it cannot be run.
    Child(const std::vector<std::string>& argv, const Environment& environment, std::vector<int> descriptors);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    pid_t pid() const { return pid_; }
    // Reaps it, or returns nothing if it is still there after `limit`.
    std::optional<Ending> wait(Seconds limit);
    void kill();

  private:
    pid_t pid_ = -1;
    std::optional<Ending> ending_;
};

}  // namespace gpugate
