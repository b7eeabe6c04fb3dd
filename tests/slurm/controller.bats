#!/usr/bin/env bats
# A controller that is slow, down or misleading.
# shellcheck disable=SC2016 # jobs and fake commands expand their own text
bats_require_minimum_version 1.5.0
load jobs

setup_file() { cluster_up --nodes 2 --conf MessageTimeout=4; }
teardown_file() { cluster_down; }
setup() { cluster_reset; }
teardown() { signal_controller CONT && open_gate && cluster_logs; }

# A batch job whose check on n1 ends while the controller is stopped.
fail_during_stall() {
    cluster_configure "$(gate n1)"
    cluster_node n1 "$BAD_MEMORY"
    job=$(submit --gres=gpu:1 --wrap "$PAYLOAD")
    eventually at_gate
    signal_controller STOP
    open_gate
}

@test "when the controller stalls for a while, the node is still drained and the job requeued" {
    fail_during_stall
    eventually logged n1 "n1 could NOT be drained"
    signal_controller CONT
    ends_as "$job" COMPLETED
    same "$(ran_on)" n2
    has "$(node_reason n1)" "$BAD_MEMORY_REASON"
}

@test "when the controller stays away, the prolog gives up, and the job neither runs there nor is lost" {
    fail_during_stall
    eventually logged n1 "the job could NOT be stopped"
    signal_controller CONT
    eventually job_is "$job" PENDING
    eventually is_drained n1
    same "$(ran_on)" ""
    scontrol release "$job"
    ends_as "$job" COMPLETED
    same "$(ran_on)" n2
}

@test "a requeue that seems to fail is never followed by a cancel" {
    cluster_configure "$(spy 'case $1 in requeue) "$real" "$@"; echo Socket timed out >&2; exit 1 ;; esac')"
    cluster_node n1 "$BAD_MEMORY"
    job=$(submit --gres=gpu:1 --wrap "$PAYLOAD")
    ends_as "$job" COMPLETED
    same "$(ran_on),$(restarts "$job"),$(calls | grep -c 'scontrol requeue')" n2,1,3
    lacks "$(calls)" scancel
}

@test "the guard stops the payload when a cancel is accepted but takes no effect" {
    cluster_configure "$(spy 'case $0 in *scancel) exit 0 ;; esac')"
    cluster_node n1 "$BAD_MEMORY"
    job=$(submit --gres=gpu:1 --no-requeue -o out --wrap "$PAYLOAD")
    ends_as "$job" FAILED
    same "$(ran_on)" ""
    has "$(<out)" "because n1 failed its GPU check: GPU 0 (serial 1650000000000) memory"
    has "$(node_reason n1)" "$BAD_MEMORY_REASON"
}

@test "with no controller to count for it, a soft failure only warns" {
    cluster_configure "$EXPECT_X16 $(spy 'echo Unable to contact slurm controller >&2; exit 1')"
    cluster_node n1 "$NARROW"
    run -0 gpu_job n1
    has "$output" "warning: this job runs although a check failed"
    eventually no_jobs
    same "$(drained_nodes),$(calls | grep -c '^sinfo')" ,3
}

@test "a count that is stale when it arrives drains nothing" {
    cluster_configure "$EXPECT_X16 $(spy 'case $0 in *sinfo) sleep 5 ;; esac')"
    cluster_node n1 "$NARROW"
    gpu_job n1
    eventually no_jobs
    logged n1 "there is no count for drain_limit: the controller took"
    same "$(drained_nodes)" ""
}

@test "without slurm_bin_dir, Slurm's commands are found beside the daemon" {
    sed -i /slurm_bin_dir/d "$CLUSTER/gpugate.conf"
    cluster_node n1 "$BAD_MEMORY"
    run ! gpu_job n1
    has "$(node_reason n1)" "$BAD_MEMORY_REASON"
}
