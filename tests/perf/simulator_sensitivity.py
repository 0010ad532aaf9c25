#!/usr/bin/env python3
"""Changes one assumption of the cautious scenario at a time, and prints the table of docs/how-it-works/figures.md.

usage: simulator_sensitivity.py FLEETVET [OPTIONS OF simulate]
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CAUTIOUS = Path(__file__).resolve().parents[2] / "configs/scenarios/cautious.yaml"

# The selector is not told of a change in the simulated world, and keeps the product's defaults.
CHANGES = {
    "None": {},
    "No node turns slow": {r"^slow:\n(  .*\n)+": ""},
    "A third as many turn slow": {"  every: 238d": "  every: 714d"},
    "Three times as many": {"  every: 238d": "  every: 79d"},
    "No slowdown of 12.7%": {r", 12\.7\]": "]"},
    "No reruns or false alarms": {r"reruns: 0\.094": "reruns: 0", r"false_alarms: 0\.003": "false_alarms: 0"},
    "Jobs are not enlarged": {"size_scale: 8": "size_scale: 1"},
    "Every fault of the coming job can be found": {r"findable: 0\.4": "findable: 1", "lead: 12h": "lead: job"},
    "Checkpoints every 6 hours": {"checkpoint: 1h": "checkpoint: 6h"},
    "A repaired node is checked before a job gets it": {"prior_weight: 10": r"\g<0>\n  checks_on_return: true"},
}


def cell(estimate: dict[str, float], form: str = "+.2f") -> str:
    if estimate["mean"] is None:
        return "undefined"
    mean, low, high = (format(100 * estimate[key], form).replace("-", "−") for key in ("mean", "low", "high"))
    return f"{mean} ({low} to {high})"


def main(program: str, options: list[str]) -> None:
    for name, edits in CHANGES.items():
        text = CAUTIOUS.read_text()
        for pattern, replacement in {r"trade_off: .*": "trade_off: []", **edits}.items():
            text, count = re.subn(pattern, replacement, text, flags=re.MULTILINE)
            if count != 1:
                sys.exit(f"the scenario has {pattern!r} {count} times")
        with tempfile.TemporaryDirectory() as folder:
            scenario = Path(folder) / "changed.yaml"
            scenario.write_text(text)
            command = [program, "simulate", "--json", "--db", f"{folder}/none.db", "--scenario", str(scenario)]
            result = json.loads(subprocess.run(command + options, stdout=subprocess.PIPE, check=True).stdout)
        policies = {one["policy"]: one for one in result["policies"]}
        ahead = {one["over"]: one["goodput"] for one in result["advantages"]}
        selector = policies["selector"]
        cells = [cell(policies["full"]["gain"]), cell(selector["gain"]), cell(selector["gain_share"], ".0f")]
        cells += [cell(selector["time_share"], ".1f"), *(cell(ahead[key]) for key in ("size", "age", "equal-risk"))]
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
