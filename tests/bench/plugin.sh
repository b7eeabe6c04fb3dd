# shellcheck shell=bash
# What the plugin costs a job that has no GPU, on real Slurm daemons.

bench_no_gpu_job() {
    # shellcheck source=../slurm/cluster.bash
    source tests/slurm/cluster.bash
    trap cluster_down EXIT
    # The job asks for no GPU, so any device will do for the node's.
    # With PrologFlags=Alloc, srun polls for the prolog so seldom that its cost would be hidden.
    cluster_up --nodes 1 --devices /dev/null --prolog-flags ""
    install "$BUILD/spank_empty.so" "$CLUSTER/lib/empty.so"
    cp "$CLUSTER/plugstack.conf" "$WORK/plugin.conf"
    echo "required $CLUSTER/lib/empty.so" >"$WORK/empty.conf"

    # Every process reads plugstack.conf anew, so the two take turns on one cluster. A few milliseconds need more runs.
    local run series count=$((RUNS * 10)) plugin empty
    for ((run = 0; run < count; run++)); do
        for series in plugin empty; do
            cp "$WORK/$series.conf" "$CLUSTER/plugstack.conf"
            timed "$series" srun true
            until no_jobs; do sleep 0.01; done
        done
    done
    plugin=$(calc "$(median_time plugin) * 1000") empty=$(calc "$(median_time empty) * 1000")
    row "\`srun true\` with no GPU, $count runs" "$plugin ms, $(calc "$plugin - $empty") ms more" "5 ms more" \
        "empty SPANK hooks: $empty ms" "$plugin - $empty < 5"
}
