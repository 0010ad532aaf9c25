"""The shipped prolog, health check, watch and refresh, as slurmd runs them."""

import subprocess
from pathlib import Path

from hosts import SHARED, wait_until, write
from scenario import SHIPPED, Scenario
from slurm import CONF, ONE_PARTITION, Slurm

HOOKS = f"{SHIPPED}/slurm"


class Hooks(Scenario):
    def setUp(self):
        super().setUp()
        self.assert_verdicts(self.night("--via", "ssh", "--nodes", "n[1-4]"))
        self.ctl.run("fleetvet", "export", "--format", "policy", "--out", "/etc/fleetvet/policy.json")
        self.set_hooks()

    def set_hooks(self, *lines):
        """The shipped settings, with acting on, and then `lines`."""
        shipped = (SHARED / "usr-local/share/fleetvet/configs/slurm/slurm-hooks.conf").read_text()
        ours = ["ACT=yes", "SPREAD_SECONDS=0", f"export SLURM_CONF={CONF}", f"REFRESH_SUITE={self.config['suite']}"]
        write("/etc/fleetvet/new.conf", shipped + "\n".join([*ours, *lines, ""])).rename(
            "/etc/fleetvet/slurm-hooks.conf"
        )

    def check(self, node, speed):
        self.set_speed(node, speed)
        result = self.nodes[node].run("fleetvet", "check", "--suite", self.config["suite"], check=False)
        self.assertEqual(result.returncode, 0 if speed == 100 else 1, result.stdout + result.stderr)

    def assert_a_job_runs(self, node):
        self.assertEqual(self.ctl.run("srun", f"--nodelist={node}", "hostname").stdout, f"{node}\n")

    def start_hook(self, node, name):
        return self.nodes[node].start("env", "-i", f"SLURMD_NODENAME={node}", f"{HOOKS}/{name}", stdout=subprocess.PIPE)

    def test_the_prolog_stops_a_job_on_a_defective_node_and_drains_it_with_our_reason(self):
        slurm = Slurm(self.network, ONE_PARTITION + f"Prolog={HOOKS}/prolog\n")
        self.check("n1", 100)
        self.check("n2", 50)
        self.assert_a_job_runs("n1")
        self.assert_a_job_runs("n3")  # which has no verdict
        started = SHARED / "started"
        job = slurm.submit("n2", f"touch {started}")
        wait_until(lambda: slurm.nodes()["n2"][0] == "drained" and slurm.state_of(job) == "PENDING", "it is requeued")
        self.assertFalse(started.exists())
        self.assertEqual(list(slurm.drained()), ["n2"])
        self.assertRegex(slurm.drained()["n2"], r"^fleetvet: .*50% below the fleet")

        self.set_speed("n2", 100)
        report = self.night("--via", "slurm", "--act", "--nodes", "n2")
        self.assertEqual(report.actions, [("n2", "adopt", True), ("n2", "release", True)], report.text)
        self.assert_a_job_runs("n2")
        self.assertEqual(slurm.drained(), {})

    def test_the_prolog_passes_a_defective_node_unless_all_is_in_order(self):
        slurm = Slurm(self.network, ONE_PARTITION + f"Prolog={HOOKS}/prolog\n")
        self.check("n2", 50)
        hangs = write(SHARED / "hangs", "#!/bin/sh\nsleep 1000\n", 0o755)
        troubles = {
            "acting is off": "ACT=no",
            "the program is missing": "FLEETVET=/no/fleetvet",
            "the program fails with status 1": "FLEETVET=/bin/false",
            "the program hangs": f"FLEETVET={hangs}",
            "the settings are broken": "if then (",
            "a limit is no number": "MAX_DRAINED=ten",
            "Slurm's clients fail": f"export SLURM_CONF={write(SHARED / 'bad.conf', 'Nonsense')}",
            "the breaker is open": "MAX_DRAINED=0",
        }
        for trouble, line in troubles.items():
            with self.subTest(trouble):
                self.set_hooks(line)
                self.assert_a_job_runs("n2")
        self.set_hooks()
        for trouble, value in {"the verdict has expired": {"expires": "1ms"}, "the config is bad": 7}.items():
            with self.subTest(trouble):
                self.configure(check=value)
                self.assert_a_job_runs("n2")
        self.configure(check={"inconclusive": "refuse"})
        self.assert_a_job_runs("n3")
        self.assertEqual(slurm.drained(), {})
        self.assertEqual(self.start_hook("n2", "prolog").wait(), 1, "with all in order it does fail")

    def test_the_health_check_drains_a_defective_node_and_lets_its_job_finish(self):
        slurm = Slurm(self.network, ONE_PARTITION + f"HealthCheckProgram={HOOKS}/health-check\nHealthCheckInterval=2\n")
        job, finish = slurm.occupy("n2")
        self.check("n1", 100)
        self.check("n2", 50)
        wait_until(slurm.drained, "the health check has drained a node")
        self.assertEqual(list(slurm.drained()), ["n2"])
        self.assertRegex(slurm.drained()["n2"], r"^fleetvet: .*50% below the fleet")
        finish()
        wait_until(lambda: slurm.state_of(job) == "COMPLETED", "the job has finished")

    def test_the_hooks_keep_an_admins_reason_and_their_own_limit(self):
        slurm = Slurm(self.network)
        for node in self.nodes:
            self.check(node, 50)
        slurm.update("n1", "DRAIN", "mine")
        self.assertEqual([self.start_hook("n1", hook).wait() for hook in ("prolog", "health-check")], [0, 0])
        self.assertEqual(slurm.drained(), {"n1": "mine"})

        # 5% of four nodes allows one, even if all try at the same moment.
        for hook in [self.start_hook(node, "health-check") for node in self.nodes]:
            hook.wait()
        self.assertLessEqual(len(slurm.drained()), 2)
        for limits, allowed in (([], 1), (["MAX_DRAINED_PERCENT=100", "MAX_DRAINED=2"], 2)):
            self.set_hooks(*limits)
            statuses = [self.start_hook(node, "prolog").wait() for node in self.nodes]
            self.assertEqual((sum(statuses), len(slurm.drained())), (allowed, 1 + allowed))
        self.assertEqual(slurm.drained()["n1"], "mine")

    def watch_hooks(self, *lines):
        """Gives each node a GPU on its bus, a port, and a kernel log. NVML is absent, which is inconclusive."""
        files = {"dev/kmsg": "", "sys/class/infiniband/mlx5_0/ports/1/state": "4: ACTIVE"}
        boot = "proc/sys/kernel/random/boot_id"
        files[boot] = Path("/", boot).read_text()
        for name, value in ("vendor", "0x10de"), ("class", "0x030200"), ("device", "0x2330"):
            files[f"sys/bus/pci/devices/0000:18:00.0/{name}"] = value
        for node in self.nodes:
            for name, text in files.items():
                write(SHARED / "roots" / node / name, text)
        self.set_hooks(f"export FLEETVET_ROOT={SHARED}/roots/$SLURMD_NODENAME", "HOOK_STATE=/root/hooks", *lines)

    def watch(self, *nodes):
        """Runs the hook on each in turn, and returns what they said."""
        return "".join(self.start_hook(node, "watch-and-drain").communicate()[0] for node in nodes)

    def test_the_watch_drains_for_an_xid_and_lets_the_job_finish(self):
        self.watch_hooks()
        check = f"HealthCheckProgram={HOOKS}/watch-and-drain\nHealthCheckInterval=2\n"
        slurm = Slurm(self.network, ONE_PARTITION + check)
        job, finish = slurm.occupy("n2")
        write(SHARED / "roots/n1/dev/kmsg", "4,2,9,-;NVRM: Xid (PCI:0000:18:00): 31, pid=7, name=python, MMU Fault\n")
        write(SHARED / "roots/n2/dev/kmsg", "4,2,9,-;NVRM: Xid (PCI:0000:18:00): 48, pid=7, DBE\n")
        wait_until(slurm.drained, "the health check has drained a node")
        self.assertEqual(list(slurm.drained()), ["n2"])
        self.assertRegex(slurm.drained()["n2"], "^fleetvet: gpu0 .*Xid 48")
        finish()
        wait_until(lambda: slurm.state_of(job) == "COMPLETED", "the job has finished")

    def test_the_watch_drains_for_a_port_only_if_that_lasts_and_few_nodes_share_it(self):
        slurm = Slurm(self.network)
        self.watch_hooks("MAX_DRAINED_PERCENT=50")

        def set_port(state, *nodes):
            for node in nodes:
                write(SHARED / "roots" / node / "sys/class/infiniband/mlx5_0/ports/1/state", state)

        def announced():
            lines = self.ctl.run("sinfo", "--Node", "--noheader", "--Format=NodeList:0|,Comment:0").stdout.splitlines()
            return [line.split("|")[0] for line in lines if "|fleetvet: " in line]

        self.watch(*self.nodes)
        set_port("1: DOWN", "n1", "n2", "n3")
        self.assertIn("may pass or be shared", self.watch("n1", "n2", "n3"))
        self.configure(watch={"shared_wait": "1ms"})
        self.assertIn("since 3 nodes fail", self.watch("n1", "n2", "n3"))
        self.assertEqual([self.start_hook(node, "prolog").wait() for node in self.nodes], [0, 0, 0, 0])
        self.assertEqual((announced(), slurm.drained()), (["n1", "n2", "n3"], {}))

        # The switch is back, and a night has voided what the nodes saw. Then one cable fails.
        set_port("4: ACTIVE", "n1", "n2", "n3")
        self.night("--via", "ssh", "--nodes", "n[1-4]")
        set_port("1: DOWN", "n4")
        self.watch("n1", "n2", "n3", "n4", "n4")
        self.assertEqual((announced(), list(slurm.drained())), (["n4"], ["n4"]))

        set_port("4: ACTIVE", "n4")
        slurm.update("n4", "RESUME")
        self.assertEqual((self.start_hook("n4", "prolog").wait(), slurm.drained()), (0, {}))

    def test_the_refresh_waits_for_a_running_job_and_retests_only_our_drains(self):
        slurm = Slurm(self.network)
        _, finish = slurm.occupy("n1")
        slurm.update("n2", "DRAIN", "fleetvet: slow")
        slurm.update("n3", "DRAIN", "mine")

        def cached(node):
            return self.nodes[node].run("fleetvet", "check", "--cached", check=False).stdout.split(":")[0]

        for node in ("n1", "n1", "n2", "n3"):
            self.nodes[node].run("env", "-i", f"{HOOKS}/refresh")
        self.assertEqual([job["name"] for job in slurm.jobs("PENDING")], ["fleetvet-refresh-n1"])
        self.assertEqual([cached(node) for node in ("n1", "n2", "n3")], ["inconclusive", "healthy", "inconclusive"])
        finish()
        wait_until(lambda: cached("n1") == "healthy", "n1 has a verdict")
        self.assertEqual((self.runs("n1")[-1].cpus, self.runs("n1")[-1].gpus), ("8", "0,1,2,3"))

    def test_the_refresh_and_the_hooks_read_a_state_whatever_flags_go_with_it(self):
        slurm = Slurm(self.network, ONE_PARTITION + "RebootProgram=/bin/true\n", cloud=("n1",))
        slurm.update("n1", "POWER_UP")
        slurm.boot_when_asked("n1")
        wait_until(lambda: slurm.flags("n1") == {"idle", "cloud"}, "n1 is up")
        slurm.occupy("n2")
        for node in ("n1", "n2", "n3"):
            slurm.update(node, "DRAIN", "fleetvet: slow")
        self.ctl.run("scontrol", "reboot", "n3")
        self.assertEqual(slurm.flags("n1"), {"idle", "cloud", "drain"})
        before = len(self.runs())
        for node in ("n1", "n2", "n3"):
            self.nodes[node].run("env", "-i", f"{HOOKS}/refresh")
        self.assertEqual(({run.node for run in self.runs()[before:]}, slurm.jobs("PENDING")), ({"n1"}, []))

        # The flag power_down is not the state down.
        self.set_hooks("MAX_DRAINED_PERCENT=100")
        slurm.occupy("n4")
        slurm.update("n4", "POWER_DOWN")
        self.check("n4", 50)
        self.assertEqual(self.start_hook("n4", "prolog").wait(), 1)
        self.assertIn("drain", slurm.flags("n4"))
