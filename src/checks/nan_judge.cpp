#include "checks/nan_judge.h"

#include <algorithm>

#include "report/remedy.h"

namespace gpugate {
namespace {

// No multiple of a kernel's block, so that the last block's few elements are scanned too.
constexpr Bytes size = 1'000'000;

bool is_proof(const ScanCollectives& scan) { return scan.planted == Planted::nan || scan.planted == Planted::infinity; }

std::string describe_find(const ScanCollectives& scan, const Mismatches& found, size_t rank, const char* buffer) {
    return fmt::format("{} NaN or Inf in rank {}'s {} {}, first at element {}", found.count, rank, buffer,
                       describe_case(scan), found.first);
}

std::optional<Result> judge_inputs(const ScanCollectives& scan, const std::vector<ScanReading>& readings,
                                   const std::vector<int>& gpus) {
    for (size_t rank = 0; rank < readings.size(); ++rank) {
        const Word planted = is_proof(scan) && static_cast<int>(rank) == scan.planting_rank ? 1 : 0;
        const Mismatches& found = readings[rank].inputs;
        if (found.count > planted)
            return fail(remedy::reset_or_replace, "{}", describe_find(scan, found, rank, "input to")).on(gpus[rank]);
        // A scan that sees nothing makes every other case worthless, but is no proof against the GPU.
        if (found.count < planted)
            return error(remedy::setup, "the scan missed the {} planted in rank {}'s input to {}", name(scan.planted),
                         rank, describe_case(scan))
                .on(gpus[rank]);
    }
    return std::nullopt;
}

}  // namespace

std::vector<ScanCollectives> scan_cases(Element type, int ranks) {
    const auto of = [&](const std::vector<Collective>& collectives, Planted planted = Planted::nothing, int rank = 0) {
        ScanCollectives scan{.planted = planted, .planting_rank = rank};
        for (const Collective collective : collectives) scan.operations.push_back({collective, type, size});
        return scan;
    };
    const std::vector group{Collective::send_receive, Collective::all_reduce, Collective::broadcast};
    std::vector<ScanCollectives> cases;
    for (const auto& collective : all_names<Collective>()) cases.push_back(of({parse_name<Collective>(collective)}));
    cases.push_back(of(group));
    // The largest bf16 is a NaN to a scan that takes it for fp16. It would overflow in a sum, so it is only moved.
    cases.push_back(of({Collective::all_gather}, Planted::largest_finite));
    cases.push_back(of({Collective::all_reduce}, Planted::nan, ranks - 1));
    cases.push_back(of({Collective::send_receive}, Planted::infinity, 0));
    cases.push_back(of(group, Planted::nan, ranks / 2));
    return cases;
}

std::string describe_case(const ScanCollectives& scan) {
    const Operation& first = scan.operations.at(0);
    return fmt::format("{} in {}", scan.operations.size() > 1 ? "a group" : name(first.collective), name(first.type));
}

std::optional<Result> judge_scan(const ScanCollectives& scan, const std::vector<ScanReading>& readings,
                                 const std::vector<int>& gpus) {
    if (auto result = judge_inputs(scan, readings, gpus)) return result;
    std::vector<size_t> tripped;
    for (size_t rank = 0; rank < readings.size(); ++rank)
        if (readings[rank].outputs.count > 0) tripped.push_back(rank);
    constexpr std::string_view check_links = "check the links between the GPUs";
    if (is_proof(scan) && tripped.empty())
        return fail(check_links, "the {} planted in rank {}'s input to {} reached no output", name(scan.planted),
                    scan.planting_rank, describe_case(scan));
    if (is_proof(scan) || tripped.empty()) return std::nullopt;

    const std::string found = describe_find(scan, readings[tripped[0]].outputs, tripped[0], "output of");
    if (tripped.size() > 1) return fail(check_links, "{}, and on {} more", found, tripped.size() - 1);
    return fail("check its links; reset the GPU", "{}", found).on(gpus[tripped[0]]);
}

}  // namespace gpugate
