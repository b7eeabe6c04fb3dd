# shellcheck shell=bash
# The ledger's cost to a check, and fleet's time and memory, on made-up runs of 8-GPU nodes. HISTORY_SCALE=10 makes
# everything ten times smaller, to try the script.

mean() { awk '{ sum += $1 } END { printf "%.3g\n", sum / NR }' "$1"; }

# The mean, because some writes empty the write-ahead log and wait for the disk.
bench_ledger() {
    local kept=$((100000 / ${HISTORY_SCALE:-1})) level ledger run next
    history-load fill "$WORK/full" "$kept"
    history-load fill "$WORK/new" 1
    sync -f "$WORK"
    next=$kept
    for level in passive standard; do
        for ((run = 0; run < 10 * RUNS; run++, next++)); do
            for ledger in full new; do history-load record "$WORK/$ledger" "$next" "$level" >>"$WORK/$ledger-$level"; done
        done
        row "recording a \`$level\` check of 8 GPUs in a ledger of $kept runs ($(du -sm "$WORK/full" | cut -f1) MiB)" \
            "mean $(mean "$WORK/full-$level") ms, median $(median <"$WORK/full-$level"), most $(sort -g "$WORK/full-$level" | tail -n 1)" \
            "mean under 10 ms" "a new ledger: mean $(mean "$WORK/new-$level") ms" "$(mean "$WORK/full-$level") < 10"
    done
}

bench_fleet() {
    local nodes=$((2000 / ${HISTORY_SCALE:-1})) files run whole quarter megabytes
    history-load export "$WORK/exports" "$nodes" 100
    files=("$WORK"/exports/*)
    for ((run = 0; run < 3; run++)); do
        timed whole history-load peak "$WORK/peak" "$BUILD/gpugate" fleet --html "$WORK/fleet.html" "${files[@]}"
        timed quarter gpugate fleet --html "$WORK/fleet.html" "${files[@]:0:nodes/4}"
    done
    grep -q "^$nodes nodes, $((8 * nodes)) GPUs, $((100 * nodes)) runs$" "$WORK/whole.out"
    whole=$(median_time whole) quarter=$(median_time quarter) megabytes=$(<"$WORK/peak")
    row "\`fleet --html\`, $nodes nodes of 100 runs ($(du -sm "$WORK/exports" | cut -f1) MiB)" "$whole s, $megabytes MB" \
        "20 s and 500 MB" "" "$whole < 20 && $megabytes < 500"
    row "the same, over a quarter of the nodes" "$(calc "$whole / $quarter")x" "linear: under 5x" "$quarter s" "$whole < 5 * $quarter"
}
