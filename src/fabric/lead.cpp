#include "fabric/lead.h"

#include <map>

#include "bench/sweep.h"
#include "fabric/announce.h"
#include "fabric/check.h"
#include "fabric/teams.h"
#include "slurm/hostlist.h"

namespace gpugate::fabric {
namespace {

// For the heading of a sweep. A line for each rank would bury the table.
std::vector<std::string> places_of(const std::vector<Node>& nodes) {
    std::map<std::string, std::vector<std::string>> alike;
    for (const Node& node : nodes)
        alike[fmt::format("{} x {}", node.members.size(), node.members[0].port.gpu.name)].push_back(node.name);
    std::vector<std::string> places;
    places.reserve(alike.size());
    for (const auto& [gpus, names] : alike) places.push_back(fmt::format("{}: {}", host_list(names), gpus));
    return places;
}

void require_all_nodes(const Allocation& allocation) {
    for (const Node& node : allocation.nodes())
        if (node.failure) throw GpuError(node.failure->fault, node.name + ": " + node.failure->message);
}

int sweep(Allocation& allocation, const Options& options) {
    require_all_nodes(allocation);
    Teams teams(allocation);
    const Budget& budget = allocation.budget();
    const Team team = allocation.all_ranks();
    const int communicator = teams.communicator(team);
    const Bytes free = std::ranges::min(teams.ask(team, {Step::room}, budget.step()), {}, &Reply::free).free;
    BenchRanks ranks{.count = static_cast<int>(team.size()), .places = places_of(allocation.nodes())};
    ranks.room = room_for_buffers(free, options.brief.as_nodes ? ranks.count : 1);
    ranks.measure = [&](const BenchStep& step) {
        std::vector<StepReading> readings;
        for (const Reply& reply :
             teams.ask(team, {.step = Step::sweep, .sweep = TimeStep{communicator, step, teams.next_seed()}},
                       {budget.step().limit + time_for(step)}))
            readings.push_back(reply.sweep.value());
        return readings;
    };
    return run_sweep(*options.bench, ranks);
}

int bench(Allocation& allocation, const Options& options) {
    try {
        const int status = sweep(allocation, options);
        allocation.dismiss();
        require_all_nodes(allocation);
        return status;
    } catch (const GpuError& problem) {
        const auto silent = std::ranges::find_if(allocation.nodes(), &Node::silent);
        const std::string why =
            silent == allocation.nodes().end() ? problem.what() : silent->name + ": " + silent->failure->message;
        if (!fails_a_sweep(problem.failure())) throw Error("{}", why);
        complain(fmt::format("{} failed: {}; run gpugate-fabric without `bench` to find the node",
                             name(options.bench->collective), why));
        return 1;
    }
}

int run(Dispatcher& dispatcher, Watch& watch, const Options& options) {
    Budget& budget = dispatcher.budget();
    const Seconds fabric_wait = options.brief.config.resolve(own_environment(), "").fabric_wait;
    Allocation allocation(dispatcher, options.brief.as_nodes, fabric_wait,
                          [&](const auto& names) { watch.appoint_deputy(names); });
    const Settings settings =
        options.brief.config.resolve(own_environment(), allocation.nodes()[0].members[0].port.gpu.name);
    if (options.bench) {
        validate(*options.bench);
        // A sweep is as long as its user makes it, so only each step has a limit.
        budget.set_limits(std::chrono::years(1), settings.init_timeout, settings.step_timeout);
        return bench(allocation, options);
    }

    budget.set_limits(options.timeout.value_or(settings.fabric.timeout), settings.init_timeout, settings.step_timeout);
    // Ranks on one GPU take turns on it, so their speeds tell nothing of each other.
    FabricReport report = check_fabric(allocation, with_flags(allocation.pairs_limit(), options.pairs),
                                       with_flags(allocation.allreduce_limit(), options.allreduce),
                                       options.brief.as_nodes ? 0 : settings.fabric.min_share);
    report.seconds = budget.elapsed();
    return watch.claim_verdict() ? announce(std::move(report), options) : 1;
}

}  // namespace

int lead(Post& post, Watch& watch, const Options& options) {
    const Settings settings = options.brief.config.resolve(own_environment(), "");
    Budget budget(options.timeout.value_or(settings.fabric.timeout), settings.init_timeout, settings.step_timeout);
    Dispatcher dispatcher(post, budget);
    int status = 2;
    try {
        status = run(dispatcher, watch, options);
    } catch (const std::exception& problem) {
        complain(problem.what());
    }
    if (!dispatcher.lost().empty()) {
        watch.claim_verdict();
        post.abort(std::max(status, 1));
    }
    for (int rank = 0; rank < post.ranks(); ++rank) post.send(rank, Topic::order, encode(Order{Step::exit}));
    return status;
}

}  // namespace gpugate::fabric
