#!/usr/bin/env bats
# What a GPU's past adds to a check, gpugate history, and report_command.

load ../helpers

xid='kmsg = ["4,901,7300123,-;NVRM: Xid (PCI:0000:11:00): 79, pid=7, name=mon, GPU has fallen off the bus."];'
remap='readings = ( { gpus = [1]; remap_pending = true; } );'

setup() { node 'gpus = 3;'; }
teardown() { [ -z "${SHARED:-}" ] || rm -r "$SHARED"; }

# A command that writes its input, and then its environment, beside itself.
collector() {
    COLLECT=$BATS_TEST_TMPDIR/collect
    # shellcheck disable=SC2016 # the script expands them
    printf '#!/bin/sh\ncat >>"$0.reports"; env >"$0.environment"; %s\n' "${1:-}" >"$COLLECT"
    chmod 755 "$COLLECT"
}

@test "a GPU that drifts below its own past warns, under any node name, until it is replaced or accepted" {
    local slow='faults = ( { kind = "slow"; gpus = [1]; factor = 0.7; } );'
    configure 'checks = { allreduce = false; };'
    for _ in {1..7}; do SLURMD_NODENAME=old check; done
    node "gpus = 3; $slow"
    for _ in 1 2; do
        check
        verdict pass
    done
    check
    verdict warn '[1]'
    reason_has "serial 1650000000001" "pairs nvlink18 40MB has drifted to 296 GB/s from its own 422"
    history --serial 1650000000001
    [[ $output == *"10 runs: 9 pass, 1 warn"* && $output =~ 40MB\ +10\ +422\ +296\ +GB/s\ +-30% ]]

    node "gpus = 3; $slow readings = ( { gpus = [1]; serial = \"1650000000099\"; } );"
    check
    verdict pass
    node "gpus = 3; $slow"
    check
    verdict warn '[1]'
    history --serial 1650000000001 --reset-baseline
    check
    verdict pass
}

@test "a GPU that keeps failing and recovering warns, and never fails for it" {
    for expected in pass pass warn; do
        node "gpus = 3; $remap"
        check --level passive
        check --level passive
        verdict fail '[1]'
        node 'gpus = 3;'
        check --level passive
        expect ".verdict == \"$expected\""
    done
    verdict warn '[1]'
    reason_has "failed and recovered 3 times in 14 days"
    sqlite3 "$STATE_DIR/ledger.db" 'UPDATE episodes SET began = began - 15 * 86400'
    check --level passive
    verdict pass
}

@test "a fault that comes back after a reboot asks for an inspection; another GPU's does not" {
    node "gpus = 3; $xid"
    check --level passive
    check --level passive
    reason_has power-cycle
    node "gpus = 3; $xid boot_id = \"second\";"
    check --level passive
    verdict fail '[1]'
    reason_has "Xid 79" "inspect the hardware"
    node "gpus = 3; $xid boot_id = \"third\"; readings = ( { gpus = [1]; serial = \"1650000000099\"; } );"
    check --level passive
    reason_has power-cycle
}

@test "history picks runs by serial, UUID, job, time and verdict" {
    SLURM_JOB_ID=7 check --level passive --gpus 0
    node "gpus = 3; $remap"
    SLURM_JOB_ID=8 check --level passive --gpus 1,2
    local uuid
    uuid=$(jq -r '.gpus[1].uuid' <<<"$output")
    sqlite3 "$STATE_DIR/ledger.db" "UPDATE runs SET time = time - 7200 WHERE job = '7'"
    for case in "7|--serial 1650000000000" "8|--serial ${uuid,,}" "7|--job 7" "8|--since 1h" "7 8|--since 2020-01-01" \
        "8|--failed" "8|--last 1" "|--serial '--" "|--job 7 --failed"; do
        read -ra flags <<<"${case#*|}"
        history --json "${flags[@]}"
        expect "[.runs[].job.id] | join(\" \") == \"${case%|*}\""
    done
    history --job 8
    [[ $output == *"ecc on GPU 1: a row remap is pending"* && $output == *"GPU 2 (serial 1650000000002)"* ]]
}

@test "in report-only mode, history lists what would have drained" {
    node "gpus = 3; $remap"
    check --hook prolog --level passive --gpus 1
    configure 'on_failure = "report"; level = "passive";'
    check --gpus 1
    history
    [[ $output != *"Would have drained"* ]]
    check --hook prolog --gpus 1
    check --hook prolog --gpus 1
    history
    [[ $output =~ "Would have drained".*\ 2\ .*"GPU 1 (serial 1650000000001) ecc" ]]
}

