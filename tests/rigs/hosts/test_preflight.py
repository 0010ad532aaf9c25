"""`preflight` inside a Slurm job of a user with no privilege, and over SSH."""

import subprocess
from pathlib import Path

from hosts import PATIENCE_S, wait_until
from scenario import PROBE, REAL_WORK, SHIPPED, Report
from slurm import HOME, SlurmScenario
from test_scan import LINK_MBIT, SLOW_LINK_MBIT, shape

EXAMPLE = Path(f"{SHIPPED}/slurm/preflight.sbatch")


class PreflightScenario(SlurmScenario):
    def setUp(self):
        super().setUp()
        (PROBE / "log").chmod(0o666)

    def preflight(self, options, *job):
        return Report(*self.slurm.run_as_user(f"fleetvet preflight --json {options}", *job))


class SlowNodeAndLink(PreflightScenario):
    size = 6

    def test_both_are_left_out_by_steps_of_the_users_own_job(self):
        self.start_slurm()
        for name, node in self.nodes.items():
            for host, device in ((node, "eth0"), (self.ctl, name)):
                shape(host, device, SLOW_LINK_MBIT // 2 if name == "n2" else LINK_MBIT)
        self.nodes["n3"].slow_down()
        # The ranks share a few CPUs, so none may spin.
        settings = Path("/etc/openmpi/openmpi-mca-params.conf")
        self.addCleanup(settings.write_text, settings.read_text())
        settings.write_text("pml = ob1\nbtl = tcp,self\nmpi_yield_when_idle = 1\n")
        self.configure(**REAL_WORK, scan={"nightly": "quick", "benchmark": "tcp", "duration": "1s"})

        report = self.preflight("--within 200s --pick 4 --fan-out 1", "--nodes=6", "--exclusive")
        self.assert_verdicts(report, n2="defective", n3="defective")
        self.assert_confirmed_slow(report, "n3")
        self.assertEqual((report.status, report.json["picked"]), (0, ["n1", "n4", "n5", "n6"]))
        self.assertEqual([scan.split()[0] for scan in report.json["network"]], ["tcp", "mpi"], report.text)
        self.assertEqual(len(self.slurm.jobs("all")), 1)
        self.assertEqual(list(HOME.rglob("*.db")), [])
        self.assert_no_agent_is_left()


class FourNodes(PreflightScenario):
    def test_the_shipped_script_runs_the_job_on_the_fit_nodes_or_not_at_all(self):
        self.start_slurm()
        self.set_speed("n1", 50)
        job = ["--nodes=4", "--ntasks-per-node=2", "--gpus-per-task=1"]
        status, output, errors = self.slurm.run_as_user(EXAMPLE, *job, "--export=ALL,SPARES=1", words=["hostname"])
        self.assertEqual((status, sorted(output.split())), (0, ["n2", "n2", "n3", "n3", "n4", "n4"]), errors)
        self.assertEqual({(run.job, run.cpus, run.gpus) for run in self.runs()}, {("1", "8", "0,1,2,3")})

        status, output, errors = self.slurm.run_as_user(EXAMPLE, *job, "--export=ALL,SPARES=0", words=["hostname"])
        self.assertEqual((status, output), (1, ""), errors)
        status, output, errors = self.slurm.run_as_user('srun -w "$(fleetvet preflight --pick 4)" hostname', *job)
        self.assertEqual((status, output), (1, ""), errors)

    def test_a_job_with_parts_of_nodes_has_those_tested_and_no_node_outside_it(self):
        self.start_slurm()
        job = ["--nodelist=n[1-3]", "--nodes=3", "--ntasks=5", "--gpus=5"]
        report = self.preflight("--nodes 'n[1-4]'", *job)
        self.assert_verdicts(report, n4="inconclusive")
        self.assertIn("it is not in job 1", report.why("n4"))
        self.assertIn("n[1-3]: the job has only a part of it", report.json["warnings"][0])
        self.assertEqual(len({node["cohort"] for node in report.json["nodes"][:3]}), 1, report.text)
        self.assertEqual(sum(len(gpus.split(",")) for gpus in {r.node: r.gpus for r in self.runs()}.values()), 5)

    def test_it_ends_in_time_and_leaves_no_step_though_nodes_hang(self):
        self.start_slurm()
        self.shut_gate("n2", "second")
        job = self.slurm.submit("n[1-4]", "sleep 600", "--nodes=4", "--exclusive")
        wait_until(lambda: self.slurm.state_of(job) == "RUNNING", "the job runs")
        self.nodes["n3"].cut_off()
        done = self.ctl.run(
            "fleetvet", "preflight", "--json", "--within", "20s", check=False, env={"SLURM_JOB_ID": job}
        )
        report = Report(done.returncode, done.stdout, done.stderr)
        self.assertEqual(report.json["picked"], ["n1", "n4"], report.text)
        self.assertLess(report.json["seconds"], 20)
        self.nodes["n3"].reconnect()
        self.assert_no_agent_is_left()
        steps = ("squeue", "--steps", "--noheader", "--format=%j")
        wait_until(lambda: self.ctl.run(*steps).stdout.split() == ["batch"], "no step is left")

    def test_over_ssh_a_node_that_is_cut_off_is_not_picked_and_its_agent_ends(self):
        self.set_speed("n1", 50)
        self.shut_gate("n4", "second")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = ("fleetvet", "preflight", "--via", "ssh", "--nodes", "n[1-4]", "--within", "15s")
        process = self.ctl.start(*command, **pipes)
        self.wait_for_run("n4", "second")
        self.nodes["n4"].cut_off()
        output, errors = process.communicate(timeout=PATIENCE_S)
        self.assertEqual((process.returncode, output), (1, "n[2-3]\n"), errors)
        self.assert_no_agent_is_left()
