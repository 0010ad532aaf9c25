"""Counts how often gpu-integrity catches one SM's wrong mantissa bit, staged on the stand-ins.

    python3 tests/perf/staged_corruption.py build [TRIALS]

The fault flips the lowest bit of one result of one thread in a launch. Each trial has another night's seed.
"""

import json
import os
import subprocess
import sys
from pathlib import Path


def outcomes(build, seed, fault, parameters):
    settings = f"gpus=1 multiprocessors=3 {fault}"
    environment = os.environ | {"LD_LIBRARY_PATH": str(build / "tests/gpu_standin/lib"), "GPU_STANDIN": settings}
    command = [build / "libexec/fleetvet/fleetvet-gpu", "gpu-integrity", f"seed={seed}", "rounds=1", *parameters]
    lines = subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def main():
    build = Path(sys.argv[1]).resolve()
    trials = int(sys.argv[2]) if len(sys.argv) > 2 else 100
    for name, fault, parameters in (
        ("constant, in each unit", "bad_sm=1", ["launches=1"]),
        ("once in a thousand launches, in fp32", "bad_sm=1 bad_sm_once_in=1000", ["units=fp32"]),
        ("no fault", "", ["launches=20"]),
    ):
        records = [record for seed in range(trials) for record in outcomes(build, seed, fault, parameters)]
        failed = [record for record in records if record["outcome"] != "ok"]
        named = sum("SM 1 gave" in record["detail"] for record in failed)
        print(f"{name}: {len(failed)} of {len(records)} flagged, {named} with the right SM", flush=True)


if __name__ == "__main__":
    main()
