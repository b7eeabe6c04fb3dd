#!/usr/bin/env bats
# The limits on harm.
# shellcheck disable=SC2016 # jobs and fake commands expand their own text
bats_require_minimum_version 1.5.0
load jobs

setup_file() { cluster_up --nodes 6; }
teardown_file() { cluster_down; }
setup() { cluster_reset; }
teardown() { cluster_logs; }

limit() { cluster_configure "$EXPECT_X16 drain_limit = { spread = 0; $1 }; ${2:-}"; }

@test "beyond the limit a soft failure only warns, and a hardware fault still drains" {
    limit 'nodes = 2;' "$(spy)"
    for node in n1 n2 n3; do cluster_node $node "$NARROW"; done
    cluster_node n4 "$BAD_MEMORY"
    run ! gpu_job n1
    run ! gpu_job n2
    run -0 gpu_job n3
    has "$output" "warning: this job runs although a check failed: GPU 0 (serial 1650000000000) pcie"
    logged n3 "n3 is NOT drained: drain_limit is reached: gpugate has drained 2 of 6 nodes in 30 minutes"
    run ! gpu_job n4
    eventually no_jobs
    same "$(ran_on),$(drained_nodes)" "n3,n1 n2 n4"

    # The node remembers that answer, so a stream of short jobs does not keep asking.
    : >calls
    gpu_job n3
    eventually no_jobs
    same "$(calls)" ""
}

@test "only gpugate's drains count, and old ones only against the standing limit" {
    limit 'nodes = 1; window = 1; standing_nodes = 2;'
    scontrol update 'nodename=n[4-5]' state=drain reason="new disks"
    scontrol update nodename=n6 state=drain reason="gpugate: earlier"
    sleep 2
    for node in n1 n2; do cluster_node $node "$NARROW"; done
    run ! gpu_job n1
    sleep 2
    gpu_job n2
    logged n2 "2 of 6 nodes stand drained by gpugate"
    same "$(ran_on),$(drained_nodes)" "n2,n1 n4 n5 n6"
}

@test "nodes that all count before any has drained take back the surplus" {
    # Each drain waits until all six nodes have seen room under the limit.
    limit 'nodes = 2;' "$(spy "case \$* in *state=drain*)
        until [ \$(grep -c state=drain $CLUSTER/work/calls) -ge 6 ]; do sleep 0.1; done ;; esac")"
    for node in n{1..6}; do cluster_node "$node" "$NARROW"; done
    submit --array=1-6 --no-requeue --gres=gpu:2 --wrap "$PAYLOAD"
    eventually no_jobs
    same "$(calls | grep -c state=drain)" 6
    same "$(drained_nodes | wc -w),$(ran_on | wc -w)" 2,4
    for node in $(drained_nodes); do lacks "$(ran_on)" "$node"; done
}

@test "one job cannot walk through the cluster for the same soft reason" {
    limit 'nodes = 6; standing_nodes = 6;'
    for node in n{1..6}; do cluster_node "$node" "$NARROW"; done
    job=$(submit --gres=gpu:1 --wrap "$PAYLOAD")
    ends_as "$job" COMPLETED
    same "$(ran_on),$(drained_nodes)" "n3,n1 n2"
    logged n3 "drain_limit.job_attempts is reached"
}

@test "nor can one that spoils each node and requeues itself" {
    limit 'nodes = 6; standing_nodes = 6; job_attempts = 1;' "site_checks = ( { name = \"tidy\"; level = \"passive\";
        command = [\"/bin/sh\", \"-c\", \"! test -e $CLUSTER/work/mess.\$SLURMD_NODENAME\"]; } );"
    job=$(submit --gres=gpu:1 --wrap 'touch mess.$SLURMD_NODENAME
        [ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 60; }')
    ends_as "$job" COMPLETED
    same "$(drained_nodes)" n1
    logged n2 "drain_limit.job_attempts is reached"
}
