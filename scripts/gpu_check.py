"""Tries fleetvet's GPU code on a real GPU, in under eight minutes and with no network.

It runs every GPU benchmark, compares our figures with PyTorch's on the same GPU,
and runs our kernels under compute-sanitizer. The exit status is 0 if all was checked and met its target,
1 if something failed or missed, 2 for bad usage, and 3 if something could not be checked.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parent
BUDGET_SECONDS = 460
SHARE_OF_PYTORCH = 0.98
REPEATABILITY = 0.99

GPU_WORKER = "libexec/fleetvet/fleetvet-gpu"
NEEDED_PROGRAMS = ("bin/fleetvet", "libexec/fleetvet/fleetvet-reaper", "libexec/fleetvet/fleetvet-nvml", GPU_WORKER)
CUDNN_WORKER = "libexec/fleetvet/fleetvet-cudnn"
OTHER_WORKERS = {
    "gpu-attention": CUDNN_WORKER,
    "gpu-convolution": CUDNN_WORKER,
    "train-step": "libexec/fleetvet/fleetvet-nccl",
}
# They read the health of the rest of the node, around every run.
HEALTH_WORKERS = ("libexec/fleetvet/fleetvet-network", "libexec/fleetvet/fleetvet-sensors")
PROGRAMS = {*NEEDED_PROGRAMS, *OTHER_WORKERS.values(), *HEALTH_WORKERS}
# The other machine's own must be used: its CUDA matches its driver, and its C and C++ runtimes its CUDA.
NOT_BUNDLED = re.compile(r"lib(cudart|cublasLt|nccl|c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so")

SUITE: dict[str, dict[str, object]] = {
    "gpu-launch": {},
    "gpu-memory": {"tests": ["patterns", "inversions", "retention"], "pattern_passes": 1, "retention": "1s"},
    "gpu-copy": {},
    "gpu-gemm": {"max_time": "1s"},
    "gpu-integrity": {},
    "gpu-attention": {"max_steps": 5},
    "gpu-convolution": {"max_steps": 5},
    "nccl": {"min_gpus": 1, "max_steps": 20},
    "train-step": {"max_steps": 10, "warm_up": "10ms"},
    "gpu-burn": {"duration": "20s", "steps": 20},
    "gpu-stress": {"duration": "6s", "steps": 12},
    "gpu-pulse": {"duration": "4s", "periods": ["20ms", "1s"]},
}
COMPARED = (
    "gpu-gemm max_time=2s",
    "gpu-memory pattern_share=0.01 pattern_passes=1",
    "gpu-copy links=host methods=ce",
    "gpu-attention shapes=b4h32s2048d128 masks=causal max_time=1s",
    "gpu-convolution shapes=n256h28c256k256r3s2 max_time=1s",
    "train-step models=llama-7b forms=compute,decode attention=fused max_time=1s",
)
# The sizes are no whole number of blocks, so that each kernel's last, partial block is checked.
BRIEFLY = "min_steps=2 max_steps=2 warm_up=0s step_time=0s"
SANITIZED = (
    ("memcheck", f"gpu-memory size=1025KiB tests=inversions pattern_share=0.001 pattern_passes=1 {BRIEFLY}"),
    ("memcheck", f"gpu-gemm shapes=272x144x544 {BRIEFLY}"),
    ("memcheck", f"gpu-copy size=1025KiB links=host {BRIEFLY}"),
    ("racecheck", "gpu-integrity launches=1 rounds=20"),
    ("memcheck", "gpu-launch min_steps=2 max_steps=2"),
    ("memcheck", f"gpu-attention shapes=b1h4s40d16 masks=causal {BRIEFLY}"),
    ("memcheck", f"gpu-convolution shapes=n3h9c8k16r3s2 {BRIEFLY}"),
    ("initcheck", f"gpu-memory size=1025KiB pattern_share=0.001 pattern_passes=1 {BRIEFLY}"),
)

Record = dict[str, Any]


@dataclass(frozen=True)
class Finished:
    """A program's end. The status is None if it could not start or ran out of time."""

    status: int | None
    output: str

    def records(self) -> list[Record]:
        """The lines of the output that are records."""
        return [json.loads(line) for line in self.output.splitlines() if re.fullmatch(r'\{".*\}', line)]

    def last_words(self) -> str:
        """The end of the output, for a message."""
        return " | ".join(line for line in self.output.splitlines()[-3:] if line)[-400:]


