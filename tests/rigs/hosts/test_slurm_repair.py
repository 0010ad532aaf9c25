"""Repairs on Slurm. A host's reboot is a new boot id and a restart of its slurmd."""

import json

from hosts import SHARED, wait_until, write
from scenario import PROBE
from slurm import CONF, ONE_PARTITION, SlurmScenario

NIGHT = ("--via", "slurm", "--act", "--nodes", "n2")
STEPS = SHARED / "steps"
FAULT = SHARED / "fault"

# Slurm dates the boot in whole seconds, and ignores one that rounding puts before its request.
REBOOT = f"""#!/bin/sh
echo reboot >>{STEPS}
setsid sh -c '
    kill $(cat /tmp/slurmd.pid)
    sleep 2
    rm -f {FAULT}
    echo second >/tmp/boot_id
    SLURM_CONF={CONF} exec /usr/sbin/slurmd -D -b' </dev/null >/dev/null 2>&1 &
"""
BENCHMARK = f"""#!/bin/sh
[ -e {FAULT} ] || exec echo '{{"metric":"m","device":"gpu0","better":"higher","values":[1]}}'
echo '{{"metric":"m","device":"gpu0","outcome":"failed","action":"reset-gpu","detail":"it hangs"}}'
"""


class Repair(SlurmScenario):
    size = 2

    def setUp(self):
        super().setUp()
        write(STEPS, "")
        write(FAULT, "")
        self.nodes["n2"].run(
            "sh", "-c", "echo first >/tmp/boot_id && mount --bind /tmp/boot_id /proc/sys/kernel/random/boot_id"
        )
        self.start_slurm(ONE_PARTITION + f"RebootProgram={write(SHARED / 'reboot', REBOOT, 0o755)}\n")
        suite = {"settle": "0s", "benchmarks": [{"name": "b", "command": [str(write(PROBE / "b", BENCHMARK, 0o755))]}]}
        self.configure(suite=str(write(PROBE / "suite.yaml", json.dumps(suite))))
        self.steps = {"reset-gpu": ["sh", "-c", f"echo reset >>{STEPS}"], "reboot": "slurm"}

    def made(self):
        return STEPS.read_text().split()

    def test_slurms_reboot_leaves_the_node_held_with_our_reason_until_it_has_passed(self):
        self.configure(remediate=self.steps, quarantine={"flap_limit": 1})
        report = self.night(*NIGHT)
        actions = [action for _, action, _ in report.actions]
        self.assertEqual(actions, ["hold", *["repair", "repair-done"] * 2, "leave"], report.text)
        self.assertEqual((self.made(), report.verdicts), (["reset", "reboot"], {"n2": "healthy"}))
        self.assertEqual(self.slurm.flags("n2"), {"idle", "drain"})
        self.assertEqual(self.slurm.drained(), {"n2": report.json["actions"][0]["reason"]})

        self.configure(quarantine={})
        self.ctl.run("fleetvet", "release", "n2")
        job = self.slurm.submit("n2", "true")
        wait_until(lambda: self.slurm.state_of(job) == "COMPLETED", "n2 has run a job again")

    def test_a_job_is_waited_for_even_while_suspended_and_an_admins_drain_ends_the_repair(self):
        # Over SSH the node is measured beside its job, as if that had begun between the measuring and the hold.
        night = ("--via", "ssh", "--hold-via", "slurm", "--act", "--nodes", "n2")
        job, finish = self.slurm.occupy("n2")
        self.configure(remediate=self.steps | {"wait": "0s"})
        self.assertIn(f"is put off: job {job} is running", self.night(*night).text)
        self.ctl.run("scontrol", "suspend", job)
        self.assertIn(f"is put off: job {job} is suspended", self.night(*night).text)
        self.ctl.run("scontrol", "resume", job)

        take_over = f"echo reset >>{STEPS}; scontrol update NodeName=n2 State=DRAIN Reason=mine"
        self.configure(remediate=self.steps | {"reset-gpu": ["sh", "-c", take_over]})
        controller = self.start_night(*night)

        def has_measured():
            last = json.loads(self.ctl.run("fleetvet", "status", "--json").stdout)["night"]
            return last["id"] == 3 and last["finished"]

        wait_until(has_measured, "the third night has measured")
        self.assertEqual(self.made(), [])
        finish()
        report = controller.finish()
        self.assertEqual([action for _, action, _ in report.actions][:3], ["repair", "repair-done", "forget"])
        self.assertEqual((self.made(), self.slurm.state_of(job)), (["reset"], "COMPLETED"))
        self.assertEqual((self.slurm.drained(), self.held()), ({"n2": "mine"}, []))
