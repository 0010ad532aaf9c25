"""Starts the members of a network benchmark side by side, as `scan` would on several nodes."""

import json
import os
import secrets
import statistics
import subprocess
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
WORKERS = {"tcp": "network", "rdma-health": "network", "rdma": "rdma", "mpi": "mpi"}
MPI_ON_LOOPBACK = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_include": "lo"}


def start(arguments, environment=None, prefix=()):
    """`arguments` is the benchmark and then its parameters, with spaces between them."""
    words = arguments.split()
    program = BUILD / "libexec/fleetvet" / f"fleetvet-{WORKERS[words[0]]}"
    return subprocess.Popen(
        [*prefix, program, *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | (environment or {}),
    )


def records_of(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0, output
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def start_members(arguments, own=("", ""), **options):
    """One member for each text in `own`, which holds that member's own parameters. Rank N is 127.0.0.N+1."""
    members = ",".join(f"127.0.0.{rank + 1}" for rank in range(len(own)))
    shared = f"{arguments} members={members} port=21000 token={secrets.token_hex(8)}"
    return [start(f"{shared} rank={rank} {words}", **options) for rank, words in enumerate(own)]


def run_members(arguments, own=("", ""), **options):
    return [records_of(process) for process in start_members(arguments, own, **options)]


def problems(records):
    return [f"{each['outcome']}: {each['detail']}" for each in records if each["outcome"] != "ok"]


def median(record):
    assert record["outcome"] == "ok", record
    return statistics.median(record["values"])


def await_listener(port, server):
    while not any(
        f":{port:04X} " in line and line.split()[3] == "0A"
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()
    ):
        assert server.poll() is None, "the server ended before it listened"
        time.sleep(0.05)
