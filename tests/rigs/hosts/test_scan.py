"""`scan` with real TCP over shaped links, through each launcher that the rig has."""

import json
from pathlib import Path

from hosts import SHARED, write
from scenario import Scenario
from slurm import Slurm

# Unshaped links differ fourfold. These rates are low enough that a busy machine still fills them.
LINK_MBIT = 40
SLOW_LINK_MBIT = 10
UPLINK_MBIT = 44  # enough for one pair, and not for two


def shape(host, device, mbit):
    host.run(
        "tc", "qdisc", "replace", "dev", device, "root", "tbf", "rate", f"{mbit}mbit", "burst", "32k", "latency", "20ms"
    )


class ShapedNetwork(Scenario):
    """n1 and n2 are in the rack r1, whose bridge has one uplink to the bridge of n3 and n4."""

    def setUp(self):
        super().setUp()
        link = ("ip", "link")
        self.ctl.run(*link, "add", "name", "r1", "up", "type", "bridge")
        self.ctl.run(*link, "add", "name", "r1-up", "type", "veth", "peer", "name", "r1-down")
        for port, bridge in (("r1-up", "r1"), ("r1-down", "eth0"), ("n1", "r1"), ("n2", "r1")):
            self.ctl.run(*link, "set", "dev", port, "master", bridge, "up")
        for name in self.nodes:
            self.set_link(name, LINK_MBIT)
        self.configure(min_deviation=0.2, mpi={"options": ["--allow-run-as-root"]})

    def set_link(self, name, mbit):
        shape(self.nodes[name], "eth0", mbit)
        shape(self.ctl, name, mbit)

    def narrow_uplink(self):
        for port in ("r1-up", "r1-down"):
            shape(self.ctl, port, UPLINK_MBIT)

    def scan(self, via, topology, *options, benchmark="tcp"):
        """Returns the flagged nodes and the fleet's findings, once `judge` has been seen to agree."""
        path = write(SHARED / "topology", topology)
        words = [
            "--via",
            via,
            "--nodes",
            "n[1-4]",
            "--topology",
            path,
            "--benchmark",
            benchmark,
            "--duration",
            "1500ms",
        ]
        done = self.ctl.run("fleetvet", "scan", "--json", *words, *options, check=False)
        probes = self.ctl.run("fleetvet", "export", "--format", "csv", check=False).stdout
        self.text = done.stdout + done.stderr + probes
        self.assertEqual(done.returncode, 1, self.text)
        report = json.loads(done.stdout)
        judged = json.loads(self.ctl.run("fleetvet", "judge", "--json", check=False).stdout)
        self.assertEqual((judged["nodes"], judged["findings"]), (report["nodes"], report["findings"]))
        self.assert_no_agent_is_left()
        flagged = {node["node"]: node["verdict"] for node in report["nodes"] if node["verdict"] != "healthy"}
        return flagged, [finding for finding in report["findings"] if "severity" in finding]

    def test_a_shaped_node_is_named_and_neither_its_partners_nor_its_rack(self):
        self.set_link("n2", SLOW_LINK_MBIT)
        found = self.scan("ssh", "n[1-2],top,r1\nn[3-4],top,r2\n")
        self.assertEqual(found, ({"n2": "defective"}, []), self.text)

    def test_mpi_names_a_shaped_node_by_bisecting_its_group(self):
        self.set_link("n3", SLOW_LINK_MBIT)
        # The ranks share a few CPUs, so none may spin.
        settings = Path("/etc/openmpi/openmpi-mca-params.conf")
        self.addCleanup(settings.write_text, settings.read_text())
        settings.write_text("pml = ob1\nbtl = tcp,self\nmpi_yield_when_idle = 1\n")
        found = self.scan("ssh", "n[1-4],r1\n", "--mode", "groups", "--param", "sizes=256KiB", benchmark="mpi")
        self.assertEqual(found, ({"n3": "defective"}, []), self.text)

    def test_an_uplink_that_carries_one_pair_but_not_two_is_named_and_no_node(self):
        self.narrow_uplink()
        slurm = Slurm(self.network)
        flagged, findings = self.scan("slurm", "n[1-2],top,r1\nn[3-4],top\n")
        self.assertEqual((flagged, [(f["kind"], f["part"]) for f in findings]), ({}, [("uplink", "top/r1")]), self.text)
        self.assertIn("one pair alone gets through", findings[0]["message"])
        self.assertEqual(slurm.jobs(), [])

    def test_inside_a_job_its_nodes_are_scanned_by_steps_and_only_others_are_queued_for(self):
        self.set_link("n2", SLOW_LINK_MBIT)
        slurm = Slurm(self.network)
        scan = "fleetvet scan --json --benchmark tcp --duration 1s --window 20s"
        for job, options, queued in (
            (["--nodes=1", ":", "--nodes=3"], "", []),
            (["--nodelist=n[1-3]", "--nodes=3", "--exclusive"], "--via slurm --nodes 'n[1-4]'", ["n4"]),
        ):
            status, output, errors = slurm.run_as_user(f"{scan} {options}", *job)
            flagged = [node["node"] for node in json.loads(output)["nodes"] if node["verdict"] != "healthy"]
            self.assertEqual((status, flagged), (1, ["n2"]), output + errors)
            self.assertEqual([job["wants"] for job in slurm.jobs("all") if "fleetvet" in job["name"]], queued)

    def test_the_uplinks_between_two_racks_are_one_finding_that_says_it_is_ambiguous(self):
        self.narrow_uplink()
        topology = "SwitchName=r1 Nodes=n[1-2]\nSwitchName=r2 Nodes=n[3-4]\n"
        flagged, findings = self.scan("mpi", topology, "--mode", "full")
        self.assertEqual(
            (flagged, [(f["kind"], f["part"]) for f in findings]), ({}, [("uplink", "r1 or r2")]), self.text
        )
        self.assertIn("ambiguous", findings[0]["message"])
