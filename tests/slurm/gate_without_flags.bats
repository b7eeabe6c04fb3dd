#!/usr/bin/env bats
# A failed check and every kind of job, on a cluster that sets no PrologFlags.
bats_require_minimum_version 1.5.0
load gate

setup_file() { cluster_up --nodes 5 --prolog-flags ""; }
teardown_file() { cluster_down; }
setup() { cluster_reset; }
teardown() { open_gate && cluster_logs; }

@test "without PrologFlags, a batch job is requeued and finishes elsewhere, and the reason names check and serial" {
    batch_job_finishes_elsewhere
}

@test "without PrologFlags, a requeued job runs on the same node after its repair" {
    job_returns_after_repair
}

@test "without PrologFlags, a --no-requeue job is cancelled before it runs" {
    no_requeue_is_cancelled
}

@test "without PrologFlags, srun fails, and says why" {
    interactive_job_is_stopped srun --gres=gpu:1
}

@test "without PrologFlags, salloc loses its allocation, and says why" {
    interactive_job_is_stopped salloc --gres=gpu:1 srun
}

@test "without PrologFlags, a job with one bad node of two moves off it" {
    one_of_two_nodes_fails
}

@test "without PrologFlags, two nodes that fail together requeue their job once" {
    several_nodes_fail together
}

@test "without PrologFlags, two nodes that fail seconds apart requeue their job once" {
    several_nodes_fail apart
}

@test "without PrologFlags, a heterogeneous job is requeued whole" {
    heterogeneous_job_is_requeued_whole
}

@test "without PrologFlags, of an array, only the task on the bad node is requeued" {
    array_loses_one_task n2 "0 1 0" "COMPLETED COMPLETED COMPLETED"
}

@test "without PrologFlags, the last task of an array is requeued alone" {
    array_loses_one_task n3 "0 0 1" "COMPLETED COMPLETED COMPLETED"
}

@test "without PrologFlags, the last task of a --no-requeue array is cancelled alone" {
    array_loses_one_task n3 "0 0 0" "COMPLETED COMPLETED CANCELLED" --no-requeue
}

@test "without PrologFlags and without drain, the guard refuses srun's tasks and the node stays in service" {
    cluster_configure 'drain = false;'
    cluster_node n1 "$BAD_MEMORY"
    run -1 as_user srun --gres=gpu:1 -n2 sh -c "$PAYLOAD"
    has "$output" "is stopped, because n1 failed its GPU check: GPU 0 (serial 1650000000000) memory"
    eventually no_jobs
    same "$(ran_on)" ""
    same "$(drained_nodes)" ""
}
