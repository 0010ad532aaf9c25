"""An earlier release, $OLD_FLEETVET, beside this one. The nodes are this machine, and their results are synthetic."""

import gzip
import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
NEW = REPOSITORY / "build/bin/fleetvet"
OLD = Path(os.environ["OLD_FLEETVET"])

SSH = """#!/bin/sh
while [ "$1" != -- ]; do shift; done
FLEETVET_LOCK=$XDG_STATE_HOME/lock.$2 exec sh -c "$3"
"""
BENCHMARK = """if [ "$FLEETVET_NODE" = n2 ]; then v=70; else v=100; fi
printf '{"metric":"m","device":"d0","unit":"op/s","better":"higher","values":[%s,%s.5,%s]}\\n' $v $v $v
"""
CONFIG = """db: ../store.db
suite: ../suite.yaml
cohort: synthetic
nightly: {via: ssh, nodes: "n[1-6]"}
check: {suite: ../suite.yaml}
quarantine: {act: true, hold: ["true"], release: ["true"]}
"""

# In this order, since some leave what others read.
COMMANDS = """nightly --report none
nightly --report none --budget 1
learn
judge
criteria
status
status --audit
status --verify
history n2
stats
compare nodes=n[1-3] nodes=n[4-6]
plan
plan --for 8h --nodes n[3-4]
risk fit
risk show
risk backtest
simulate --cluster-size 64 --duration 2d --seeds 2
report --out report.html
export --format policy --out policy.json
check --policy policy.json --node n1
check --policy policy.json --node n2
check --cached --node n1
check --policy policy.json --node n1 --for 1h
release n2
import records.jsonl
prune --thin 7d --until 1d
run --no-store
list
list cpu-gemm
doctor""".splitlines()


class Site:
    """It starts from the store that 0.1 left, in which n2 is slow and held."""

    def __init__(self, case, program):
        self.program = program
        self.folder = Path(case.enterContext(tempfile.TemporaryDirectory()))
        for name in ("bin", "root", "fleetvet"):
            (self.folder / name).mkdir()
        suite = {"settle": "0s", "benchmarks": [{"name": "rate", "command": ["sh", "-c", BENCHMARK]}]}
        fixtures = REPOSITORY / "tests/fixtures/0.1"
        (self.folder / "bin/ssh").write_text(SSH)
        (self.folder / "bin/ssh").chmod(0o755)
        (self.folder / "suite.yaml").write_text(json.dumps(suite))
        (self.folder / "fleetvet/config.yaml").write_text(CONFIG)
        (self.folder / "store.db").write_bytes(gzip.decompress((fixtures / "store.db.gz").read_bytes()))
        (self.folder / "records.jsonl").write_bytes((fixtures / "records.jsonl").read_bytes())

    def __call__(self, command):
        environment = os.environ | {
            "PATH": f"{self.folder}/bin:{os.environ['PATH']}",
            "XDG_STATE_HOME": str(self.folder),
            "XDG_CONFIG_HOME": str(self.folder),
            "FLEETVET_ROOT": str(self.folder / "root"),
            "FLEETVET_LOCK": str(self.folder / "lock"),
        }
        return subprocess.run(
            [self.program, *command.split()], cwd=self.folder, env=environment, capture_output=True, text=True
        )


def keys_in(value, path=""):
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, path + "[]")}
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in {f"{path}.{name}", *keys_in(item, f"{path}.{name}")}}
    return set()


def keys_printed(output):
    return keys_in([json.loads(line) for line in output.splitlines()])


class Upgrade(unittest.TestCase):
    def setUp(self):
        self.old, self.new = Site(self, OLD), Site(self, NEW)

    def test_every_command_still_has_its_options(self):
        def options_of(site, command):
            return set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", site(command + " --help").stdout, re.MULTILINE))

        def commands_under(command):
            listing = self.old(command + " --help").stdout.partition("Subcommands:")[2].partition("\n\n")[0]
            return [f"{command} {name}" for name in re.findall(r"^  (\S+)", listing, re.MULTILINE)]

        commands = commands_under("")
        self.assertGreater(len(commands), 20)
        for command in commands + [below for above in commands for below in commands_under(above)]:
            with self.subTest(command):
                self.assertEqual(options_of(self.old, command) - options_of(self.new, command), set())

    def test_every_command_keeps_its_exit_status_and_its_keys(self):
        for command in COMMANDS:
            then, now = self.old(command + " --json"), self.new(command + " --json")
            with self.subTest(command):
                self.assertNotEqual(then.returncode, 2, then.stderr)
                self.assertEqual(now.returncode, then.returncode, now.stdout + now.stderr)
                self.assertEqual(keys_printed(then.stdout) - keys_printed(now.stdout), set())

    def test_every_gauge_keeps_its_name_and_its_labels(self):
        def gauges_of(site):
            site("nightly --report none")
            lines = site("export --format prometheus").stdout.splitlines()
            return {re.sub(r'="(\\.|[^"])*"| \S+$', "", line) for line in lines if not line.startswith("#")}

        then = gauges_of(self.old)
        self.assertIn("fleetvet_node_verdict{node,cohort,verdict}", then)
        self.assertEqual(then - gauges_of(self.new), set())

    def test_an_old_agent_is_refused_by_name_and_decides_nothing(self):
        night = json.loads(self.new(f"nightly --report none --agent {OLD} --nodes n[1,3] --json").stdout)
        self.assertEqual([node["verdict"] for node in night["nodes"]], ["inconclusive"] * 2)
        self.assertIn("its agent is fleetvet 0.1.0; install", json.dumps(night["nodes"][0]))
        self.assertEqual([action for action in night["actions"] if action["done"]], [])


if __name__ == "__main__":
    unittest.main()
