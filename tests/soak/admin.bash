# Plays the admin, who returns drained nodes to service and frees jobs that have stalled or are held. The audit judges each.
# shellcheck disable=SC2154 # tools/soak sets $dir

# Every payload ends at once, so a job that has been running for this many seconds has stalled.
STALL=30

# Nobody else resumes a node, so no drain escapes this.
tend_nodes() {
    local node state reason
    while read -r node state reason; do
        [[ $state == *drain* || $state == *down* || $state == *fail* ]] || continue
        note drain node "$node" state "$state" reason "$reason"
        sleep 0.5
        repair "$node"
        timeout 30 scontrol update nodename="$node" state=resume || true
    done < <(timeout 30 sinfo -hN -O NodeList:8,StateComplete:60,Reason:300)
}

# in_prolog JOB: the plugin is still at work for it, on some node.
in_prolog() {
    local pid
    for pid in $(inhabitants); do
        ! grep -qszx prolog "/proc/$pid/cmdline" || ! grep -qszx "SLURM_JOB_ID=$1" "/proc/$pid/environ" || return 0
    done
    return 1
}

free_stalled_jobs() {
    local job whole leader start attempt batch requeue nodes busy action
    while read -r job whole leader start attempt batch requeue nodes; do
        ((EPOCHSECONDS - start > STALL)) || continue
        [ "$leader" = N/A ] || whole=$leader
        busy=false action=(scancel)
        ! in_prolog "$job" || busy=true
        ((!batch || !requeue)) || action=(scontrol requeue Incomplete)
        note stall job "\"$job\"" began "$start" attempt "$attempt" nodes "$nodes" in_prolog $busy
        timeout 30 "${action[@]}" "$whole" || true
    done < <(SLURM_TIME_FORMAT=%s timeout 30 squeue -h -t running \
        -O JobID,JobArrayID,HetJobID,StartTime,RestartCnt,BatchFlag,Requeue,NodeList)
}

release_jobs() {
    local job name reason
    while read -r job name reason; do
        [[ ${reason,,} == *held* ]] || continue
        note hold job "\"$job\"" reason "$reason"
        timeout 30 scontrol release "$name" || true
    done < <(timeout 30 squeue -h -t pending -O JobID,JobArrayID,Reason:100)
}

# A later epilog removes the markers of an epilog that a killed slurmd dropped, once they are ten minutes old. This ages
# those that were written around a restart, and no others, and gives each node an epilog.
age_orphans() {
    local node time file
    while read -r node time; do
        while read -r file; do
            touch -d '-1 hour' "$file" && note orphan file "$file"
        done < <(find "$dir/run/jobs/$node" -type f -newermt "@$((time - STALL - 15))" ! -newermt "@$((time + 10))")
    done < <(jq -r 'select(.event == "restart" and .daemon != "slurmctld") | "\(.daemon) \(.time | floor)"' "$dir/evidence/driver")
    as nobody sbatch -N4 -J last -o /dev/null --wrap true >/dev/null && await_queue 0
}

administer() {
    local turn
    for ((turn = 0; ; turn++)); do
        running || break
        tend_nodes
        ((turn % 5)) || { forget_contexts && free_stalled_jobs && release_jobs; }
        sleep 0.7
    done 2>>"$dir/log/soak.log"
}
