"""The states of nodes, and what their verdicts rest on, as the report of a synthetic fleet shows them in Chromium."""

import unittest

import eventful_fleet
from browser import Browser
from eventful_fleet import NAMES, REASON
from test_report import FOLDER, VIEWS, fleetvet, report_of

SITE = FOLDER / "eventful"
REPORT = SITE / "report.html"


def report(path, *options):
    fleetvet("report", "--config", SITE / "config.yaml", "--out", path, *options)
    return path


class States(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        list(eventful_fleet.live(SITE, fleetvet))
        report(REPORT)
        cls.page = Browser(FOLDER / "profile-of-states")
        cls.addClassCleanup(cls.page.close)

    def tearDown(self):
        self.assertEqual(self.page.run("[document.images.length, 'ran' in window]"), [0, False])
        problems, self.page.problems = self.page.problems, []
        self.assertEqual(problems, [])

    def rows(self, table):
        """Without the last column, which is a date."""
        return self.page.run(f"""[...document.querySelectorAll("table[aria-label='{table}'] tbody tr")]
            .map((row) => [...row.cells].slice(0, -1).map((cell) => cell.textContent))""")

    def page_of(self, node):
        self.page.go(f"node/{node}")
        return self.page.text("main")

    def test_one_line_of_the_first_screen_leads_to_every_state_with_its_reason(self):
        self.page.open(REPORT)
        line = "3 held · 1 with the hold blocked · 1 in maintenance · 1 waived · 1 retired · 1 marked part"
        self.assertEqual(self.page.texts(".title a"), [line])
        self.page.click(".title a")
        held = {row[0]: row[1:] for row in self.rows("Held")}
        self.assertCountEqual(held, ["slow1", "wrong", "by-hand"])
        self.assertEqual(held["by-hand"], ["healthy", f"by hand{REASON}", ""])
        self.assertRegex("|".join(held["slow1"]), r"^defective\|gpu0 rig rate is 50% below.*\|ticket is opened$")
        self.assertEqual(self.page.texts(".card > .links a"), ["slow2"])
        self.assertEqual([row[:2] for row in self.rows("Marked parts")], [["GPU-wrong", "wrong gpu0"]])
        self.assertEqual(self.rows("Waivers"), [["waived ", "rig may be up to 12% slow", REASON]])
        self.assertIn("ends soon", self.page.texts("td .tag"))
        self.assertEqual(self.rows("Set aside"), [["resting ", "maintenance", REASON], ["retired", "retired", REASON]])

    def test_a_search_for_a_tag_finds_just_its_nodes(self):
        self.page.open(REPORT)
        for tag, nodes in {
            "held": ["by-hand", "slow1", "wrong"],
            "held by hand": ["by-hand"],
            "hold blocked": ["slow2"],
            "maintenance": ["resting"],
            "marked part": ["wrong"],
            "telemetry": ["hot"],
            "drift": ["drifted"],
            "outvoted": ["outvoted"],
            "repeat offender": ["lemon"],
            "speed not verified": ["lone"],
        }.items():
            self.page.go(f"nodes/{tag}")
            self.assertCountEqual(self.page.texts("td .name"), nodes, tag)
            self.assertIn(tag, self.page.texts("td .tag"))

    def test_a_page_tells_what_was_done_to_its_node_and_what_its_finding_means(self):
        self.page.open(REPORT)
        self.assertRegex(
            self.page_of("slow1"), "Held since.*Repair of .*ticket for gpu0 .* is opened: the next step is retest"
        )
        self.assertRegex(self.page_of("wrong"), "replace-part.*gpu0 is GPU-wrong.*no clean run clears it")
        self.assertIn("The circuit breaker stopped its hold", self.page_of("slow2"))
        self.assertRegex(self.page_of("waived"), "Waived until.*up to 12% slow.*at presentgpu0 rig rate is 10% below")
        self.assertEqual(self.page.texts("td:has(.cell.waived)"), ["waived"])
        self.assertRegex(self.page_of("drifted"), "driver is '1'.*never holds a node")
        self.assertIn("fleetvet node waive --setting driver", self.page.texts("code"))
        self.assertRegex(self.page_of("outvoted"), "other bits than 7 of the 8.*vote on the bits")
        self.assertEqual(self.page.texts("figure"), [], "its speed has nothing to do with it")
        self.assertIn("25 of its 30 jobs failed", self.page_of("lemon"))
        for node in "by-hand", "resting", "waived":
            self.assertIn(REASON, self.page_of(node))

    def test_a_verdict_says_what_it_was_compared_with_and_how_old_that_is(self):
        self.page.open(REPORT)
        self.assertRegex(self.page.text("main"), "rests on.*Speed not verified on 1 node.*5 days before this report")
        self.assertRegex(self.page_of("lone"), "speed not verified for sums.*with sibling devices\\..*5 days before")
        self.assertIn("compared with the fleet.", self.page_of("voter0"))

    def test_a_fleet_whose_speed_is_not_verified_is_not_called_healthy(self):
        self.page.open(report_of("lone", [{"node": "n", "device": f"gpu{i}", "values": [100]} for i in range(8)]))
        self.assertEqual(self.page.text("h1"), "No fault found; speed not verified on 1 node")

    def test_a_report_of_some_nodes_has_only_their_states(self):
        self.page.open(report(SITE / "part.html", "--nodes", "slow1,resting"), "states")
        self.assertEqual(self.page.text(".title p"), "1 held, 1 in maintenance.")

    def test_nothing_is_clipped_on_a_phone_or_left_unfilled(self):
        self.page.open(REPORT, width=390)
        clipped = "[...document.querySelectorAll('html, .scroll, td')].some((e) => e.scrollWidth > e.clientWidth + 1)"
        for view in [*VIEWS, *(f"node/{node}" for node in NAMES[7:])]:
            self.page.go(view)
            self.assertFalse(self.page.run(clipped), view)
            self.assertNotRegex(self.page.text("main"), r"undefined|NaN|Infinity|\[object|^$", view)
