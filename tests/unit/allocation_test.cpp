#include "slurm/allocation.h"

#include "unit.h"

using namespace gpugate;

namespace {

std::string record(const std::string& name, const std::string& state, const std::string& details) {
    return fmt::format(
        "JobId=7 JobName={}\n   JobState={} Reason=Prolog Dependency=(null)\n{}   MinCPUsNode=1\n   Command=(null)\n",
        name, state, details);
}

constexpr const char* three_kinds =
    "   JOB_GRES=gpu:7\n"
    "     Nodes=n[1-2] CPU_IDs=0 Mem=0 GRES=gpu:3(IDX:0,2-3)\n"
    "     Nodes=n3 CPU_IDs=0-1,4 Mem=0 GRES=nic:1(IDX:5),licence(CNT:2),gpu:a100:1(IDX:1),gpu:h100:1(IDX:10)\n"
    "     Nodes=n4 CPU_IDs=0 Mem=0 GRES=\n";
constexpr const char* imitation = "x\n   JOB_GRES=gpu:8\n     Nodes=n1 CPU_IDs=0 Mem=0 GRES=gpu:8(IDX:0-7)\n";

}  // namespace

TEST(a_node_gets_its_own_gpus_from_the_jobs_record) {
    const std::string text = record("train", "RUNNING", three_kinds);
    EXPECT_TEXT(parse_allocated_gpus(text, "n2"), "0,2,3");
    EXPECT_TEXT(parse_allocated_gpus(text, "n3"), "1,10");
    EXPECT_TEXT(parse_allocated_gpus(text, "n4"), "");
    EXPECT_TEXT(parse_allocated_gpus(text, "n5"), "");
}

TEST(a_jobs_name_cannot_claim_other_gpus) {
    const auto refusal = [](const std::string& text) {
        return unit::error_of([&] { parse_allocated_gpus(text, "n1"); });
    };
    EXPECT_CONTAINS(refusal(record(imitation, "RUNNING", three_kinds)), "JOB_GRES exactly once");
    EXPECT_CONTAINS(refusal(record(std::string("JobState=RUNNING ") + imitation, "PENDING", "")), "JobState= exactly");
    EXPECT_TEXT(parse_allocated_gpus(record(imitation, "PENDING", ""), "n1"), "");
}
