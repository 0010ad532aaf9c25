"""From a fault in the fabric, through the real tools and `import`, to the cable that `judge` names."""

import json
import os
import subprocess
import tempfile
import unittest
from itertools import combinations
from pathlib import Path

from subnet import Subnet

FLEETVET = Path(__file__).resolve().parents[3] / "build/bin/fleetvet"
HOSTS = [f"gpu{number:02}" for number in range(1, 17)]


class Fabric(unittest.TestCase):
    def build(self, narrow=(), managed=True):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir=os.environ["RIG_FOLDER"])))
        self.subnet = Subnet(self.folder, narrow)
        self.addCleanup(self.subnet.close)
        if managed:
            self.subnet.start_manager()

    def fleetvet(self, *words, text=None, db="site.db"):
        command = [FLEETVET, *words, "--db", self.folder / db]
        environment = os.environ | {"XDG_CONFIG_HOME": str(self.folder), "XDG_STATE_HOME": str(self.folder)}
        done = subprocess.run(command, env=environment, input=text, text=True, capture_output=True)
        self.assertNotEqual(done.returncode, 2, done.stderr)
        return done.stdout

    def survey(self, *command, db="site.db"):
        self.fleetvet("import", "-", text=self.subnet.tool(*command), db=db)

    def measure(self, bandwidth=lambda a, b, rail: 48, db="site.db"):
        """The simulator moves no data, so the results of all pairs are made up."""
        records = [
            {"node": a, "peer": b, "benchmark": "rdma", "metric": "write_bw", "device": f"mlx5_{rail}"}
            | {"unit": "GB/s", "better": "higher", "values": [bandwidth(a, b, rail)]}
            for a, b in combinations(HOSTS, 2)
            for rail in range(2)
        ]
        self.fleetvet("import", "-", text="".join(json.dumps(each) + "\n" for each in records), db=db)

    def judge(self, *words, db="site.db"):
        return json.loads(self.fleetvet("judge", "--json", *words, db=db))

    def cables(self, db="site.db"):
        findings = self.judge(db=db)["findings"]
        return {each.get("part", ""): each["message"] for each in findings if each["kind"] == "cable"}

    def test_a_cut_cable_is_named_by_both_ends_until_it_is_back_and_a_free_port_never(self):
        self.build()
        self.survey("iblinkinfo")
        self.survey("ibqueryerrors")
        self.assertRegex(self.fleetvet("judge"), r"(?s)no fresh survey shows a fault.*\n0 nodes\n$")
        self.measure()
        self.assertEqual(self.cables(), {})

        self.subnet.command('Unlink "leaf2"[10]')
        self.subnet.command('Unlink "leaf3"[4]')
        # A host that is switched off has no bad cable.
        self.subnet.command('Unlink "leaf0"[7]')
        self.subnet.command('Unlink "leaf1"[7]')
        self.subnet.await_links(down=4)
        self.survey("iblinkinfo")
        cables = self.cables()
        self.assertEqual(list(cables), ["leaf2 port 10", "leaf3 port 4"])
        self.assertRegex(cables["leaf2 port 10"], "from leaf2 port 10 to spine1 port 3 .* Down/Polling, and was up on")
        self.assertIn("from leaf3 port 4 to gpu12 mlx5_1 ", cables["leaf3 port 4"])

        self.subnet.command('ReLink "leaf2"[10]')
        self.subnet.await_links(down=3)
        self.survey("iblinkinfo", "--line")
        self.assertEqual(list(self.cables()), ["leaf3 port 4"])

    def test_every_form_of_the_tools_output_names_the_same_cables(self):
        self.build(narrow=[("leaf1", 9)])
        self.subnet.set_counter("gpu03 mlx5_1", 1, "SymbolErrorCounter", 4321)
        self.subnet.set_counter("leaf2", 9, "LinkDownedCounter", 7)
        self.subnet.set_counter("leaf2", 3, "LinkDownedCounter", 7)  # the host's reboots
        self.subnet.set_counter("leaf3", 9, "PortXmitDiscards", 5000)  # congestion
        forms = [
            ((), ()),
            (("--line",), ("--report-port",)),
            (("--additional",), ("--report-port", "--data", "--details")),
            (("--switches-only",), ("--suppress-common",)),
        ]
        for number, (links, errors) in enumerate(forms):
            with self.subTest(links=links, errors=errors):
                self.survey("iblinkinfo", *links, db=f"{number}.db")
                self.survey("ibqueryerrors", *errors, db=f"{number}.db")
                cables = self.cables(db=f"{number}.db")
                self.assertEqual(list(cables), ["leaf1 port 3", "leaf1 port 9", "leaf2 port 9"])
                self.assertIn("gpu03 mlx5_1 has counted SymbolErrorCounter 4321", cables["leaf1 port 3"])
                self.assertRegex(
                    cables["leaf1 port 9"], r"spine0 port 2 .* 2.5 Gb/s \(1X\), where links like it run at 10"
                )
                self.assertRegex(cables["leaf2 port 9"], "to spine0 port 3 .* LinkDownedCounter 7")

    def test_only_counters_that_still_grow_count(self):
        self.build()
        for port in (9, 10):
            self.subnet.set_counter("leaf0", port, "PortRcvErrors", 500)
        self.survey("ibqueryerrors")
        self.assertEqual(list(self.cables()), ["leaf0 port 9", "leaf0 port 10"])
        self.subnet.set_counter("leaf0", 10, "PortRcvErrors", 620)
        self.survey("ibqueryerrors")
        cables = self.cables()
        self.assertEqual(list(cables), ["leaf0 port 10"])
        self.assertIn("has counted PortRcvErrors 120 since 20", cables["leaf0 port 10"])

    def test_blame_names_the_switch_port_of_a_slow_link_and_the_cable_of_a_slow_uplink(self):
        self.build()
        topology = self.folder / "fabric.txt"
        topology.write_text(self.subnet.tool("ibnetdiscover"))
        self.subnet.set_counter("leaf1", 3, "SymbolErrorCounter", 900)
        self.subnet.set_counter("spine1", 4, "PortRcvErrors", 77)
        self.survey("iblinkinfo")
        self.survey("ibqueryerrors")

        self.measure(lambda a, b, rail: 20 if rail == 1 and "gpu03" in (a, b) else 48)
        (node,) = [each for each in self.judge("--topology", topology)["nodes"] if each["verdict"] != "healthy"]
        self.assertEqual(node["node"], "gpu03")
        self.assertRegex(node["findings"][0]["message"], "cabled to leaf1 port 3, .* SymbolErrorCounter 900")
        self.assertEqual(node["problems"][0]["cause"], "the cable or its switch port is bad")

        # With the hosts in racks of four, there are enough racks to tell which one's uplinks are slow.
        racks = self.folder / "racks.csv"
        racks.write_text("".join(f"{host},core,rack{place // 4}\n" for place, host in enumerate(HOSTS)))
        self.measure(lambda a, b, rail: 20 if (a in HOSTS[12:]) != (b in HOSTS[12:]) else 48)
        (uplink,) = [each for each in self.judge("--topology", racks)["findings"] if each["kind"] == "uplink"]
        self.assertRegex(
            uplink["message"], r"point at the cable from leaf3 port 10 to spine1 port 4 \(.*Errors 77[^(]*$"
        )

    def test_links_that_no_subnet_manager_has_made_active_are_its_fault_until_one_does(self):
        self.build(managed=False)
        self.measure()
        self.survey("iblinkinfo")
        cables = self.cables()
        self.assertEqual(list(cables), ["subnet manager"])
        self.assertIn("has not made 40 working links active", cables["subnet manager"])
        self.subnet.start_manager()
        self.survey("iblinkinfo")
        self.assertEqual(self.cables(), {})
