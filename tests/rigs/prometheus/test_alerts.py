"""Every kind of finding that the source names raises exactly one alert, by promtool. The series are synthetic."""

import json
import re
import unittest

from test_prometheus import ALERTS, FOLDER, HERE, PROGRAMS, REPOSITORY, run

HOUR = 3600
DAY = 24 * HOUR
NOW = 73 * HOUR  # longer than any rule waits


def source(path):
    return re.sub(r"//.*", "", (REPOSITORY / path).read_text())


def members(path, enum):
    return re.findall(r"\w+", re.search(rf"enum class {enum} {{(.*?)}}", source(path), re.DOTALL)[1])


def node(verdict, kind="slow", name="n", cohort="c"):
    """Its series, and those of three healthy nodes of its cohort."""
    series = {f'node_verdict{{node="{name}",cohort="{cohort}",verdict="{verdict}"}}': 1}
    series |= {f'node_verdict{{node="fine{i}",cohort="{cohort}",verdict="inconclusive"}}': 0 for i in range(3)}
    series[f'node_held{{node="{name}"}}'] = 0
    if verdict != "healthy":
        series[f'node_problem{{node="{name}",kind="{kind}",cause="x"}}'] = 1
    if kind == "drift":
        series[f'node_drift{{node="{name}",setting="governor"}}'] = 1
    if kind == "marked":
        series |= {f'node_marked_part{{node="{name}",device="gpu{i}",part="p{i}"}}': 1 for i in range(2)}
    return series


def held(since=0, holder="fleetvet", name="n"):
    return {f'node_held{{node="{name}"}}': 1, f'node_held_timestamp_seconds{{node="{name}",holder="{holder}"}}': since}


def repair(state, step="reboot", age=HOUR):
    step = {f'node_repair_timestamp_seconds{{node="n",step="{step}",state="{state}"}}': NOW - age}
    return node("defective") | held() | step


def of_fleet(kind, *verdicts):
    faults = {f'shared_fault{{kind="{kind}",part="p",verdict="{verdict}"}}': 1 for verdict in verdicts}
    return {f'fleet_findings{{kind="{kind}"}}': 1} | faults


def many(series_of):
    """Of twelve nodes."""
    return {name: value for i in range(12) for name, value in series_of(f"n{i}").items()}


def explained(verdict, kind):
    return many(lambda n: node(verdict, name=n) | {f'node_explained{{node="{n}",kind="{kind}",part="p"}}': 1})


def doubt(kind):
    return node("suspect", kind), "NodeUnresolved"


def gap(kind):
    return node("inconclusive", kind), "NodeUnresolved"


BLOCKED = many(lambda n: node("defective", name=n) | {f'node_hold_blocked{{node="{n}"}}': 1})
BLOCKED |= {"night_blocked_holds{}": 12}
REFUSED = {'node_action_failed{node="n"}': 1}
OFFENDER = {'node_repeat_offender{node="n",standing="offender"}': 1}
IN_SERVICE = node("defective"), "DefectiveNodeInService"
HELD = node("defective") | held(), "NodeHeld"
WAIVED = many(lambda n: {f'node_waiver_end_timestamp_seconds{{node="{n}",benchmark="b"}}': NOW + 2 * DAY})
NOTES = "small_cohort noisy no_direction no_majority unused_floor unused_port lapsed rollout".split()
WARNINGS = "change split failing_test rack version uplink network cable storage below_reference renamed".split()

