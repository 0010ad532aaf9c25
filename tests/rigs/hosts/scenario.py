"""What every test starts from: fresh hosts, a config, and ways to run a night and to read its report."""

import collections
import csv
import io
import json
import os
import signal
import subprocess
import unittest
from pathlib import Path

from hosts import PATIENCE_S, SHARED, Network, child_of, wait_until, write

PROBE = SHARED / "probe"
SHIPPED = "/usr/local/share/fleetvet/configs"

Run = collections.namedtuple("Run", "node benchmark host job cpus gpus")

# The hosts share the machine's CPUs with whatever else runs, and differ by a third from run to run. A slowed
# one is over ten times slower.
REAL_WORK = {
    "suite": write(
        "/run/real-work.yaml",
        "settle: 0s\nbenchmarks:\n"
        "  - {name: cpu-gemm, params: {precisions: [fp32], threads: 1, n: 768, min_steps: 6, max_steps: 6}}\n",
    ).as_posix(),
    "min_deviation": 0.6,
}


class Night:
    """A controller at work."""

    def __init__(self, process):
        self.process = process

    def signal(self, number):
        os.kill(child_of(self.process.pid), number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.communicate(timeout=PATIENCE_S)

    def finish(self):
        output, errors = self.process.communicate(timeout=2 * PATIENCE_S)
        return Report(self.process.returncode, output, errors)


class Report:
    def __init__(self, status, output, errors):
        self.status = status
        self.text = output + errors
        if not output.startswith("{"):
            raise AssertionError(f"the controller exited with {status} and no report:\n{self.text}")
        self.json = json.loads(output)
        self.verdicts = {node["node"]: node["verdict"] for node in self.json["nodes"]}
        self.findings = {node["node"]: node["findings"] for node in self.json["nodes"]}
        self.actions = [(action["node"], action["action"], action["done"]) for action in self.json["actions"]]

    def why(self, node):
        return "; ".join(finding["message"] for finding in self.findings[node])


class Scenario(unittest.TestCase):
    size = 4
    maxDiff = None

    def setUp(self):
        self.network = Network()
        self.addCleanup(self.network.stop)
        self.network.start(self.size)
        self.network.start_ssh()
        self.ctl = self.network.ctl
        self.nodes = self.network.nodes
        self.config = {}
        write(PROBE / "log", "")
        program = write(PROBE / "it's a $probe", Path("probe").read_text(), 0o755)
        entries = [{"name": name, "command": [str(program), name]} for name in ("first", "second")]
        self.configure(suite=str(write(PROBE / "suite.yaml", json.dumps({"settle": "0s", "benchmarks": entries}))))

    def run(self, result=None):
        """Shows the daemons' last words when a test fails."""
        test = getattr(self, self._testMethodName)

        def with_logs():
            try:
                test()
            except Exception as error:
                for log in sorted((SHARED / "logs").iterdir()):
                    if lines := log.read_text(errors="replace").splitlines()[-8:]:
                        error.add_note(f"--- {log.name}\n" + "\n".join(lines))
                raise

        setattr(self, self._testMethodName, with_logs)
        return super().run(result)

    def configure(self, **keys):
        self.config |= keys
        write("/etc/fleetvet/config.yaml", json.dumps(self.config))

    def start_night(self, *options, env=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return Night(self.ctl.start("fleetvet", "nightly", "--json", *options, env=env, **pipes))

    def night(self, *options, env=None):
        return self.start_night(*options, env=env).finish()

    def held(self):
        return [hold["node"] for hold in json.loads(self.ctl.run("fleetvet", "status", "--json").stdout)["held"]]

    def stored(self):
        """How many good results the store has of each node and benchmark. The node watches are left out."""
        lines = self.ctl.run("fleetvet", "export", "--format", "records").stdout.splitlines()
        records = [record for record in map(json.loads, lines) if record.get("outcome", "ok") == "ok"]
        records = [record for record in records if not record["benchmark"].startswith("node-")]
        return collections.Counter((record["node"], record["benchmark"]) for record in records)

    def set_speed(self, node, speed):
        write(PROBE / f"speed-{node}", str(speed))

    def shut_gate(self, node, benchmark):
        """Returns the function that opens it again."""
        return write(PROBE / f"gate-{node}-{benchmark}", "").unlink

    def runs(self, node=None, benchmark=None):
        """Each start of the probe so far."""
        runs = [Run(*row) for row in csv.reader(io.StringIO((PROBE / "log").read_text()), delimiter="|")]
        return [run for run in runs if node in (None, run.node) and benchmark in (None, run.benchmark)]

    def wait_for_run(self, node, benchmark):
        wait_until(lambda: self.runs(node, benchmark), f"{node} runs {benchmark}")

    def wait_for_results(self, nodes, benchmark):
        wait_until(lambda: all(self.stored()[node, benchmark] for node in nodes), f"{benchmark} of {nodes} is stored")

    def assert_verdicts(self, report, **exceptions):
        """Every node is healthy, but for the exceptions."""
        self.assertEqual(report.verdicts, dict.fromkeys(self.nodes, "healthy") | exceptions, report.text)

    def assert_confirmed_slow(self, report, node):
        slow = [finding for finding in report.findings[node] if finding["against"] == "fleet"]
        self.assertTrue(slow, report.text)
        self.assertEqual((slow[0]["benchmark"], slow[0]["confirmed"]), ("cpu-gemm", True))
        self.assertLess(slow[0]["deviation"], -0.6)

    def assert_no_agent_is_left(self):
        def agents():
            lines = [line for host in self.network.hosts() for line in host.processes().values()]
            return [line for line in lines if line[0].endswith(("fleetvet", "srun", "mpirun", "orted", "prted"))]

        wait_until(lambda: not agents(), "every agent and client has ended")
