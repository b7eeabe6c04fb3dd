# Submits the jobs, as their users.
# shellcheck disable=SC2154 # tools/soak sets $dir and $plugin

# as USER COMMAND...
as() {
    "$dir/enter" setpriv --reuid="$1" --regid="$(id -g "$1")" --clear-groups \
        env -C "$dir/work" HOME="$dir/work" timeout -k 10 "$((2 * PATIENCE))" "${@:2}"
}

# submit NAME KIND USER GPUS LEVEL: `tasks` is the size of an array, and `runs` the payloads of each.
submit() {
    local name=$1 gres=--gres=gpu:$4 client=sbatch tasks=1 runs=1 ends=COMPLETED requeue=true options=()
    local payload=("$dir/bin/payload" "$name" 0)
    case $2 in
        no-requeue) options=(--no-requeue) requeue=false ;;
        srun) client=srun ;;
        salloc) client=salloc payload=(srun "${payload[@]}") ;;
        array) options=(--array=1-3) tasks=3 ;;
        multi-node) options=(-N2) runs=2 payload=(srun "${payload[@]}") ;;
        multi-node-srun) client=srun options=(-N2) runs=2 ;;
        heterogeneous) options=(: -J "$name" "$gres") runs=2 payload=(srun "--het-group=0,1" "${payload[@]}") ;;
        no-gpu) gres=--gres=none ;;
        gpu-check) [ "${plugin[1]:-}" = none ] || options=("--gpu-check=$5") ;;
        failing) payload[2]=1 ends=FAILED ;;
    esac
    if [ $client = sbatch ]; then
        payload=(--wrap "${payload[*]}")
        options=(-o "$name.%j.out" --open-mode=append "${options[@]}")
    else
        requeue=false
    fi
    note submit name "$name" kind "$2" user "$3" tasks $tasks runs $runs ends $ends requeue $requeue
    set -- "$name" "$3" $client -J "$name" "$gres" "${options[@]}" "${payload[@]}"
    if [ $client = sbatch ]; then run_client "$@"; else run_client "$@" & fi
}

# run_client NAME USER COMMAND...: like a user, it tries again if a controller that was restarting took no job.
run_client() {
    local status known
    for _ in 1 2 3; do
        status=0
        as "${@:2}" </dev/null >>"$dir/log/clients/$1" 2>&1 || status=$?
        { ((status)) && running && known=$(patiently squeue -h -t all -n "$1") && [ -z "$known" ]; } || break
    done
    note client name "$1" status $status
}
