description: Loads that try a node's cooling, shared uplinks and power supplies, for a delivery or a suspect node
settle: 2s
benchmarks:
  - {name: gpu-stress}
  - {name: gpu-pulse, phase: 2}
