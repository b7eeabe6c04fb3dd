#!/usr/bin/env bats
# tools/confirm on small simulated nodes. tests/confirm/round-trip takes any others.
load ../helpers

setup() { FOLDER="$BATS_TEST_TMPDIR/a \"folder\""; }

confirm() { run "$TOP/tools/confirm" --quick --config "$CONFIG" "$@" "$FOLDER"; }

# claims STATUS: those that have it.
claims() { jq -r --arg status "$1" '[.claims[] | select(.status == $status).claim] | join(" ")' "$FOLDER/claims.json"; }

refused() { [[ $status == 2 && $output == *"$1"* && ! -e $FOLDER && -z $(contexts) ]]; }

@test "a healthy node confirms what it has, and its scenario replays alike" {
    # shellcheck disable=SC2016 # it must stay text
    node 'gpus = 4; link = "direct"; model = "A \"100\" $(touch x) \\"; minors = [2, 3, 0, 1]; pcie_busbw = 17;
        pairs = ( { gpus = [0, 2]; nvlinks = 12; busbw = 190; copy = 260; }, { gpus = [1, 3]; nvlinks = 12; busbw = 180; },
            { gpus = [0, 1]; route = "cross-socket"; } );
        default_power_limit = 300; power_limit = 250; memory_bandwidth = 1700; tflops = { bf16 = 240; };
        readings = ( { gpus = [1]; address = "0001:e1:00.0"; host_bandwidth = 48; } ); unsupported = ["remap"];
        infiniband = ( { name = "ibp3s0:1"; rate = 200; }, { active = false; } ); net_busbw = 21;'
    configure "prometheus_file = \"$BATS_TEST_TMPDIR/metrics\"; pairs = { min_busbw = 999; };"
    confirm
    # shellcheck disable=SC2016
    [[ $status == 0 && $output == *'4 x A "100" $(touch x) \, driver'*SIMULATED* ]]
    [[ $(claims not-applicable) =~ ^nvswitch(\ gpugate-fabric)?\ slurm-gres$ ]]
    [[ $output == *"blame-gpu "*"GPU 1 (serial 1650000000001) pairs 17 <"* ]]
    [[ ! -e $STATE_DIR && ! -e $BATS_TEST_TMPDIR/metrics && ! -e $FOLDER/x ]]

    rm -r "$FOLDER/state"
    node "$(<"$FOLDER/scenario.conf")"
    run gpugate check --config "$FOLDER/steps/deep.conf" --level deep --json
    expect '[of("p2p")[].value | round] == [17, 260, 17, 17, 180, 17] and of("p2p")[0].link == "cross-socket"'
    run jq -rs -f "$TOP/tests/confirm/differences.jq" "$FOLDER/steps/deep.json" - <<<"$output"
    [[ $status == 0 && -z $output ]]
}

@test "on a faulty node the claims that it breaks fail" {
    node 'gpus = 2; faults = ( { kind = "wrong-data"; }, { kind = "stray-context"; gpus = [0]; }, { kind = "leak"; gpus = [1]; } );'
    sed -i 's/^Device Minor:.*/Device Minor: 0/' "$GPUGATE_SYSROOT/proc/driver/nvidia/gpus/0000:11:00.0/information"
    # Without gpugate-fabric beside it, as some installations are.
    ln -s "$BUILD/gpugate" "$BATS_TEST_TMPDIR/gpugate"
    confirm --gpugate "$BATS_TEST_TMPDIR/gpugate"
    [ "$status" = 1 ]
    [ "$(claims FAILED)" = "numbering pairs allreduce nvlink nvswitch peer-copies only-chosen calibrate bench nothing-left" ]
    [[ $(claims not-applicable) == collectives*"blame-link"*"gpugate-fabric"* ]]
}

@test "it refuses a node that is, or may become, another's" {
    node 'gpus = 2; readings = ( { gpus = [1]; processes = ( { pid = 4001; name = "train"; job = 7; } ); } );'
    confirm
    refused "GPU 1 is in use by process 4001"
    node 'gpus = 2; used_memory = "3GiB";'
    confirm
    refused "3072 MiB in use"
    node 'gpus = 2;'
    SLURM_JOB_ID=42 SLURM_JOB_GPUS=1 confirm
    refused "this job has 1 of the node's 2 GPUs"
    mkdir "$GPUGATE_SYSROOT/proc/77"
    echo slurmd >"$GPUGATE_SYSROOT/proc/77/comm"
    : >"$BATS_TEST_TMPDIR/slurm.conf"
    SLURM_CONF=$BATS_TEST_TMPDIR/slurm.conf confirm
    refused "Slurm could start a job"
}

@test "it names bad usage, and leaves an existing folder alone" {
    node 'gpus = 1; faults = ( { kind = "no-driver"; } );'
    confirm
    refused "cannot list the GPUs"
    confirm --gpugate /nowhere
    refused "cannot run /nowhere"
    mkdir "$FOLDER"
    confirm
    [[ $status == 2 && $output == *"name a new folder"* && -d $FOLDER ]]
}

@test "inventory --readings adds processes, links and ports, and makes no context" {
    node 'gpus = 2; link = "bridged-pairs"; nvlinks = 2; infiniband = ( { rate = 200; } );
        readings = ( { gpus = [1]; processes = ( { pid = 4001; } ); } );'
    run gpugate inventory --config "$CONFIG" --json --readings
    expect '.readings | [.gpus[].usage.processes | map(.pid)] == [[], [4001]] and .ports[0].rate == 25
        and .gpus[0].health.nvlink.peers == ["0000:11:00.0", "0000:11:00.0"]'
    [ -z "$(contexts)" ]
    run gpugate inventory --config "$CONFIG" --readings
    [[ $status == 2 && $output == *"--readings needs --json"* ]]
}
