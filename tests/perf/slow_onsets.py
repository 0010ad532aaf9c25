#!/usr/bin/env python3
"""How often real GPUs turned slow, and by how much: the source of `slow` in configs/scenarios/cautious.yaml.

usage: slow_onsets.py sgemm-longhorn-agg.csv
"""

import csv
import statistics
import sys
from collections import defaultdict

SMALLEST = 0.01  # the validator reports no smaller slowdown
GPUS_PER_NODE = 8
DAY_SECONDS = 86400


def main(path: str) -> None:
    runs: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with open(path, newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if int(row["ts"]) > 0:
                runs[row["uuid"]][int(row["ts"]) // DAY_SECONDS].append(float(row["perf"]))
    gpu_days = sum(max(days) - min(days) for days in runs.values())
    changes = [statistics.median(days[max(days)]) / statistics.median(days[min(days)]) - 1 for days in runs.values()]
    slower = sorted(change for change in changes if change >= SMALLEST)
    print(f"{len(runs)} GPUs, with {gpu_days} GPU-days between their first and last days")
    print(f"{len(slower)} ended slower, in percent:", ", ".join(f"{100 * change:.1f}" for change in slower))
    print(f"{sum(change <= -SMALLEST for change in changes)} ended as much faster")
    print(f"A node of {GPUS_PER_NODE} turns slow once in {gpu_days / GPUS_PER_NODE / len(slower):.0f} days")


if __name__ == "__main__":
    main(sys.argv[1])
