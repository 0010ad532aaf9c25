# The limits of node-health's counters, in the form of gpu-limits.yaml. Each applies to one module, socket, card
# or drive. A limit is on the growth over a run, or with `lifetime` or `since_boot`, on the total.

sources:
  edac: &edac Linux's Documentation/ABI/testing/sysfs-devices-edac, for what is counted; the limit is fleetvet's own
  aer: &aer Linux's counters of PCIe Advanced Error Reporting, for what is counted; the limit is fleetvet's own
  ours: &ours fleetvet's own judgement, not confirmed on hardware

limits:
  # Corrected errors harm no result, so they never fail. A run sees minutes of a day, and the mean sees the rest.
  - {metric: edac_corrected, what: corrected memory errors, warn: 100, per: 10m,
     fault: memory, action: run-diagnostics, source: *edac}
  - {metric: edac_corrected_per_day, what: corrected memory errors a day, since_boot: true, warn: 1000,
     fault: memory, action: run-diagnostics, source: *edac}
  # Not `reboot`, which would clear the count and leave the module in.
  - {metric: edac_uncorrected, what: uncorrectable memory errors, since_boot: true, fail: 1,
     fault: memory, action: run-diagnostics, source: *edac}
  # The kernel retires a weak page now and then, or a huge one of 2 MiB.
  - {metric: poisoned_memory, what: KiB of bad memory to take out of use, since_boot: true, warn: 4096,
     fault: memory, action: run-diagnostics, source: *ours}

  # An exception is an error that the hardware could not correct, and that the kernel has outlived.
  - {metric: machine_checks, what: machine check exceptions, fail: 1,
     fault: other, action: run-diagnostics, source: *ours}
  - {metric: machine_checks_since_boot, what: machine check exceptions, since_boot: true, warn: 1,
     fault: other, action: run-diagnostics, source: *ours}
  - {metric: corrected_machine_checks, what: interrupts for corrected errors, warn: 100, per: 10m,
     fault: other, action: run-diagnostics, source: *ours}

  # A fifth of the run, as for a GPU. The benchmarks heat the CPUs, and show for themselves if that costs speed.
  - {metric: cpu_throttle_time, what: s of thermal throttling, warn: 12, per: 1m,
     fault: thermal, action: check-cooling, source: *ours}

  # A link that changes its speed corrects a few errors.
  - {metric: aer_corrected, what: corrected PCIe errors, warn: 100, per: 1m,
     fault: link, action: reseat, source: *aer}
  - {metric: aer_nonfatal, what: uncorrectable PCIe errors, warn: 1,
     fault: link, action: reseat, source: *aer}
  - {metric: aer_fatal, what: fatal PCIe errors, fail: 1,
     fault: link, action: reseat, source: *aer}
  - {metric: aer_fatal_since_boot, what: fatal PCIe errors, since_boot: true, warn: 1,
     fault: link, action: reseat, source: *aer}

  # The drive's count covers its whole life, so only new errors are judged.
  - {metric: nvme_media_errors, what: media errors, warn: 1,
     fault: storage, action: check-storage, source: *ours}
  - {metric: nvme_wear, what: percent of its rated wear, lifetime: true, warn: 100,
     fault: storage, action: check-storage, source: *ours}
