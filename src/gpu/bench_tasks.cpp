#include "gpu/bench_tasks.h"

#include <algorithm>
#include <numeric>

#include "gpu/rank.h"

namespace gpugate {

FreeMemory perform(const ReadFreeMemory& /*request*/, Rank& rank) { return {rank.device.value().free_memory()}; }

StepReading perform(const TimeStep& request, Rank& rank) {
    Device& device = rank.device.value();
    const Communicator& communicator = rank.communicators.at(request.communicator);
    const BenchStep& step = request.step;
    const auto prepare = [&](int round) {
        return Exchange(device, communicator, step.operation, scramble(request.seed + static_cast<Word>(round)),
                        rank.input, rank.output);
    };

    const Exchange timed = prepare(0);
    for (int i = 0; i < step.warm_ups; ++i) timed.enqueue();
    Stopwatch stopwatch(device);
    for (int i = 0; i < step.iterations; ++i) {
        timed.enqueue();
        stopwatch.stop();
    }
    communicator.finish(device);
    const std::vector<Seconds> laps = stopwatch.laps();
    StepReading reading{.average = std::accumulate(laps.begin(), laps.end(), Seconds(0)) / step.iterations,
                        .fastest = std::ranges::min(laps),
                        .slowest = std::ranges::max(laps)};

    for (int round = 1; round <= step.checks; ++round) {
        const Exchange checked = prepare(round);
        checked.enqueue();
        reading.wrong += checked.verify().count;
    }
    return reading;
}

}  // namespace gpugate
