#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats sets $stderr

load ../helpers
bats_require_minimum_version 1.5.0

# visit NODE SCENARIO...: one check in each scenario, then the node's export.
visit() {
    local scenario
    for scenario in "${@:2}"; do
        echo "gpus = 3; node = ${1#n}; $scenario" >"$BATS_FILE_TMPDIR/scenario.conf"
        SLURMD_NODENAME=$1 "$TOP/tools/simulate" "$BATS_FILE_TMPDIR/scenario.conf" gpugate check --config "$EXPORTS.conf" >/dev/null || (($? == 1))
    done
    SLURMD_NODENAME=$1 gpugate history --config "$EXPORTS.conf" --export >"$EXPORTS/$1.jsonl"
}

setup_file() {
    export EXPORTS=$BATS_FILE_TMPDIR/exports
    mkdir "$EXPORTS"
    echo "state_dir = \"$BATS_FILE_TMPDIR/%n\";" >"$EXPORTS.conf"
    local remap='readings = ( { gpus = [0]; remap_pending = true; } );'
    visit n1 "" "$remap" ""
    visit n2 'faults = ( { kind = "slow"; gpus = [2]; factor = 0.7; } );'
    visit n3 "" 'readings = ( { gpus = [0]; serial = "1650000000100"; remap_pending = true; } );'
}

fleet() { run --separate-stderr gpugate fleet "$@"; }

@test "fleet finds the outlier, the repeat offender and the GPU that moved" {
    fleet --json "$EXPORTS"
    expect '.input.runs == 6 and .gpus == 9 and [.nodes[].verdict] == ["pass", "pass", "fail"]'
    expect '[.outliers[] | select(.serial) | [.node, .serial]] == [["n2", "1650000000202"]]'
    expect '[.repeat_offenders[] | [.serial, .faults, .nodes]] == [["1650000000100", 2, ["n1", "n3"]]]'
    expect '[.moved[] | [.serial, .stays[].node]] == [["1650000000100", "n1", "n3"]]'
    fleet "$EXPORTS"/*
    [[ $status == 0 && $output =~ Outliers.*1650000000202.*70%.*"Repeat offenders".*n1,n3.*"GPUs that moved".*1650000000100 ]]
    fleet --since 2999-01-01 "$EXPORTS"
    [[ $status == 2 && $output$stderr == *"no run since 2999-01-01"* ]]
}

@test "the output of clush, pdsh and dshbak gives the same as the files" {
    local expected node
    expected=$(gpugate fleet --json "$EXPORTS")
    for node in n1 n2 n3; do sed "s/^/$node: /; s/$/\r/" "$EXPORTS/$node.jsonl"; done | sort -k 3 >"$BATS_TEST_TMPDIR/clush"
    [ "$(gpugate fleet --json - <"$BATS_TEST_TMPDIR/clush")" = "$expected" ]
    for node in n1 n2 n3; do printf -- '---------------\n%s\n---------------\n%s\n' $node "$(<"$EXPORTS/$node.jsonl")"; done >"$BATS_TEST_TMPDIR/folded"
    [ "$(gpugate fleet --json "$BATS_TEST_TMPDIR/folded")" = "$expected" ]
}

@test "a truncated or duplicated export is reported by line, and merged once" {
    cd "$BATS_TEST_TMPDIR"
    {
        cat "$EXPORTS"/n1.jsonl{,}
        echo "n9: ssh: connect to host n9: No route to host"
        head -c -200 "$EXPORTS/n3.jsonl"
    } >merged
    fleet --json merged "$EXPORTS/n3.jsonl"
    [ "$status" = 0 ]
    said "merged:4-6: duplicate"
    said "merged:7: not a run: n9: ssh"
    said "merged:9: truncated"
    said "n3.jsonl:1: duplicate"
    expect '.input | .runs == 5 and .duplicates == 4 and .unreadable == 2 and (.left_out | length == 4)'
    expect '[.nodes[].runs] == [3, 2]'
}

@test "no file, an absent one, or one with no run is an error" {
    fleet
    [ "$status" = 2 ]
    said "name the exports"
    fleet "$EXPORTS" /nowhere
    [ "$status" = 2 ]
    said "cannot read /nowhere"
    head -c 9000000 /dev/zero >"$BATS_TEST_TMPDIR/zeros"
    fleet "$BATS_TEST_TMPDIR/zeros"
    [ "$status" = 2 ]
    said "zeros:1: the line is longer"
    said "there is no run in"
    fleet --html "$BATS_TEST_TMPDIR" "$EXPORTS"
    said "is not a plain file"
}

@test "the page has heat maps and trends, loads nothing, and shows a node's text as text" {
    cd "$BATS_TEST_TMPDIR"
    jq -c --arg bad $'<img src=x>"\e[2J' '.node += $bad | .reason += $bad | .driver += $bad |
        (.gpus[] | .name, .serial) += $bad | (.figures[] | .link) += $bad' "$EXPORTS"/* >hostile
    echo '<img src=x>' >>hostile
    fleet --html page.html hostile
    [[ $status == 0 && $output == *"<img"* && $output != *$'\e'* ]]
    [ "$(grep -o 'class="map"' page.html | wc -l)" = 3 ]
    grep -q '<td class="s2" title="70% of the median">296</td>' page.html
    grep -q '<polyline' page.html
    grep -q 'n2&#60;img src=x&#62;&#34;' page.html
    run grep -E '<(img|script|link)|href=|url\(' page.html
    [ "$status" = 1 ]
}