@test "a ticket has the part's identity and the kernel's lines, after the log is gone" {
    check
    node "gpus = 3; $xid"
    check --level passive
    check --level passive
    node 'gpus = 3; boot_id = "second";'
    check --level passive
    history --serial 1650000000001 --ticket
    [[ $output =~ "Module id"\ +2 && $output =~ "Board part number"\ +692-2G520-0200-000 && $output == *"it failed 2"* ]]
    [[ $output == *"NVRM: Xid (PCI:0000:11:00): 79, pid=7"* && $output == *"and 1 more check like it"* ]]
    history --serial 1650000000000 --ticket
    [[ $output == *"Failures: none"* ]]
}

@test "history names what is wrong with its flags" {
    history
    [[ $status == 2 && $output == *"ledger.db: No such file"* ]]
    check --level passive
    for case in "needs --serial|--ticket" "no recorded run has|--ticket --serial 9" "not a job's number|--job ../1" \
        "not a time ago|--since soon" "choose one|--json --export" "1 or more|--last 0" "no recorded run has|--reset-baseline --serial 9"; do
        read -ra flags <<<"${case#*|}"
        history "${flags[@]}"
        [[ $status == 2 && $output == *"${case%|*}"* ]]
    done
}

@test "report_command gets what did not pass or was asked for, and none of the caller's environment" {
    collector
    configure "level = \"passive\"; report_command = [\"$COLLECT\"];"
    check --hook prolog --gpus 1
    [ ! -e "$COLLECT.reports" ]
    check --hook prolog --gpus 1 --level quick
    node "gpus = 3; $remap"
    SECRET=1 SLURM_JOB_ID=42 SLURM_JOB_UID=1000 check --hook prolog --gpus 1
    [ "$(jq -r .verdict "$COLLECT.reports" | paste -sd' ')" = "pass fail" ]
    [ "$(tail -n 1 "$COLLECT.reports")" = "$output" ]
    grep -qx GPUGATE_JOB_UID=1000 "$COLLECT.environment"
    run grep SECRET "$COLLECT.environment"
    [ "$status" = 1 ]
}

@test "a report_command that hangs, fails or could be a user's leaves a note and the verdict" {
    node "gpus = 3; $remap"
    collector 'exec sleep 600'
    configure "report_command = [\"$COLLECT\"]; report_timeout = 0.2;"
    check --level passive
    verdict fail '[1]'
    expect '.notes[0] | contains("overran its time")'
    configure "report_command = [\"$COLLECT\"];"
    collector 'echo no route >&2; exit 3'
    check --level passive
    expect '.notes[0] | contains("status 3: no route")'
    rm "$COLLECT.reports"
    chmod 777 "$COLLECT"
    check --level passive
    verdict fail '[1]'
    expect '.notes[0] | contains("writable by users")'
    [ ! -e "$COLLECT.reports" ]
    configure 'report_timeout = "1m";'
    check
    [[ $status == 2 && $output == *"at most 10 seconds"* ]]
}

@test "from the shared folder, a user reads their own job's report and nobody else's" {
    ((EUID == 0)) || skip "needs root, to act as two users"
    SHARED=$(mktemp -d /tmp/gpugate-shared.XXXXXX)
    chmod 755 "$SHARED"
    install "$BUILD/gpugate" "$TOP/conf/report-to-folder" "$SHARED"
    configure "report_command = [\"$SHARED/report-to-folder\", \"$SHARED\"]; level = \"passive\";"
    node "gpus = 3; $xid"
    for job in 41:60001 42:60002; do
        SLURMD_NODENAME=n1 SLURM_JOB_ID=${job%:*} SLURM_JOB_UID=${job#*:} check --hook prolog --gpus 1
        expect '.notes == []'
    done
    echo "history = { shared_folder = \"$SHARED\"; }; state_dir = \"$SHARED/none\";" >"$SHARED/login.conf"
    chmod 644 "$SHARED/login.conf"
    local user=(setpriv --reuid=60001 --regid=60001 --clear-groups)
    run "${user[@]}" "$SHARED/gpugate" history --config "$SHARED/login.conf" --job 41
    [[ $status == 0 && $output == *"on n1"* && $output == *"Xid 79"* ]]
    run "${user[@]}" "$SHARED/gpugate" history --config "$SHARED/login.conf" --job 42
    [[ $status == 2 && $output == *"no report of job 42 that you may read"* ]]
    run "${user[@]}" grep -rsl -e '"id":"42"' -e NVRM "$SHARED"/{nodes,jobs/41,jobs/42}
    [ -z "$output" ]
    run gpugate fleet --json "$SHARED/nodes"
    expect '.input.runs == 2 and .nodes[0].failures == 2'
}

@test "only the checker's user can read the workers' log" {
    node 'gpus = 3; faults = ( { kind = "multicast"; } );'
    check
    [ "$(stat -c %a "$(jq -r .log_file <<<"$output")")" = 600 ]
}
