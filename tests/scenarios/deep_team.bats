#!/usr/bin/env bats
# The deep checks of several GPUs together.
load ../helpers

faulty() { node "gpus = 4; faults = ( $1 );"; }
efa='infiniband = ( { count = 4; layer = "Unknown"; } );'

@test "p2p blames the GPU whose copies are all corrupt, or the one bad link" {
    faulty '{ kind = "wrong-data"; gpus = [2]; only = "peer-copy"; }'
    check --only pairs,p2p
    verdict fail '[2]'
    reason_has "p2p 1 wrong element" "with 3 of 3 peers"
    faulty '{ kind = "wrong-data"; gpus = [0, 3]; }'
    check --only p2p
    verdict fail '[0, 3]'
}

@test "p2p holds each pair to the floor of its link class" {
    node 'gpus = 4; link = "bridged-pairs"; faults = ( { kind = "slow"; gpus = [2, 3]; } );'
    configure 'p2p = ( { link = "nvlink"; min_busbw = 150; }, { link = "pcie"; min_busbw = 20; } );'
    check --only p2p
    verdict fail '[2, 3]'
    reason_has "50 < 150 GB/s"
    expect '[of("p2p")[].value | round] == [200, 30, 30, 30, 30, 50]'
}

@test "a hung peer copy fails by the deadline, and the other pairs are reached" {
    faulty '{ kind = "hang"; gpus = [0, 1]; }'
    configure 'step_timeout = 3; p2p = { size = "1MiB"; };'
    check --only p2p
    verdict fail '[0, 1]'
    expect '[of("p2p")[] | select(.status == "pass")] | length == 5'
}

@test "p2p skips without peer access, and takes no second context in exclusive mode" {
    node 'gpus = 4; link = "bridged-pairs"; peer_access = false; compute_mode = "exclusive";'
    check --only p2p
    verdict pass
    expect '[of("p2p")[].status] == ["pass", "skip", "skip", "skip", "skip", "pass"]'
}

@test "a collective that is wrong in one type is traced to its GPU" {
    faulty '{ kind = "wrong-data"; gpus = [3]; only = ["reducescatter", "bf16"]; }'
    check --only pairs,allreduce,collectives,subcomms
    verdict fail '[3]'
    reason_has "collectives: reducescatter in bf16: 1 wrong element" "with 3 of 3 peers"
    expect 'of("subcomms")[0].message | test("collectives. did not pass")'
}

@test "every collective is verified" {
    node 'gpus = 2; faults = ( { kind = "wrong-data"; gpus = [0]; only = "fp64"; } );'
    check --only collectives
    verdict fail '[0, 1]'
    expect '[of("collectives")[] | select(.message | test("in fp64: . wrong"))] | length == 7'
}

@test "a collective's floor holds for it alone, and blames no GPU" {
    faulty '{ kind = "slow"; only = "allgather"; }'
    configure 'collectives = { allgather = { gpus = 4; min_busbw = 300; }; broadcast = { min_busbw = 300; }; };'
    check --only collectives
    verdict fail
    reason_has "allgather in fp32: 106 < 300 GB/s"
    expect '[of("collectives")[] | select(.status == "pass")] | length == 6'
}

@test "H14: an NCCL that crashes everywhere is an error at deep too" {
    node 'gpus = 3; infiniband = ( { count = 1; } ); faults = ( { kind = "nccl-crash"; } );'
    for checks in collectives subcomms nan loopback allreduce,collectives,subcomms,nan,loopback; do
        check --only "$checks"
        verdict error
    done
}

@test "H23: CUDA error 802 fails a deep check only if it outlasts fabric.wait, and blames no GPU" {
    for which in collectives nan; do
        rm -rf "$BATS_TEST_TMPDIR/node"
        node 'gpus = 3; faults = ( { kind = "fabric-stall"; seconds = 1.5; } );'
        check --only "$which"
        verdict pass
    done
    node 'gpus = 2; faults = ( { kind = "fabric-stall"; seconds = 600; } );'
    configure 'fabric = { wait = 0.5; };'
    check --only collectives
    verdict fail
}

@test "every sub-communicator case passes on 2, 3 and 5 ranks" {
    node 'gpus = 5;'
    for gpus in 0,1 0,1,2 0,1,2,3,4; do
        check --only subcomms --gpus "$gpus"
        verdict pass
        expect 'of("subcomms")[0].value == 7'
    done
}

@test "wrong data on split communicators alone fails those cases, naming the rank" {
    faulty '{ kind = "wrong-data"; gpus = [1]; only = "split"; }'
    check --only allreduce,subcomms
    verdict fail
    reason_has "subcomms: split: 1 wrong element from allreduce on rank 1 (GPU 1)"
    expect '[of("subcomms")[] | select(.status == "pass").message] == ["non-blocking on 4 ranks"]'
}

