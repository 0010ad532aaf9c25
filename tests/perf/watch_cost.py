#!/usr/bin/env python3
"""The time and peak memory of `fleetvet watch`, on an imitated node with the stand-in NVML.

usage: watch_cost.py BUILD_FOLDER [POLICY]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 40
GPUS = PORTS = 8


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def lay_out(root):
    write(root / "proc/uptime", "100000.00 1.00\n")
    write(root / "proc/sys/kernel/random/boot_id", "boot\n")
    for gpu in range(GPUS):
        for name, value in ("vendor", "0x10de"), ("class", "0x030200"), ("device", "0x2330"):
            write(root / f"sys/bus/pci/devices/0000:{0x10 + 8 * gpu:02x}:00.0" / name, value)
    for card in range(PORTS):
        port = root / f"sys/class/infiniband/mlx5_{card}/ports/1"
        write(port / "state", "4: ACTIVE")
        write(port / "rate", "400 Gb/sec (4X NDR)")
        for counter in "symbol_error", "port_rcv_errors", "link_downed":
            write(port / "counters" / counter, "3")


def write_log(root, size_bytes, xids):
    (root / "dev").mkdir(exist_ok=True)
    with open(root / "dev/kmsg", "w") as log:
        for number in range(xids):
            log.write(f"4,{number},{number},-;NVRM: Xid (PCI:0000:18:00): 31, pid=7, name=python, MMU Fault\n")
        while log.tell() < size_bytes:
            log.write("6,1,9000000,-;cni0: port 4(veth1a2b3c4d) entered forwarding state\n" * 100)


def measure(command, environment):
    """The median times, and the largest process. GNU time starts it, since a child of ours would inherit our size."""
    times, cpu_times, peaks = [], [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        ended = subprocess.run(["time", "-f", "%U %S %M", *command], env=environment, capture_output=True, text=True)
        times.append(1000 * (time.perf_counter() - start))
        if ended.returncode != 0:
            sys.exit(ended.stdout + ended.stderr)
        user, system, kibibytes = map(float, ended.stderr.split()[-3:])
        cpu_times.append(1000 * (user + system))
        peaks.append(kibibytes * 1024 / 1e6)
    return f"{statistics.median(times):.0f} ms, {statistics.median(cpu_times):.0f} ms of CPU, {max(peaks):.1f} MB"


def main():
    build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "root")
        lay_out(root)
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "FLEETVET_ROOT": str(root),
            "FLEETVET_LOCK": f"{folder}/lock",
            "LD_LIBRARY_PATH": str(build / "tests/gpu_standin/lib"),
        }
        watch = [build / "bin/fleetvet", "watch"]
        write_log(root, 1 << 18, 0)
        print("a log of 256 KiB:", measure(watch, environment))
        for policy in sys.argv[2:]:
            print(f"with a policy of {os.path.getsize(policy) / 1e6:.1f} MB:", end=" ")
            print(measure([*watch, "--policy", policy], environment))
        write_log(root, 1 << 25, 10_000)
        print("a log of 32 MiB with 10,000 Xids of an application:", measure(watch, environment))
        print("the NVML worker alone:", measure([build / "libexec/fleetvet/fleetvet-nvml", "gpu-watch"], environment))


if __name__ == "__main__":
    main()
