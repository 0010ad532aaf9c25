"""`triage` beside a job that has all of its nodes."""

import json

from hosts import SHARED, wait_until, write
from slurm import FOLDER, SlurmScenario


class Triage(SlurmScenario):
    def test_a_running_job_is_read_by_steps_and_the_printed_command_confirms_its_slow_node(self):
        self.start_slurm()
        slurm = self.slurm
        for node in self.nodes:
            port = SHARED / "roots" / node / "sys/class/infiniband/mlx5_0/ports/1"
            write(port / "state", "4: ACTIVE")
            write(port / "rate", "100 Gb/sec (1X NDR)" if node == "n3" else "400 Gb/sec (4X NDR)")
        script = f'#!/bin/sh\nFLEETVET_ROOT={SHARED}/roots/$(hostname) exec fleetvet "$@"\n'
        agent = str(write(SHARED / "agent", script, 0o755))
        done = FOLDER / "done"
        job = slurm.submit("n[1-4]", f"srun sh -c 'until [ -e {done} ]; do sleep 0.2; done'", "-N4", "--exclusive")
        wait_until(lambda: slurm.state_of(job) == "RUNNING", "the job runs")

        def triage(*options):
            finished = self.ctl.run("fleetvet", "triage", "--json", "--for", "0.1s", *options, check=False)
            self.assertEqual(finished.returncode, 1, finished.stdout + finished.stderr)
            return json.loads(finished.stdout)

        for options in (["--job", job], ["--via", "slurm", "--nodes", "n[1-4]"]):
            report = triage("--agent", agent, *options)
            self.assertEqual([(one["node"], one["slowdown"]) for one in report["suspects"]], [("n3", 3)])
            self.assertEqual(report["read"], list(self.nodes))

        rows = (f"{r},{s},forward,{2 if r == 1 else 1},n{r + 1}\n" for r in range(4) for s in range(5))
        times = write(SHARED / "times.csv", "rank,step,op,duration,node\n" + "".join(rows))
        (suspect,) = triage("--job", job, "--timings", str(times))["suspects"]
        self.assertEqual([(one["id"], one["state"]) for one in slurm.jobs("all")], [(job, "RUNNING")])
        self.assertEqual((self.runs(), slurm.drained()), ([], {}))

        done.touch()
        wait_until(lambda: slurm.state_of(job) == "COMPLETED", "the job has finished")
        self.set_speed("n2", 50)
        confirmed = json.loads(self.ctl.run("sh", "-c", suspect["confirm"] + " --json", check=False).stdout)
        self.assertEqual([one["node"] for one in confirmed["nodes"] if one["verdict"] != "healthy"], ["n2"])
