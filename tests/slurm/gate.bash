# What must hold for each kind of job, whatever PrologFlags says. The cluster has five nodes.
# shellcheck disable=SC2154 # bats sets $status and $output

# shellcheck source=jobs.bash
source "$(dirname "${BASH_SOURCE[0]}")/jobs.bash"

batch_job_finishes_elsewhere() {
    cluster_node n1 "$BAD_MEMORY"
    job=$(submit --gres=gpu:1 --wrap "$PAYLOAD")
    ends_as "$job" COMPLETED
    same "$(ran_on)" n2
    same "$(restarts "$job")" 1
    same "$(drained_nodes)" n1
    has "$(node_reason n1)" "$BAD_MEMORY_REASON"
    has "$(job_field "$job" admin_comment)" "attempt 1 on n1 stopped by memory: GPU 0 (serial 1650000000000)"
    same "$(jq -r .reason "$CLUSTER/nodes/n1/var/lib/gpugate/drained.json")" "$(node_reason n1)"
    run ! logged n1 "job $job on n1: epilog"
}

job_returns_after_repair() {
    cluster_node n1 "$BAD_MEMORY"
    job=$(submit --gres=gpu:1 -w n1 --wrap "$PAYLOAD")
    eventually was_requeued "$job"
    eventually job_is "$job" PENDING
    same "$(ran_on)" ""
    repair n1
    ends_as "$job" COMPLETED
    same "$(ran_on)" n1
}

no_requeue_is_cancelled() {
    cluster_node n1 "$BAD_MEMORY"
    job=$(submit --gres=gpu:1 --no-requeue --wrap "$PAYLOAD")
    ends_as "$job" CANCELLED
    same "$(ran_on)" ""
    has "$(node_reason n1)" "$BAD_MEMORY_REASON"
    has "$(job_field "$job" admin_comment)" "stopped by memory"
}

# interactive_job_is_stopped COMMAND...
interactive_job_is_stopped() {
    cluster_node n1 "$BAD_MEMORY"
    run as_user "$@" sh -c "$PAYLOAD"
    ((status != 0 && status != 124))
    has "$output" "is cancelled, because n1 failed its GPU check: GPU 0 (serial 1650000000000) memory"
    eventually no_jobs
    same "$(ran_on)" ""
    has "$(node_reason n1)" "$BAD_MEMORY_REASON"
}

one_of_two_nodes_fails() {
    cluster_node n2 "$BAD_MEMORY"
    job=$(submit -N2 --gres=gpu:1 --wrap "srun sh -c '$PAYLOAD'")
    moved_off n2
    has "$(ran_on)" n3
}

# moved_off NODE...: the job finished after one requeue, and nothing of it ran on these.
moved_off() {
    local node
    ends_as "$job" COMPLETED
    same "$(restarts "$job" | tr ' ' '\n' | sort -u)" 1
    same "$(drained_nodes)" "$*"
    for node; do
        lacks "$(ran_on)" "$node"
        has "$(node_reason "$node")" "$BAD_MEMORY_REASON"
    done
}

# The first node is sound, so that without PrologFlags the others are reached at all.
# several_nodes_fail together|apart
several_nodes_fail() {
    if [ "$1" = together ]; then cluster_configure "$(gate 'n[2-3]')"; else cluster_configure "$(gate n3)"; fi
    cluster_node n2 "$BAD_MEMORY"
    cluster_node n3 "$BAD_MEMORY"
    job=$(submit -N3 --gres=gpu:1 --wrap "srun sh -c '$PAYLOAD'")
    if [ "$1" = together ]; then
        eventually at_gate 2
    else
        eventually at_gate
        eventually was_requeued "$job"
        sleep 2
    fi
    open_gate
    moved_off n2 n3
    has "$(ran_on)" "n1 n4 n5"
    [ "$1" = together ] || logged n3 "this attempt is already over"
}

heterogeneous_job_is_requeued_whole() {
    cluster_node n2 "$BAD_MEMORY"
    job=$(submit --exclusive --gres=gpu:1 : --exclusive --gres=gpu:1 --wrap "srun --het-group=0,1 sh -c '$PAYLOAD'")
    eventually was_requeued "$job" "1 1"
    eventually nudged_to_completion
    moved_off n2
    has "$(ran_on)" n3
}

# Only the backfill scheduler starts heterogeneous jobs, and it sleeps while nothing in the cluster changes.
nudged_to_completion() { scontrol update partitionname=main state=up && job_is "$job" COMPLETED; }

# The last task has the array's own id, so a careless requeue or scancel of it hits the others.
# array_loses_one_task BAD_NODE RESTARTS STATES SBATCH_OPTION...
array_loses_one_task() {
    cluster_configure "$(gate "$1")"
    cluster_node "$1" "$BAD_MEMORY"
    job=$(submit --array=1-3 --gres=gpu:2 "${@:4}" --wrap "$PAYLOAD; until [ -e finish ]; do sleep 0.2; done")
    eventually at_gate
    eventually job_is "$job" RUNNING
    open_gate
    eventually logged "$1" ": ${job}_${1#n} is "
    touch "$CLUSTER/work/finish"
    eventually no_jobs
    lacks "$(ran_on)" "$1"
    same "$(for task in 1 2 3; do restarts "${job}_$task"; done | paste -sd' ')" "$2"
    same "$(for task in 1 2 3; do job_field "${job}_$task" State; done | paste -sd' ')" "$3"
    same "$(job_field "$job" admin_comment | grep -c gpugate)" 1
}
