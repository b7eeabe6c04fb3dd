#!/usr/bin/env bats
# gpugate watch on real Slurm, with simulated GPUs.

load cluster

bad_memory='gpus = 2; faults = ( { kind = "bad-memory"; gpus = [1]; } );'
resuming='auto_resume = true; watch = { resume_passes = 2; };'
brief='compute = { time = 1; }; memory-patterns = { rounds = 1; hold = 0; };'

setup_file() {
    # slurmd runs this every two seconds. It does nothing until a test puts the shipped wrapper beside it.
    # shellcheck disable=SC2016 # the script expands them
    printf '#!/bin/sh\n[ ! -e "$0.on" ] || exec "$0.on"\n' >"$BATS_FILE_TMPDIR/health"
    chmod 755 "$BATS_FILE_TMPDIR/health"
    cluster_up --nodes 1 --conf "HealthCheckProgram=$BATS_FILE_TMPDIR/health" --conf HealthCheckInterval=2 \
        --conf "NodeName=cpu1 NodeAddr=127.0.0.1 Port=1 CPUs=1 State=FUTURE"
}
teardown_file() { cluster_down; }
setup() { cluster_reset; }
teardown() {
    rm -f "$BATS_FILE_TMPDIR/health.on"
    cluster_logs
}

watch() { run on_node n1 gpugate watch --config "$CLUSTER/gpugate.conf" --json "$@"; }
outcome() { expect ".outcome == \"$1\" and (.message | contains(\"${2:-}\"))"; }
recorded() { on_node n1 gpugate history --config "$CLUSTER/gpugate.conf" --export | jq -r "$1" | paste -sd' '; }
has_context() { [ -s "$CLUSTER/nodes/n1/sim/contexts" ]; }
# A node can still be completing when its job has left the queue.
is_idle_and_drained() { [[ $(sinfo -hN -n n1 -O StateComplete:60) =~ ^idle\+drain\ *$ ]]; }
in_maintenance() { [[ $(scontrol show node n1) == *MAINT* ]]; }

drain_for() {
    cluster_node n1 "$1"
    watch "${@:2}"
    outcome drained
    cluster_node n1 'gpus = 2;'
}

@test "as HealthCheckProgram: drain, repair, automatic resume, and the waiting job runs" {
    cluster_configure "$resuming"
    cluster_node n1 "$bad_memory"
    sed -e "s|^PATH=|export SLURM_CONF=$SLURM_CONF PATH=$CLUSTER/bin:|" \
        -e "s|gpugate watch 2>&1 . logger [^']*|gpugate watch --config $CLUSTER/gpugate.conf >>$CLUSTER/work/said 2>\&1|" \
        "$TOP/conf/health-check" >"$BATS_FILE_TMPDIR/draft"
    chmod 755 "$BATS_FILE_TMPDIR/draft"
    mv "$BATS_FILE_TMPDIR/draft" "$BATS_FILE_TMPDIR/health.on"
    eventually is_drained n1
    [[ $(node_reason n1) == "gpugate: GPU 1 (serial 1650000000001) memory"* ]]
    local job
    job=$(submit --gres=gpu:2 --wrap true)
    eventually grep -q "stays drained: GPU 1" said
    job_is "$job" PENDING

    cluster_node n1 'gpus = 2;'
    eventually grep -q "n1 is resumed" said
    rm "$BATS_FILE_TMPDIR/health.on"
    grep -q "1 of 2 passes in a row" said
    eventually job_is "$job" COMPLETED
}

@test "a busy node gets passive checks, which drain it and leave the job alone" {
    local job
    job=$(submit --wrap 'sleep 600')
    eventually job_is "$job" RUNNING
    watch
    expect '.outcome == "checked" and .report.level == "passive" and .report.verdict == "pass"'
    cluster_configure "$resuming"
    drain_for 'gpus = 2; readings = ( { gpus = [0]; remap_failed = true; } );'
    watch
    outcome stays-drained "not idle"
    job_is "$job" RUNNING
    run has_context
    [ "$status" = 1 ]
}

@test "a watch gives way to a job's prolog, and records nothing" {
    cluster_configure 'step_timeout = 600; init_timeout = 600; timeout = 1200;'
    cluster_node n1 'gpus = 2; faults = ( { kind = "hang"; gpus = [1]; when = "STALL"; } );'
    STALL=1 on_node n1 gpugate watch --config "$CLUSTER/gpugate.conf" --json >said 3>&- &
    local watcher=$!
    eventually has_context
    watch
    outcome left-alone "another watch"
    as_user srun --gres=gpu:2 true
    wait "$watcher"
    output=$(<said)
    outcome gave-way "another check wants the GPUs"
    [[ $(recorded '.hook + ":" + .verdict') =~ ^prolog:pass(\ epilog:pass)?$ ]]
    in_service n1

    eventually all_idle
    STALL=1 watch --time-limit 0.3
    outcome gave-way --time-limit
}

@test "it opens no GPU under another's drain, an edited reason, maintenance or the off file" {
    cluster_configure "$resuming"
    drain_for "$bad_memory"
    # Any use of the driver would now be a failure in the ledger.
    cluster_node n1 'gpus = 2; faults = ( { kind = "no-driver"; } );'
    for reason in "$(node_reason n1), keep for the vendor" "firmware update"; do
        scontrol update nodename=n1 state=drain reason="$reason"
        watch
        outcome left-alone "out of service"
        [ "$(node_reason n1)" = "$reason" ]
    done
    scontrol update nodename=n1 state=undrain
    scontrol create reservation reservationname=works starttime=now duration=10 users=root nodes=n1 flags=maint
    eventually in_maintenance
    watch
    scontrol delete reservationname=works
    outcome left-alone maintenance
    touch "$CLUSTER/nodes/n1/off"
    watch
    outcome left-alone "turns gpugate off"
    [ "$(recorded .verdict)" = fail ]
}

