#!/usr/bin/env bats
# What the epilog finds, and where it says so. Finished jobs' notes need slurmdbd, which needs MariaDB.
# shellcheck disable=SC2016 # jobs and fake commands expand their own text
bats_require_minimum_version 1.5.0
load jobs

setup_file() {
    export ACCOUNTING=no
    if command -v slurmdbd mariadbd | grep -c . | grep -qx 2 && unshare --net true 2>/dev/null; then ACCOUNTING=yes; fi
    cluster_up --nodes 3 --accounting "$ACCOUNTING"
}
teardown_file() { cluster_down; }
setup() { cluster_reset; }
teardown() { cluster_logs; }

XID_79='gpus = 2; kmsg = ["4,901,7300123,-;NVRM: Xid (PCI:0000:10:00): 79, GPU has fallen off the bus."];'
XID_13='gpus = 2; kmsg = ["4,901,7300123,-;NVRM: Xid (PCI:0000:10:00): 13, pid=7, name=a, Graphics Exception"];'

needs_accounting() { [ "$ACCOUNTING" = yes ] || skip "needs slurmdbd, mariadbd and a network namespace"; }
recorded() { sacct -nPX -j "$job" -o "${1:-AdminComment}"; }
# Older releases of sacctmgr store a comment in lower case.
recorded_in_lower_case() { recorded | tr "[:upper:]" "[:lower:]"; }

# start_job STATUS [SBATCH_OPTION...]: returns once it runs. After finish_job it exits with STATUS.
start_job() {
    job=$(submit --gres=gpu:1 "${@:2}" --wrap "$PAYLOAD; until [ -e finish ]; do sleep 0.2; done; exit $1")
    eventually test -e ran
}
finish_job() { touch finish && ends_as "$job" "$1"; }

@test "a fault during a job drains the node and leaves the finished job alone" {
    start_job 0
    cluster_node n1 "$XID_79"
    finish_job COMPLETED
    has "$(node_reason n1)" "gpugate: GPU 0 (serial 1650000000000) xid"
    same "$(restarts "$job")" 0
    logged n1 "hardware failed during this job: GPU 0 (serial 1650000000000)"
}

@test "a failed job's GPUs are tested, and a fault that only a test shows drains" {
    start_job 3
    cluster_node n1 "$BAD_MEMORY"
    finish_job FAILED
    logged n1 "epilog standard check: fail"
    has "$(node_reason n1)" "$BAD_MEMORY_REASON"
}

@test "an application's Xid brings a test, and after a success nothing goes to the controller" {
    cluster_configure "$(spy)"
    start_job 0
    cluster_node n1 "$XID_13"
    finish_job COMPLETED
    logged n1 "epilog standard check"
    same "$(drained_nodes),$(calls)" ,
}

@test "the epilog keeps to the policy of the job's partition" {
    cluster_configure 'profiles = ( { match = { partition = "main"; }; on_failure = "report"; } );'
    start_job 0
    cluster_node n1 "$XID_79"
    finish_job COMPLETED
    logged n1 'n1 is not drained: on_failure is "report"'
    same "$(drained_nodes)" ""
}

@test "an attempt that had no check before it is not called clean" {
    touch "$CLUSTER/nodes/n1/off"
    start_job 3
    rm "$CLUSTER/nodes/n1/off"
    finish_job FAILED
    logged n1 "the GPUs were not checked before this attempt"
    run ! logged n1 "tested clean"
}

@test "an attempt that another node's prolog stopped is not called clean" {
    start_job 3
    stop_note="[gpugate: attempt 1 on n2 stopped by memory: GPU 0]"
    scontrol update jobid="$job" admincomment="$stop_note"
    cluster_configure "$(spy)"
    finish_job FAILED
    logged n1 "epilog standard check: pass"
    lacks "$(calls)" clean
    run ! logged n1 "tested clean"
}

@test "a requeued job's note goes to the controller, after what others wrote" {
    start_job 0
    scontrol update jobid="$job" admincomment='Ticket "7" | it'\''s mine'
    cluster_node n1 "$XID_79"
    scontrol requeuehold "$job"
    eventually is_drained n1
    eventually job_is "$job" PENDING
    has "$(job_field "$job" admin_comment)" \
        "Ticket \"7\" | it's mine [gpugate: attempt 1 on n1 ended, failing xid: hardware failed during this job: GPU 0"
}

@test "a failed job on sound GPUs is told that they tested clean" {
    needs_accounting
    start_job 3
    scontrol update jobid="$job" admincomment='ticket 7'
    finish_job FAILED
    same "$(recorded_in_lower_case)" "ticket 7 [gpugate: attempt 1 on n1 ended: gpu 0 tested clean after this job]"
    same "$(drained_nodes)" ""
}

@test "of three nodes, each faulty one is in the finished job's AdminComment" {
    needs_accounting
    start_job 3 -N3
    cluster_node n2 "$XID_79"
    cluster_node n3 "$BAD_MEMORY"
    finish_job FAILED
    has "$(recorded_in_lower_case)" "on n2 ended, failing xid: hardware failed during this job: gpu 0 (serial 1650000000000)"
    has "$(recorded_in_lower_case)" "on n3 ended, failing memory: hardware failed during this job: gpu 0 (serial 1650000000000)"
    same "$(drained_nodes)" "n2 n3"
}

@test "an AdminComment that sacctmgr would alter is left as it is, and the note goes to SystemComment" {
    needs_accounting
    start_job 3
    scontrol update jobid="$job" admincomment='JS1:H4sIAAAA'
    finish_job FAILED
    same "$(recorded)" JS1:H4sIAAAA
    has "$(recorded SystemComment)" "tested clean after this job"
}

@test "only the failed task of an array gets a note, even when it is the last" {
    needs_accounting
    job=$(submit --array=1-2 --gres=gpu:1 --wrap 'exit $((SLURM_ARRAY_TASK_ID - 1))')
    eventually no_jobs
    same "$(job=${job}_1 recorded)" ""
    has "$(job=${job}_2 recorded)" "tested clean after this job"
}