@dataclass
class Check:
    """One run of the script."""

    root: Path
    out: Path
    deadline: float = field(default_factory=lambda: time.monotonic() + BUDGET_SECONDS)
    failures: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def run(self, command: list[str], seconds: float, environment: dict[str, str]) -> Finished:
        """Runs a program within what is left of the budget, and adds its output to the log."""
        seconds = min(seconds, self.deadline - time.monotonic())
        if seconds <= 0:
            return Finished(None, "no time was left")
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(
                    command,
                    env=os.environ | environment,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,
                )
            except OSError as error:
                return Finished(None, str(error))
            status: int | None = None
            try:
                status = process.wait(seconds)
            except subprocess.TimeoutExpired:
                errors.write(f"\nstopped after {seconds:.0f} s\n".encode())
            finally:
                if status is None:
                    os.killpg(process.pid, signal.SIGKILL)
            output.seek(0)
            errors.seek(0)
            text = (output.read() + b"\n" + errors.read()).decode(errors="replace").strip()
        with (self.out / "gpu-check.log").open("a") as log:
            log.write(f"$ {' '.join(command)}\n{text}\n")
        return Finished(status, text)

    def worker(self, arguments: str) -> list[str] | None:
        """The command for a benchmark and its parameters, if its worker was built."""
        program = self.root / OTHER_WORKERS.get(arguments.split(maxsplit=1)[0], GPU_WORKER)
        if program.exists():
            return [str(program), *arguments.split()]
        self.unchecked.append(f"{program.name} was not built")
        return None

    def note_problems(self, records: list[Record]) -> None:
        """A precision or a counter that the GPU lacks is no problem."""
        for record in records:
            outcome = record["outcome"]
            if outcome == "ok" or (outcome == "unsupported" and "metric" in record):
                continue
            where = " ".join(record[key] for key in ("benchmark", "device", "metric") if key in record)
            problems = self.unchecked if outcome in ("busy", "unsupported") else self.failures
            problems.append(f"{where}: {outcome}: {record.get('detail', '')}")


def is_judged(record: Record) -> bool:
    """Whether the record is a measurement, rather than context or a problem."""
    return bool(record["outcome"] == "ok" and record["better"] != "unknown")


def library_path(root: Path) -> str:
    """The caller's own path, the bundle's libraries, PyTorch's CUDA libraries, and then the toolkit's."""
    wheels = importlib.util.find_spec("nvidia")
    folders = [root / "lib"]
    for place in (wheels.submodule_search_locations or []) if wheels else []:
        folders += sorted(Path(place).glob("*/lib"))
    folders.append(Path("/usr/local/cuda/lib64"))
    found = [str(folder) for folder in folders if folder.is_dir()]
    return ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *found]))


def changed_suite(changes: list[str]) -> dict[str, dict[str, object]]:
    """SUITE, with parameters that are given as BENCHMARK.NAME=VALUE. Raises ValueError."""
    suite = {name: dict(params) for name, params in SUITE.items()}
    for change in changes:
        parts = re.fullmatch(r"([^.]+)\.(\w+)=(.+)", change)
        if parts is None or parts[1] not in suite:
            raise ValueError(f"--set takes BENCHMARK.NAME=VALUE, for one of {', '.join(suite)}; not {change}")
        suite[parts[1]][parts[2]] = parts[3]
    return suite


