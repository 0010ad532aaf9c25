"""Shows that the simulation bites: each fault below is put into a copy of the tree, and must be caught."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Fault(NamedTuple):
    name: str
    file: str
    sound: str
    faulty: str


FAULTS = [
    Fault(
        "An older run vouches for what the latest left out",
        "validator/index/fleet_index.cpp",
        "find_left_out(nodes_[node]);",
        ";",
    ),
    Fault(
        "No result is ever stale",
        "fleet/analysis/fleet_view.cpp",
        ".max_age = assessment.settings.max_age",
        ".max_age = {}",
    ),
    Fault(
        "Any value can be true",
        "validator/evidence/evidence.cpp",
        "reject_impossible_values(nodes, settings, rules);",
        ";",
    ),
    Fault(
        "Nodes that were not measured outvote those that were",
        "validator/evidence/shared_fault.cpp",
        "starts.insert(suites.start_of_round(onsets.back()))",
        "starts.insert(Time::min())",
    ),
    Fault(
        "A node is released on its siblings' word",
        "fleet/quarantine/retest.cpp",
        "const bool is_cause = is_for_speed_of(hold, benchmark);",
        "const bool is_cause = false;",
    ),
    Fault(
        "A node is repaired on what the scheduler said before its inspection",
        "fleet/repair/repairer.cpp",
        "if (inspect()) ask_engines();",
        "static_cast<void>(inspect());",
    ),
    Fault(
        "A hold gets a ticket each night",
        "fleet/repair/repair_plan.cpp",
        "(step.is_ticket && step.state == RepairState::done)",
        "false",
    ),
]


def run(*words: str | Path, cwd: Path) -> None:
    subprocess.run(words, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def first_failure(tree: Path) -> str | None:
    run("cmake", "--build", "build", "--target", "live_fleets", "--parallel", str(os.cpu_count()), cwd=tree)
    done = subprocess.run(
        [tree / "build/tests/simulation/live_fleets", "10m", "1"], capture_output=True, text=True, check=False
    )
    return done.stdout.splitlines()[0] if done.returncode == 1 else None


def main() -> int:
    root = Path(__file__).resolve().parents[2]
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder) / "tree"
        shutil.copytree(root, tree, symlinks=True, ignore=shutil.ignore_patterns("build", "build-*", ".git"))
        run("cmake", "--preset", "release", "-DFLEETVET_TESTS=ON", cwd=tree)
        for fault in FAULTS:
            path = tree / fault.file
            text = path.read_text()
            if text.count(fault.sound) != 1:
                sys.exit(f"{fault.file} no longer has `{fault.sound}` just once; update {__file__}")
            path.write_text(text.replace(fault.sound, fault.faulty))
            failure = first_failure(tree)
            path.write_text(text)
            print(f"{fault.name}: {failure or 'NOT CAUGHT'}", flush=True)
            missed += failure is None
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
