# The sets of parameters that a benchmark names under `shares`.

# The bounds of the step rule, read by `Parameters::step_bounds`.
steps:
  min_steps: {kind: count, summary: the fewest steps kept for each metric}
  max_steps: {kind: count, summary: the most steps taken for each metric}
  max_time: {kind: duration, summary: the longest time spent on each metric}

# Read by every benchmark of GPUs.
gpus:
  busy_wait: {kind: duration, summary: how long a GPU in use is given to come free}
  stall_timeout: {kind: duration, summary: how long a GPU may make no progress}

# Read by `Pace`.
pace:
  step_time: {kind: duration, summary: launches are batched until a step takes this long}
  warm_up: {kind: duration, summary: untimed load before each metric}

# Read by `Membership`.
members:
  members: {kind: list, summary: "the nodes that take part; `scan` sets this and the next three"}
  rank: {kind: number, summary: "this node's place among the members, from 0"}
  port: {kind: count, summary: the TCP port on which rank 0 waits for the others}
  token: {kind: text, summary: the secret by which the members know each other}
  peer_wait: {kind: duration, summary: how long the members wait for each other to start}

# Read by `PairPlan`.
pairs:
  tests: {kind: list, summary: what is measured, choices: [one-way, both-ways, latency]}
  duration: {kind: duration, summary: a fixed time for each metric}
  step_time: {kind: duration, summary: the length of one step of bandwidth}
  stall_timeout: {kind: duration, summary: how long no data may arrive}

# Read by every benchmark of storage.
targets:
  targets: {kind: list, summary: "which of the suite's; by default, all that suit it"}
  max_written: {kind: size, summary: the most that is written to each target}
  stall_timeout: {kind: duration, summary: how long a target may make no progress}
  attempts: {kind: count, summary: "how often an S3 request is tried; by default 4, or 8 if it is throttled"}

# Read by `LoadProduct`.
load:
  precision: {kind: text, summary: number format, choices: [fp64, fp32, tf32, fp16, bf16, fp8, int8, fp8-fast, mxfp8, nvfp4]}
  shape: {kind: text, summary: "MxNxK, or N for a cube"}

# Read by `WorkSeed`.
seed:
  seed: {kind: number, summary: of the inputs whose results are compared between GPUs; by default the night's}
