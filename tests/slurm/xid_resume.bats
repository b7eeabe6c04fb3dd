#!/usr/bin/env bats
load cluster

setup_file() { cluster_up --nodes 1; }
teardown_file() { cluster_down; }
setup() { cluster_reset; }
teardown() { cluster_logs; }

xid='kmsg = ["4,901,7300123,-;NVRM: Xid (PCI:0000:10:00): 119, pid=4112, name=mon, Timeout"];'

job_is_stopped() {
    run as_user srun --gres=gpu:2 touch ran
    [ ! -e ran ] && eventually is_drained n1 && eventually no_jobs
}

@test "H7: the admin's resume clears the Xid that drained the node, once the live checks pass" {
    cluster_node n1 "gpus = 2; $xid"
    job_is_stopped
    [[ $(node_reason n1) == *"Xid 119"* ]]
    run on_node n1 gpugate check --config "$CLUSTER/gpugate.conf" --level passive
    [ "$status" = 1 ]

    cluster_node n1 "gpus = 2; $xid faults = ( { kind = \"bad-memory\"; gpus = [0]; } );"
    scontrol update nodename=n1 state=resume
    job_is_stopped
    [ "$(jq .cleared_at "$CLUSTER"/nodes/n1/var/lib/gpugate/node.json)" = null ]

    cluster_node n1 "gpus = 2; $xid"
    scontrol update nodename=n1 state=resume
    as_user srun --gres=gpu:2 touch ran
    eventually no_jobs
    in_service n1
    rm ran

    echo "4,902,7400000,-;NVRM: Xid (PCI:0000:10:00): 119, pid=4113, name=mon, Timeout" >>"$CLUSTER/nodes/n1/dev/kmsg"
    job_is_stopped
}
