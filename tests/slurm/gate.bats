#!/usr/bin/env bats
# A failed check and every kind of job, with the PrologFlags that the manual asks for.
bats_require_minimum_version 1.5.0
load gate

setup_file() { cluster_up --nodes 5; }
teardown_file() { cluster_down; }
setup() { cluster_reset; }
teardown() { open_gate && cluster_logs; }

@test "a batch job is requeued and finishes elsewhere, and the reason names check and serial" {
    batch_job_finishes_elsewhere
}

@test "a requeued job runs on the same node after its repair" {
    job_returns_after_repair
}

@test "a --no-requeue job is cancelled before it runs" {
    no_requeue_is_cancelled
}

@test "srun fails, and says why" {
    interactive_job_is_stopped srun --gres=gpu:1
}

@test "salloc loses its allocation, and says why" {
    interactive_job_is_stopped salloc --gres=gpu:1 srun
}

@test "a job with one bad node of two moves off it" {
    one_of_two_nodes_fails
    # Nothing starts on the sound node either.
    same "$(ran_on | wc -w)" 2
}

@test "two nodes that fail together requeue their job once" {
    several_nodes_fail together
}

@test "two nodes that fail seconds apart requeue their job once" {
    several_nodes_fail apart
}

@test "a heterogeneous job is requeued whole" {
    heterogeneous_job_is_requeued_whole
}

@test "of an array, only the task on the bad node is requeued" {
    array_loses_one_task n2 "0 1 0" "COMPLETED COMPLETED COMPLETED"
}

@test "the last task of an array is requeued alone" {
    array_loses_one_task n3 "0 0 1" "COMPLETED COMPLETED COMPLETED"
}

@test "the last task of a --no-requeue array is cancelled alone" {
    array_loses_one_task n3 "0 0 0" "COMPLETED COMPLETED CANCELLED" --no-requeue
}
