#!/usr/bin/env bats

load ../helpers

inventory() { run gpugate inventory --config "$CONFIG" "$@"; }

@test "inventory lists every GPU as text, CSV and JSON, and makes no context" {
    node 'gpus = 2;'
    CUDA_VISIBLE_DEVICES='' inventory
    [[ $status == 0 && $output =~ 1\ +1650000000001\ +GPU-51000001[-0-9a-f]+\ +0000:11:00.0\ +96.00.DA.00.0C\ +NVIDIA ]]
    SLURMD_NODENAME=n1 inventory --csv
    [[ ${#lines[@]} == 3 && ${lines[0]} == node,index,serial,uuid,* && ${lines[2]} == n1,1,1650000000001,GPU-*,692-2G520-0200-000,2,*,present, ]]
    inventory --json
    expect '[.gpus[].serial] == ["1650000000000", "1650000000001"] and .swaps == [] and .driver != ""'
    [ -z "$(contexts)" ]
}

@test "a swapped GPU is noticed, also when a check saw it first" {
    node 'gpus = 2;'
    inventory
    node 'gpus = 2; boot_id = "second"; readings = ( { gpus = [1]; serial = "1650000000099"; } );'
    check --level passive
    inventory
    [[ $status == 0 && $output == *"Swapped: 1650000000099 replaced 1650000000001 at 0000:11:00.0"* ]]
    inventory --csv
    [[ ${lines[1]} == *,present, && ${lines[2]} == *,present,1650000000001 ]]
}

@test "a check without the driver is not taken for a swap" {
    node 'gpus = 2;'
    inventory
    node 'gpus = 2; faults = ( { kind = "nvml-mismatch"; } );'
    check --level passive
    inventory
    [[ $status == 2 && $output == *"cannot list the GPUs: driver"* ]]
    node 'gpus = 2;'
    inventory --json
    expect '.swaps == []'
}

@test "a GPU that left the bus is listed by its serial" {
    node 'gpus = 2;'
    check --level passive
    node 'gpus = 2; faults = ( { kind = "missing"; gpus = [1]; } );'
    inventory
    [[ $status == 1 && $output == *"Lost: GPU at 0000:11:00.0 (serial 1650000000001)"* ]]
}

@test "a model's name stays text in CSV" {
    node 'gpus = 1; model = "=SUM(1,2) \"x\"";'
    inventory --csv
    [[ ${lines[1]} == *",\"'=SUM(1,2) \"\"x\"\"\","* ]]
}
