description: A short check of every part, for admission
settle: 500ms
benchmarks:
  - name: cpu-gemm
    required: true
    params: {max_steps: 80, max_time: 3s}
  - name: cpu-memory
    required: true
    params: {max_steps: 80, max_time: 1500ms}
  - name: cpu-latency
    required: true
    params: {max_steps: 80, max_time: 1500ms}
  - name: storage-io
    params: {max_time: 1s, loads: [seqread, randread, seqwrite]}
  - name: gpu-memory
    params: {max_steps: 40, pattern_passes: 1}
  - name: gpu-copy
    params: {max_steps: 20, methods: [ce]}
  - name: gpu-gemm
    params: {max_steps: 80, precisions: [bf16]}
  - name: rdma
    params: {max_steps: 30, operations: [write], sizes: [1MiB], tests: [one-way]}
  - name: nccl
    params: {max_steps: 20, operations: [allreduce]}
