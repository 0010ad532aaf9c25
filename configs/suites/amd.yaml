description: For AMD Instinct nodes, with PyTorch for ROCm, TransferBench and rccl-tests from PATH
settle: 2s
benchmarks:
  - {name: cpu-gemm, required: true}
  - {name: cpu-memory, required: true}
  - {name: cpu-latency, required: true}
  - name: torch-train
    command: [../benchmarks/torch_train.py]
    required: true
    timeout: 30m  # MIOpen compiles its kernels at their first use
    params: {models: [cnn, lstm, transformer], steps: 60, device: cuda}
  - name: transferbench
    command: [sh, -c, 'PATH=$PATH:/opt/rocm/bin; exec TransferBench p2p 256M']
    format: transferbench
  - {name: rdma}
  - {name: storage-io}
  - name: rccl-tests
    command: [sh, -c, 'PATH=$PATH:/opt/rocm/bin; exec all_reduce_perf -b 1G -e 1G -g "$FLEETVET_HIP_DEVICES"']
    format: nccl-tests
    phase: 2
