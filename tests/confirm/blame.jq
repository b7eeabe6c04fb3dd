# From a report: floors that its healthy GPUs must miss, and whom gpugate must then blame.
include "common";

def just_above: map(.value) | max * 1.1 | figure;

# Two GPUs on a fast link, and a third that both reach only slowly, look like a node with one slow GPU.
def odd_one_out: . as $pairs | first(
  (sort_by(-.value)[]) as $fast | ([$pairs[].gpus[]] | unique - $fast.gpus)[] as $third
  | [$pairs[] | select(.gpus - $fast.gpus == [$third])] as $slow
  | select(($slow | length) == 2 and ($slow | just_above) * 1.3 < $fast.value)
  | {gpus: ($fast.gpus + [$third] | sort), floors: [{min_busbw: ($slow | just_above)}], misses: 2, culprits: [$third]});

def plans: (of("pairs") | map(select(.status == "pass"))) as $pairs | ([$pairs[].gpus[]] | unique) as $gpus
  | if $pairs == [] then {} else {
    "blame-link": ($pairs[-1:] | {gpus: .[0].gpus, floors: [{min_busbw: just_above}], misses: 1, culprits: .[0].gpus}),
    "blame-node": (
      if ($pairs | length) < 3 or ($pairs | length) != ($gpus | length * (length - 1) / 2)
      then {why_not: "needs three GPUs or more, all of whose pairs pass"}
      else {gpus: $gpus, floors: ($pairs | group_by(.link) | map({link: .[0].link, min_busbw: just_above})),
            misses: ($pairs | length), culprits: []} end),
    "blame-gpu": (($pairs | odd_one_out) // {why_not: "needs links of two speeds, for a floor to single out a healthy GPU"})
  } end;
