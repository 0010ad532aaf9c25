"""Reports that fleetvet wrote, used in headless Chromium as a reader would use them."""

import json
import os
import subprocess
import time
import unittest
from pathlib import Path

from browser import Browser

FOLDER = Path(os.environ["RIG_FOLDER"])
PROGRAM = Path(os.environ["RIG_PROGRAMS"]) / "fleetvet"
DEMO = FOLDER / "demo/report.html"
VIEWS = ["overview", "heat", "nodes", "states", "network", "risk", "plan", "simulation"]
AWKWARD = [
    "</script><script>window.ran=1</script>",
    "<img src=x onerror=window.ran=1>",
    "</noscript><!--<script>",
    "a\"b'c\\d&amp;",
    "50%/#?=%2F",
    "__proto__",
    "knoten-ü 节点",
    "{{data}}${x}",
]


def fleetvet(*arguments, status=0):
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(FOLDER), "FLEETVET_LOCK": str(FOLDER / "lock")}
    environment["FLEETVET_ROOT"] = str(FOLDER)  # so that this machine's own health adds no finding
    result = subprocess.run([PROGRAM, *arguments], env=environment, capture_output=True, text=True, timeout=240)
    if result.returncode != status:
        raise AssertionError(f"{arguments} gave {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def report_of(name, records, *options):
    source, store, report = (FOLDER / f"{name}.{ending}" for ending in ("jsonl", "db", "html"))
    usual = {"benchmark": "b", "metric": "rate", "better": "higher", "time": "2026-03-01T00:00:00Z"}
    source.write_text("".join(json.dumps({**usual, **record}) + "\n" for record in records))
    fleetvet("import", source, "--db", store)
    fleetvet("report", "--out", report, "--db", store, *options)
    return report


def store_of_telemetry():
    """Twelve hours of four nodes. From the sixth, a GPU of each of the first three is hot, silent, or fallen."""
    rows = ["time,node,metric,value,gpu"]
    for node in "hot", "quiet", "fallen", "sound":
        for gpu in range(4):
            for minute in range(0, 721, 5):
                fault = node if gpu == 2 and minute >= 360 else ""
                values = {
                    "GPU_TEMP": 55 + minute % 3 + 30 * (fault == "hot"),
                    "POWER_USAGE": 300 + minute % 7,
                    "XID_ERRORS": 79 * (fault == "fallen"),
                }
                moment = f"2026-03-01T{minute // 60:02}:{minute % 60:02}Z"
                if fault != "quiet":
                    rows += [f"{moment},{node},DCGM_FI_DEV_{name},{value},{gpu}" for name, value in values.items()]
    (FOLDER / "telemetry.csv").write_text("\n".join(rows) + "\n")
    fleetvet("import", FOLDER / "telemetry.csv", "--format", "telemetry", "--db", FOLDER / "telemetry.db")
    return FOLDER / "telemetry.db"


def luminance(colour):
    """Of "#rrggbb", as WCAG 2 defines it."""
    channels = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    linear = [one / 12.92 if one <= 0.04045 else ((one + 0.055) / 1.055) ** 2.4 for one in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


class Report(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        fleetvet("demo", "--dir", DEMO.parent)
        cls.page = Browser(FOLDER / "profile")
        cls.addClassCleanup(cls.page.close)

    def tearDown(self):
        problems, self.page.problems = self.page.problems, []
        requests, self.page.requests = self.page.requests, []
        self.assertEqual(problems, [])
        self.assertEqual(
            [url for url in requests if not (url.startswith(FOLDER.as_uri()) and url.endswith(".html"))], []
        )

    def visit_every_view(self):
        for view in VIEWS:
            self.page.go(view)
            self.assertNotRegex(self.page.text("main"), r"undefined|NaN|Infinity|\[object|^$", view)

    def test_the_first_screen_says_who_why_and_what_changed(self):
        self.page.open(DEMO)
        self.assertRegex(self.page.text("h1"), "of 96 nodes .*need attention")
        self.assertEqual(self.page.text(".synthetic"), "Synthetic data")
        self.assertIn("48% below the fleet", next(item for item in self.page.texts(".item") if "demo-042" in item))
        self.assertRegex(self.page.text(".changes"), "healthy→defective(demo-051 )?demo-042")
        self.assertIn("defective→healthydemo-033", self.page.text(".changes"))
        self.assertLess(self.page.run("document.querySelector('.changes').getBoundingClientRect().bottom"), 860)
        self.visit_every_view()

    def test_a_click_leads_to_a_node_with_its_labelled_charts_and_back(self):
        self.page.open(DEMO)
        self.page.click(".item a", "demo-017")
        self.assertEqual(self.page.text("h1 .name"), "demo-017")
        self.assertEqual(self.page.texts("figcaption")[:2], ["Distribution (CDF)", "Timeline"])
        self.assertEqual(
            self.page.texts("svg .label")[:4],
            ["TFLOP/s, higher is better", "Share at or below", "Date (UTC)", "TFLOP/s, higher is better"],
        )
        # The device's CDF rises left of the band, and the criterion's inside it.
        own, criterion, band = self.page.run("""(() => {
            const rise = (name) => Number(document.querySelector(name).getAttribute("d").split("L")[1].split(",")[0]);
            const band = document.querySelector("svg .band").getBBox();
            return [rise("svg .line.own"), rise("svg .line.criterion"), [band.x, band.x + band.width]];
        })()""")
        self.assertTrue(own < band[0] < criterion < band[1], (own, criterion, band))
        self.page.run("history.back()")
        self.page.settle()
        self.assertIn("need attention", self.page.text("h1"))

    def marks(self, selector):
        """The left, top, right and bottom of each match in the first chart."""
        return self.page.run(f"""[...document.querySelector("figure svg").querySelectorAll({json.dumps(selector)})]
            .map((mark) => mark.getBBox()).map(({{x, y, width, height}}) => [x, y, x + width, y + height])""")

    def test_a_finding_of_telemetry_has_its_series_beside_the_siblings_up_to_the_moment_judged(self):
        report = FOLDER / "telemetry.html"
        fleetvet("report", "--db", store_of_telemetry(), "--at", "2026-03-01T11:00", "--out", report)
        self.page.open(report, "node/hot", width=390)
        self.assertEqual(self.page.texts("figcaption"), ["Temperature in °C", "Power in W"])
        self.assertIn("gpu0, gpu1, gpu3", self.page.texts(".legend li"))
        self.assertIn("Its latest: 85 at 1 Mar 2026, 11:00 UTC", self.page.texts("circle title"))
        [own], siblings = self.marks(".line.own"), self.marks(".line.others")
        self.assertEqual([own[1] < sibling[1] - 100 for sibling in siblings], [True] * 3)
        self.assertTrue(self.page.run("document.documentElement.scrollWidth <= innerWidth"))

        self.page.go("node/fallen")
        self.assertEqual(self.page.texts("figcaption"), ["The last Xid", "Temperature in °C"])
        self.assertIn("Known to be off from 1 Mar, 06:00", self.page.texts(".legend li"))
        [own], [onset] = self.marks(".line.own"), self.marks(".onset")
        self.assertAlmostEqual((onset[0] - own[0]) / (own[2] - own[0]), 6 / 11, places=2)

        self.page.go("node/quiet")
        [own], [silence], siblings = self.marks(".line.own"), self.marks(".silence"), self.marks(".line.others")
        self.assertAlmostEqual(silence[0], own[2], places=2)
        self.assertAlmostEqual(silence[2], siblings[0][2], places=2)

        self.page.go("node/sound")
        self.assertEqual(self.page.texts("figure"), [])
        self.assertIn("no finding", self.page.text("table"))
        self.visit_every_view()

    def test_the_history_and_the_evidence_date_a_finding_of_telemetry_by_its_samples(self):
        store = FOLDER / "both.db"
        usual = {"benchmark": "b", "metric": "rate", "better": "higher", "values": [100]}
        records = [usual | {"node": node, "time": "2026-02-27T00:00:00Z"} for node in ("fallen", "hot", "quiet")]
        (FOLDER / "both.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        store_of_telemetry()
        fleetvet("import", FOLDER / "both.jsonl", FOLDER / "telemetry.csv", "--db", store)
        history = fleetvet("history", "fallen", "--until", "2026-03-01T11:00", "--db", store)
        self.assertIn("Bad since 2026-03-01 06:00 or earlier, by its telemetry.", history)
        self.assertIn("2026-02-27 00:00  healthy*", history)
        for source in store, FOLDER / "telemetry.db":
            fleetvet("evidence", "fallen", "--at", "2026-03-01T11:00", "--db", source, "--out", FOLDER / "case.html")
            self.page.open(FOLDER / "case.html")
            self.assertRegex(self.page.text("tr"), "Xid 79.*from 2026-03-01 06:00")
            self.assertEqual(self.page.texts("td .bad"), ["gpu2"])

    def test_the_heat_map_draws_a_finding_where_a_click_opens_it(self):
        self.page.open(DEMO, "heat/demo-042")
        self.assertIn("gpu-copy: defective", self.page.text(".hint"))
        pixel = self.page.run("""(() => {
            const {x, y} = document.querySelector(".cursor").getBoundingClientRect();
            const canvas = document.elementFromPoint(x + 2, y + 2);
            const corner = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x + 2 - corner.x, y + 2 - corner.y, 1, 1).data];
        })()""")
        self.assertEqual("#{:02x}{:02x}{:02x}".format(*pixel), self.colour("defective"))
        self.page.click(".cursor")
        self.assertEqual(self.page.text("h1 .name"), "demo-042")

    def test_the_heat_map_is_ordered_by_rack_and_not_by_name(self):
        (FOLDER / "racks.csv").write_text("host,rack\nn1,r10\nn2,r2\nn3,r10\nn4,r2\n")
        records = [{"node": f"n{i}", "values": [100]} for i in range(1, 6)]
        self.page.open(report_of("racks", records, "--topology", FOLDER / "racks.csv"), "heat/n2")
        order = []
        for _ in records:
            order.append(self.page.text(".hint .name"))
            self.page.press("ArrowRight")
        self.assertEqual(order, ["n2", "n4", "n1", "n3", "n5"])

    def test_the_keyboard_alone_reaches_a_node_through_the_heat_map_and_the_search(self):
        self.page.open(DEMO)
        self.page.press("Tab", "Tab", "Tab", "Enter")
        self.assertEqual(self.page.text("h1"), "Heat map")
        self.page.press("Tab", "Tab", "n", "n", "Enter")
        self.assertEqual(self.page.text("h1 .name"), "demo-017")
        self.page.press("/", *"heats")
        self.assertEqual(self.page.texts("td .name"), ["demo-058"])
        self.page.press("Enter")
        self.assertEqual(self.page.text("h1 .name"), "demo-058")

    def test_the_network_matrix_names_what_is_blamed_and_leads_to_it(self):
        self.page.open(DEMO, "network")
        self.assertCountEqual(self.page.texts(".changes .name"), ["demo-051", "pod1/rack3"])
        self.page.run("document.querySelector('.cells').focus()")
        self.page.press(*["ArrowDown"] * 50)
        self.assertRegex(self.page.text(".hint"), "demo-051 and demo-001Slow.* GB/s")
        self.page.press("Enter")
        self.assertEqual(self.page.text("h1 .name"), "demo-051")

    def test_risk_plan_and_simulation_show_what_their_commands_print(self):
        config = ("--config", DEMO.parent / "config.yaml", "--json")
        simulated = json.loads(
            fleetvet("simulate", "--cluster-size", "64", "--duration", "5d", "--seeds", "2", *config)
        )
        fleetvet("report", "--out", FOLDER / "simulated.html", *config)
        self.page.open(FOLDER / "simulated.html", "risk")
        riskiest = json.loads(fleetvet("risk", "show", "--horizon", "24h", *config))["nodes"][0]
        self.assertEqual(self.page.texts("td .name")[0], riskiest["node"])
        self.assertAlmostEqual(float(self.page.texts(".figure")[0][:-1]), 100 * riskiest["probability"], delta=0.5)
        self.page.go("plan")
        planned = [node for node in json.loads(fleetvet("plan", *config))["nodes"] if node["benchmarks"]]
        self.assertEqual(self.page.texts(".count")[0], str(len(planned)))
        self.page.click(".tabs a", "Simulation")
        self.assertEqual(len(self.page.texts("tbody tr")), len(simulated["policies"]) + len(simulated["advantages"]))
        self.assertIn(f"{100 * simulated['policies'][0]['goodput']['mean']:.2f}%", self.page.texts("tbody tr")[0])
        self.assertIn(f"{100 * simulated['policies'][0]['utilisation']['mean']:.1f}%", self.page.texts("tbody tr")[0])
        self.assertIn("traces are private", self.page.text("main"))
        self.visit_every_view()

    def test_a_part_that_was_taken_out_keeps_its_mark(self):
        self.page.open(DEMO, "states")
        cells = self.page.texts("table[aria-label='Marked parts'] td")
        self.assertEqual(cells[:2], ["GPU-synthetic-023-2", "taken out"])
        self.assertEqual(cells[2], "it has fallen off the bus 2 times, last in demo-023")

    def test_headings_sort_both_ways(self):
        self.page.open(DEMO, "nodes/rack2")
        self.assertEqual(self.page.texts("td .name")[0], "demo-017")
        names = [f"demo-{i:03}" for i in range(13, 25)]
        for expected in (names, names[::-1]):
            self.page.click("th button", "Node")
            self.assertEqual(self.page.texts("td .name"), expected)

    def colour(self, name):
        return self.page.run(f"getComputedStyle(document.body).getPropertyValue('--{name}')").strip()

    def test_both_themes_are_legible_and_follow_the_system(self):
        def contrast(first, second):
            dark, light = sorted(luminance(self.colour(name)) for name in (first, second))
            return (light + 0.05) / (dark + 0.05)

        for theme in ("light", "dark"):
            self.page.open(DEMO, theme=theme)
            self.assertEqual(luminance(self.colour("page")) < 0.1, theme == "dark")
            for ink in ("text", "muted", "link", "defective-text", "suspect-text", "inconclusive-text", "healthy-text"):
                self.assertGreaterEqual(min(contrast(ink, "card"), contrast(ink, "page")), 4.5, (theme, ink))
            # Without any sense of hue, a defect is still apart from a suspect and from a typical healthy cell.
            self.assertGreaterEqual(min(contrast("defective", "suspect"), contrast("defective", "heat1")), 2, theme)
        self.page.click(".theme")
        self.assertGreater(luminance(self.colour("page")), 0.8)

    def test_a_phone_needs_no_sideways_scrolling(self):
        self.page.open(DEMO, width=390)
        for view in [*VIEWS, "node/demo-058"]:
            self.page.go(view)
            self.assertLessEqual(self.page.run("document.documentElement.scrollWidth"), 390, view)
            sideways = "[...document.querySelectorAll('.scroll')].some((one) => one.scrollWidth > one.clientWidth)"
            self.assertFalse(self.page.run(sideways), view)

    def test_awkward_names_stay_text_and_each_has_a_link_that_works(self):
        everything = " ".join(AWKWARD)
        shared = {
            "benchmark": everything,
            "metric": everything,
            "device": everything,
            "unit": everything,
            "cohort": everything,
        }
        records = [
            {
                **shared,
                "node": node,
                "time": f"2026-03-0{day}",
                "versions": {everything: f"{day}{everything}"},
                "values": [50 if day == 2 and node in AWKWARD else 100],
            }
            for node in AWKWARD + [f"n{i}" for i in range(40)]
            for day in (1, 2)
        ]
        racks = "".join('"{0}","{0}"\n'.format(name.replace('"', '""')) for name in AWKWARD)
        (FOLDER / "awkward.csv").write_text("host,rack\n" + racks)
        self.page.open(report_of("awkward", records, "--topology", FOLDER / "awkward.csv"))
        self.assertCountEqual(self.page.texts(".who a"), AWKWARD)
        for name in AWKWARD:
            self.page.go("overview")
            self.page.click(".who a", name)
            self.assertEqual(self.page.text("h1 .name"), name)
            self.assertIn(everything, self.page.texts("svg .label")[0])
        self.visit_every_view()
        for address in ("node/<img src=x>", "node/%", "nodes/<b>", "constructor"):
            self.page.go(address)
            self.assertEqual(
                self.page.run("[document.images.length, document.scripts.length, 'ran' in window]"), [0, 4, False]
            )

    def test_odd_results_break_no_view(self):
        records = [
            {"node": f"n{i}", "time": 0, "metric": "errors", "better": "lower", "unit": "count", "values": [0]}
            for i in range(9)
        ]
        records[0]["values"] = [500]
        records += [{"node": f"n{i}", "metric": "huge", "values": [1e300 if i else 1e-300]} for i in range(9)]
        records += [{"node": f"n{i}", "metric": "signed", "values": [-5 if i else -50, -5]} for i in range(9)]
        records += [
            {"node": "lone", "cohort": "own", "device": f"gpu{i}", "values": [100 if i else 50]} for i in range(8)
        ]
        records += [{"node": "broken", "metric": "", "outcome": "failed", "detail": "wrong result"}]
        self.page.open(report_of("odd", records))
        self.visit_every_view()
        for node, charts in (("n0", 3), ("lone", 1), ("broken", 0)):
            self.page.go(f"node/{node}")
            self.assertEqual(self.page.texts("figcaption").count("Distribution (CDF)"), charts, node)
            self.assertNotRegex(self.page.run("document.querySelector('main').innerHTML"), "undefined|NaN|Infinity")

    def test_nightly_writes_a_report_that_tells_the_second_night_from_the_first(self):
        benchmark = FOLDER / "benchmark"
        benchmark.write_text(f"""#!/bin/sh
if [ -e {FOLDER}/slow-$FLEETVET_NODE ]; then speed=500; else speed=100${{FLEETVET_NODE#n}}; fi
echo '{{"metric":"rate","unit":"op/s","better":"higher","values":['$speed']}}'
""")
        benchmark.chmod(0o755)
        (FOLDER / "suite.yaml").write_text(
            json.dumps({"settle": "0s", "benchmarks": [{"name": "rig", "command": [str(benchmark)]}]})
        )
        night = [
            "nightly",
            "--via",
            "local",
            "--nodes",
            "n[1-6]",
            "--suite",
            FOLDER / "suite.yaml",
            "--db",
            FOLDER / "nights.db",
            "--json",
        ]
        self.page.open(json.loads(fleetvet(*night))["report"])
        self.assertEqual(self.page.text("h1"), "All 6 nodes are healthy")
        self.assertIn("This is the first run", self.page.text("main"))
        (FOLDER / "slow-n3").touch()
        fleetvet(*night, status=1)
        self.page.open(FOLDER / "nights-report.html")
        self.assertEqual(self.page.texts(".changes")[0], "healthy→defectiven3 ")
        night[4] = "n[4-6]"
        time.sleep(1)  # the page knows times to the second
        fleetvet(*night)
        self.page.open(FOLDER / "nights-report.html")
        self.assertEqual(self.page.text("h1"), "1 of 6 nodes needs attention")
        self.assertIn("3 nodes not measured since", self.page.text("main"))
        self.visit_every_view()

    def test_a_certificate_keeps_names_as_text_and_prints_each_node_on_one_sheet(self):
        # Synthetic values: every node has eight parts, and n3 is half as fast as the rest.
        records = [
            {"metric": "rate", "unit": "GB/s", "better": "higher", "device": f"gpu{i}", "values": ["VALUE"]}
            | {"device_id": f"GPU-NODE-{i}", "serial": f"serial-NODE-{i}", "model": AWKWARD[i]}
            for i in range(8)
        ]
        (FOLDER / "parts.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        (FOLDER / "parts.sh").write_text(
            '[ "$FLEETVET_NODE" = n3 ] && value=500 || value=1000\n'
            f'sed "s/NODE/$FLEETVET_NODE/g; s/\\"VALUE\\"/$value/" {FOLDER}/parts.jsonl\n'
        )
        suite, spec, lot = FOLDER / "parts.yaml", FOLDER / "spec.yaml", FOLDER / "lot"
        suite.write_text(f"settle: 0s\nbenchmarks: [{{name: b, command: [sh, {FOLDER}/parts.sh]}}]")
        line = {"benchmark": "b", "metric": "rate", "unit": "GB/s", "limit": 900, "source": AWKWARD[0]}
        spec.write_text(json.dumps({"floors": [line]}))
        where = ["--via", "local", "--nodes", "n[1-8]", "--db", FOLDER / "lot.db", "--out", lot]
        fleetvet("accept", "--rounds", "2", "--suite", suite, "--spec", spec, *where, status=1)

        self.page.open(lot / "certificate.html", width=760)
        self.assertEqual(
            self.page.texts(".banner.bad"), ["The delivery has not passed. 8 nodes: 7 certified, 1 rejected."]
        )
        self.assertEqual(self.page.texts("#node0 table:first-of-type td:nth-child(2)"), AWKWARD)
        self.assertEqual(self.page.run("document.querySelectorAll('script, img').length"), 0)
        self.assertTrue(self.page.run("document.documentElement.scrollWidth <= innerWidth"))
        self.page.click("a", "n3")
        self.assertRegex(self.page.text(":target"), r"(?s)n3: rejected.*serial-n3-7.*500.*900.*misses")

        self.page.save_pdf(lot / "certificate.pdf")
        text = subprocess.run(
            ["pdftotext", "-layout", lot / "certificate.pdf", "-"], capture_output=True, text=True, check=True
        )
        sheets = text.stdout.split("\f")[:-1]
        self.assertIn("What was not tested", sheets[0])
        self.assertRegex(sheets[-1], rf"7 certified, 1 rejected +{len(sheets)} of {len(sheets)}")
        for n in range(1, 9):
            whole = [f"n{n}: ", *(f"serial-n{n}-{i}" for i in range(8))]
            self.assertTrue(any(all(words in sheet for words in whole) for sheet in sheets), n)

    def test_the_policy_refuses_requests_and_markup_and_the_rig_would_notice(self):
        self.page.open(DEMO)
        self.assertEqual(self.page.run("fetch('data:,x').then(() => 'sent', () => 'refused')"), "refused")
        with self.assertRaisesRegex(AssertionError, "TrustedHTML"):
            self.page.run("document.body.innerHTML = '<b>x</b>'")
        self.page.settle()
        self.assertIn("Content Security Policy", json.dumps(self.page.problems))
        self.page.problems.clear()

    def test_without_scripts_it_still_gives_the_verdicts(self):
        self.page.send("Emulation.setScriptExecutionDisabled", value=True)
        self.addCleanup(self.page.send, "Emulation.setScriptExecutionDisabled", value=False)
        self.page.load(DEMO.as_uri())
        self.assertRegex(self.page.run("document.body.innerText"), r"(?s)synthetic.*defective  demo-017")