def run_benchmarks(check: Check, benchmarks: dict[str, dict[str, object]], environment: dict[str, str]) -> str | None:
    """Runs the suite on every GPU, and returns the UUID of one that was measured."""
    print("Every benchmark, on every GPU (the median of the slowest device, and of the fastest)", flush=True)
    suite = check.out / "suite.yaml"
    entries = [{"name": name, "params": params, "timeout": "100s"} for name, params in benchmarks.items()]
    suite.write_text(json.dumps({"settle": "0s", "benchmarks": entries}))
    command = [str(check.root / "bin/fleetvet"), "run", "--no-store", "--json", "--suite", str(suite)]
    finished = check.run(command, 260, environment | {"XDG_STATE_HOME": str(check.out / "state")})
    records = finished.records()
    (check.out / "records.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    if finished.status not in (0, 1, 3):
        check.failures.append(f"fleetvet run did not finish: {finished.last_words()}")
    check.note_problems(records)

    medians: dict[tuple[str, str, str], list[float]] = {}
    for record in records:
        if record["outcome"] == "ok":
            key = (record["benchmark"], record["metric"], record.get("unit", ""))
            medians.setdefault(key, []).append(statistics.median(record["values"]))
    for (benchmark, metric, unit), values in medians.items():
        print(f"  {benchmark:<15} {metric:<42} {min(values):>10.5g} {max(values):>10.5g} {unit}")
    digests: dict[tuple[str, str, str, str], set[str]] = {}
    for record in records:
        if "digest" in record:
            work = (record["benchmark"], record["metric"], record.get("model", ""), record.get("digest_of", ""))
            digests.setdefault(work, set()).add(record["digest"])
    check.failures += [f"GPUs gave other bits in {work[0]} {work[1]}" for work, own in digests.items() if len(own) > 1]
    measured = {benchmark for benchmark, _, _ in medians}
    check.unchecked += [f"{name} measured nothing" for name in [*SUITE, "gpu-health"] if name not in measured]
    uuids = (record["device_id"] for record in records if record["benchmark"] == "gpu-gemm" and is_judged(record))
    return next(uuids, None)


def our_figures(check: Check, environment: dict[str, str]) -> dict[str, Record]:
    """The record of each metric that PyTorch can measure too."""
    figures = {}
    for arguments in COMPARED:
        if not (command := check.worker(arguments)):
            continue
        finished = check.run(command, 60, environment)
        if finished.status != 0:
            check.failures.append(f"{arguments} did not finish: {finished.last_words()}")
        check.note_problems(finished.records())
        for record in filter(is_judged, finished.records()):
            if record["unit"] in ("TFLOP/s", "TOP/s", "GB/s", "ms") and not re.search("^bidir|_p99$", record["metric"]):
                figures[record["metric"]] = record
    return figures


def compare(check: Check, environment: dict[str, str], python: str) -> None:
    """Ours, PyTorch's, and ours again, so that a GPU that warms up favours neither."""
    first = our_figures(check, environment)
    one_gpu = {"CUDA_VISIBLE_DEVICES": environment["CUDA_VISIBLE_DEVICES"]}
    finished = check.run([python, str(SCRIPTS / "gpu_check_torch.py"), *first], 110, one_gpu)
    theirs = {record["metric"]: record for record in finished.records()}
    second = our_figures(check, environment)
    if finished.status != 0:
        check.unchecked.append(f"PyTorch did not finish: {finished.last_words()}")

    print(f"\nOn {one_gpu['CUDA_VISIBLE_DEVICES']}, in TFLOP/s, TOP/s, GB/s or ms")
    print(f"  {'metric':<36} {'ours':>10} {'again':>10} {'PyTorch':>10} {'share':>8} {'repeats':>8}")
    for metric, record in first.items():
        if metric not in second:
            check.unchecked.append(f"{metric} was not measured a second time")
            continue
        ours, again = (statistics.median(each["values"]) for each in (record, second[metric]))
        repeats = min(ours, again) / max(ours, again)
        if repeats < REPEATABILITY:
            check.failures.append(f"{metric} repeats to {repeats:.1%}; the target is {REPEATABILITY:.0%}")
        beside = f"{'-':>10} {'-':>8}"
        if figure := theirs.get(metric, {}).get("value"):
            ratio = (ours + again) / 2 / figure
            share = ratio if record["better"] == "higher" else 1 / ratio
            beside = f"{figure:>10.5g} {share:>8.1%}"
            if share < SHARE_OF_PYTORCH:
                check.failures.append(f"{metric} is {share:.1%} of PyTorch's; the target is {SHARE_OF_PYTORCH:.0%}")
        elif finished.status == 0:
            check.unchecked.append(f"PyTorch has no {metric}: {theirs.get(metric, {}).get('detail', '')}")
        print(f"  {metric:<36} {ours:>10.5g} {again:>10.5g} {beside} {repeats:>8.1%}", flush=True)


def sanitize(check: Check, environment: dict[str, str]) -> None:
    """Only our own kernels are checked, and a run counts only if it measured something."""
    sanitizer = shutil.which("compute-sanitizer", path=f"{os.environ.get('PATH', '')}:/usr/local/cuda/bin")
    if sanitizer is None:
        check.unchecked.append("compute-sanitizer is not installed")
        return
    print("\nOur kernels under compute-sanitizer")
    for tool, arguments in SANITIZED:
        if not (command := check.worker(arguments)):
            continue
        options = ["--tool", tool, "--error-exitcode", "9", "--kernel-name", "kns=run_kernel"]
        if tool == "memcheck":
            # The workers check their own calls, and NVIDIA's libraries probe the driver with calls that may fail.
            options += ["--report-api-errors", "no"]
        finished = check.run([sanitizer, *options, *command], 45, environment)
        name = f"{tool} of {arguments.split()[0]}"
        if finished.status is None or "Device not supported" in finished.output:
            check.unchecked.append(f"{name} could not run: {finished.last_words()}")
            result = "not checked"
        elif finished.status != 0 or not any(map(is_judged, finished.records())):
            check.failures.append(f"{name}: {finished.last_words()}")
            result = "FAILED"
        else:
            check.note_problems(finished.records())
            result = "clean"
        print(f"  {name:<28} {result}", flush=True)


def bundle(root: Path, target: Path) -> None:
    """Copies the programs, their data and the libraries that a bare CUDA machine lacks."""
    for program in PROGRAMS:
        if not (root / program).exists():
            continue
        (target / program).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / program, target / program)
        needs = subprocess.run(["ldd", root / program], check=True, capture_output=True, text=True).stdout
        for name, path in re.findall(r"(\S+) => (/\S+)", needs):
            if not NOT_BUNDLED.match(name):
                (target / "lib").mkdir(exist_ok=True)
                shutil.copy(path, target / "lib" / name)
    shutil.copytree(root / "share", target / "share", dirs_exist_ok=True)
    (target / "scripts").mkdir(exist_ok=True)
    for script in SCRIPTS.glob("gpu[-_]check*"):
        shutil.copy(script, target / "scripts")
    size = sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
    print(f"{target} holds {size / 2**20:.1f} MiB. Copy it to the GPU machine, and run its scripts/gpu-check.")


