# shellcheck shell=bash disable=SC2154 # tests/gpu/run sets $WORK, $status and $output

brief='compute = { time = 2; }; memory-patterns = { rounds = 1; hold = 0.1; };'

test_deep_on_one_gpu_passes_with_no_warning() {
    configure "$brief"
    check --gpus 0 --level deep
    verdict pass
    expect '[of("memory-patterns", "compute", "host-copy")[] | .status] == ["pass", "pass", "pass"]'
    expect 'of("memory-patterns")[0].size > 0.99 * of("memory")[0].size'
    expect 'of("compute")[0].message | test("fp16 .*fp64 .*MHz.*PCIe Gen")'
}

test_deep_kernels_catch_a_corrupted_buffer() {
    configure "$brief environment = [\"LD_PRELOAD=$BUILD/meddle.so\"];"
    CORRUPT_BEFORE=gpugate_PatternPass check --gpus 0 --only memory-patterns
    verdict fail '[0]'
    reason_has "1 wrong word" "the solid pattern"
    CORRUPT_BEFORE=gpugate_CompareProduct check --gpus 0 --only compute
    verdict fail '[0]'
    reason_has "in bf16, first at element 2097152"
    CORRUPT_BEFORE=gpugate_VerifySweep check --gpus 0 --only host-copy,p2p --ranks-per-gpu 2
    expect '[of("host-copy", "p2p")[] | .status == "fail" and (.message | startswith("1 wrong"))] == [true, true]'
}

every_case_passes_on_real_nccl() {
    check --gpus 0 --ranks-per-gpu "$1" --only p2p,collectives,subcomms,nan
    verdict pass
    expect "all(.results[]; .status == \"pass\") and (of(\"p2p\") | length) == $1 * ($1 - 1) / 2"
    expect '(of("collectives") | length) == 7 and of("subcomms")[0].value == 7 and of("nan")[0].value == 48'
}
test_deep_real_nccl_with_2_ranks() { every_case_passes_on_real_nccl 2; }
test_deep_real_nccl_with_4_ranks() { every_case_passes_on_real_nccl 4; }

test_deep_loopback_names_the_transport_that_nccl_chose() {
    configure 'loopback = { max_size = "32MiB"; }; environment = ["NCCL_NET=Socket", "NCCL_SOCKET_IFNAME=lo"];'
    check --gpus 0 --ranks-per-gpu 2 --only loopback
    expect 'of("loopback")[0] | .status != "pass" and (.message | test("NET/Socket|fell back to sockets"))'
    grep -q "Using network Socket" "$(jq -r .log_file <<<"$output")"
}

test_deep_bench_verifies_every_type_and_refuses_what_cannot_fit() {
    run gpugate bench alltoall --config "$CONFIG" --gpus 0 --ranks-per-gpu 3 -b 1M -e 1M -n 2 -d all --json
    expect '(.rows | length) == 10 and all(.rows[]; .wrong == 0 and .time_min_us <= .time_max_us)'
    run gpugate bench allreduce --config "$CONFIG" --gpus 0 -b 1T
    [[ $status == 2 && $output == *"of GPU memory for each rank"* ]]
}
