# shellcheck shell=bash disable=SC2154 # tools/bench sets $WORK, $RUNS and $NCCL_TESTS

# deep_figure CHECK LABEL: the figure that follows LABEL in that check's message.
deep_figure() {
    jq -r ".results[] | select(.check == \"$1\").message | capture(\"$2 (?<figure>[0-9.]+)\").figure" "$WORK/deep.out"
}

bench_gpu_deep_one_gpu() {
    local speed precision theirs
    timed deep gpugate check --config "$CONFIG" --json --gpus 0 --level deep
    timed gemm bare_gemm 3
    speed=$(jq '.results[] | select(.check == "memory-patterns").value' "$WORK/deep.out" | median)
    row "\`deep\`, one GPU (one run)" "$(median_time deep) s" "60 s" "" "$(median_time deep) <= 60"
    row "\`memory-patterns\`, all passes (one run)" "$speed GB/s" "2800 GB/s" "" "$speed >= 2800"
    while read -r precision theirs; do
        agree "\`compute\`, $precision, 5 s" TFLOP/s "bare cuBLAS loop, 3 s" "$(deep_figure compute "$precision")" "$theirs"
    done <"$WORK/gemm.out"
}

bench_gpu_deep_host_copy() {
    for _ in $(seq "$RUNS"); do
        timed deep gpugate check --config "$CONFIG" --json --gpus 0 --only host-copy
        timed copy bare_copy
    done
    agree "\`host-copy\` to the GPU" GB/s "\`cudaMemcpy\`" "$(deep_figure host-copy "to GPU")" "$(sed -n 1~2p "$WORK/copy.out")"
    agree "\`host-copy\` to the host" GB/s "\`cudaMemcpy\`" "$(deep_figure host-copy "to host")" "$(sed -n 2~2p "$WORK/copy.out")"
}

# compare_sweeps COLLECTIVE RUNS CALLS MIB...: with nccl-tests' out-of-place column, which is what bench measures.
compare_sweeps() {
    local size ours theirs flags=(-b "$4M" -e "${*: -1}M" -f 4 -n "$3" -w 2 -c 0)
    for _ in $(seq "$2"); do
        timed "$1" gpugate bench "$1" --config "$CONFIG" --json --gpus 0 --ranks-per-gpu 2 "${flags[@]}"
        timed "$1-tests" nccl_tests 2 "$1_perf" "${flags[@]}"
    done
    for size in "${@:4}"; do
        ours=$(jq ".rows[] | select(.size == $size * 1048576).busbw" "$WORK/$1.out")
        theirs=$(awk "\$1 == $size * 1048576 { print \$8 }" "$WORK/$1-tests.out")
        agree "\`bench $1\`, 2 ranks, $size MiB" GB/s "\`$1_perf\`" "$ours" "$theirs"
    done
}

# Ranks on one GPU take turns in slices of milliseconds, so small sizes need many calls.
bench_gpu_deep_sweep() {
    [ -n "$NCCL_TESTS" ] || { echo "| \`gpugate bench\` | | | nccl-tests was not given |" && return; }
    for collective in all_reduce all_gather; do
        compare_sweeps "$collective" 5 20 16 64
        compare_sweeps "$collective" 3 5 256
    done
}
