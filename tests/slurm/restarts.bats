#!/usr/bin/env bats
# Daemons that restart, and checkers that are killed, around a prolog.
bats_require_minimum_version 1.5.0
load jobs

setup_file() { cluster_up --nodes 2 --plugin-option ask_gpus; }
teardown_file() { cluster_down; }
setup() { cluster_reset; }
teardown() { signal_nodes CONT && open_gate && cluster_logs; }

daemon() { "$TOP/tools/cluster" "$1" "$CLUSTER" "${@:2}"; }
signal_nodes() { kill "-$1" "$(<"$CLUSTER/run/n1.started")" "$(<"$CLUSTER/run/n2.started")"; }
all_gone() { [[ $(ps -o state= -p "$1" | tr -d 'Z\n') == "" ]]; }
no_markers() { [ -z "$(find "$CLUSTER/run" -path '*/jobs/*' -type f)" ]; }

# Until a node has registered, a few seconds after its start, a controller names no GPU to prologs and epilogs.
restart_controller() { daemon restart slurmctld && eventually scontrol ping; }

@test "a job that a new controller starts without naming its GPUs is checked all the same" {
    for _ in 1 2 3; do
        repair n1
        other=$(submit -w n1 --wrap "touch busy.\$SLURM_JOB_ID; sleep 200")
        eventually test -e "busy.$other"
        cluster_node n1 "$BAD_MEMORY"
        restart_controller
        # The node's answer to this makes it available, before it is asked to register.
        scancel "$other"
        eventually in_service n1
        run ! as_user srun --gres=gpu:1 -w n1 sh -c "$PAYLOAD"
        eventually no_jobs
        same "$(ran_on)" ""
        has "$(node_reason n1)" "$BAD_MEMORY_REASON"
        same "$(GPUGATE_SYSROOT=$CLUSTER/nodes/n1 contexts)" 0
        ! logged n1 "Slurm named no GPU to the prolog, but the job has 0" || return 0
    done
    skip "this controller named the GPUs each time"
}

@test "a job whose GPUs a new controller does not name to the epilog is checked afterwards" {
    job=$(submit --gres=gpu:1 -w n1 --wrap "$PAYLOAD; sleep 200")
    eventually test -e ran
    signal_nodes STOP
    restart_controller
    scancel "$job"
    signal_nodes CONT
    eventually no_jobs
    logged n1 "job $job on n1: epilog"
}

@test "with ask_gpus, a job without GPUs costs one request, and runs if that fails" {
    cluster_configure "$(spy)"
    as_user srun -w n1 true
    eventually no_jobs
    [[ $(calls) =~ ^scontrol\ --details\ show\ job\ [0-9]+$ ]]
    cluster_configure "$(spy 'exit 1')"
    as_user srun -w n1 true
    logged n1 "Slurm named no GPU, and did not confirm it"
}

@test "a checker that is killed takes its children with it, and a second one stops the job" {
    cluster_configure "$(gate n1)"
    cluster_node n1 "$BAD_MEMORY"
    job=$(submit --gres=gpu:2 -w n1 --no-requeue --wrap "$PAYLOAD")
    eventually at_gate
    read -r checker < <(ps -o ppid= "$(basename "$CLUSTER"/work/waiting.* | cut -d. -f2)")
    [[ /proc/$checker/exe -ef $CLUSTER/bin/gpugate ]]
    children=$(pgrep -d, -P "$checker")
    kill -KILL "$checker"
    eventually all_gone "$children"
    open_gate
    eventually no_jobs
    same "$(ran_on),$(job_field "$job" State)" ,CANCELLED
    logged n1 "the checker ended with signal 9 (Killed), and is run once more"
    has "$(node_reason n1)" "$BAD_MEMORY_REASON"
}

@test "a check that fails after its slurmd was killed still drains the node and stops the job" {
    cluster_configure "$(gate n1)"
    cluster_node n1 "$BAD_MEMORY"
    job=$(submit --gres=gpu:1 --no-requeue --wrap "$PAYLOAD")
    eventually at_gate
    daemon restart n1 KILL
    open_gate
    ends_as "$job" CANCELLED
    same "$(ran_on)" ""
    has "$(node_reason n1)" "$BAD_MEMORY_REASON"
    eventually no_markers
}

@test "a later epilog removes the old files of a job that had none, and keeps those of jobs that run" {
    job=$(submit --gres=gpu:1 -w n1 --wrap "$PAYLOAD; sleep 200")
    eventually test -e ran
    cd "$CLUSTER/run/jobs/n1"
    touch -d '-1 hour' "$job.record" 9001.stop
    touch 9002.stop
    as_user srun -w n1 true
    eventually test ! -e 9001.stop
    same "$(echo *)" "$job.record 9002.stop"
    rm 9002.stop
}
