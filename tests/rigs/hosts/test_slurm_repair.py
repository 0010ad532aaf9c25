"""Repairs on Slurm. A host's reboot is a new boot id and a restart of its slurmd."""

import json

from hosts import SHARED, wait_until, write
from scenario import PROBE
from slurm import ONE_PARTITION, SlurmScenario

NIGHT = ("--via", "slurm", "--act", "--nodes", "n2")
STEPS = SHARED / "steps"
FAULT = SHARED / "fault"

REBOOT = f"#!/bin/sh\necho reboot >>{STEPS}\n"

# It stands for the host's init. Slurm dates the boot in whole seconds, and ignores one that rounding puts before
# its request.
INIT = f"""
until grep -q reboot {STEPS}; do sleep 0.1; done
kill $(cat /tmp/slurmd.pid)
sleep 2
rm {FAULT}
slurmd -D -b &
until scontrol show slurmd; do sleep 0.2; done
sleep 1
echo second >/tmp/boot_id
wait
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
        self.nodes["n2"].daemon("sh", "-c", INIT)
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

    def test_a_reboot_that_slurm_does_not_expect_ends_in_a_release_too(self):
        self.configure(remediate={"reboot": ["ssh", "{node}", str(SHARED / "reboot")]})
        report = self.night(*NIGHT)
        self.assertEqual(
            [action for _, action, _ in report.actions], ["hold", "repair", "repair-done", "release"], report.text
        )
        wait_until(lambda: self.slurm.flags("n2") == {"idle"}, "n2 is in service")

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
