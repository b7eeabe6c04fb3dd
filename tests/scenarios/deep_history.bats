#!/usr/bin/env bats
# What history, fleet and the metrics make of deep checks, which measure several things in one unit.

load ../helpers

deep() { check --level deep --only "$1"; }
history() { run gpugate history --config "$CONFIG" "$@"; }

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
    [[ $output =~ "compute fp64"\ +2\ +60\ +30\ +TFLOP/s && $output =~ "compute bf16"\ +1\ +700 ]]
    grep -q '^gpugate_gpu_bandwidth_bytes_per_second{gpu="2",.*test="host-copy to host' "$BATS_TEST_TMPDIR/gpugate.prom"
}

@test "fleet holds a slow precision against the same precision of other GPUs" {
    node 'gpus = 3; faults = ( { kind = "slow-compute"; gpus = [1]; only = ["tf32"]; factor = 0.5; } );'
    deep compute
    history --export
    run gpugate fleet --json - <<<"$output"
    expect '[.outliers[] | [.serial, .metric, (.value, .median | round)]] == [["1650000000001", "compute tf32", 175, 350]]'
}
