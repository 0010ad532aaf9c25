"""Slurm on the rig's hosts, and what a test asks of it."""

import os
import re
import stat
import subprocess
import time
from pathlib import Path

from hosts import SHARED, wait_until, write
from scenario import Scenario

FOLDER = SHARED / "slurm"
CONF = FOLDER / "slurm.conf"  # not where the clients look by themselves
GPUS = 4
USER = "researcher"
HOME = SHARED / "home"

# The nodes claim more CPUs and memory than the machine has, and their GPUs are null devices.
BASE = f"""
ClusterName=rig
SlurmctldHost=ctl
SlurmUser=root
AuthInfo=socket={FOLDER}/munge.socket
StateSaveLocation={FOLDER}/state
SlurmdSpoolDir=/tmp/slurmd
SlurmdPidFile=/tmp/slurmd.pid
SlurmctldPidFile=/tmp/slurmctld.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobCompType=jobcomp/none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,nohold_on_prolog_fail
GresTypes=gpu
NodeName=DEFAULT CPUs=8 RealMemory=8000 Gres=gpu:h100:{GPUS}
"""
POWER_SAVING = f"""
ResumeProgram={FOLDER}/resume
SuspendProgram=/bin/true
SuspendTime=3600
SuspendTimeout=1
ResumeTimeout=600
SlurmctldParameters=power_save_interval=1,power_save_min_interval=1
"""
ONE_PARTITION = "PartitionName=batch Nodes=ALL Default=YES\n"


