"""The dashboard's queries and the shipped alerts, on a real Prometheus that scrapes real exports of synthetic fleets.

Grafana itself is not run: this fills in its variables and lays out its tables as Grafana's source does.
"""

import json
import re
import subprocess
import time
import unittest
import urllib.parse

import eventful_fleet
from test_import import DIRECT
from test_notify import wait_for
from test_prometheus import ALERTS, FOLDER, PROGRAMS, REPOSITORY, run

HOME = FOLDER / "dashboard"
SERVER = "127.0.0.1:9290"
EVENTFUL, EARLIER = "127.0.0.1:9201", "127.0.0.1:9202"  # the second stays as the first was after one night
VAGUE = "a result is worse than it should be, with no sign of the cause"
DASHBOARD = json.loads((REPOSITORY / "configs/grafana/fleetvet.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"]}
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}


def fleetvet(*arguments, status=0):
    """With no sensors to read, so that this machine's own health adds no finding."""
    return run("env", f"FLEETVET_ROOT={HOME}", REPOSITORY / "build/bin/fleetvet", *arguments, status=status)


def export(instance):
    (HOME / instance).mkdir(exist_ok=True)
    where = ["--config", HOME / "site/config.yaml", "--out", HOME / instance / "fleetvet.prom"]
    fleetvet("export", "--format", "prometheus", *where)


def api(path, **parameters):
    with DIRECT.open(f"http://{SERVER}/api/v1/{path}?{urllib.parse.urlencode(parameters)}", timeout=60) as answer:
        return json.load(answer)["data"]


def start(program, *options):
    process = subprocess.Popen([PROGRAMS / program, "--log.level=error", *options])
    unittest.addModuleCleanup(process.wait)
    unittest.addModuleCleanup(process.kill)


def serve():
    for instance in EVENTFUL, EARLIER:
        textfiles = ["--collector.textfile", f"--collector.textfile.directory={HOME / instance}"]
        start(
            "prometheus-node-exporter", f"--web.listen-address={instance}", "--collector.disable-defaults", *textfiles
        )
    job = {"job_name": "node", "static_configs": [{"targets": [EVENTFUL, EARLIER]}]}
    config = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "scrape_configs": [job]}
    (HOME / "prometheus.yaml").write_text(json.dumps(config | {"rule_files": [str(ALERTS)]}))
    files = [f"--config.file={HOME}/prometheus.yaml", f"--storage.tsdb.path={HOME}/data"]
    start("prometheus", f"--web.listen-address={SERVER}", *files)


def moment_of(condition):
    """A time at which `condition` held and both scrapes had worked, so long ago that no sample of it is still due."""
    query = f"count({condition}) and count(up == 1) == 2"
    found = []
    wait_for(lambda: found.extend(api("query", query=query, time=time.time() - 2)["result"]) or found)
    return found[0]["value"][0]


