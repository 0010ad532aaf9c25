#!/usr/bin/env python3
"""Gives each reader a synthetic input and one ten times as large, and prints the ratio of their CPU times.

    tests/perf/tenfold.py [build/bin/fleetvet]

The time that the program takes on the smallest input of the same kind is taken off both.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SEEDS = Path(__file__).resolve().parent.parent / "fuzz/inputs"
RECORD = {"benchmark": "b", "metric": "m", "better": "higher"}
IMPORT = ["import", "input"]
TOOL = [*IMPORT, "--set", "node=n"]
LISTED = ["scan", "--dry-run", "--mode", "groups"]


def lines(count, line, header=""):
    return header + "".join(line(i) + "\n" for i in range(count))


def table(count):
    return lines(
        count, lambda i: f"n{i // 100},b,m{i % 100},higher,{i * 7919 % 99991}", "node,benchmark,metric,better,value\n"
    )


def incident(i):
    return f"n{i % 1000},{1700000000 + 100 * i},{1700000050 + 100 * i},GPU"


def rules(count):
    rule = "    r{0}: {{function: value, criteria: 'lambda x: x < {0}', metrics: ['b/m{0}']}}"
    return lines(count, rule.format, "superbench:\n  rules:\n")


def copies(name):
    return lambda count: (SEEDS / name).read_text() * count


# What grows, its smaller size, the text of that size, and the command.
CASES = [
    ("Rows of a table", 100_000, table, IMPORT),
    ("The same, gzipped", 100_000, lambda n: gzip.compress(table(n).encode(), 1), IMPORT),
    ("Records", 30_000, lambda n: lines(n, lambda i: json.dumps({"node": f"n{i}", **RECORD, "values": [i]})), IMPORT),
    ("Values in a record", 390_000, lambda n: json.dumps({"node": "n", **RECORD, "values": list(range(n))}), IMPORT),
    ("Keys of a summary", 20_000, lambda n: json.dumps({"node": "n", **{f"b/m{i}_bw": i for i in range(n)}}), IMPORT),
    ("Runs of nccl-tests", 1000, copies("nccl-tests/seed-log"), TOOL),
    ("Runs of perftest", 3000, copies("perftest/seed-log"), TOOL),
    ("Runs of nvbandwidth", 1000, copies("nvbandwidth/seed-log"), TOOL),
    ("Runs of DCGM", 1000, copies("dcgm/seed-json"), TOOL),
    ("Runs of fio", 1000, copies("fio/seed-json"), TOOL),
    ("Incidents", 30_000, lambda n: lines(n, incident, "node,start,end,category\n"), IMPORT),
    ("Names of a host list", 90_000, lambda n: f"n[1-{n}]", [*LISTED, "--nodes", "@input"]),
    (
        "Hosts of a topology",
        20_000,
        lambda n: lines(n, lambda i: f"n{i},p{i // 512},r{i // 16}"),
        [*LISTED, "--topology", "input"],
    ),
    ("Keys of YAML", 9000, lambda n: lines(n, "  b/m{}: lower".format, "directions:\n"), ["list", "--config", "input"]),
    ("Rules", 1000, rules, ["judge", "--rules", "input"]),
]


def cpu_seconds(program, folder, content, command):
    (folder / "input").write_bytes(content if isinstance(content, bytes) else content.encode())
    times = []
    for _ in range(3):
        (folder / "s.db").unlink(missing_ok=True)
        if command[0] == "judge":
            subprocess.run(
                [program, "import", "-", "--db", "s.db"],
                input=table(8),
                text=True,
                cwd=folder,
                check=True,
                capture_output=True,
            )
        with (folder / "errors").open("w") as errors:
            child = subprocess.Popen(
                [program, *command, "--db", "s.db"], cwd=folder, stdout=subprocess.DEVNULL, stderr=errors
            )
        _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
            sys.exit(f"{command} failed: {(folder / 'errors').read_text()}")
        times.append(usage.ru_utime + usage.ru_stime)
    return min(times)


def main():
    program = Path(sys.argv[1] if len(sys.argv) > 1 else "build/bin/fleetvet").resolve()
    with tempfile.TemporaryDirectory() as folder:
        for name, size, text, command in CASES:
            idle, small, large = (cpu_seconds(program, Path(folder), text(n), command) for n in (4, size, 10 * size))
            print(
                f"{name:22} {10 * size:>9,} in {large:5.2f} s: {(large - idle) / (small - idle):4.1f} times a tenth",
                flush=True,
            )


if __name__ == "__main__":
    main()
