# shellcheck shell=bash disable=SC2154 # tools/bench sets $WORK, $RUNS and $NCCL_TESTS

# within_5_percent WORK OURS THEIRS UNIT BASELINE
within_5_percent() { row "$1" "$2 $4" "within 5%" "$5: $3 $4" "($2 / $3 - 1) ^ 2 <= 0.05 ^ 2"; }

# deep_figure CHECK LABEL: the figure that follows LABEL in that check's message.
deep_figure() {
    jq -r ".results[] | select(.check == \"$1\").message | capture(\"$2 (?<figure>[0-9.]+)\").figure" "$WORK/deep.out" | median
}

bench_gpu_deep_one_gpu() {
    local speed precision theirs
    timed deep gpugate check --config "$CONFIG" --json --gpus 0 --level deep
    timed gemm bare_gemm 3
    speed=$(jq '.results[] | select(.check == "memory-patterns").value' "$WORK/deep.out" | median)
    row "\`deep\`, one GPU (one run)" "$(median_time deep) s" "60 s" "" "$(median_time deep) <= 60"
    row "\`memory-patterns\`, all passes (one run)" "$speed GB/s" "2800 GB/s" "" "$speed >= 2800"
    while read -r precision theirs; do
        within_5_percent "\`compute\`, $precision, 5 s (one run)" "$(deep_figure compute "$precision")" "$theirs" TFLOP/s "bare cuBLAS loop, 3 s"
    done <"$WORK/gemm.out"
}

bench_gpu_deep_host_copy() {
    for _ in 1 2 3 4 5; do
        timed deep gpugate check --config "$CONFIG" --json --gpus 0 --only host-copy
        timed copy bare_copy
    done
    within_5_percent "\`host-copy\` to the GPU (5 runs)" "$(deep_figure host-copy "to GPU")" "$(sed -n 1~2p "$WORK/copy.out" | median)" GB/s "\`cudaMemcpy\`"
    within_5_percent "\`host-copy\` to the host (5 runs)" "$(deep_figure host-copy "to host")" "$(sed -n 2~2p "$WORK/copy.out" | median)" GB/s "\`cudaMemcpy\`"
}

# Against nccl-tests' out-of-place column, which is what bench measures.
bench_gpu_deep_sweep() {
    local collective size ours theirs flags=(-b 16M -e 256M -f 4 -n 10 -w 2 -c 0)
    [ -n "$NCCL_TESTS" ] || { echo "| \`gpugate bench\` | | | nccl-tests was not given |" && return; }
    for collective in all_reduce all_gather; do
        for _ in 1 2 3; do
            timed "$collective" gpugate bench "$collective" --config "$CONFIG" --json --gpus 0 --ranks-per-gpu 2 "${flags[@]}"
            timed "$collective-tests" nccl_tests 2 "${collective}_perf" "${flags[@]}"
        done
        for size in 16 64 256; do
            ours=$(jq ".rows[] | select(.size == $size * 1048576).busbw" "$WORK/$collective.out" | median)
            theirs=$(awk "\$1 == $size * 1048576 { print \$8 }" "$WORK/$collective-tests.out" | median)
            within_5_percent "\`bench $collective\`, 2 ranks, $size MiB (3 runs)" "$ours" "$theirs" GB/s "\`${collective}_perf\`"
        done
    done
}
