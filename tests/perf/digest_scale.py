#!/usr/bin/env python3
"""Measures what the vote on digests adds to the CPU time of `judge`, on synthetic results.

tests/perf/digest_scale.py [build/bin/fleetvet]
"""

import json
import random
import statistics
import sys
import tempfile
from pathlib import Path

from scale import run

NODES, METRICS, NIGHTS, ROUNDS = 500, 12, 10, 7


def write_nights(path, with_digests):
    noise = random.Random(1)
    with path.open("w") as file:
        for night in range(NIGHTS):
            for i in range(NODES * METRICS * 8):
                node, metric, device = i // (METRICS * 8), i // 8 % METRICS, i % 8
                record = {"node": f"n{node}", "time": 1735689600 + night * 86400, "benchmark": "b", "better": "higher"}
                record |= {"metric": f"m{metric}", "device": f"gpu{device}", "values": [round(noise.gauss(700, 2), 2)]}
                if with_digests:
                    record |= {"digest": f"{night:08x}{metric:08x}", "digest_of": f"seed={night}"}
                print(json.dumps(record), file=file)


def main():
    program = sys.argv[1] if len(sys.argv) > 1 else "build/bin/fleetvet"
    with tempfile.TemporaryDirectory() as name:
        stores = [Path(name) / "without.db", Path(name) / "with.db"]
        for with_digests, store in enumerate(stores):
            write_nights(Path(name) / "in.jsonl", with_digests)
            run([program, "import", Path(name) / "in.jsonl", "--db", store])
            run([program, "learn", "--db", store])
        rounds = [[run([program, "judge", "--db", store], (0, 1, 3))[2] for store in stores] for _ in range(ROUNDS)]
        for number, store in enumerate(stores):
            seconds = statistics.median(one[number] for one in rounds)
            print(
                f"{store.stem} digests: judge takes {seconds:.2f} s, and the store {store.stat().st_size / 1e6:.0f} MB"
            )


if __name__ == "__main__":
    main()
