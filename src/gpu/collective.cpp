#include "gpu/collective.h"

#include <algorithm>

namespace gpugate {
namespace {

bool adds(Collective collective) {
    return collective == Collective::all_reduce || collective == Collective::reduce_scatter ||
           collective == Collective::reduce;
}

// The sum of one segment of the inputs of `senders` ranks from `first` on.
Contents sum_of(const Operation& operation, int ranks, Word seed, int first, int senders, int segment) {
    const unsigned addends = adds(operation.collective) ? static_cast<unsigned>(ranks) : 1;
    return {.type = operation.type,
            .first_rank = static_cast<unsigned>(first),
            .ranks = static_cast<unsigned>(senders),
            .largest = std::max(largest_exact(operation.type) / addends, 1U),
            .position = static_cast<Word>(segment) * operation.segment_elements(ranks),
            .seed = seed};
}

}  // namespace

double bus_factor(Collective collective, int ranks) {
    const double others = static_cast<double>(ranks - 1) / ranks;
    switch (collective) {
        case Collective::all_reduce: return 2 * others;
        case Collective::all_gather:
        case Collective::reduce_scatter:
        case Collective::all_to_all: return others;
        default: return 1;
    }
}

int Operation::input_segments(int ranks) const {
    return collective == Collective::reduce_scatter || collective == Collective::all_to_all ? ranks : 1;
}

int Operation::output_segments(int ranks) const {
    return collective == Collective::all_gather || collective == Collective::all_to_all ? ranks : 1;
}

Word Operation::segment_elements(int ranks) const {
    const auto segments = static_cast<Word>(std::max(input_segments(ranks), output_segments(ranks)));
    // Segments that are not 16-byte aligned would take NCCL's slow path.
    const Word step = segments > 1 ? 16 : size_of(type);
    return size / segments / step * step / size_of(type);
}

Bytes Operation::moved(int ranks) const {
    return segment_size(ranks) * static_cast<Bytes>(std::max(input_segments(ranks), output_segments(ranks)));
}

Bytes Operation::memory(int ranks) const {
    return segment_size(ranks) * static_cast<Bytes>(input_segments(ranks) + output_segments(ranks));
}

double Operation::bus_bandwidth(int ranks, Seconds each) const {
    return gigabytes_per_second(moved(ranks), each) * bus_factor(collective, ranks);
}

std::vector<Contents> Operation::input(int rank, int ranks, Word seed) const {
    std::vector<Contents> segments(static_cast<size_t>(input_segments(ranks)));
    int segment = 0;
    for (auto& contents : segments) contents = sum_of(*this, ranks, seed, rank, 1, segment++);
    return segments;
}

std::vector<Contents> Operation::output(int rank, int ranks, Word seed) const {
    if (adds(collective) && static_cast<unsigned>(ranks) > largest_exact(type))
        throw Error("a sum over {} ranks is not exact in {}, so it cannot be verified; use -c 0", ranks, name(type));
    const auto from = [&](int first, int senders, int segment) {
        return sum_of(*this, ranks, seed, first, senders, segment);
    };
    std::vector<Contents> segments;
    switch (collective) {
        case Collective::all_reduce: return {from(0, ranks, 0)};
        case Collective::reduce_scatter: return {from(0, ranks, rank)};
        case Collective::broadcast: return {from(0, 1, 0)};
        case Collective::send_receive: return {from((rank + ranks - 1) % ranks, 1, 0)};
        case Collective::reduce:
            if (rank == 0) segments.push_back(from(0, ranks, 0));
            break;
        case Collective::all_gather:
        case Collective::all_to_all:
            for (int sender = 0; sender < ranks; ++sender)
                segments.push_back(from(sender, 1, collective == Collective::all_to_all ? rank : 0));
    }
    return segments;
}

}  // namespace gpugate
