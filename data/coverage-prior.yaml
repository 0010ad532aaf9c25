# What `plan` assumes of each benchmark until the store has the site's own defects and durations.
#
# Source: the share of about 3,000 A100 nodes that each benchmark found defective, in Xiong et al., "SuperBench:
# Improving Cloud AI Infrastructure Reliability with Proactive Validation", USENIX ATC 2024. The figures are
# second-hand, from summaries of the paper. Which of its benchmarks stand for which of ours is fleetvet's choice.
#
# The overlaps are not published. We assume that, given a defective node, each row finds it whatever the others
# do. The durations are guesses for a node of eight GPUs, and the first night replaces them.

# The percentage of nodes that any benchmark found defective.
defective: 10.36

# The prior counts for as much as this many of the site's own defects.
weight: 10

# Any benchmark that is not listed, or has no `percent`: the median of the paper's twelve rows.
unknown: {percent: 0.63, duration: 2m}

benchmarks:
  rdma: {percent: 6.04, duration: 1m}                     # InfiniBand loopback
  gpu-copy: {percent: 2.03, duration: 2m}                 # host-device copy
  train-step: {percent: [1.59, 0.53, 0.33], duration: 3m} # BERT, GPT-2, GEMM with all-reduce overlap
  cpu-latency: {percent: 1.33, duration: 15s}             # CPU memory latency
  torch-train: {percent: [1.59, 0.73, 0.46], duration: 5m} # BERT, ResNet, LSTM
  gpu-convolution: {percent: 0.73, duration: 45s}         # ResNet
  gpu-attention: {percent: 0.53, duration: 45s}           # GPT-2
  nccl: {percent: 0.30, duration: 2m}                     # all-reduce over NVLink
  gpu-gemm: {percent: 0.23, duration: 1m}                 # GEMM
  cpu-gemm: {duration: 40s}
  cpu-memory: {duration: 40s}
  gpu-launch: {duration: 15s}
  gpu-memory: {duration: 95s}
  gpu-integrity: {duration: 20s}
  gpu-burn: {duration: 130s}
  gpu-stress: {duration: 130s}
  gpu-pulse: {duration: 70s}
