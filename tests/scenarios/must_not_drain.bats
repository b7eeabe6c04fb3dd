#!/usr/bin/env bats
# Nodes that people have seen drained wrongly.
load ../helpers

@test "H1: an idle PCIe link passes" {
    node H1-idle-pcie-link
    configure 'expect = { pcie_width = 16; };'
    check
    verdict pass
}

@test "H2: a link that is x8 by design warns, and passes once that is expected" {
    node H2-wired-x8
    check --level passive
    verdict warn '[0,1,2,3,4,5,6,7]'
    configure 'expect = { pcie_width = 8; };'
    check --level passive
    verdict pass
}

@test "H3: no NVLink up passes, unless links are expected" {
    node H3-no-nvlink-up
    check
    verdict pass
    expect 'of("pairs")[0].link == "pcie-switch"'
    configure 'expect = { nvlinks = 12; };'
    check --level passive
    verdict fail '[0,1]'
}

@test "H4: twelve links of eighteen pass" {
    node H4-twelve-links
    check
    verdict pass
    expect 'all(of("nvlink")[]; .value == 12) and all(of("pairs")[]; .link == "nvlink12")'
}

@test "H5: under MIG only the job's slices get a context, and NCCL is skipped" {
    node H5-mig
    check
    [ -z "$(contexts)" ]
    slices=$(jq -r '[.gpus[0].mig_slices[1], .gpus[1].mig_slices[2]] | join(",")' <<<"$output")
    CUDA_VISIBLE_DEVICES=$slices check
    verdict pass
    expect '[of("ecc", "access", "memory")[].status] == ["pass", "pass", "pass", "pass", "pass", "pass"]'
    expect 'of("pairs", "allreduce") | .[0].status == "skip" and (.[0].message | contains("MIG"))'
    [ "$(cut -d' ' -f1,3 "$GPUGATE_SYSROOT/sim/contexts" | sort | paste -sd,)" = "0 1,1 2" ]
}

@test "H6: what a consumer card lacks is skipped, and its UUID names it" {
    node H6-consumer-card
    check
    verdict pass
    expect 'all(of("ecc", "nvlink", "fabric")[]; .status == "skip") and .gpus[0].serial == null'
    node "$(cat "$BATS_TEST_DIRNAME/H6-consumer-card.conf") faults = ( { kind = \"bad-memory\"; gpus = [1]; } );"
    check
    verdict fail '[1]'
    reason_has "GPU 1 (GPU-51000001-"
}

@test "H7: a hardware Xid stands until it is cleared" {
    node H7-xid-before-repair
    check --level passive
    verdict fail '[3]'
    : >"$GPUGATE_SYSROOT/dev/kmsg"
    check --level passive
    verdict fail '[3]'
    run gpugate clear --config "$CONFIG"
    [[ $status == 0 && $output == *"0000:13:00.0: Xid 119"* ]]
    check
    verdict pass
    echo "4,902,7400000,-;NVRM: Xid (PCI:0000:13:00): 119, pid=1, name=x, Timeout" >>"$GPUGATE_SYSROOT/dev/kmsg"
    check --level passive
    verdict fail '[3]'
}

@test "H7: a hardware Xid does not outlive a reboot" {
    node H7-xid-before-repair
    check --level passive
    verdict fail '[3]'
    node 'gpus = 8; boot_id = "another";'
    check --level passive
    verdict pass
}

@test "H8: application Xids never fail, and raise a light prolog to an active test once" {
    node H8-application-xids
    seq 4 13003 | sed 's/.*/4,&,400,-;NVRM: Xid (PCI:0000:11:00): 45, pid=4101, name=trainer, Ch 0000000a/' >>"$GPUGATE_SYSROOT/dev/kmsg"
    configure 'level = "passive";'
    check --hook prolog --gpus 0
    expect '.level == "passive"'
    check --hook prolog --gpus 1
    verdict pass
    expect '.level == "standard" and of("memory")[0].status == "pass"'
    check --hook prolog --gpus 1
    expect '.level == "passive"'
}