# For each member of each enum: the gauges that it gives and the alert that they raise, or why it is no finding.
KINDS = {
    ("core/verdicts/verdict.hpp", "Verdict"): {
        "healthy": (node("healthy"), None),
        "inconclusive": gap("missing"),
        "suspect": doubt("slow"),
        "defective": IN_SERVICE,
    },
    ("core/verdicts/verdict.hpp", "Symptom"): {
        **{kind: doubt(kind) for kind in "slow stutter sag count step decline floor link rule".split()},
        **{kind: gap(kind) for kind in ("missing", "uncompared")},
        "outcome": "it goes by the outcome's name",
        "drift": (many(lambda n: node("suspect", "drift", n)), "Drift"),
        "digest": (node("suspect", "digest"), "EarlyWarning"),
    },
    ("core/results/record.hpp", "Outcome"): {
        "ok": "its values decide",
        "failed": (node("defective", "failed"), "DefectiveNodeInService"),
        **{kind: gap(kind) for kind in ("timeout", "busy", "unsupported", "error")},
    },
    ("core/verdicts/verdict.hpp", "Kind"): {
        **{kind: (of_fleet(kind), "FleetNote") for kind in NOTES},
        **{kind: (of_fleet(kind), "FleetFinding") for kind in WARNINGS},
        "network_switch": (of_fleet("switch"), "FleetFinding"),
    },
    ("core/planning/repair.hpp", "State"): {
        "deferred": (repair("deferred", age=2 * DAY), "NodeHeld"),
        **{state: (repair(state), "RepairGaveUp") for state in ("refused", "failed")},
        **{state: (repair(state, age=2 * DAY), "RepairGaveUp") for state in ("begun", "rebooting", "done")},
        "cut_short": (repair("cut-short", age=2 * DAY), "RepairGaveUp"),
    },
    ("selector/offenders/offenders.hpp", "Standing"): {
        "offender": (node("healthy") | OFFENDER, "RepeatOffender"),
        "ambiguous": ({'node_repeat_offender{node="n",standing="ambiguous"}': 1}, "RepeatOffender"),
        **dict.fromkeys(["recovered", "unproven"], "it raises no risk"),
    },
}

# The words that `kind_of` has besides those of symptoms and outcomes.
OWN_KINDS = {
    "marked": (node("defective", "marked") | held(), "PartMarked"),
    "telemetry": (node("suspect", "telemetry"), "EarlyWarning"),
}

# What notifications tell of.
STANDING_FAULTS = {
    "night": ({"night_failed{}": 1, "night_finished_timestamp_seconds{}": 0}, "NightFailed"),
    "engine": ({"engine_down{}": 1, "night_failed{}": 1} | REFUSED, "EngineDown"),
    "blocked": (BLOCKED, "HoldsBlocked"),
    "failed": (node("healthy") | held() | REFUSED, "ActionFailed"),
    "fleet": (of_fleet("switch", "defective", "suspect"), "SharedFault"),
    "defect": IN_SERVICE,
    "hold": HELD,
}

UNMEASURED = many(lambda n: node("inconclusive", "busy", n))
STORIES = {
    "a cable is in doubt": (of_fleet("cable", "suspect"), "SharedDoubt"),
    "a store fails for all": (of_fleet("storage", "defective") | explained("inconclusive", "storage"), "SharedFault"),
    "a test is broken": (of_fleet("failing_test") | explained("inconclusive", "failing_test"), "FleetFinding"),
    "a rack is warm": (of_fleet("rack") | explained("suspect", "rack"), "FleetFinding"),
    "a rack is hot": (of_fleet("rack") | explained("defective", "rack"), "DefectiveGroupInService"),
    "a rack is held": (
        of_fleet("rack") | explained("defective", "rack") | many(lambda n: held(name=n)),
        "FleetFinding",
    ),
    "a cohort is busy": (UNMEASURED, "CohortUnmeasured"),
    "no night runs": (UNMEASURED | {"night_finished_timestamp_seconds{}": -2 * DAY}, "NightOverdue"),
    "a cohort is in maintenance": (UNMEASURED | many(lambda n: {f'node_maintenance{{node="{n}"}}': 1}), None),
    "a hold is refused": (node("defective") | REFUSED | OFFENDER, "DefectiveNodeInService"),
    "a marked part is in service": (node("defective", "marked"), "DefectiveNodeInService"),
    "a repair is under way": (repair("rebooting"), "NodeHeld"),
    "a marked part has had its ticket for a week": (
        repair("done", "ticket") | node("defective", "marked") | held(NOW - 8 * DAY) | OFFENDER,
        "RepairGaveUp",
    ),
    "a person holds a node": (node("suspect") | held(holder="hand"), None),
    "a hold is a week old": (node("suspect", "telemetry") | held(NOW - 7 * DAY), "NodeHeldLong"),
    "a setting explains a defect": (IN_SERVICE[0] | {'node_drift{node="n",setting="x"}': 1}, "DefectiveNodeInService"),
    "waivers end in two days": (WAIVED, "WaiverEnding"),
    "waivers end in four days": (dict.fromkeys(WAIVED, NOW + 4 * DAY), None),
    "speed is not verified": (many(lambda n: {f'node_speed_unverified{{node="{n}"}}': 1}), "SpeedUnverified"),
    "a node is alone": (of_fleet("small_cohort") | {'node_speed_unverified{node="n"}': 1}, "FleetNote"),
    "a receiver is down": ({"undelivered_messages{}": 3}, "MessagesUndelivered"),
}


