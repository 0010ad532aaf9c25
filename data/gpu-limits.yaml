# The limits of gpu-health's counters. A GPU that reaches `warn` is suspect, and one that reaches `fail` is
# defective. A limit is on the counter's growth over a run, or with `lifetime`, on its total.
#
# `per` makes it a rate: a run of three times that period is allowed three times as much, and a run that is
# shorter than the period is allowed the whole of it. With no `per`, the length of the run does not matter.
# Of two entries for one metric, the milder comes first.

sources:
  dcgm: &dcgm NVIDIA's DCGM, github.com/NVIDIA/DCGM, modules/health/DcgmHealthWatch.cpp and DcgmGPUHardwareLimits.h
  dcgm-rows: &dcgm-rows DCGM 4.6's health watch, known only at second hand
  superbench: &superbench >-
    Xiong et al., SuperBench, USENIX ATC 2024, at second hand: 83% of the nodes with over 10 such rows had
    slowed, against 6% of those with 1 to 10
  ours: &ours fleetvet's own judgement, not confirmed on hardware

limits:
  # Sound memory corrects an error now and then. Bad HBM corrects thousands a second under load.
  - {metric: ecc_corrected, what: corrected ECC errors, warn: 100, per: 10m,
     fault: memory, action: run-diagnostics, source: *ours}
  - {metric: ecc_corrected, what: corrected ECC errors, fail: 1000, per: 1000s,
     fault: memory, action: reset-gpu, source: *ours}
  - {metric: remapped_rows, what: memory rows remapped, warn: 1,
     fault: memory, action: run-diagnostics, source: *ours}
  - {metric: remapped_rows_correctable, what: memory rows remapped for correctable errors, lifetime: true, warn: 11,
     fault: memory, action: run-diagnostics, source: *superbench}
  - {metric: remapped_rows_uncorrectable, what: memory rows remapped for uncorrectable errors, lifetime: true,
     fail: 512, fault: memory, action: replace-part, source: *dcgm-rows}
  - {metric: retired_pages, what: memory pages retired, lifetime: true, fail: 63,
     fault: memory, action: replace-part, source: *dcgm}

  # AMD's. The driver has a threshold of its own for all bad pages, and logs when a GPU reaches it.
  - {metric: bad_pages, what: new bad pages, warn: 1,
     fault: memory, action: run-diagnostics, source: *ours}
  - {metric: ecc_deferred, what: deferred ECC errors, warn: 1,
     fault: memory, action: run-diagnostics, source: *ours}
  - {metric: xgmi_corrected, what: corrected xGMI errors, warn: 60, per: 1m,
     fault: link, action: run-diagnostics, source: *ours}

  # `per_lane` has what each lane is allowed, from generation 1 up: 31 a minute on 16 lanes of generation 5.
  # `warn` is for a link that is not known.
  - {metric: pcie_replays, what: PCIe replays, warn: 32, per: 1m, per_lane: [0.15, 0.3, 0.48, 0.96, 1.92, 3.84],
     fault: link, action: reseat, source: *dcgm}

  # DCGM warns of the first CRC error, which the link mends by itself. It counts over one minute.
  - {metric: nvlink_crc_errors, what: NVLink CRC errors, warn: 60, per: 1m,
     fault: link, action: reset-gpu, source: *ours}
  - {metric: nvlink_crc_errors, what: NVLink CRC errors, fail: 100, per: 1s,
     fault: link, action: reset-gpu, source: *dcgm}
  - {metric: nvlink_replays, what: NVLink replays, fail: 1, per: 1m,
     fault: link, action: reset-gpu, source: *dcgm}
  - {metric: nvlink_recoveries, what: NVLink recoveries, fail: 1,
     fault: link, action: reset-gpu, source: *dcgm}

  # In seconds. Healthy GB200s have shown seven seconds of software slowdown, and every GPU meets its power cap.
  - {metric: sw_thermal_slowdown_time, what: s of thermal slowdown, warn: 12, per: 1m,
     fault: thermal, action: check-cooling, source: *ours}
  - {metric: hw_thermal_slowdown_time, what: s of hardware thermal slowdown, warn: 1,
     fault: thermal, action: check-cooling, source: *ours}
  - {metric: hw_thermal_slowdown_time, what: s of hardware thermal slowdown, fail: 12, per: 1m,
     fault: thermal, action: check-cooling, source: *ours}
  - {metric: power_brake_time, what: s under the power brake, warn: 1,
     fault: power, action: check-power, source: *ours}
  - {metric: power_brake_time, what: s under the power brake, fail: 12, per: 1m,
     fault: power, action: check-power, source: *ours}
