#!/usr/bin/env python3
"""Measures the import of synthetic telemetry: 1,000 nodes of 8 GPUs with 15 series each, at one-minute steps.

    tests/perf/telemetry_scale.py [build/bin/fleetvet]

It prints the CPU time and peak memory of an hour from a file and of ten hours from a pipe, the hour beside Python's
csv module, and what a day adds to the store. Every series is one that fleetvet keeps, which is the worst case.
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scale import run

START = 1772323200
GAUGES = {"GPU_TEMP": (60, 2), "POWER_USAGE": (550, 60), "SM_CLOCK": (1800, 80), "GPU_UTIL": (90, 3)}
COUNTERS = ["PCIE_REPLAY_COUNTER", "NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL", "ECC_SBE_VOL_TOTAL"]
ZEROS = [
    "XID_ERRORS",
    "ROW_REMAP_FAILURE",
    "ECC_DBE_VOL_TOTAL",
    "CORRECTABLE_REMAPPED_ROWS",
    "UNCORRECTABLE_REMAPPED_ROWS",
    "NVLINK_RECOVERY_ERROR_COUNT_TOTAL",
    "CLOCK_THROTTLE_REASONS",
    "THERMAL_VIOLATION",
]


def write_table(file, nodes, minutes):
    """Each GPU has noise of its own. All nodes have the same, which the store cannot make use of."""
    noise = random.Random(1)
    totals = [[0] * len(COUNTERS) for _ in range(8)]
    file.write(b"time,node,metric,value,gpu\n")
    for minute in range(minutes):
        rows = []
        for gpu in range(8):
            totals[gpu] = [total + noise.randrange(4) for total in totals[gpu]]
            values = {
                name: round(noise.gauss(*shape), 3 if name == "POWER_USAGE" else 0) for name, shape in GAUGES.items()
            }
            values |= dict(zip(COUNTERS, totals[gpu])) | dict.fromkeys(ZEROS, 0)
            rows += [f"{START + 60 * minute},NODE,DCGM_FI_DEV_{name},{value},{gpu}\n" for name, value in values.items()]
        block = "".join(rows).encode()
        for node in range(nodes):
            file.write(block.replace(b"NODE", b"node%04d" % node))


def import_from_pipe(program, store, nodes, minutes):
    """Returns the seconds of CPU time and the peak memory in MB."""
    command = [program, "import", "-", "--format", "telemetry", "--db", store]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with child.stdin:
        write_table(child.stdin, nodes, minutes)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    program = sys.argv[1] if len(sys.argv) > 1 else "build/bin/fleetvet"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "hour.csv").open("wb") as file:
            write_table(file, 1000, 60)
        _, memory, hour = run(
            [program, "import", folder / "hour.csv", "--format", "telemetry", "--db", folder / "1.db"]
        )
        start = time.process_time()
        with (folder / "hour.csv").open() as file:
            rows = sum(1 for _ in csv.reader(file))
        peer = time.process_time() - start
        print(f"an hour, {rows} rows: {hour:.1f} s, {hour / peer:.2f} times Python's csv module; {memory:.0f} MB")
        ten, memory = import_from_pipe(program, folder / "10.db", 1000, 600)
        print(f"ten hours from a pipe: {ten:.1f} s, {ten / hour:.1f} times the hour; {memory:.0f} MB")
        day, memory = import_from_pipe(program, folder / "24.db", 1000, 1440)
        added = (folder / "24.db").stat().st_size / 1e6
        print(f"a day from a pipe: {day:.1f} s, {day / hour:.1f} times the hour; {memory:.0f} MB; store {added:.1f} MB")
        _, memory, judged = run([program, "judge", "--db", folder / "24.db"], (3,))
        print(f"judging that day: {judged:.1f} s; {memory:.0f} MB")


if __name__ == "__main__":
    main()
