# Given two reports of `gpugate check`, lists where they differ: in a GPU, a status, a link class, or a figure by over 2%.
def results: .results | map({key: "\(.check) \(.gpus) \(.ranks) \(.unit)", value: {status, link, value}}) | group_by(.key)
  | map({(.[0].key): map(.value)}) | add;
def identities: .gpus | map({index, uuid, serial, pci_bus_id, name, minor, vbios, lost});
def alike($other): .status == $other.status and .link == $other.link
  and (.value == $other.value or (.value and $other.value and (.value - $other.value | fabs) <= 0.02 * .value));

(select((.[0] | identities) != (.[1] | identities)) | "the GPUs differ"),
(select(.[0].verdict != .[1].verdict or .[0].culprits != .[1].culprits) | "the verdict differs: \(map([.verdict, .culprits]))"),
(map(results) as [$first, $second] | ($first + $second | keys[]) as $key | [$first[$key] // [], $second[$key] // []]
  | select(transpose | all(.[1] as $other | .[0] | alike($other)) | not) | "\($key): \(tojson)")