@test "the configured and the non-blocking case use communicators of that kind" {
    for kind in configured non-blocking; do
        faulty "{ kind = \"wrong-data\"; gpus = [2]; only = \"$kind\"; }"
        check --only subcomms
        expect "[of(\"subcomms\")[] | select(.status == \"fail\").message | sub(\":.*\"; \"\")] == [\"$kind\"]"
    done
}

@test "a hang in one case ends the cases" {
    faulty '{ kind = "hang"; gpus = [0]; only = "non-blocking"; }'
    configure 'step_timeout = 1.5;'
    check --only subcomms
    verdict fail
    reason_has "non-blocking: hung"
    expect 'of("subcomms")[-1] | .status == "skip" and (.message | startswith("recreated, subset"))'
}

@test "healthy data and garbage that is only received into trip no scan, and planted values do" {
    node 'gpus = 4;'
    check --only nan
    verdict pass
    expect 'of("nan")[0].message == "48 cases in 4 types; found only what was planted, on ranks 0, 2, 3"'
}

@test "one NaN in an input names its rank and GPU, in every type" {
    for type in fp16 bf16 fp32 fp64; do
        faulty "{ kind = \"nan\"; gpus = [3]; only = \"$type\"; times = 1; }"
        check --only nan --gpus 1,2,3
        verdict fail '[3]'
        reason_has "1 NaN or Inf in rank 2's input to allreduce in $type, first at element 7"
    done
}

@test "a NaN that arrives by send and receive names the receiver" {
    faulty '{ kind = "nan-output"; gpus = [1]; only = "sendrecv"; }'
    check --only nan
    verdict fail '[1]'
    reason_has "rank 1's output of alltoall in fp16"
}

@test "loopback goes through the NICs in workers of its own, which may pin memory" {
    node 'gpus = 2; infiniband = ( { count = 2; } );'
    ulimit -S -l 0
    check --only allreduce,loopback
    verdict pass
    expect 'of("loopback")[0].message == "45 GB/s at 500MiB to 1000MiB via NET/IB with GPUDirect RDMA"'
    [ "$(wc -l <"$GPUGATE_SYSROOT/sim/contexts")" = 4 ]
    configure 'loopback = { gdr_level = "loc"; min_size = "64M"; max_size = "64M"; };'
    check --only loopback
    expect 'of("loopback")[0].message == "45 GB/s at 64MiB via NET/IB"'
}

@test "with no RDMA device loopback skips, and if configured never passes" {
    node 'gpus = 2;'
    check --only allreduce,loopback
    expect 'of("loopback")[0].status == "skip"'
    configure 'loopback = { min_busbw = 1; };'
    check --only loopback
    verdict warn
    reason_has "via NET/Socket, not through a NIC"
    configure 'loopback = { min_busbw = 5; };'
    check --only loopback
    verdict fail
}

@test "the p4d profile runs loopback at standard, and a slow EFA fails with NCCL's log kept" {
    p4d="gpus = 8; model = \"NVIDIA A100-SXM4-40GB\"; nvlinks = 12; $efa"
    node "$p4d net_busbw = 9;"
    configure "$(cat "$TOP/conf/profiles/aws-p4d.conf")"
    check
    verdict pass
    expect '.level == "standard" and (of("loopback")[0] | .limit == 5 and (.message | contains("NET/Libfabric (efa)")))'
    node "$p4d net_busbw = 3;"
    check
    verdict fail
    reason_has "loopback 3 < 5 GB/s" "check the NICs"
    grep -q "NCCL INFO Using network Libfabric" "$(jq -r .log_file <<<"$output")"
}

@test "a fall-back to sockets where there are RDMA devices is an error that names the plugin" {
    node "gpus = 2; net_plugin = false; $efa"
    configure 'loopback = { min_busbw = 5; };'
    check --only loopback
    verdict error
    reason_has "fell back to sockets" libnccl-net.so aws-ofi-nccl
    node "gpus = 2; $efa"
    FI_PROVIDER=tcp check --only loopback
    verdict error
    reason_has "(tcp)"
}

@test "corrupt data through the NICs always fails; a hang, only where the site expects them to work" {
    node "gpus = 2; $efa"' faults = ( { kind = "wrong-data"; only = "network"; } );'
    check --only allreduce,loopback
    verdict fail
    reason_has "loopback 1 wrong element"
    node "gpus = 2; $efa"' faults = ( { kind = "hang"; only = "network"; } );'
    configure 'step_timeout = 1.5;'
    check --only loopback
    verdict warn
    configure 'step_timeout = 1.5; loopback = { min_busbw = 5; };'
    check --only loopback
    verdict fail
}

@test "H20: a missed NIC speed beside another job only warns" {
    node "gpus = 3; net_busbw = 3; $efa"' readings = ( { gpus = [2]; processes = ( { name = "train"; job = 7; } ); } );'
    configure 'loopback = { min_busbw = 5; };'
    check --only loopback --gpus 0,1
    verdict warn
    reason_has "beside another job"
}
