# gpugate-fabric beside nccl-tests, with four ranks that pose as nodes on one GPU.
# shellcheck shell=bash disable=SC2153 # tools/bench sets $WORK and $RUNS

fabric_of_four() {
    mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader -np 4 \
        gpugate-fabric --config "$CONFIG" --ranks-as-nodes --json "$@"
}

# The same all-reduces: two pairs at once, then all four ranks, with as many timed calls as gpugate-fabric made, and
# with contexts made in the same order.
perf_of_four() {
    local calls flags=(-b "$1" -e "$1" -w 2)
    read -ra calls < <(tail -n 1 "$WORK/ours.out" | jq -r '[.results[0, -1].iterations] | @tsv')
    # shellcheck disable=SC2034 # nccl_tests reads it
    local PRELOAD=$BUILD/in_turn.so
    TURNS=$(mktemp -dp "$WORK") NCCL_TESTS_SPLIT="DIV 2" timed pairs nccl_tests 4 all_reduce_perf "${flags[@]}" -n "${calls[0]}"
    TURNS=$(mktemp -dp "$WORK") timed whole nccl_tests 4 all_reduce_perf "${flags[@]}" -n "${calls[1]}"
}

bench_gpu_fabric() {
    local size=64M runs=$((RUNS < 7 ? RUNS : 7)) ours took pairs whole work
    work="gpugate-fabric, 4 ranks posing as nodes, 64 MiB"
    for _ in $(seq "$runs"); do
        timed ours fabric_of_four --size $size --pair-size $size
        [ -z "$NCCL_TESTS" ] || perf_of_four $size
    done
    ours=$(jq 'select(.verdict == "pass") | .results[-1].value' "$WORK/ours.out")
    took=$(median_time ours)
    if [ -z "$NCCL_TESTS" ]; then
        echo "| $work | $(median <<<"$ours") GB/s, in $took s | not compared | nccl-tests is absent |"
        return
    fi
    agree "$work: bus bandwidth of all four" GB/s all_reduce_perf "$ours" "$(average_busbw whole)"
    ours=$(jq 'select(.verdict == "pass") | [.results[0, 1].value] | add / 2' "$WORK/ours.out")
    agree "$work: bus bandwidth of a pair" GB/s all_reduce_perf "$ours" "$(average_busbw pairs)"
    pairs=$(median_time pairs) whole=$(median_time whole)
    row "$work: pairs and the whole (runs: $runs)" "$took s" "no longer" \
        "all_reduce_perf: $pairs s for the pairs, $whole s for the whole" "$took <= $pairs + $whole"
}
