#!/usr/bin/env bats
load ../helpers

# The floors are 10% below the healthy speed, so every slow sample misses one.
@test "1,000 checks of healthy nodes with 5% noise and occasional slow samples fail none" {
    configure 'pairs = { min_busbw = 380; }; allreduce = { min_busbw = 380; };'
    for shape in 2:800 4:150 8:50; do
        node "gpus = ${shape%:*}; noise = 0.05; slow_samples = 0.01;"
        rm -rf "$STATE_DIR"
        for _ in $(seq "${shape#*:}"); do gpugate check --config "$CONFIG" --json || true; done >>"$BATS_TEST_TMPDIR/reports"
    done
    output=$(jq -sc 'map({verdict, retries: ([.results[].retries] | add)})' "$BATS_TEST_TMPDIR/reports")
    expect 'length == 1000 and all(.[]; .verdict == "pass" or .verdict == "warn") and (map(.retries) | add) > 0'
}
