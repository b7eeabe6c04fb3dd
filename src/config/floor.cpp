#include "config/floor.h"

namespace gpugate {

Floor floor_for(const std::vector<Floor>& floors, int gpus, const Link& link) {
    Floor best;
    int best_score = -1;
    for (const auto& floor : floors) {
        if (floor.gpus.value_or(gpus) != gpus) continue;
        if (!floor.link.empty() && floor.link != link.name() && floor.link != link.family()) continue;
        const int score = (floor.gpus ? 4 : 0) + (floor.link == link.name() ? 2 : 0) + (floor.link.empty() ? 0 : 1);
        if (score <= best_score) continue;
        best = floor;
        best_score = score;
    }
    return best;
}

}  // namespace gpugate
