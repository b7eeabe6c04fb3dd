#include "checks/checks.h"
#include "checks/workout.h"
#include "report/wording.h"

namespace gpugate {
namespace {

// The kernel gives -1 where it does not know.
std::optional<int> numa_node_of(const Path& sysroot, const Gpu& gpu) {
    const auto node =
        to_integer<int>(read_value(sysroot / "sys/bus/pci/devices" / gpu.pci_bus_id / "numa_node").value_or(""));
    return node >= 0 ? node : std::nullopt;
}

Workout copy_with_host(Session& session, int rank) {
    const HostCopySettings& settings = session.settings.deep.host_copy;
    const auto near = numa_node_of(session.sysroot, session.gpu(session.crew->seat(rank).gpu).id);
    // Nine round trips, at a speed that any working link has.
    const Seconds needed(18 * static_cast<double>(settings.size) / 1e9);
    const auto [failure, reading, took] =
        session.crew
            ->ask_each({rank}, CopyWithHost{settings.size, near, session.seed}, {session.budget.step().limit + needed})
            .at(0);
    Workout workout{.failure = failure, .size = settings.size, .took = took};
    if (failure) return workout;
    if (const auto [wrong, first, bits] = reading.mismatches; wrong > 0) {
        workout.finding = fail(remedy::pcie_link, "{}, on the way to the {}", describe_wrong_words(wrong, first, bits),
                               reading.spoilt_to_host ? "host" : "GPU");
        return workout;
    }

    // Memory on another socket is slower through no fault of the GPU's, so no floor holds for it.
    const bool far = near && reading.numa_node && reading.numa_node != near;
    const auto floor = far ? std::nullopt : settings.min_bandwidth;
    workout.figures = {{"to GPU", gigabytes_per_second(settings.size, reading.to_gpu), floor},
                       {"to host", gigabytes_per_second(settings.size, reading.to_host), floor}};
    if (near && reading.numa_node) workout.remark = fmt::format("NUMA node {}", *reading.numa_node);
    if (far) workout.remark += fmt::format(", since the GPU's node {} gave no memory", *near);
    return workout;
}

}  // namespace

std::vector<Result> check_host_copy(Session& session) {
    const Discipline discipline{.unit = "GB/s",
                                .remedy = remedy::pcie_link,
                                .least_share_of_siblings = 0.6,
                                .most_retries = 2,
                                .shared_path = true};
    // One at a time, because GPUs share PCIe switches and the host's memory.
    return work_out_each(session, discipline, [&](const auto& ranks, const auto& /*again*/) {
        std::vector<Workout> workouts;
        workouts.reserve(ranks.size());
        for (const int rank : ranks) workouts.push_back(copy_with_host(session, rank));
        return workouts;
    });
}

}  // namespace gpugate