class Dashboard(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        run("ip", "link", "set", "lo", "up")
        HOME.mkdir()
        cls.began = time.time()
        life = eventful_fleet.live(HOME / "site", fleetvet)
        next(life)
        export(EVENTFUL)
        export(EARLIER)
        serve()
        cls.first = moment_of("fleetvet_criteria_version")
        cls.between = time.time()
        next(life)
        export(EVENTFUL)
        # The first pass over the rules to see the new export may have begun before it.
        last_rule = 'ALERTS{alertname="FleetvetRepeatOffender"}'
        cls.last = moment_of(f"{last_rule} and count_over_time({last_rule}[1h]) > 1")

    def results(self, title, fleet):
        """Yields each series of the panel, with its target. A trend has a value after each of the two nights."""
        for target in PANELS[title]["targets"]:
            query = target["expr"].replace(
                "$fleet", fleet.replace(".", "\\\\.") if fleet else VARIABLES["fleet"]["allValue"]
            )
            if target["instant"]:
                answer = api("query", query=query, time=self.last)
            else:
                answer = api(
                    "query_range",
                    query=query,
                    start=self.first,
                    end=self.last + 1,
                    step=round(self.last - self.first, 3),
                )
            yield from ((target, series) for series in answer["result"])

    def shown(self, title, fleet=EVENTFUL):
        """A table's rows, with its columns in their order; or else the values under each name of the legend."""
        panel = PANELS[title]
        if panel["type"] == "table":
            columns = panel["transformations"][0]["options"]
            rows = [one["metric"] | {"Value": float(one["value"][1])} for _, one in self.results(title, fleet)]
            self.assertLessEqual(
                {name for row in rows for name in row}, {*columns["indexByName"], *columns["excludeByName"]}
            )
            order = sorted(columns["indexByName"], key=columns["indexByName"].get)
            return sorted(tuple(row.get(name, "") for name in order) for row in rows)
        values = {}
        for target, one in self.results(title, fleet):
            name = re.sub(r"{{(\w+)}}", lambda match, one=one: one["metric"][match[1]], target["legendFormat"])
            self.assertNotIn(name, values)
            values[name] = [round(float(v), 2) for _, v in one["values"]] if "values" in one else float(one["value"][1])
        return values

    def test_the_fleets_to_choose_from_are_those_that_are_scraped(self):
        self.assertEqual([one["type"] for one in VARIABLES.values()], ["datasource", "query"])
        metric, label = re.fullmatch(r"label_values\((.+), (\w+)\)", VARIABLES["fleet"]["query"]).groups()
        self.assertEqual(api(f"label/{label}/values", **{"match[]": metric}), [EVENTFUL, EARLIER])

    def test_every_panel_shows_the_fleet_as_it_is(self):
        def near(low, high):
            return type("Near", (), {"__eq__": lambda _, value: low <= value <= high})()

        first_night, later = near(1000 * self.began, 1000 * self.between), near(1000 * self.between, 1000 * self.last)
        expected = {
            "Last night finished": {"ago": near(0, self.last - self.between)},
            "fleetvet's own work": {"night failed": 0, "engine down": 0, "holds blocked": 1, "undelivered": 0},
            "Verdicts": {"defective": 3, "suspect": 3, "inconclusive": 1, "healthy": 20},
            "States": {"defective, not held": 1, "held": 3, "maintenance": 1, "waived": 1, "speed not verified": 1},
            "Defective and suspect nodes": [
                ("drifted", "suspect", "it is set up unlike its cohort", "fix-setting", 0),
                ("hot", "suspect", "it is too hot", "check-cooling", 0),
                ("outvoted", "suspect", "it gave other bits than devices that did the same work", "retest", 0),
                ("slow1", "defective", VAGUE, "retest", near(-0.501, -0.499)),
                ("slow2", "defective", VAGUE, "retest", near(-0.401, -0.399)),
                ("wrong", "defective", "it gives wrong results", "replace-part", 0),
            ],
            "Held": [
                ("by-hand", "hand", later, "", ""),
                ("slow1", "fleetvet", first_night, "ticket", "done"),
                ("wrong", "fleetvet", first_night, "ticket", "done"),
            ],
            "Not fully measured": [("busy", "busy", "rig")],
            "Findings of the fleet": [("small_cohort", "", "", 1)],
            "Nodes that are not healthy, and held": {
                "defective": [2, 3],
                "suspect": [1, 3],
                "inconclusive": [1, 1],
                "held": [2, 3],
            },
            "The median node, by benchmark": {"rig": [0, 0], "sums": [0]},
            "The worst node in service, by benchmark": {"rig": [0, -0.4], "sums": [0]},
        }
        self.assertCountEqual(expected, PANELS)
        for title, values in expected.items():
            with self.subTest(title):
                self.assertEqual(self.shown(title), values)

    def test_all_fleets_add_up_though_their_nodes_have_the_same_names(self):
        self.assertEqual(self.shown("Verdicts", None), {"defective": 5, "suspect": 4, "inconclusive": 2, "healthy": 35})
        states = {"defective, not held": 1, "held": 5, "maintenance": 1, "waived": 1, "speed not verified": 1}
        self.assertEqual(self.shown("States", None), states)
        for title in PANELS:
            self.assertTrue(self.shown(title, None), title)

    def test_a_count_is_zero_where_there_is_none_and_absent_where_there_are_no_gauges(self):
        states = {"defective, not held": 0, "held": 2, "maintenance": 0, "waived": 0, "speed not verified": 0}
        self.assertEqual(self.shown("States", EARLIER), states)
        for title in PANELS:
            self.assertFalse(self.shown(title, "unknown"), title)

    def test_the_panels_fill_one_screen_and_use_the_chosen_source(self):
        cells = []
        for panel in PANELS.values():
            x, y, width, height = (panel["gridPos"][key] for key in "xywh")
            cells += [(x + i, y + j) for i in range(width) for j in range(height)]
            for user in panel, *panel["targets"], VARIABLES["fleet"]:
                self.assertEqual(user["datasource"], {"type": "prometheus", "uid": "${datasource}"})
        self.assertCountEqual(cells, [(x, y) for x in range(24) for y in range(23)])

    def test_each_fault_of_the_fleet_raises_one_alert(self):
        """Those that wait first are still pending."""
        active = api("query", query=f'ALERTS{{instance="{EVENTFUL}"}}', time=self.last)["result"]
        subjects = ("node", "setting", "benchmark", "kind")
        told = [
            (one["alertname"], next(filter(None, map(one.get, subjects)), "")) for one in (a["metric"] for a in active)
        ]
        expected = {
            "HoldsBlocked": [""],
            "RepairGaveUp": ["slow1", "wrong"],
            "EarlyWarning": ["hot", "outvoted"],
            "NodeUnresolved": ["busy"],
            "RepeatOffender": ["lemon"],
            "Drift": ["driver"],
            "WaiverEnding": ["rig"],
            "FleetNote": ["small_cohort"],
        }
        self.assertCountEqual(told, [(f"Fleetvet{name}", one) for name, all in expected.items() for one in all])
        self.assertNotRegex(json.dumps([one["annotations"] for one in api("alerts")["alerts"]]), "error|no value")

    def test_promtool_finds_no_fault_in_gauges_of_every_kind(self):
        exported = (HOME / EVENTFUL / "fleetvet.prom").read_text()
        self.assertEqual(run(PROGRAMS / "promtool", "check", "metrics", text=exported), "")
        self.assertIn(
            'fleetvet_node_marked_part{node="wrong",device="gpu0",part="GPU-wrong",fault="corruption"} 1', exported
        )
        self.assertNotIn('"retired"', exported)
