"""Two nodes in one guest: the Soft-RoCE cards a1 to a4 and b1 to b4, with a cable for each rail."""

import subprocess
from pathlib import Path

from members import await_listener

RAILS = (1, 2, 3, 4)


def batch(program, lines):
    subprocess.run([program, "-b", "-"], input="\n".join(lines) + "\n", text=True, check=True)


def bring_up(side, rail):
    card, (own, other) = f"{side}{rail}", (1, 2) if side == "a" else (2, 1)
    return [
        f"addr replace 192.0.2.{rail}{own}/32 dev {card}",
        f"link set {card} up",
        f"route replace 192.0.2.{rail}{other} dev {card} src 192.0.2.{rail}{own} table 10",
        f"neigh replace 192.0.2.{rail}{other} dev {card} lladdr 02:00:00:00:0{rail}:0{other}",
    ]


def build():
    # Every address is local, so packets cross a cable only if our routes come before the local ones.
    lines = ["link set lo up", "rule add pref 100 lookup local", "rule del pref 0", "rule add pref 10 iif lo lookup 10"]
    for rail in RAILS:
        lines.append(
            f"link add a{rail} address 02:00:00:00:0{rail}:01 mtu 4200 type veth "
            f"peer name b{rail} address 02:00:00:00:0{rail}:02 mtu 4200"
        )
        lines += bring_up("a", rail) + bring_up("b", rail)
    batch("ip", lines)
    Path("/proc/sys/net/ipv4/conf/all/accept_local").write_text("1")
    batch("rdma", [f"link add {side}{rail} type rxe netdev {side}{rail}" for side in "ab" for rail in RAILS])


def ends(*rails):
    """The two members' own parameters."""
    return ["ports=" + ",".join(f"{side}{rail}" for rail in rails) for side in "ab"]


def perftest(program, rail, *options):
    """The numbers in the result line of one of perftest's programs, from aN to bN."""
    command = [program, "-x", "1", "-F", "--report_gbits", *options]
    with subprocess.Popen(["taskset", "-c", "0", *command, "-d", f"b{rail}"], stdout=subprocess.DEVNULL) as server:
        try:
            await_listener(18515, server)
            output = subprocess.run(
                ["taskset", "-c", "1", *command, "-d", f"a{rail}", "127.0.0.1"],
                text=True,
                stdout=subprocess.PIPE,
                check=True,
                timeout=120,
            ).stdout
        finally:
            server.kill()
    return [
        float(word) for word in next(line for line in output.splitlines()[::-1] if line[:2].strip().isdigit()).split()
    ]


def perftest_bandwidth(program, rail, *options):
    """In GB/s, from the message rate, which perftest prints with more digits than the bandwidth."""
    size, *_, million_messages = perftest(program, rail, *options)
    return size * million_messages / 1e3
