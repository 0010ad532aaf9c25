description: Every benchmark at its full length, for the nightly job and after a repair
settle: 2s
benchmarks:
  - {name: cpu-gemm, required: true}
  - {name: cpu-memory, required: true}
  - {name: cpu-latency, required: true}
  - {name: gpu-launch}
  - {name: gpu-memory, params: {tests: [patterns, inversions, retention]}}
  - {name: gpu-copy}
  - {name: gpu-gemm}
  - {name: gpu-integrity}
  - {name: gpu-attention}
  - {name: gpu-convolution}
  - {name: rdma}
  - {name: storage-io}
  - {name: storage-checkpoint}
  - {name: storage-dataset}
  - {name: nccl, phase: 2}
  - {name: train-step, phase: 2}
  - {name: gpu-burn, phase: 2}
