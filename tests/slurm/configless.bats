#!/usr/bin/env bats
# Nodes that have no copy of Slurm's files but the one that slurmd fetches into its conf-cache.
bats_require_minimum_version 1.5.0
load gate

setup_file() {
    unshare --mount true || skip "configless nodes need a mount namespace"
    cluster_up --nodes 2 --configless yes
}
teardown_file() { cluster_down; }
setup() { cluster_reset; }
teardown() { cluster_logs; }

@test "a configless node tests the job's GPU and no other, by the gres.conf in its conf-cache" {
    cluster_node n1 'gpus = 2; minors = [1, 0];'
    # shellcheck disable=SC2016 # the job expands it
    run -0 as_user srun --gres=gpu:1 -w n1 --gpu-check=quick sh -c 'echo "$SLURM_CONF"; wc -c <../gres.conf'
    has "$output" "$CLUSTER/spool/n1/conf-cache/slurm.conf"
    same "${lines[-1]}" 0
    same "$(GPUGATE_SYSROOT=$CLUSTER/nodes/n1 contexts)" 1
}

@test "a configless node is drained, and its batch job finishes elsewhere" {
    batch_job_finishes_elsewhere
}

@test "on a configless node, srun fails, and says why" {
    interactive_job_is_stopped srun --gres=gpu:1
}
