#include "slurm/drain.h"

#include <random>

#include "unit.h"

using namespace gpugate;

namespace {

constexpr double noon = 1e9;

std::vector<NodeRow> cluster_of(size_t size) {
    std::vector<NodeRow> nodes(size);
    for (size_t i = 0; i < size; ++i) nodes[i] = {.name = fmt::format("n{}", i), .state = "idle"};
    return nodes;
}

void drain(NodeRow& node, double time, const std::string& reason = "gpugate: pairs") {
    node.flags = {"drain"};
    node.reason = reason;
    node.since = std::floor(time);
}

int drains_allowed(size_t size, double age, const DrainLimit& limit = {}) {
    auto nodes = cluster_of(size);
    int count = 0;
    for (NodeRow& node : nodes) {
        if (limit_reached(limit, nodes, noon)) break;
        drain(node, noon - age);
        ++count;
    }
    return count;
}

struct Storm {
    int peak = 0;
    int left = 0;
};

// Every node fails at once and takes drain_node's steps, each of which the controller serves after `latency`.
Storm storm(size_t size, double spread, double latency, unsigned seed) {
    enum class Step { count, drain, recount, undrain };
    std::mt19937 random(seed);
    std::multimap<double, std::pair<size_t, Step>> events;
    for (size_t i = 0; i < size; ++i)
        events.insert({noon + spread * std::uniform_real_distribution(0.0, 1.0)(random), {i, Step::count}});
    auto nodes = cluster_of(size);
    Storm storm;
    while (!events.empty()) {
        const double time = events.begin()->first;
        const auto [i, step] = events.begin()->second;
        events.erase(events.begin());
        if (step == Step::count && !limit_reached({}, nodes, time)) events.insert({time + latency, {i, Step::drain}});
        if (step == Step::drain) {
            drain(nodes[i], time);
            storm.peak = std::max(storm.peak, ++storm.left);
            events.insert({time + 1.1, {i, Step::recount}});
        }
        if (step == Step::recount && limit_overshot({}, nodes, nodes[i]))
            events.insert({time + latency, {i, Step::undrain}});
        if (step == Step::undrain) {
            nodes[i].flags.clear();
            --storm.left;
        }
    }
    return storm;
}

}  // namespace

TEST(the_drain_limit_is_the_greater_of_a_count_and_a_share) {
    EXPECT(drains_allowed(8, 60) == 3);
    EXPECT(drains_allowed(200, 60) == 20);
    EXPECT(drains_allowed(100, 60, {.share = 0.29, .standing_share = 1}) == 29);
    EXPECT(drains_allowed(8, 60, {.nodes = 0, .share = 0}) == 0);
}

TEST(drains_older_than_the_window_count_only_as_standing) {
    EXPECT(drains_allowed(200, 1799) == 20);
    EXPECT(drains_allowed(200, 1801) == 40);
}

TEST(other_peoples_drains_do_not_count) {
    auto nodes = cluster_of(8);
    for (NodeRow& node : nodes) drain(node, noon, "asked gpugate: no fault");
    EXPECT(!limit_reached({}, nodes, noon));
}

TEST(a_thousand_nodes_failing_at_once_end_exactly_at_the_limit) {
    const Storm quick = storm(1000, 10, 0.1, 1);
    EXPECT(quick.left == 100);
    EXPECT(quick.peak > 100 && quick.peak < 130);
    const Storm slow = storm(1000, 10, 5, 2);
    EXPECT(slow.left == 100 && slow.peak > quick.peak);
}

TEST(so_do_nodes_that_all_drain_in_the_same_second) {
    const Storm unspread = storm(200, 0, 0.1, 3);
    EXPECT(unspread.peak == 200 && unspread.left == 20);
}

TEST(node_rows_keep_reasons_of_any_text_and_list_each_node_once) {
    const auto nodes = parse_node_rows(
        "n1|idle|Unknown|none\x1e\nn2|mixed+drain+maintenance|17|a|b\nn3|idle|1|c\x1e\nn1|idle|Unknown|none\x1e\n");
    EXPECT(nodes.size() == 2 && nodes[0].reason.empty() && !nodes[0].since && !nodes[0].out_of_service());
    EXPECT(nodes[1].state == "mixed" && nodes[1].drained() && nodes[1].in_maintenance() && nodes[1].since == 17);
    EXPECT_TEXT(nodes[1].reason, "a|b\nn3|idle|1|c");
    EXPECT_CONTAINS(unit::error_of([] { parse_node_rows("n1 idle\n"); }), "sinfo printed a row");
}

TEST(job_rows_name_an_arrays_task_alone_and_a_heterogeneous_job_whole) {
    const auto jobs = parse_job_rows("7|7_3|N/A|RUNNING|2|1|1|(null)\x1e\n9|8+1|8|COMPLETING|1|0|0|x|y\x1e\n");
    EXPECT(jobs[0].whole_name == "7_3" && jobs[0].can_be_requeued() && jobs[0].admin_comment.empty());
    EXPECT(jobs[0].is_running(1) && !jobs[0].is_running(0));
    EXPECT(jobs[1].whole_name == "8" && jobs[1].own_name == "8+1" && jobs[1].admin_comment == "x|y");
    EXPECT(!jobs[1].can_be_requeued() && !jobs[1].is_running(0));
    EXPECT_CONTAINS(unit::error_of([] { parse_job_rows("7|7|N/A|RUNNING|?|1|1|\x1e\n"); }), "squeue printed a row");
}

TEST(a_host_list_is_never_drained) {
    const Settings settings{.slurm_bin_dir = "/nonexistent",
                            .state_dir = unit::write_file("state/x", "").parent_path()};
    for (const char* name : {"n[1-9]", "n1,n2", "ALL", ""}) {
        const Drain result = drain_node(settings, {}, {.reason = "gpugate: x"}, name);
        EXPECT(result.outcome == Drain::Outcome::failed);
        EXPECT_CONTAINS(result.message, "is not the name of one node");
    }
    EXPECT_CONTAINS(drain_node(settings, {}, {.reason = "gpugate: x"}, "n1").message, "set slurm_bin_dir");
}
