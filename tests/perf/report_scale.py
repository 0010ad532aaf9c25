#!/usr/bin/env python3
"""Writes reports of 10,000 synthetic nodes, and opens them in headless Chromium beside the demo's.

    tests/perf/report_scale.py [build/bin/fleetvet] [FOLDER-TO-KEEP]

A node has 24 benchmarks on 4 devices, in racks of 16, over 4 runs. The fleets differ in how many nodes have findings.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "rigs/report"))
from browser import Browser  # noqa: E402

NODES, BENCHMARKS, DEVICES, RUNS, ROUNDS = 10_000, 24, 4, 4, 3


def build_store(program, folder, name, every):
    """One node in `every` has a device that became slow on 4 benchmarks, in the last run or the one before."""
    store = folder / f"{name}.db"
    random_source = random.Random(1)
    noise = [random_source.gauss(1, 0.004) for _ in range(10_007)]
    names = [(f"bench{b}/copy_256MiB_bw:{d}", b, d) for b in range(BENCHMARKS) for d in range(DEVICES)]
    for run in range(RUNS):
        with (folder / "run.jsonl").open("w") as file:
            for node in range(NODES):
                row = {"node": f"node{node:05}"}
                case = node // every
                faulty = node % every == 0 and run >= RUNS - 1 - case % 5 % 2
                for i, (key, benchmark, device) in enumerate(names):
                    slow = faulty and benchmark % 6 == case % 6 and device == case // 6 % DEVICES
                    value = (100 + 30 * benchmark) * noise[(node * 97 + i * 31) % 10_007] * (0.8 if slow else 1)
                    row[key] = round(value * (1 + (noise[(node * 13 + i * 7 + run * 911) % 10_007] - 1) / 3), 3)
                file.write(json.dumps(row) + "\n")
        call(program, "import", folder / "run.jsonl", "--set", f"time=2026-03-0{run + 1}", "--db", store)
    call(program, "learn", "--db", store)
    return store


def call(*command):
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        sys.exit(f"{command} failed: {result.stderr}")
    return time.perf_counter() - start, result.stdout


def time_view(browser, address):
    start = time.perf_counter()
    browser.go(address)
    return time.perf_counter() - start


def measure(program, folder):
    racks = folder / "racks.csv"
    racks.write_text("host,rack\n" + "".join(f"node{node:05},rack{node // 16}\n" for node in range(NODES)))
    took, _ = call(program, "demo", "--dir", folder / "demo")
    print(f"demo: {took:.1f} s")
    reports = {"demo": folder / "demo/report.html"}
    for name, every in (("few", 50), ("all", 1)):
        store = build_store(program, folder, name, every)
        reports[name] = folder / f"{name}.html"
        judging, _ = call(program, "judge", "--json", "--db", store, "--topology", racks)
        took, text = call(program, "report", "--json", "--db", store, "--topology", racks, "--out", reports[name])
        print(
            f"{name}: {NODES - json.loads(text)['healthy']} nodes have findings; "
            f"report {took:.1f} s, judge {judging:.1f} s"
        )
    browser = Browser(folder / "profile")
    rounds = [{name: browser.open(path) for name, path in reports.items()} for _ in range(ROUNDS)]
    seconds = {name: statistics.median(one[name] for one in rounds) for name in reports}
    for name, path in reports.items():
        browser.open(path)
        slowest = max(
            time_view(browser, view) for view in ("heat", "nodes", "nodes/rack7", "risk", "plan", "node/node05000")
        )
        print(
            f"{name}: {path.stat().st_size / 1e6:.1f} MB opens in {seconds[name]:.2f} s, "
            f"{seconds[name] / seconds['demo']:.1f} times the demo's; its slowest view takes {slowest:.2f} s"
        )
    browser.close()
    if browser.problems:
        sys.exit(f"the page reported {browser.problems}")


def main():
    program = sys.argv[1] if len(sys.argv) > 1 else "build/bin/fleetvet"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else scratch)
        folder.mkdir(exist_ok=True)
        measure(program, folder)


if __name__ == "__main__":
    main()
