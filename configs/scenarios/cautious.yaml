# A cautious view: only a share of the faults can be found, and only shortly before they strike. A node that fails
# in a job is swapped soon, and the selector has to learn what each benchmark finds. All that names no source is our
# assumption.

duration: 30d
seeds: 10

cluster:
  nodes: 1000                  # a replayed log brings its own
  gpus_per_node: 8
  spares: 20                   # a node that is swapped out becomes one after its repair
  repair: 36h                  # also the wait when no spare is left
  swap_after_validation: 1h
  swap_after_incident: 4h

jobs:
  size_scale: 8                # the public traces are small, so each GPU of theirs becomes a node
  load: 0.9                    # the trace's arrivals, sped up or slowed to this share of the cluster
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

# A slow node makes its whole job take that much longer. Of 392 GPUs of Longhorn (hal-uw/blox-pal), five ended at
# least 1% slower in SGEMM than they began, over 9,520 GPU-days; tests/perf/slow_onsets.py counts them. With so few,
# the true rate may be a third of this one, or over twice it. We assume that a job loses as much as the benchmark, that the
# table below also says which benchmarks show it, and that it lasts until the node is repaired.
slow:
  every: 238d                  # for each node, exponential
  percent: [1.3, 1.6, 1.7, 4.8, 12.7]   # each as likely

# The validator's rates on synthetic fleets with real fleets' noise, from "Finding faults" in docs/how-it-works/figures.md.
validator:
  finds: {1: 44, 2: 79, 3: 85, 5: 98, 10: 100}   # percent found after one rerun, by percent slower; a miss is for good
  reruns: 0.094                # of healthy nodes that run the full set, those that run some of it again
  false_alarms: 0.003          # and those that are still flagged, and so taken out

validation:
  findable: 0.4
  lead: 12h
  overhead: 30s                # for each node that runs anything
  # A fault that can be found is found by at least one benchmark, each with the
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
  slow_every: 240d
  slowdown: 0.045
  incident_loss: 45m
  model: auto                  # chosen as `risk fit` does
  knows_coverage: false        # it starts by taking all benchmarks as equal
  prior_weight: 10
  trade_off: [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1]
  night_share: 0.1             # of the nodes, in the nights that a log is replayed against