def version():
    """Such as (22, 5)."""
    line = subprocess.run(["slurmd", "-V"], check=True, capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", line)[:2]))


class Slurm:
    def __init__(self, network, settings=ONE_PARTITION, cloud=(), layout=""):
        """The nodes of `cloud` are powered down, and have no slurmd. `layout` is more of each node's line."""
        self.ctl = network.ctl
        self.hosts = network.nodes
        nodes = "".join(f"NodeName={name} {layout}{' State=CLOUD' if name in cloud else ''}\n" for name in self.hosts)
        write(CONF, BASE + nodes + (POWER_SAVING if cloud else "") + settings)
        log = write(FOLDER / "woken", "")
        write(FOLDER / "resume", f'#!/bin/sh\nSLURM_CONF={CONF} /usr/bin/scontrol show hostnames "$1" >>{log}\n', 0o755)
        write(FOLDER / "cgroup.conf", "CgroupPlugin=cgroup/v1\n")  # nothing uses it, and v2 would need D-Bus
        write(FOLDER / "gres.conf", f"Name=gpu Type=h100 File={FOLDER}/gpu[0-{GPUS - 1}]\n")
        for gpu in range(GPUS):
            os.mknod(FOLDER / f"gpu{gpu}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        for host in network.hosts():
            host.environment["SLURM_CONF"] = str(CONF)

        key = write(FOLDER / "munge.key", os.urandom(32).hex(), 0o400)
        files = [f"--socket={FOLDER}/munge.socket", "--pid-file=/tmp/munge.pid", "--seed-file=/tmp/munge.seed"]
        self.ctl.daemon("munged", "--foreground", "--force", f"--key-file={key}", *files)
        wait_until((FOLDER / "munge.socket").exists, "munged listens")
        self.start_controller()
        awake = [name for name in self.hosts if name not in cloud]
        for name in awake:
            self.hosts[name].daemon("slurmd", "-D")
        wait_until(lambda: all(self.flags(name) == {"idle"} for name in awake), "they are idle")

    def start_controller(self):
        self.controller = self.ctl.daemon("slurmctld", "-D")
        wait_until(lambda: self.ctl.run("ss", "-Hltn", "sport = 6817").stdout, "slurmctld listens")

    def nodes(self):
        """The state and the reason of each."""
        lines = self.ctl.run("sinfo", "--all", "--Node", "--noheader", "--format=%N %T %E").stdout.splitlines()
        return {name: (state, reason) for name, state, reason in (line.split(" ", 2) for line in lines)}

    def flags(self, node):
        """Its state and all of its flags; none while Slurm hides it."""
        listing = self.ctl.run("sinfo", "--Node", "--noheader", f"--nodes={node}", "--Format=StateComplete:0").stdout
        return set(listing.replace("+", " ").split())

    def woken(self):
        """The nodes that Slurm has asked to be started."""
        return (FOLDER / "woken").read_text().split()

    def boot_when_asked(self, node):
        wait_until(lambda: node in self.woken(), f"Slurm starts {node}")
        # Slurm dates the boot in whole seconds, and ignores one that rounding puts before its request.
        time.sleep(2)
        self.hosts[node].daemon("slurmd", "-D", "-b")

    def power_down(self, node):
        self.update(node, "POWER_DOWN")
        wait_until(lambda: not self.flags(node) or "powered_down" in self.flags(node), f"{node} is powered down")

    def drained(self):
        """The reason of each node that is drained or draining."""
        return {name: reason for name, (state, reason) in self.nodes().items() if state.startswith("drain")}

    def jobs(self, states="PENDING,CONFIGURING,RUNNING,SUSPENDED"):
        columns = ("id", "name", "state", "partition", "limit", "node", "wants")
        listing = self.ctl.run("squeue", "--all", "--noheader", f"--states={states}", "--format=%A|%j|%T|%P|%l|%N|%n")
        return [dict(zip(columns, line.split("|"), strict=True)) for line in listing.stdout.splitlines()]

    def state_of(self, job):
        return next(found["state"] for found in self.jobs("all") if found["id"] == job)

    def are_turned_down(self, jobs):
        """Whether the scheduler has looked at each of these jobs, and left it pending."""
        listing = self.ctl.run("squeue", "--noheader", "--states=PENDING", "--format=%A %r").stdout
        return set(jobs) <= {line.split()[0] for line in listing.splitlines() if line.split()[1] != "None"}

    def steps_begun(self):
        """How often an srun has asked for a step."""
        found = re.search(r"REQUEST_JOB_STEP_CREATE .*?count:(\d+)", self.ctl.run("sdiag").stdout)
        return int(found[1]) if found else 0

    def update(self, node, state, reason=None):
        words = [f"NodeName={node}", f"State={state}", *([f"Reason={reason}"] if reason else [])]
        self.ctl.run("scontrol", "update", *words)

    def submit(self, node, script, *options):
        words = ["--parsable", f"--nodelist={node}", "--output=/dev/null", *options, f"--wrap={script}"]
        return self.ctl.run("sbatch", *words).stdout.strip()

    def run_as_user(self, script, *options, words=()):
        """Runs a batch script, as a user with no privilege, to its end. Returns its status and both outputs."""
        if f"\n{USER}:" not in (users := Path("/etc/passwd").read_text()):
            write("/etc/passwd", f"{users}{USER}:x:4242:65534::{HOME}:/bin/sh\n")
        HOME.mkdir(exist_ok=True)
        os.chown(HOME, 4242, 65534)
        if not isinstance(script, Path):
            script = write(FOLDER / "script", f"#!/bin/sh\n{script}\n")
        user = ["setpriv", f"--reuid={USER}", "--regid=65534", "--clear-groups", "env", f"--chdir={HOME}"]
        words = ["--wait", f"--output={HOME}/out", f"--error={HOME}/err", *options, script, *words]
        status = self.ctl.run(*user, f"HOME={HOME}", "sbatch", *words, check=False).returncode
        return status, (HOME / "out").read_text(), (HOME / "err").read_text()

    def occupy(self, node, *options):
        """Starts a user's job on one CPU. Returns its id, and a function that lets it finish."""
        done = FOLDER / f"done-{node}"
        job = self.submit(node, f"until [ -e {done} ]; do sleep 0.2; done", *options)
        wait_until(lambda: self.state_of(job) == "RUNNING", f"a job runs on {node}")
        return job, done.touch


class SlurmScenario(Scenario):
    def start_slurm(self, settings=ONE_PARTITION, cloud=(), layout=""):
        self.slurm = Slurm(self.network, settings, cloud, layout)

    def our_jobs(self, states="PENDING,CONFIGURING,RUNNING,SUSPENDED"):
        return [job for job in self.slurm.jobs(states) if job["name"].startswith("fleetvet-")]
