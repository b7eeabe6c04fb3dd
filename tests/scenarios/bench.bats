#!/usr/bin/env bats
# gpugate bench on the simulated node.
# shellcheck disable=SC2154 # bats sets $stderr
load ../helpers
bats_require_minimum_version 1.5.0

setup() { node 'gpus = 4; busbw = 300;'; }
bench() { run --separate-stderr gpugate bench --config "$CONFIG" "$@"; }

@test "by default it sweeps 47 sizes, with fewer calls as they grow" {
    bench allreduce -g 2 --json
    expect '.ranks == 2 and (.rows | length == 47 and .[0].size == 100000 and .[-1].size == 8000000000)'
    expect '[.rows[].iterations] | . == (sort | reverse) and .[0] > .[-1]'
    expect '(.avg_busbw - 300 | fabs) < 1 and .wrong == 0'
    [ "$(contexts)" = 0,1 ]
}

@test "every collective reaches the node's bus bandwidth, under any of its names" {
    for collective in all_reduce_perf all-gather ReduceScatter broadcast reduce alltoall sendrecv; do
        bench "$collective" -b 16M -e 64M -f 4 -n 2 -d bfloat16 --json
        expect '[.rows[] | [.size, .type, .wrong, (.busbw | round)]] == [[16777216, "bf16", 0, 300], [67108864, "bf16", 0, 300]]'
    done
}

@test "the table ends with the line that scripts for nccl-tests parse" {
    bench allreduce -b 1G -e 1G -n 3 -c 0
    [[ ${lines[-1]} =~ ^"# Avg bus bandwidth    : "(300|299.99) ]]
    [ "$(grep -v '^#' <<<"$output" | xargs)" = "1073741824 268435456 fp32 3 5368.7 5368.7 5368.7 200.00 200.00 200.00 300.00 N/A" ]
}

@test "CSV and the plot have a row and a point for each size" {
    bench allgather -b 1M -e 4M -i 1M -n 1 --csv --plot "$BATS_TEST_TMPDIR/plot.svg"
    [ "$(cut -d, -f3 <<<"$output" | xargs)" = "size 1048576 2097152 3145728 4194304" ]
    [ "$(awk -F, '{ print NF }' <<<"$output" | sort -u)" = 14 ]
    [ "$(grep -c '<circle.*: 300 GB/s' "$BATS_TEST_TMPDIR/plot.svg")" = 4 ]
}

@test "sizes are rounded to the ranks and capped by free memory, and it says so" {
    node 'gpus = 3; memory = "16GiB";'
    bench reducescatter -b 1G -e 64G -f 4 -n 1
    [ "$status" = 0 ]
    [[ $output == *"rounded down to suit the type and 3 ranks"*"capped by free memory: 16 GiB needs 21.3 GiB"* ]]
    [ "$(grep -vc '^#' <<<"$output")" = 2 ]
}

@test "wrong elements are counted, and give status 1" {
    node 'gpus = 2; faults = ( { kind = "wrong-data"; gpus = [1]; } );'
    bench allreduce -b 1M -e 2M -f 2 -n 1 -c 3
    [ "$status" = 1 ]
    [ "${lines[-2]}" = "# Out of bounds values : 6 FAILED" ]
}

@test "a hang ends it with status 1, and a missing NCCL with status 2" {
    node 'gpus = 2; faults = ( { kind = "hang"; } );'
    configure 'step_timeout = 1;'
    bench allreduce -b 1K -e 1K -n 1
    [[ $status == 1 && $stderr == *"allreduce failed: hung"* ]]
    node H14-no-nccl
    bench allreduce
    [[ $status == 2 && $stderr == *libnccl* ]]
}

@test "it keeps off a GPU that a job is using" {
    node 'gpus = 2; readings = ( { gpus = [1]; processes = ( { name = "train"; job = 7; } ); } );'
    bench allreduce
    [[ $status == 2 && $stderr == *"GPU 1"*"a running job is using the GPU" && -z $(contexts) ]]
}

@test "what the flags alone show to be wrong is said before any GPU is used" {
    mkdir "$BATS_TEST_TMPDIR/plot.svg"
    bench allreduce -e 1M --plot "$BATS_TEST_TMPDIR/plot.svg"
    [[ $status == 2 && $stderr == *"is a folder" ]]
    bench allreduce -i 1
    [[ $status == 2 && -z $(contexts) ]]
}

@test "bad flags, and a size that cannot fit, get one line and status 2" {
    while IFS='|' read -r flags complaint; do
        read -ra words <<<"$flags"
        bench "${words[@]}"
        [[ $status == 2 && -z $output && $stderr == *"$complaint"* && $stderr != *$'\n'* ]] || { echo "$flags: $stderr" && false; }
    done <<'END'
|COLLECTIVE is required
gather|'gather' is not one of allreduce
allreduce -b 1X|'1X' is not a size
allreduce -b 0|more than 0
allreduce -b 2M -e 1M|-b (2 MiB) is larger than -e (1 MiB)
allreduce -f 1|more than 1
allreduce -f 2 -i 1M|not both
allreduce -i 1|more than 10000 sizes
allreduce -n 0|'0' is not a number from 1
allreduce -d fp8|'fp8' is not one of
allreduce -g 5|5 GPUs were asked for, and there are 4
allreduce --json --csv|not both
allreduce --plot plot.png|does not end in .svg
allreduce --plot /nonexistent/plot.svg|cannot write to /nonexistent
allreduce -b 60G|60 GiB needs 120 GiB of GPU memory for each rank
alltoall -b 8 -e 8|too small for 4 ranks
END
}