@test "a node that offers no GPU is left alone" {
    cluster_configure 'environment = [];'
    run on_node cpu1 gpugate watch --config "$CLUSTER/gpugate.conf" --json
    outcome left-alone "no GPU here"
}

@test "without auto_resume the drain stays; the admin's resume clears its Xid" {
    local xid='gpus = 2; kmsg = ["4,901,7300123,-;NVRM: Xid (PCI:0000:11:00): 119, pid=1, name=x, Timeout"];'
    drain_for "$xid"
    cluster_node n1 "$xid"
    watch
    outcome left-alone
    is_drained n1
    scontrol update nodename=n1 state=undrain
    watch
    outcome checked pass
}

@test "a failure starts the count again, and a repeat offender is never resumed" {
    cluster_configure 'auto_resume = true; watch = { resume_passes = 2; resume_faults = 2; };'
    drain_for "$bad_memory"
    watch
    outcome stays-drained "1 of 2"
    cluster_node n1 "$bad_memory"
    watch
    cluster_node n1 'gpus = 2;'
    watch
    outcome stays-drained "1 of 2"
    watch
    outcome resumed
    drain_for "$bad_memory"
    for _ in 1 2 3; do watch; done
    outcome stays-drained "GPU 1 (serial 1650000000001) is a repeat offender"
    is_drained n1
}

@test "it resumes on no lighter check than the one that failed, and a new GPU only after deep" {
    cluster_configure 'auto_resume = true; watch = { level = "passive"; resume_passes = 1; }; checks = { memory = false; };'
    drain_for 'gpus = 2; faults = ( { kind = "wrong-data"; gpus = [1]; } );' --level standard
    cluster_configure 'auto_resume = true; watch = { level = "passive"; resume_passes = 1; }; checks = { pairs = false; };'
    watch
    outcome stays-drained "pairs, which failed, did not run"
    expect '.report.level == "standard"'

    cluster_configure 'auto_resume = true; watch = { level = "passive"; resume_passes = 1; };'"$brief"
    cluster_node n1 'gpus = 2; readings = ( { gpus = [1]; serial = "1650000000099"; } );'
    watch
    outcome resumed "deep"
    in_service n1
}

@test "a deep fault found after the drain holds the node until deep passes, and starts the count again" {
    local slow='gpus = 2; faults = ( { kind = "slow-host-copy"; gpus = [0]; } );'
    cluster_configure "$resuming $brief host-copy = { min_bandwidth = 40; };"
    drain_for "$bad_memory"
    watch
    outcome stays-drained "1 of 2"
    cluster_node n1 "$slow"
    run on_node n1 gpugate check --config "$CLUSTER/gpugate.conf" --level deep --only host-copy
    [ "$status" = 1 ]
    cluster_node n1 'gpus = 2;'
    watch
    outcome stays-drained "1 of 2"
    expect '.report.level == "deep"'
    watch
    outcome resumed
}

@test "a new GPU that deep finds slow stays out, though that only warns" {
    local new='gpus = 2; readings = ( { gpus = [1]; serial = "1650000000099"; } );'
    cluster_configure "auto_resume = true; watch = { resume_passes = 1; }; $brief"
    drain_for "$bad_memory"
    cluster_node n1 "$new"' faults = ( { kind = "slow-compute"; gpus = [1]; } );'
    watch
    outcome stays-drained "the new GPU 1 (serial 1650000000099) did not pass compute"
    expect '.report.level == "deep" and .report.verdict == "warn"'
}

@test "a job's drain is tested against its partition's floors" {
    cluster_configure 'auto_resume = true; watch = { resume_passes = 1; };
        profiles = ( { match = { partition = "main"; }; pairs = { min_busbw = 300; }; } );'
    cluster_node n1 'gpus = 2; busbw = 250;'
    run as_user srun --gres=gpu:2 true
    eventually is_idle_and_drained
    watch
    outcome stays-drained "250 < 300"
    cluster_node n1 'gpus = 2;'
    watch
    outcome resumed
}

@test "the line for NHC fails for a broken node only, and goes on failing under NHC's drain" {
    nhc() {
        # shellcheck disable=SC2016 # the inner shell expands them
        run on_node n1 bash -c 'die() { echo "NHC: $2"; exit "$1"; }; eval "$0"' \
            "$(sed -n "s/^\* || //; s|gpugate watch|& --config $CLUSTER/gpugate.conf|p" "$TOP/conf/nhc.conf.example")"
    }
    cluster_node n1 'gpus = 2; absent_libraries = ["libnccl.so.2"];'
    nhc
    [[ $status == 0 && $(recorded .verdict) == error ]]
    cluster_node n1 "$bad_memory"
    nhc
    [[ $status == 1 && $output == *"serial 1650000000001"* ]]
    in_service n1
    scontrol update nodename=n1 state=drain reason="$output"
    nhc
    [ "$status" = 1 ]
    scontrol create reservation reservationname=works starttime=now duration=10 users=root nodes=n1 flags=maint
    eventually in_maintenance
    nhc
    scontrol delete reservationname=works
    [[ $status == 1 && $output == *maintenance* ]]
    eventually is_idle_and_drained
    cluster_node n1 'gpus = 2;'
    nhc
    [ "$status" = 0 ]
    is_drained n1
}

@test "without an answer from Slurm it is an error, and no GPU is opened" {
    cluster_configure 'slurm_bin_dir = "/nowhere";'
    watch
    [[ $status == 2 && $output == *"sinfo is not in /nowhere"* && ! -e $CLUSTER/nodes/n1/var/lib/gpugate/node.json ]]
}