@test "H9: a Nonfatal link error warns once, and raises a light prolog to an active test" {
    node H9-nonfatal-link-xid
    configure 'level = "passive";'
    check --hook prolog
    verdict warn '[1]'
    expect '.level == "standard" and of("pairs")[0].status == "pass"'
    check --hook prolog
    verdict pass
}

@test "H10: a neighbour's GPUs get no context" {
    node H10-neighbour
    check --gpus 0,1,2,3
    verdict pass
    expect '(of("pairs") | length) == 6'
    [ "$(contexts)" = 0,1,2,3 ]
}

@test "H10: nor do they when no GPUs are named" {
    node H10-neighbour
    check
    verdict pass
    expect '[of("memory")[] | select(.status == "skip").gpus[0]] == [4, 5, 6, 7]'
    [ "$(contexts)" = 0,1,2,3 ]
}

@test "H11: a GPU that is offered as shards, or through MPS, gets no context" {
    node H11-shared
    slurm_job 0 'Name=gpu File=/dev/nvidia[0-1]' 'Name=shard Count=8 File=/dev/nvidia0'
    check --hook prolog
    verdict pass
    expect 'of("access", "memory") | .[0].status == "skip" and (.[0].message | contains("shared"))'
    slurm_job 1 'Name=gpu File=/dev/nvidia[0-1]'
    CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=20 check --hook prolog
    verdict pass
    configure 'shared_gpus = true;'
    check --hook prolog
    verdict pass
    [ -z "$(contexts)" ]
}

@test "H11: a whole GPU beside a shared one is tested" {
    node H11-shared
    slurm_job 1 'Name=gpu File=/dev/nvidia[0-1]' 'Name=shard Count=8 File=/dev/nvidia0'
    check --hook prolog
    verdict pass
    [ "$(contexts)" = 1 ]
}

@test "H12: Slurm's numbers are positions in its list of device files" {
    node H12-minors
    slurm_job 0 'Name=gpu File=/dev/nvidia[0-7]'
    check --hook prolog
    expect '[.gpus[].index] == [6]'
    slurm_job 0,1 'Name=gpu File=/dev/nvidia[4-7]'
    check --hook prolog
    expect '[.gpus[].index] == [2, 3]'
    slurm_job 0 'AutoDetect=nvml'
    check --hook prolog
    expect '[.gpus[].index] == [0]'
    CUDA_VISIBLE_DEVICES=$(jq -r '.other_gpus[-1].uuid' <<<"$output") check --hook prolog
    expect '[.gpus[].index] == [7]'
    [ "$(contexts)" = 0,2,3,6,7 ]
}

@test "H12: when the job's GPUs are in doubt, none is touched" {
    node H12-minors
    for devices in '/dev/gpu[0-7]' /dev/nvidia0 '/dev/nvidia[8-15]'; do
        slurm_job 1 "Name=gpu File=$devices"
        check --hook prolog
        verdict error
        reason_has "cannot tell which GPUs"
    done
    [ -z "$(contexts)" ]
}

@test "H13: a driver that is slow to start only warns" {
    node H13-no-persistence
    configure 'timeout = 2.5;'
    check
    verdict warn '[0]'
    reason_has "persistence mode is off"
    expect 'of("memory")[0].status == "pass"'
}

@test "H13: one that is still busy at init_timeout is an error" {
    node 'gpus = 1; faults = ( { kind = "slow-start"; seconds = 60; } );'
    configure 'init_timeout = 3;'
    check
    verdict error
    reason_has "still starting"
}

@test "H14: a typo in the config is an error that names it" {
    node healthy
    configure $'\nlevle = "quick";'
    check
    [ "$status" = 2 ]
    [[ $output == *"gpugate.conf:2: levle: unknown key; did you mean 'level'?" ]]
}

@test "H14: a missing NCCL is an error, and the other checks still run" {
    node H14-no-nccl
    check
    verdict error
    reason_has libnccl.so.2
    expect 'all(of("memory")[]; .status == "pass")'
}

@test "H14: an NCCL that crashes everywhere is an error" {
    node H14-nccl-crashes
    check
    verdict error
    reason_has "NCCL crashed"
}

