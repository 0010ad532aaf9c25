"""A few machines on one network, each made of its own namespaces.

They share /etc and /run, apart from the locks. Each has its own name, address, processes, /tmp and /root, and
finds fleetvet installed under /usr/local.
"""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

SHARED = Path("/run/rig")
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}
PATIENCE_S = 120

# Every mount is made before /tmp and /root are covered, since the source tree may lie in either.
BOOT = """
hostname "$1"
ip link set lo up
mount --bind "$2/usr-local" /usr/local
mount -t tmpfs -o mode=1777 lock /run/lock
touch /run/fleetvet.lock /run/lock/own && mount --bind /run/lock/own /run/fleetvet.lock
mount -t tmpfs cgroups /sys/fs/cgroup
mount --bind "$2/hosts/$1/tmp" /tmp
mount --bind "$2/hosts/$1/root" /root
echo up
while :; do sleep 3600; done
"""


def wait_until(condition, what):
    """Returns the first true value of `condition`. The limit only keeps a broken test from hanging."""
    end = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > end:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.1)
    return value


def write(path, text, mode=0o644):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def install(prefix):
    build = Path(os.environ["RIG_BUILD"])
    for folder in ("bin", "libexec", "share"):
        shutil.copytree(build / folder, prefix / folder)


def child_of(pid):
    """The process that unshare or nsenter has forked."""
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{pid}\n" in status.read_text():
                return int(status.parent.name)
        except OSError:
            continue
    return None


class Host:
    def __init__(self, name, address):
        self.name = name
        self.address = address
        self.folder = SHARED / "hosts" / name
        self.environment = dict(ENVIRONMENT)
        self.started = []
        for folder, mode in (("tmp", 0o1777), ("root", 0o700)):
            (self.folder / folder).mkdir(parents=True)
            (self.folder / folder).chmod(mode)
        namespaces = ["--pid", "--mount", "--net", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc"]
        self.keeper = subprocess.Popen(
            ["unshare", *namespaces, "bash", "-ec", BOOT, "boot", name, SHARED],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=ENVIRONMENT,
            cwd="/",
            text=True,
        )
        if (line := self.keeper.stdout.readline()) != "up\n":
            raise RuntimeError(f"host {name} did not start: {line}")
        self.pid = child_of(self.keeper.pid)

    def start(self, *command, env=None, **options):
        entry = ["nsenter", f"--target={self.pid}", "--pid", "--mount", "--net", "--uts", "--ipc", "--wdns=/root", "--"]
        options.setdefault("stdin", subprocess.DEVNULL)
        process = subprocess.Popen([*entry, *command], env=self.environment | (env or {}), text=True, **options)
        self.started.append(process)
        return process

    def daemon(self, *command):
        with open(SHARED / "logs" / f"{self.name}-{Path(command[0]).name}.log", "a") as log:
            return self.start(*command, stdout=log, stderr=log)

    def run(self, *command, check=True, env=None):
        process = self.start(*command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=PATIENCE_S)
        if check and process.returncode != 0:
            raise AssertionError(f"{command} on {self.name} exited with {process.returncode}:\n{output}{errors}")
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def processes(self):
        """The command line of each live process, by its id as we see it."""
        ours = os.readlink(f"/proc/{self.pid}/ns/pid")
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if os.readlink(folder / "ns/pid") == ours and (line := (folder / "cmdline").read_text()):
                    found[int(folder.name)] = line.rstrip("\0").split("\0")
            except OSError:
                continue
        return found

    def slow_down(self):
        """Leaves all of its processes a tenth of one CPU. Like a hot CPU's throttle, the host cannot see that."""
        set_cpu_quota(1000)
        for pid in self.processes():
            try:
                (Path(os.environ["RIG_CPU_GROUP"]) / "cgroup.procs").write_text(str(pid))
            except ProcessLookupError:
                continue

    def mend(self):
        set_cpu_quota(None)

    def cut_off(self):
        self.run("ip", "link", "set", "eth0", "down")

    def reconnect(self):
        self.run("ip", "link", "set", "eth0", "up")

    def stop(self):
        os.kill(self.pid, signal.SIGKILL)
        for process in [*self.started, self.keeper]:
            process.wait()
            for stream in (process.stdout, process.stderr):
                if stream:
                    stream.close()


def set_cpu_quota(microseconds):
    """In each 10 ms, for the one host that may be slow."""
    group = Path(os.environ["RIG_CPU_GROUP"])
    if (group / "cpu.max").exists():
        (group / "cpu.max").write_text(f"{microseconds or 'max'} 10000")
    else:
        (group / "cpu.cfs_period_us").write_text("10000")
        (group / "cpu.cfs_quota_us").write_text(str(microseconds or -1))


class Network:
    """The controller's machine, `ctl`, and the nodes n1, n2 and so on. `stop` removes all that they did."""

    def __init__(self):
        self.ctl = None
        self.nodes = {}

    def start(self, size):
        for folder in (SHARED / "logs", Path("/run/lock")):
            folder.mkdir(parents=True, exist_ok=True)
        install(SHARED / "usr-local")
        self.ctl = Host("ctl", "192.0.2.254")
        self.ctl.run("ip", "link", "add", "name", "eth0", "type", "bridge")
        for number in range(1, size + 1):
            node = self.nodes[f"n{number}"] = Host(f"n{number}", f"192.0.2.{number}")
            ip = ["nsenter", f"--target={self.ctl.pid}", "--net", "ip", "link"]
            cable = ["name", node.name, "type", "veth", "peer", "name", "eth0", "netns", str(node.pid)]
            subprocess.run([*ip, "add", *cable], check=True)
            subprocess.run([*ip, "set", "dev", node.name, "master", "eth0", "up"], check=True)
        for host in self.hosts():
            host.run("ip", "address", "add", f"{host.address}/24", "dev", "eth0")
            host.reconnect()

        # Links to files under /run have lost their targets.
        for name in ("hosts", "resolv.conf", "nsswitch.conf"):
            Path("/etc", name).unlink(missing_ok=True)
        write("/etc/hosts", "127.0.0.1 localhost\n" + "".join(f"{h.address} {h.name}\n" for h in self.hosts()))
        write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files\n")
        shutil.rmtree("/etc/fleetvet", ignore_errors=True)

    def start_ssh(self):
        """Lets root go from any host to any other, with no option given."""
        keys = SHARED / "ssh"
        keys.mkdir()
        Path("/run/sshd").mkdir(exist_ok=True)
        for key in ("host", "user"):
            self.ctl.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / key)
        write("/etc/shadow", "root:*:19000:0:99999:7:::\n", 0o600)
        write("/etc/ssh/ssh_known_hosts", "* " + (keys / "host.pub").read_text())
        write("/etc/ssh/ssh_config", f"IdentityFile {keys}/user\nKexAlgorithms curve25519-sha256\n")
        server = write(keys / "config", f"HostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nStrictModes no\n")
        for host in self.hosts():
            host.daemon("/usr/sbin/sshd", "-D", "-e", "-f", server, "-o", "PidFile=none")
        for host in self.hosts():
            wait_until(lambda host=host: host.run("ss", "-Hltn", "sport = 22").stdout, f"sshd listens on {host.name}")

    def hosts(self):
        return [host for host in (self.ctl, *self.nodes.values()) if host]

    def stop(self):
        set_cpu_quota(None)
        for host in self.hosts():
            host.stop()
        shutil.rmtree(SHARED)
