"""The gauges of a real night, read by promtool and node_exporter."""

import json
import os
import re
import stat
import subprocess
import time
import unittest
import urllib.request
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[2]
ALERTS = REPOSITORY / "configs/prometheus/alerts.yaml"
FOLDER = Path(os.environ["RIG_FOLDER"])
PROGRAMS = Path(os.environ["RIG_PROGRAMS"])
TEXTFILES = FOLDER / "textfiles"
ADDRESS = "127.0.0.1:9100"

AWKWARD_NODES = ['quo"te', "back\\slash", "brace} 1", "knoten-ü", "-dash"]
BENCHMARK = """#!/bin/sh
case $FLEETVET_NODE in slow*) speed=500 ;; *) speed=100${FLEETVET_NODE#gpu} ;; esac
echo '{"metric":"rate","unit":"op/s","better":"higher","values":['$speed']}'
"""


def run(*command, status=0, text=None):
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(FOLDER), "FLEETVET_LOCK": str(FOLDER / "lock")}
    result = subprocess.run(command, env=environment, input=text, capture_output=True, encoding="utf-8", timeout=240)
    if result.returncode != status:
        raise AssertionError(f"{command} gave {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout + result.stderr


def fleetvet(command, *arguments, status=0):
    return run(
        REPOSITORY / "build/bin/fleetvet", command, "--config", FOLDER / "config.yaml", *arguments, status=status
    )


def export_two_nights():
    """Each finds a node at half speed. slow1 is held, and the breaker stops the hold of slow2."""
    (FOLDER / "benchmark").write_text(BENCHMARK)
    (FOLDER / "benchmark").chmod(0o755)
    suite = {"settle": "0s", "benchmarks": [{"name": "rig", "command": [f"{FOLDER}/benchmark"]}]}
    (FOLDER / "suite.yaml").write_text(json.dumps(suite))
    quarantine = {"act": True, "via": "command", "max_holds": 1, "hold": ["true"], "release": ["true"]}
    config = {"db": f"{FOLDER}/fleetvet.db", "suite": f"{FOLDER}/suite.yaml", "cohort": "rig", "quarantine": quarantine}
    (FOLDER / "config.yaml").write_text(json.dumps(config))
    for nodes in "gpu[0-7],slow1", "gpu[0-7],slow[1-2]":
        fleetvet("nightly", "--via", "local", "--nodes", nodes, status=1)

    record = {"cohort": 'o"dd', "benchmark": "rig", "metric": "rate", "better": "higher"}
    nodes = [*AWKWARD_NODES, "new\nline"]
    lines = [json.dumps(record | {"node": node, "values": [700 + i]}) for i, node in enumerate(nodes)]
    (FOLDER / "awkward.jsonl").write_text("\n".join(lines) + "\n")
    fleetvet("import", FOLDER / "awkward.jsonl")
    TEXTFILES.mkdir()
    fleetvet("export", "--format", "prometheus", "--out", TEXTFILES / "fleetvet.prom")


def scrape():
    run("ip", "link", "set", "lo", "up")
    options = ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={TEXTFILES}"]
    command = [PROGRAMS / "prometheus-node-exporter", f"--web.listen-address={ADDRESS}", "--log.level=error", *options]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command) as exporter:
        try:
            for _ in range(600):
                try:
                    return direct.open(f"http://{ADDRESS}/metrics", timeout=60).read().decode()
                except OSError:
                    if exporter.poll() is not None:
                        break
                    time.sleep(0.1)
            raise RuntimeError("node_exporter did not answer")
        finally:
            exporter.kill()


def labels_of(series):
    """A label's value is escaped as a JSON string is."""
    return {name: json.loads(value) for name, value in re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', series)}


class Gauges(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.began = time.time()
        export_two_nights()
        cls.exported = (TEXTFILES / "fleetvet.prom").read_text(encoding="utf-8")
        samples = (line.rsplit(" ", 1) for line in scrape().split("\n") if line and not line.startswith("#"))
        cls.scraped = {series: float(value) for series, value in samples}

    def gauge(self, name):
        return [(labels_of(series), value) for series, value in self.scraped.items() if series.startswith(name + "{")]

    def test_promtool_and_node_exporter_find_no_fault(self):
        self.assertEqual(run(PROGRAMS / "promtool", "check", "metrics", text=self.exported), "")
        self.assertEqual(self.scraped["node_textfile_scrape_error"], 0)
        self.assertTrue((TEXTFILES / "fleetvet.prom").stat().st_mode & stat.S_IROTH, "node_exporter is another user")

    def test_each_node_has_one_verdict_under_its_exact_name(self):
        verdicts = [(labels["node"], labels["verdict"]) for labels, on in self.gauge("fleetvet_node_verdict") if on]
        measured = [(f"gpu{i}", "healthy") for i in range(8)] + [("slow1", "defective"), ("slow2", "defective")]
        self.assertLessEqual(set(measured), set(verdicts))
        names = [node for node, _ in measured] + AWKWARD_NODES + ["new\\x0aline"]
        self.assertCountEqual([node for node, _ in verdicts], names)

    def test_the_values_are_those_of_the_night(self):
        worst = {labels["node"]: value for labels, value in self.gauge("fleetvet_node_worst_deviation_ratio")}
        self.assertAlmostEqual(worst["slow1"], -0.5, delta=0.01)
        self.assertEqual([labels["node"] for labels, on in self.gauge("fleetvet_node_held") if on], ["slow1"])
        self.assertEqual(self.scraped["fleetvet_night_blocked_holds"], 1)
        self.assertGreaterEqual(self.scraped["fleetvet_night_finished_timestamp_seconds"], int(self.began))

    def test_every_gauge_is_documented_and_every_alert_reads_a_real_one(self):
        exported = set(re.findall(r"^# TYPE (\w+) gauge$", self.exported, re.MULTILINE))
        manual = (REPOSITORY / "docs/reference/monitoring.md").read_text()
        documented = re.findall(r"^\| `(fleetvet_\w+)", manual, re.MULTILINE)
        self.assertCountEqual(documented, exported)
        self.assertLessEqual(set(re.findall(r"fleetvet_\w+", ALERTS.read_text())), exported)
