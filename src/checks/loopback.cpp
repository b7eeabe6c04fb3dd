#include <sys/resource.h>

#include <algorithm>

#include "checks/loopback_judge.h"
#include "checks/teamwork.h"
#include "run/nccl_environment.h"

namespace gpugate {
namespace {

// The site's own network settings, with every other way between two GPUs closed.
Environment loopback_environment(Environment site, const LoopbackSettings& settings) {
    site = overlay(std::move(site),
                   {"NCCL_P2P_DISABLE=1", "NCCL_SHM_DISABLE=1", "NCCL_NVLS_ENABLE=0", "NCCL_MNNVL_ENABLE=0",
                    "NCCL_RAS_ENABLE=0", "NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=INIT,NET,ENV", "NCCL_DEBUG_FILE="});
    drop_unusable_nccl_settings(site);
    if (settings.gdr_level) site["NCCL_NET_GDR_LEVEL"] = *settings.gdr_level;
    return site;
}

// While it lives, the crew's workers are new ones that may use the NICs, and pin the memory that those need.
class NetworkCrew {
  public:
    NetworkCrew(Crew& crew, Environment environment) : crew_(crew), usual_(crew.environment()) {
        getrlimit(RLIMIT_MEMLOCK, &usual_limit_);
        const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
        const rlimit allowed{usual_limit_.rlim_max, usual_limit_.rlim_max};
        if (setrlimit(RLIMIT_MEMLOCK, &unlimited) != 0) setrlimit(RLIMIT_MEMLOCK, &allowed);
        crew.restart_with(std::move(environment));
    }
    NetworkCrew(const NetworkCrew&) = delete;
    NetworkCrew& operator=(const NetworkCrew&) = delete;
    ~NetworkCrew() {
        crew_.restart_with(std::move(usual_));
        setrlimit(RLIMIT_MEMLOCK, &usual_limit_);
    }

  private:
    Crew& crew_;
    Environment usual_;
    rlimit usual_limit_{};
};

std::vector<Bytes> sizes_of(const LoopbackSettings& settings) {
    const Bytes largest = settings.max_size.value_or(GiB);
    std::vector<Bytes> sizes{settings.min_size.value_or(std::min(500 * MiB, largest))};
    while (2 * sizes.back() <= largest) sizes.push_back(2 * sizes.back());
    return sizes;
}

// The first size that goes wrong, or the mean of all.
Sample measure_sizes(Trials& trials, const Team& team, const std::vector<Bytes>& sizes) {
    Sample mean{.connected = true};
    for (const Bytes size : sizes) {
        Sample sample = trials.run({{team, {.size = size}}}).at(0);
        if (sample.went_wrong()) return sample;
        mean.busbw += sample.busbw / static_cast<double>(sizes.size());
    }
    return mean;
}

Transport transport_of(const Crew& crew, const Team& team) {
    std::string logs;
    for (const int rank : team) logs += crew.log(rank) + "\n";
    return read_transport(logs);
}

Result run_loopback(Session& session, const Team& team, const std::vector<RdmaPort>& ports, bool configured) {
    const LoopbackSettings& settings = session.settings.deep.loopback;
    const std::vector<Bytes> sizes = sizes_of(settings);
    Trials trials(*session.crew, scramble(session.seed + static_cast<Word>(session.results.size())));

    // A small all-reduce shows the way that NCCL takes, or a hang, long before the large ones would.
    Attempt attempt{.trial = {team, {.size = MiB}}};
    const auto probe = [&] { return measure_sizes(trials, team, {MiB}); };
    attempt.sample = probe();
    confirm(session, attempt, std::nullopt, probe);
    std::optional<Transport> transport;
    if (!attempt.sample.failure) transport = transport_of(*session.crew, team);

    if (transport && !attempt.sample.went_wrong()) {
        if (const auto problem = judge_transport(*transport, ports)) return *problem;
        const auto measure = [&] { return measure_sizes(trials, team, sizes); };
        attempt.trial.operation.size = sizes.back();
        attempt.floor = settings.min_busbw;
        attempt.sample = measure();
        confirm(session, attempt, std::nullopt, measure);
    }
    // A crash is the network plugin's, however well NCCL has worked without it.
    Result result = judge_attempt(session, attempt, std::nullopt, false);
    result.seconds = {};
    return judge_loopback(result, transport, sizes, configured || attempt.sample.mismatches.count > 0);
}

}  // namespace

std::vector<Result> check_loopback(Session& session) {
    const LoopbackSettings& settings = session.settings.deep.loopback;
    const bool configured = settings.min_busbw || settings.min_size || settings.max_size || settings.gdr_level;
    std::vector<RdmaPort> ports = session.ports;
    std::erase_if(ports, [](const RdmaPort& port) { return !port.active; });
    if (ports.empty() && !configured) return {skip("the node has no active RDMA port")};
    const auto [team, obstacle] = ranks_for_more_collectives(session);
    if (obstacle) return {skip("{}", *obstacle)};

    const NetworkCrew workers(*session.crew, loopback_environment(session.environment, settings));
    const Result result = run_loopback(session, team, ports, configured);
    // That keeps NCCL's log.
    if (result.status > Status::pass)
        for (const int rank : team) session.crew->retire(rank);
    return {result};
}

}  // namespace gpugate
