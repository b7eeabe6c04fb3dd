# Follows the checks as they begin. It cancels some jobs in their prolog, and kills some checkers and workers.
# shellcheck disable=SC2154 # tools/soak sets $dir and $seed, and plan.bash $rolled

# No other process runs this cluster's copy of the program.
is_checker() { [[ /proc/$1/exe -ef $dir/lib/gpugate ]]; }

# cancel PID JOB: by name, because the number of one task or component can stand for the others.
cancel() {
    local name user in_prolog=false began=$EPOCHREALTIME
    read -r name user < <(timeout 30 squeue -h -j "$2" -o '%j %u') || return 0
    if as "$user" scancel -n "$name"; then
        ! is_checker "$1" || in_prolog=true
        note cancel began "$began" name "$name" in_prolog $in_prolog certain true
    else
        note cancel began "$began" name "$name" in_prolog false certain false
    fi
}

# kill_one checker|worker PID JOB NODE
kill_one() {
    local victim=$2 children=()
    is_checker "$2" || return 0
    if [ "$1" = worker ]; then
        read -ra children <"/proc/$2/task/$2/children" || true
        for victim in "${children[@]}" none; do ! is_checker "$victim" || break; done
    fi
    if is_checker "$victim" && kill -KILL "$victim"; then note kill victim "$1" pid "$2" job "\"$3\"" node "$4"; fi
}

sabotage() {
    local line odds delay follower pattern='"pid":([0-9]+),"hook":"([a-z]+)","job":"([0-9]+)","attempt":[0-9]+,"node":"n(.)"'
    local pid hook job node
    local -A seen
    exec < <(exec tail -n +1 -f --pid=$$ "$dir/evidence/checks")
    follower=$!
    while running; do
        { read -rt 1 line && [[ $line =~ $pattern ]]; } || continue
        read -r pid hook job node <<<"${BASH_REMATCH[*]:1}"
        seen[$job.$node]=$((${seen[$job.$node]:-0} + 1))
        seed_with "$seed" $((job * 1000 + ${seen[$job.$node]} * 10 + node))
        # Half of the blows fall in the first moments, when the checker starts workers or writes its files.
        pick 30 400 && roll "$picked" && printf -v delay 0.%03d "$rolled"
        # The races that matter are with a check that fails.
        if is_faulty "n$node"; then odds=25; else odds=60; fi
        roll $odds
        case $hook:$rolled in
            prolog:[01]) { sleep "$delay" && cancel "$pid" "$job"; } & ;;
            *:[23]) { sleep "$delay" && kill_one checker "$pid" "$job" "n$node"; } & ;;
            prolog:4) { sleep "$delay" && kill_one worker "$pid" "$job" "n$node"; } & ;;
        esac
    done 2>>"$dir/log/soak.log"
    kill "$follower" 2>/dev/null || true
    wait
}