@test "H14: so are a full /dev/shm, a missing NVML and a driver that is too old" {
    for trouble in 'faults = ( { kind = "nccl-system-error"; } );' 'absent_libraries = ["libnvidia-ml.so.1"];' 'cuda_version = 11080;'; do
        node "gpus = 2; $trouble"
        check --hook prolog
        verdict error
    done
}

@test "H15: an unplugged port passes, unless it is expected" {
    node H15-unplugged-port
    configure 'expect = { ib_ports = 8; };'
    check --level passive
    verdict pass
    configure 'expect = { ib_ports = 9; };'
    check --level passive
    verdict fail
    reason_has "8 of 9 ports: mlx5_8:1 is down"
}

@test "H16: one slow sample passes, with the retry recorded" {
    node H16-one-slow-sample
    configure 'pairs = { min_busbw = 150; };'
    check
    verdict pass
    expect '[of("pairs")[] | select(.retries == 1 and (.message | contains("retry")))] | length == 1'
}

@test "H17: old remaps and harmless clock events pass" {
    node H17-old-remaps
    check
    verdict pass
    check
    verdict pass
}

@test "H18: a pair is compared only with its own link class" {
    node H18-bridged-pairs
    check
    verdict pass
    expect '[of("pairs")[].value | round] == [200, 30, 30, 30, 30, 200]'
    configure 'pairs = ( { link = "nvlink"; min_busbw = 150; }, { link = "pcie"; min_busbw = 20; } );
               allreduce = ( { gpus = 4; link = "nvlink"; min_busbw = 150; }, { gpus = 2; min_busbw = 150; } );'
    check
    verdict pass
    expect '[of("pairs", "allreduce")[].limit] == [150, 20, 20, 20, 20, 150, null]'
}

@test "H19: memory that is being freed is waited for" {
    node H19-memory-being-freed
    check
    verdict pass
    expect 'of("memory")[0].size > 78 * 1073741824'
}

@test "H20: a missed speed over PCIe only warns beside another job" {
    node H20-loaded-switch
    configure 'pairs = { min_busbw = 20; };'
    check --gpus 0,1
    verdict warn '[0,1]'
    reason_has "beside another job"
    node 'gpus = 4; link = "pcie"; pcie_busbw = 9;'
    check --gpus 0,1
    verdict fail '[0,1]'
}

@test "H21: file cache in GPU memory passes, and the coverage is given" {
    node H21-gh200
    check
    verdict pass
    expect 'of("memory")[0].message | startswith("42.7 GiB of 96 GiB")'
}

@test "H22: no IMEX daemon is needed, even where the site asks for multi-node NVLink" {
    node H22-no-imex
    configure 'environment = ["NCCL_MNNVL_ENABLE=1"];'
    check
    verdict pass
    expect 'of("allreduce")[0].status == "pass"'
}

@test "H23: a stall of fabric manager passes, with the retry recorded" {
    node H23-fabric-stall
    check
    verdict pass
    expect 'any(of("pairs")[]; .retries > 0 and (.message | contains("802")))'
}

@test "H24: a floor that only the site's NCCL settings miss is an error that names them" {
    node H24-site-topology
    configure 'environment = ["NCCL_TOPO_FILE=/etc/topology.xml"]; pairs = { min_busbw = 150; }; allreduce = { gpus = 8; min_busbw = 431; };'
    check
    verdict error
    reason_has "passes only without NCCL_TOPO_FILE" "15 < 150"
    expect 'of("allreduce")[0].status == "error"'
}

@test "H24: also when they are in /etc/nccl.conf" {
    node "$(cat "$BATS_TEST_DIRNAME/H24-site-topology.conf") nccl_conf = \"NCCL_TOPO_FILE=/etc/topology.xml\";"
    configure 'allreduce = { min_busbw = 431; };'
    check --only allreduce
    verdict error
    reason_has NCCL_TOPO_FILE
}

@test "H24: the site's settings do not excuse a GPU that is slow without them" {
    node F11-slow
    configure 'environment = ["NCCL_TOPO_FILE=/etc/topology.xml"]; pairs = { min_busbw = 150; };'
    check
    verdict fail '[3]'
}
