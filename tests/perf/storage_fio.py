#!/usr/bin/env python3
"""storage-io beside fio with the same settings, in alternating runs on one folder.

    tests/perf/storage_fio.py FOLDER [--rounds 5] [--seconds 2] [--loads seqread,randread]

Both use io_uring with O_DIRECT on files that are written out first, with buffers in huge pages.
It needs the package fio.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

WORKER = Path(__file__).resolve().parents[2] / "build/libexec/fleetvet/fleetvet-storage"
JOBS = 4
FILE_MIB = 64

# Each load as fio names it, with storage-io's default block and depth.
LOADS = {
    "seqread": ("read", "1M", 8),
    "randread": ("randread", "4k", 32),
    "seqwrite": ("write", "1M", 8),
    "randwrite": ("randwrite", "4k", 32),
    "mixed": ("randrw", "4k", 32),
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def ours(folder: Path, load: str, seconds: float) -> float:
    """The mean of all steps, since fio gives a mean over its whole run."""
    shape = [f"jobs={JOBS}", f"size={JOBS * FILE_MIB}MiB", f"loads={load}", "max_written=1TiB"]
    length = [f"max_time={seconds}s", "min_steps=100000", "max_steps=100000"]
    records = [
        json.loads(line)
        for line in output_of(WORKER, "storage-io", f"dir={folder}", *shape, *length).splitlines()
        if line
    ]
    rates = [one["values"] for one in records if one.get("metric", "").endswith("MiB_iops")]
    if not rates:
        raise SystemExit(f"storage-io did not use io_uring with O_DIRECT: {records[0].get('detail')}")
    return statistics.fmean(rates[0])


def fio(folder: Path, load: str, seconds: float) -> float:
    pattern, block, depth = LOADS[load]
    shape = [f"--numjobs={JOBS}", f"--size={FILE_MIB}M", f"--rw={pattern}", f"--bs={block}", f"--iodepth={depth}"]
    method = ["--ioengine=io_uring", "--direct=1", "--thread", "--overwrite=1", "--norandommap", "--rwmixread=70"]
    # In small pages a request of 1 MiB can have more segments than the device takes, which slows fio severalfold.
    huge_pages = ["env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"]
    method.append("--iomem_align=2097152")
    length = ["--time_based", "--ramp_time=100ms", f"--runtime={round(seconds * 1000)}ms"]
    with tempfile.TemporaryDirectory(dir=folder) as own:
        text = output_of(
            *huge_pages,
            "fio",
            "--name=peer",
            f"--directory={own}",
            *shape,
            *method,
            *length,
            "--group_reporting",
            "--output-format=json",
        )
    job = json.loads(text)["jobs"][0]
    return float(job["read"]["iops"] + job["write"]["iops"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--loads", default=",".join(LOADS))
    options = parser.parse_args()
    for load in options.loads.split(","):
        rates: dict[str, list[float]] = {"ours": [], "fio": []}
        for number in range(options.rounds):
            for measure in (ours, fio) if number % 2 == 0 else (fio, ours):
                rates[measure.__name__].append(measure(options.folder.resolve(), load, options.seconds))
        own, peer = (statistics.median(values) for values in rates.values())
        ranges = ", ".join(f"{name} {min(values):.0f} to {max(values):.0f}" for name, values in rates.items())
        print(f"{load}: {100 * own / peer:.0f}% of fio ({own:.0f} against {peer:.0f} IOPS; {ranges})", flush=True)


if __name__ == "__main__":
    main()