def main() -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument("--build", type=Path, help="the build tree (default: this bundle, or build/)")
    parser.add_argument("--bundle", type=Path, metavar="FOLDER", help="only copy what another machine needs")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="where to keep the records and the log")
    parser.add_argument("--torch-python", default=sys.executable, help="the Python that has PyTorch")
    parser.add_argument("--set", action="append", default=[], metavar="BENCHMARK.NAME=VALUE", help="a parameter")
    options = parser.parse_args()
    try:
        benchmarks = changed_suite(options.set)
    except ValueError as error:
        parser.error(str(error))
    root = options.build or (SCRIPTS.parent if (SCRIPTS.parent / "bin").is_dir() else SCRIPTS.parent / "build")
    if missing := [program for program in NEEDED_PROGRAMS if not (root / program).exists()]:
        parser.error(f"{root} lacks {', '.join(missing)}; build with a CUDA toolkit first")
    if options.bundle:
        bundle(root, options.bundle)
        return 0

    start = time.monotonic()
    check = Check(root.resolve(), (options.out or Path(tempfile.mkdtemp(prefix="gpu-check-"))).resolve())
    check.out.mkdir(parents=True, exist_ok=True)
    environment = {"LD_LIBRARY_PATH": library_path(check.root)}
    if uuid := run_benchmarks(check, benchmarks, environment):
        environment["CUDA_VISIBLE_DEVICES"] = uuid
        compare(check, environment, options.torch_python)
        sanitize(check, environment)
    else:
        check.unchecked.append("no GPU was measured, so there is nothing to compare or sanitize")
    print()
    for label, problems in (("NOT CHECKED", check.unchecked), ("FAILED", check.failures)):
        for problem in dict.fromkeys(problems):
            print(f"{label}: {problem}")
    status = 1 if check.failures else 3 if check.unchecked else 0
    verdict = {0: "All targets met", 1: "Failed", 3: "Incomplete"}[status]
    print(f"{verdict}, after {time.monotonic() - start:.0f} s. The records and the log are in {check.out}")
    return status


if __name__ == "__main__":
    sys.exit(main())
