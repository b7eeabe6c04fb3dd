#!/usr/bin/env bats
# Each kind of fault on an 8-GPU node, and whom it blames.
load ../helpers

faulty() { node "gpus = 8; faults = ( $1 );"; }

@test "a healthy node passes, with one result for each pair" {
    node healthy
    check
    verdict pass
    expect '.schema == 1 and .level == "standard" and .reason == ""'
    expect '.gpus[3] | .index == 3 and .serial == "1650000000003" and .pci_bus_id == "0000:13:00.0" and (.uuid | startswith("GPU-"))'
    # shellcheck disable=SC2016 # jq's own variable
    expect '[of("pairs")[].gpus] == [range(8) as $a | range($a + 1; 8) | [$a, .]]'
    expect 'all(of("pairs")[]; .size == 40000000 and (.value - 422.25 | fabs) < 0.1)'
    expect 'of("allreduce")[0] | .size == 268435456 and (.value - 422.25 | fabs) < 0.1 and .unit == "GB/s"'
}

@test "a GPU with no context fails, and is left out of the NCCL checks" {
    faulty '{ kind = "no-context"; gpus = [2]; }'
    check
    verdict fail '[2]'
    reason_has "serial 1650000000002" access
    expect '(of("pairs") | length == 21 and all(.[]; .status == "pass")) and of("allreduce")[0].gpus == [0, 1, 3, 4, 5, 6, 7]'
    expect '.soft == false'
}

@test "a wrong answer names the GPU and the SM" {
    faulty '{ kind = "wrong-compute"; gpus = [7]; }'
    check
    verdict fail '[7]'
    reason_has "access: wrong answer" "SM 2"
}

@test "bad memory names the GPU and the bit" {
    faulty '{ kind = "bad-memory"; gpus = [4]; }'
    check
    verdict fail '[4]'
    reason_has "memory 1 wrong word" "bits 0x400"
}

@test "a crash fails if it repeats, and warns if not" {
    faulty '{ kind = "crash"; gpus = [1]; }'
    check
    verdict fail '[1]'
    reason_has "signal 11"
    faulty '{ kind = "crash"; gpus = [1]; times = 1; }'
    check
    verdict warn '[1]'
    expect '(of("pairs") | length) == 28'
}

@test "NCCL that crashes on one GPU only is that GPU's fault" {
    faulty '{ kind = "nccl-crash"; gpus = [6]; }'
    check --gpus 4,5,6,7
    verdict fail '[6]'
}

@test "a GPU whose traffic hangs is the culprit, and every other pair is still tested" {
    faulty '{ kind = "hang"; gpus = [3]; }'
    configure 'step_timeout = 3;'
    check
    verdict fail '[3]'
    reason_has "pairs: hung" "7 of 7 peers"
    expect '[of("pairs")[] | select(.status == "pass")] | length == 21'
}

@test "one bad pair is a link, and blames both its GPUs" {
    configure 'step_timeout = 3; pairs = { min_busbw = 150; };'
    for kind in hang wrong-data slow; do
        faulty "{ kind = \"$kind\"; gpus = [2, 5]; }"
        check
        verdict fail '[2,5]'
        reason_has 1650000000002 1650000000005
    done
}

@test "two bad GPUs are both named" {
    faulty '{ kind = "wrong-data"; gpus = [1]; }, { kind = "wrong-data"; gpus = [6]; }'
    check
    verdict fail '[1,6]'
}

@test "a GPU with some bad pairs is the suspect" {
    faulty '{ kind = "wrong-data"; gpus = [1, 2]; }, { kind = "wrong-data"; gpus = [1, 5]; }'
    check
    verdict fail '[1]'
    reason_has "suspect GPU 1" 1-2,1-5
}

@test "when every pair is slow no GPU is blamed" {
    faulty '{ kind = "slow"; factor = 0.1; }'
    check
    verdict warn
    reason_has "on NVLinks that carry 478 on all 28 pairs"
    configure 'pairs = { min_busbw = 150; };'
    check
    verdict fail
}

@test "a pair far below its class warns" {
    faulty '{ kind = "slow"; gpus = [0, 7]; factor = 0.5; }'
    check
    verdict warn '[0,7]'
    reason_has "where other pairs reach 422"
}

@test "a floor holds for its GPU count only, at its size" {
    node healthy
    configure 'allreduce = ( { gpus = 8; size = "1G"; min_busbw = 450; } );'
    check --gpus 0,1,2,3
    verdict pass
    check
    verdict fail
    reason_has "allreduce 422 < 450 GB/s"
    expect 'of("allreduce")[0].size == 1073741824'
}

