#!/usr/bin/env bats
# What history, fleet and the metrics make of deep checks, which measure several things in one unit.

load ../helpers

deep() { check --level deep --only "$1"; }

setup() {
    node 'gpus = 3;'
    configure "compute = { time = 1; }; prometheus_file = \"$BATS_TEST_TMPDIR/gpugate.prom\";"
}

@test "each collective, precision and direction has a trend of its own" {
    deep compute,host-copy,collectives
    node 'gpus = 3; faults = ( { kind = "slow"; only = ["allgather"]; factor = 0.5; },
        { kind = "slow-compute"; gpus = [1]; only = ["fp64"]; factor = 0.5; },
        { kind = "slow-host-copy"; gpus = [2]; only = ["to-host"]; factor = 0.5; } );'
    deep compute,host-copy,collectives
    history --json
    expect '[.trends[] | select(.metric | startswith("collectives"))] | length == 7'
    expect '[.trends[] | select(.latest < 0.9 * .first) | "\(.serial) \(.metric | sub(" [0-9x].*"; "")) \(.latest / .first * 100 | round)"]
            == ["(node) collectives allgather 50", "1650000000001 compute fp64 50", "1650000000002 host-copy to host 50"]'
    history --serial 1650000000001 --ticket
    [[ $output =~ "compute fp64"\ +2\ +60\ +30\ +TFLOP/s && $output =~ "compute bf16"\ +2\ +700 ]]
    grep -q '^gpugate_gpu_bandwidth_bytes_per_second{gpu="2",.*test="host-copy to host' "$BATS_TEST_TMPDIR/gpugate.prom"
}

@test "a GPU that warns keeps the figure of every precision" {
    node 'gpus = 3; faults = ( { kind = "slow-compute"; gpus = [1]; only = ["tf32"]; factor = 0.5; } );'
    deep compute
    expect 'of("compute")[1].variants | map([.name, (.value | round)]) == [["bf16", 700], ["fp16", 680], ["tf32", 175], ["fp64", 60]]'
    history --export
    expect '[.figures[] | select(.check == "compute") | .gpus] == [range(4) | [0, 1, 2]]'
}

@test "a report from before results had variants gives the same figures" {
    deep compute,host-copy,collectives
    local report=$output
    figures() { gpugate fleet --json - | jq -c '[.norms[] | [.metric, (.median | round)]]'; }
    [ "$(figures <<<"$report" | jq length)" = 13 ]
    [ "$(jq -c 'del(.results[].variants)' <<<"$report" | figures)" = "$(figures <<<"$report")" ]
}

@test "the text gives a range for each precision and collective" {
    node 'gpus = 3; faults = ( { kind = "slow-compute"; gpus = [1]; only = ["fp64"]; factor = 0.9; } );'
    run gpugate check --config "$CONFIG" --only compute,collectives
    [[ $output == *"bf16 700, fp16 680, tf32 350, fp64 54 to 60 TFLOP/s"*"allreduce 422, allgather 422, "* ]]
}

@test "fleet holds a slow precision against the same precision of other GPUs" {
    node 'gpus = 3; faults = ( { kind = "slow-compute"; gpus = [1]; only = ["tf32"]; factor = 0.5; } );'
    deep compute
    history --export
    run gpugate fleet --json - <<<"$output"
    expect '[.outliers[] | [.serial, .metric, (.value, .median | round)]] == [["1650000000001", "compute tf32", 175, 350]]'
}

@test "a replay holds deep floors against the figure that each is for" {
    local proposed=$BATS_TEST_TMPDIR/proposed.conf
    deep compute,host-copy,p2p,collectives
    for case in '0|0 of 1 run|compute = { min_tflops = { bf16 = 600; fp64 = 50; }; };' \
        '1|fp64 60 < 100 TFLOP/s|compute = { min_tflops = { fp64 = 100; }; };' \
        '1|to GPU 55 < 60 GB/s|host-copy = { min_bandwidth = 60; };' \
        '0|another size|host-copy = { size = "1MiB"; min_bandwidth = 60; };' \
        '1|p2p 422 < 500 GB/s|p2p = { min_busbw = 500; };' \
        '1|allgather 422 < 500 GB/s|collectives = { allgather = { gpus = 3; min_busbw = 500; }; };'; do
        IFS='|' read -r wanted text floors <<<"$case"
        echo "$floors" >"$proposed"
        run gpugate calibrate --config "$CONFIG" --replay "$proposed"
        [[ $status == "$wanted" && $output == *"$text"* ]]
    done
}