def all_cases():
    cases = STORIES | OWN_KINDS | {f"standing {kind}": case for kind, case in STANDING_FAULTS.items()}
    for (path, enum), kinds in KINDS.items():
        cases |= {f"{path} {enum} {kind}": case for kind, case in kinds.items() if not isinstance(case, str)}
    return cases


class Alerts(unittest.TestCase):
    def test_no_kind_in_the_source_lacks_its_case(self):
        for (path, enum), kinds in KINDS.items():
            self.assertCountEqual(members(path, enum), kinds, f"give each {enum} of {path} an alert, and list it here")
        self.assertCountEqual(re.findall(r'return "(\w+)"', source("report/finding_kind.hpp")), OWN_KINDS)
        standing = re.findall(r'^    \{"(\w+)", "', source("fleet/notify/fault_tracker.cpp"), re.MULTILINE)
        self.assertCountEqual(standing, STANDING_FAULTS)

    def test_each_case_raises_its_one_alert_and_no_other(self):
        """Each is a fleet of its own, so this shows too that no fleet silences another's alert."""
        series, expected = [], []
        for name, (gauges, alert) in all_cases().items():
            for gauge, value in gauges.items():
                labelled = gauge.replace("{", f'{{instance="{name}",')
                series.append({"series": f"fleetvet_{labelled}", "values": f"{value}+0x{NOW // HOUR}"})
            if alert:
                expected.append({"labels": f'{{instance="{name}",alertname="Fleetvet{alert}"}}', "value": 1})
        firing = 'count by (instance, alertname) (ALERTS{alertstate="firing"})'
        query = {"expr": firing, "eval_time": f"{NOW}s", "exp_samples": expected}
        test = {"interval": "1h", "input_series": series, "promql_expr_test": [query]}
        whole = {"rule_files": [str(ALERTS)], "evaluation_interval": "1h", "tests": [test]}
        (FOLDER / "kinds_test.yaml").write_text(json.dumps(whole))
        self.assertIn("SUCCESS", run(PROGRAMS / "promtool", "test", "rules", FOLDER / "kinds_test.yaml"))

    def test_each_alert_waits_as_long_as_it_should_and_says_what_it_is(self):
        self.assertIn("SUCCESS", run(PROGRAMS / "promtool", "check", "rules", ALERTS))
        self.assertIn("SUCCESS", run(PROGRAMS / "promtool", "test", "rules", HERE / "alerts_test.yaml"))

    def test_every_alert_is_tested_and_documented_with_its_severity(self):
        shipped = dict(re.findall(r"alert: (\w+).*?severity: (\w+)", ALERTS.read_text(), re.DOTALL))
        tested = {f"Fleetvet{alert}" for _, alert in all_cases().values() if alert}
        tested |= set(re.findall(r"alertname: (\w+)", (HERE / "alerts_test.yaml").read_text()))
        self.assertEqual(tested, set(shipped))
        manual = (REPOSITORY / "docs/reference/monitoring.md").read_text()
        self.assertEqual(dict(re.findall(r"^\| `(Fleetvet\w+)` \| (\w+)", manual, re.MULTILINE)), shipped)