@test "bandwidths compare as numbers" {
    node 'gpus = 2; link = "pcie"; busbw = 12.3;'
    configure 'pairs = { min_busbw = 5; };'
    check
    verdict pass
    configure 'pairs = { min_busbw = "100 Gb/s"; };'
    check
    verdict fail '[0,1]'
    reason_has "12.3 < 12.5"
}

@test "pairs that time did not reach are skipped" {
    faulty '{ kind = "hang"; gpus = [3]; }'
    configure 'timeout = 5;'
    check
    expect '.verdict == "fail" and (.culprits | index(3)) and any(of("pairs")[]; .status == "skip")'
}

@test "NVML or CUDA that hangs fails by the deadline" {
    configure 'init_timeout = 2;'
    faulty '{ kind = "nvml-hang"; }'
    check
    verdict fail
    reason_has "NVML hung"
    node 'gpus = 2; faults = ( { kind = "cuda-hang"; gpus = [0]; } );'
    check
    verdict fail '[0]'
    reason_has "access: hung"
}

@test "no driver fails where Slurm gave out a GPU, and is an error elsewhere" {
    faulty '{ kind = "no-driver"; }'
    check
    verdict error
    slurm_job 0 'Name=gpu File=/dev/nvidia[0-7]'
    check --hook prolog
    verdict fail
    expect '.stops_job'
}

@test "a hardware Xid that the check itself brings out fails it" {
    faulty '{ kind = "log-under-load"; gpus = [2]; line = "4,1,100,-;NVRM: Xid (PCI:0000:12:00): 48, pid=1, double bit error"; }'
    check --level quick
    verdict fail '[2]'
    reason_has "Xid 48"
}

@test "several ranks on one GPU run the NCCL checks" {
    node 'gpus = 1;'
    check
    expect '[of("pairs", "allreduce")[].status] == ["skip", "skip"]'
    check --ranks-per-gpu 3
    verdict pass
    expect '[of("pairs")[].ranks] == [[0, 1], [0, 2], [1, 2]] and (of("memory") | length) == 1'
}

@test "an Xid that is logged while a worker is killed only warns, and does not stand, unless no kill can cause it" {
    # The worker takes long over its end, as one that is stuck does, and the log gets a line meanwhile.
    node 'gpus = 2; faults = ( { kind = "cuda-hang"; unkillable = true; times = 1; } );'
    configure 'init_timeout = 2; step_timeout = 3;'
    gpugate check --config "$CONFIG" --json --gpus 0 >"$BATS_TEST_TMPDIR/report" 3>&- &
    supervisor=$!
    until pgrep -P "$supervisor" -r t >/dev/null; do
        kill -0 "$supervisor"
        sleep 0.05
    done
    printf '%s\n' "4,1,100,-;NVRM: Xid (PCI:0000:10:00): 119, pid=1, Timeout" \
        "4,2,101,-;NVRM: Xid (PCI:0000:11:00): 48, pid=1, An uncorrectable double bit error" >>"$GPUGATE_SYSROOT/dev/kmsg"
    wait "$supervisor" || true
    output=$(<"$BATS_TEST_TMPDIR/report")
    expect 'of("xid")[0] | .status == "warn" and (.message | contains("while gpugate killed"))'
    check
    expect '[of("xid")[].status] == ["pass", "fail"]'
}

@test "a group that is slow to start is not hung" {
    node 'gpus = 3; faults = ( { kind = "slow-group"; seconds = 3; } );'
    configure 'step_timeout = 2;'
    check
    verdict pass
}

@test "a hang that comes and goes is not put down to the site's NCCL settings" {
    node 'gpus = 2; faults = ( { kind = "hang"; times = 1; } );'
    configure 'step_timeout = 3; environment = ["NCCL_ALGO=Ring"];'
    check
    verdict fail '[0,1]'
}

@test "a GPU with no device file is missing on a host, and withheld in a container" {
    node F5-off-the-bus
    rm "$GPUGATE_SYSROOT/dev/nvidia3"
    check --level passive
    verdict fail '[-1]'
    echo "tmpfs /dev tmpfs rw 0 0" >"$GPUGATE_SYSROOT/proc/mounts"
    check --level passive
    verdict pass
}

@test "with access turned off, a GPU that has no context still warns" {
    faulty '{ kind = "no-context"; gpus = [1]; }'
    configure 'checks = { access = "off"; };'
    check --level quick
    verdict warn '[1]'
}
