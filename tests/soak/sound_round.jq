# Made-up evidence of a small round in which every kind of event happens and no rule is broken: jq -nc -f this.

# Job N has the name jN, and starts at N * 100 seconds on GPU 0 of n1.
def job($n): {name: "j\($n)", job: "\($n)", task: "", attempt: 0, node: "n1", gpus: [0], time: ($n * 100), pid: $n};
def after($seconds): .time += $seconds;
def submitted($kind; $requeue): . + {event: "submit", kind: $kind, tasks: 1, runs: 1, ends: "COMPLETED", requeue: $requeue};
def checked: . + ({event: "check", hook: "prolog"}, {event: "prolog"});
def ran: (after(2) + {event: "payload", uid: (.pid % 2 + 1)}), (after(3) + {event: "check", hook: "epilog"});
def ended($state): . + {event: "record", state: $state, restarts: .attempt, nodes: "n1", began: .time};
def met($kind): "gpugate: GPU 0 \($kind)" as $reason
    | (after(-5) | . + {event: "fault", kind: $kind, began: .time, indices: [0]}), checked,
      . + {event: "verdict", hook: "prolog", verdict: "fail", stops_job: true, until: (.time + 1), culprits: [0], reason: $reason},
      after(2) + {event: "drain", reason: $reason}, (after(3) | . + {event: "repair", began: .time});

(["sbatch", "no-requeue", "srun", "salloc", "array", "multi-node", "multi-node-srun", "heterogeneous", "no-gpu", "gpu-check",
    "failing"] | to_entries[] | .value as $kind | job(.key + 1) | submitted($kind; true), checked, ran, ended("COMPLETED")),
(["bad-memory", "wrong-compute", "no-context", "wrong-data"] | to_entries[] | .value as $kind | job(.key + 20)
    | submitted("sbatch"; true), met($kind), (after(10) | .attempt = 1 | checked, ran, ended("COMPLETED"))),
(job(30) | submitted("no-requeue"; false), met("remap-failed"), ended("CANCELLED")),
(job(31) | submitted("sbatch"; true), checked, after(1) + {event: "cancel", in_prolog: true, certain: true}, ended("CANCELLED")),
(job(10) + {event: "kill", victim: "checker"}), (job(11) + {event: "kill", victim: "worker"}),
{event: "restart", began: 200, time: 201} + ({daemon: "slurmctld", signal: "TERM"}, {daemon: "n2", signal: ("TERM", "KILL")})
