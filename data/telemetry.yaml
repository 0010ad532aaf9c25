# The series of dcgm-exporter and node_exporter that `import` knows, and what each means. Any other is passed
# over. To read one that your site names differently, add that name to its `series`.
#
#   of       gpu, port (RDMA), controller (of host memory) or node
#   kind     gauge: a level. counter: a total, whose growth counts. state: a value that stands until it changes
#   max      a value above it, or below 0, is the exporter's way of saying "unknown"
#   scale    what to multiply by
#   warn     a counter that grows by so much within `per` makes its node suspect for a day
#   fails    a state above 0 makes its node defective
#   retest   the benchmarks that confirm it, the best first
#
# The limits of GPU counters are those of gpu-limits.yaml, taken over an hour. The others are fleetvet's own
# judgement, not confirmed on hardware.

temperature: {series: [DCGM_FI_DEV_GPU_TEMP], of: gpu, kind: gauge, max: 150, means: temperature in °C}
power: {series: [DCGM_FI_DEV_POWER_USAGE], of: gpu, kind: gauge, max: 5000, means: power in W}
sm_clock: {series: [DCGM_FI_DEV_SM_CLOCK], of: gpu, kind: gauge, max: 10000, means: SM clock in MHz}
utilization: {series: [DCGM_FI_DEV_GPU_UTIL], of: gpu, kind: gauge, max: 100, means: utilisation in %}
throttle_reasons:
  {series: [DCGM_FI_DEV_CLOCK_THROTTLE_REASONS, DCGM_FI_DEV_CLOCKS_EVENT_REASONS], of: gpu, kind: gauge, max: 65535,
   means: NVML's bits for why the clocks are cut}
xid: {series: [DCGM_FI_DEV_XID_ERRORS], of: gpu, kind: state, max: 1000, means: the last Xid}

remap_failed:
  {series: [DCGM_FI_DEV_ROW_REMAP_FAILURE], of: gpu, kind: state, max: 1, means: a bad memory row that cannot be remapped,
   fails: true, fault: memory, action: replace-part, retest: [gpu-health]}
remap_pending:
  {series: [DCGM_FI_DEV_ROW_REMAP_PENDING], of: gpu, kind: state, max: 1, means: a bad memory row that waits for a reset,
   fails: true, fault: memory, action: reset-gpu, retest: [gpu-health]}
ecc_uncorrected:
  {series: [DCGM_FI_DEV_ECC_DBE_VOL_TOTAL], of: gpu, kind: state, max: 2e9,
   means: uncorrectable ECC errors since its last reset, fails: true, fault: memory, action: reset-gpu, retest: [gpu-health]}

ecc_corrected:
  {series: [DCGM_FI_DEV_ECC_SBE_VOL_TOTAL], of: gpu, kind: counter, means: corrected ECC errors,
   warn: 600, per: 1h, fault: memory, action: run-diagnostics, retest: [gpu-memory]}
remapped_rows_correctable:
  {series: [DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS], of: gpu, kind: counter, max: 2e9,
   means: memory rows remapped for correctable errors, warn: 11, per: 24h, fault: memory, action: run-diagnostics,
   retest: [gpu-memory]}
remapped_rows_uncorrectable:
  {series: [DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS], of: gpu, kind: counter, max: 2e9,
   means: memory rows remapped for uncorrectable errors, warn: 1, per: 24h, fault: memory, action: run-diagnostics,
   retest: [gpu-memory]}
pcie_replays:
  {series: [DCGM_FI_DEV_PCIE_REPLAY_COUNTER], of: gpu, kind: counter, means: PCIe replays,
   warn: 1020, per: 1h, fault: link, action: reseat, retest: [gpu-copy]}
nvlink_crc_errors:
  {series: [DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL], of: gpu, kind: counter, means: NVLink CRC errors,
   warn: 3600, per: 1h, fault: link, action: reset-gpu, retest: [nccl, gpu-copy]}
nvlink_replays:
  {series: [DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL], of: gpu, kind: counter, means: NVLink replays,
   warn: 60, per: 1h, fault: link, action: reset-gpu, retest: [nccl, gpu-copy]}
nvlink_recoveries:
  {series: [DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL], of: gpu, kind: counter, means: NVLink recoveries,
   warn: 1, per: 24h, fault: link, action: reset-gpu, retest: [nccl, gpu-copy]}
# NVML counts it in nanoseconds.
slowdown_thermal:
  {series: [DCGM_FI_DEV_THERMAL_VIOLATION], of: gpu, kind: counter, scale: 1e-9, max: 1e18, means: s of thermal slowdown,
   warn: 720, per: 1h, fault: thermal, action: check-cooling, retest: [gpu-burn, gpu-gemm]}

boot_time: {series: [node_boot_time_seconds], of: node, kind: state, max: 1e10, means: the time of the last boot}
edac_corrected:
  {series: [node_edac_correctable_errors_total], of: controller, kind: counter, means: corrected errors in host memory,
   warn: 1000, per: 24h, fault: memory, action: run-diagnostics, retest: [cpu-memory]}
edac_uncorrected:
  {series: [node_edac_uncorrectable_errors_total], of: controller, kind: counter, means: uncorrectable errors in host memory,
   warn: 1, per: 24h, fault: memory, action: run-diagnostics, retest: [cpu-memory]}

link_state:
  {series: [node_infiniband_state_id], of: port, kind: state, max: 5, means: "the port's state, where 4 is active"}
link_rate:
  {series: [node_infiniband_rate_bytes_per_second], of: port, kind: state, scale: 8e-9, means: the link's rate in Gb/s}
link_downs:
  {series: [node_infiniband_link_downed_total], of: port, kind: counter, means: losses of its link,
   warn: 3, per: 24h, fault: link, action: check-cable, retest: [rdma]}
link_recoveries:
  {series: [node_infiniband_link_error_recovery_total], of: port, kind: counter, means: recoveries of its link,
   warn: 10, per: 1h, fault: link, action: check-cable, retest: [rdma]}
link_symbol_errors:
  {series: [node_infiniband_symbol_error_total], of: port, kind: counter, means: symbol errors,
   warn: 120, per: 1h, fault: link, action: check-cable, retest: [rdma]}
link_receive_errors:
  {series: [node_infiniband_port_errors_received_total], of: port, kind: counter, means: bad packets received,
   warn: 120, per: 1h, fault: link, action: check-cable, retest: [rdma]}
