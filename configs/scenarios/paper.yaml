# The premise of the SuperBench paper (USENIX ATC 2024): the full set finds every incident that would strike the
# coming job. The paper's traces are private and its full text was not at hand. The repair and swap times are its
# own as we recall them, and all that names no source is our assumption.

duration: 30d
seeds: 10

cluster:
  nodes: 1000                  # a replayed log brings its own
  gpus_per_node: 8
  spares: 20                   # a node that is swapped out becomes one after its repair
  repair: 36h                  # also the wait when no spare is left
  swap_after_validation: 1h
  swap_after_incident: 36h     # the fault has to be hunted down first, so a spare gains nothing

jobs:
  size_scale: 8                # the public traces are small, so each GPU of theirs becomes a node
  load: saturated              # a job is always waiting
  checkpoint: 1h               # writing one is free
  restart: 15m
  synthetic:                   # only without --jobs: a rough likeness of the public traces
    median: 2h
    spread: 1.4                # of the logarithm of the duration
    gpus: {1: 75, 2: 1, 4: 3, 8: 18, 16: 1, 32: 2}   # percent of the jobs

# Without --incidents they are drawn. These are maximum-likelihood fits to the first 174 days of the
# InfiniteHBD trace (stepfun-ai/InfiniteHBD-Trace; 400 nodes). Nodes fail apart from each other and from their load.
incidents:
  history: 174d                # the selector has seen this much at the start
  first: 359d                  # the mean time to a node's first, exponential
  after_repair: {shape: 0.28, scale: 171d}   # Weibull; a node that validation caught starts it anew too

validation:
  findable: 1
  lead: job                    # any fault that would strike before the job ends
  overhead: 30s                # for each node that runs anything
  # No healthy node is ever flagged. A fault that can be found is found by at least one benchmark, each with the
  # chance percent / defective. Those are the paper's figures, second-hand; the durations are guesses.
  defective: 10.36
  benchmarks:
    ib-loopback: {percent: 6.04, duration: 2m}
    host-device-copy: {percent: 2.03, duration: 2m}
    bert: {percent: 1.59, duration: 5m}
    cpu-latency: {percent: 1.33, duration: 2m}
    allreduce-ib: {percent: 1.10, duration: 2m}
    resnet: {percent: 0.73, duration: 5m}
    gpt2: {percent: 0.53, duration: 5m}
    lstm: {percent: 0.46, duration: 5m}
    densenet: {percent: 0.40, duration: 5m}
    gemm-overlap: {percent: 0.33, duration: 2m}
    allreduce-nvlink: {percent: 0.30, duration: 2m}
    gemm: {percent: 0.23, duration: 2m}

periodic: 24h

selector:                      # the threshold, the ages and the shares are the product's defaults
  threshold: 0.01
  max_age: 30d
  lead: 7d
  random_share: 0.05
  model: auto                  # chosen as `risk fit` does
  knows_coverage: true         # its prior is the table above
  prior_weight: 10
  trade_off: [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1]
  night_share: 0.1             # of the nodes, in the nights that a log is replayed against
