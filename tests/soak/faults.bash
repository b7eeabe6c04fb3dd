# Breaks and repairs the simulated GPUs.
# shellcheck disable=SC2154 # tools/soak sets $dir

# Each node has its device files in another order, so that testing the wrong GPU shows. Slurm numbers GPUs by these.
minor() { echo $((($2 + ${1#n}) % 4)); }
healthy() { echo "gpus = 4; node = ${1#n}; minors = [$(minor "$1" 0), $(minor "$1" 1), $(minor "$1" 2), $(minor "$1" 3)];"; }

# `tools/cluster node` would take the node's files away from the checks that are under way.
set_scenario() {
    echo "$(healthy "$1") $2" >"$dir/nodes/$1/sim/next"
    mv "$dir/nodes/$1/sim/next" "$dir/nodes/$1/sim/scenario.conf"
}
# The simulator reads this whole list for every check.
forget_contexts() { rm -f "$dir"/nodes/*/sim/contexts; }

is_faulty() { [ -e "$dir/faulty.$1" ]; }

# fault NODE GPU KIND: a node has one at a time. It meets the jobs that have all of its `gpus`.
fault() {
    ! is_faulty "$1" || return 0
    local began=$EPOCHREALTIME list=$2 gpus
    gpus=$(minor "$1" "$2")
    if [ "$3" = wrong-data ]; then
        # On the link between two GPUs that Slurm hands out together.
        gpus+=,$((gpus ^ 1))
        list+=,$((((${gpus#*,} - ${1#n}) % 4 + 4) % 4))
    fi
    case $3 in
        remap-failed) set_scenario "$1" "readings = ( { gpus = [$list]; remap_failed = true; } );" ;;
        *) set_scenario "$1" "faults = ( { kind = \"$3\"; gpus = [$list]; } );" ;;
    esac
    note fault began "$began" node "$1" kind "$3" gpus "[$gpus]" indices "[$list]"
    touch "$dir/faulty.$1"
}

repair() {
    is_faulty "$1" || return 0
    local began=$EPOCHREALTIME
    set_scenario "$1" ""
    note repair began "$began" node "$1"
    rm "$dir/faulty.$1"
}
