"""The comparisons of tests/perf/network_peers, which starts this in a network or a guest of its own."""

import argparse
import itertools
import json
import math
import os
import statistics
import subprocess
import tempfile
from functools import partial

import fabric
from members import BUILD, MPI_ON_LOOPBACK, await_listener, median, run_members

TARGET = 0.97
MIN_ROUNDS = 6


def interval(ratios):
    """The median, and the order statistics that hold the true one with at least 95% confidence, whatever the noise."""
    ratios, count = sorted(ratios), len(ratios)
    tails = itertools.accumulate(math.comb(count, below) / 2**count for below in range(count))
    outside = sum(tail <= 0.025 for tail in tails) - 1
    return statistics.median(ratios), ratios[outside], ratios[-1 - outside]


def compare(title, ours, peer, theirs, rounds):
    """Both functions give GB/s. Who goes first changes with each round, and each round gives one ratio."""
    rates = {ours: [], theirs: []}
    for number in range(rounds):
        for measure in (ours, theirs) if number % 2 == 0 else (theirs, ours):
            rates[measure].append(measure())
    ratio, low, high = interval([mine / other for mine, other in zip(rates[ours], rates[theirs], strict=True)])
    print(title)
    for name, values in (("fleetvet", rates[ours]), (peer, rates[theirs])):
        print(f"  {name:<12}{statistics.median(values):9.4f} GB/s ({min(values):.4f} to {max(values):.4f})")
    verdict = "met" if low >= TARGET else "missed" if high < TARGET else "within the interval"
    print(f"  {ratio:.1%} ({low:.1%} to {high:.1%}); the target of {TARGET:.0%} is {verdict}", flush=True)


def mean_of_first(members):
    """The total over the total time, which is what iperf3 and perftest report."""
    return statistics.mean(members[0][0]["values"])


def iperf3():
    with subprocess.Popen(["iperf3", "-s", "-1", "-B", "127.0.0.1"], stdout=subprocess.DEVNULL) as server:
        await_listener(5201, server)
        report = json.loads(subprocess.check_output(["iperf3", "-c", "127.0.0.1", "-t", "1", "-J"]))
    return report["end"]["sum_received"]["bits_per_second"] / 8e9


def mpirun(*command):
    """Both programs run under it, so that they get the same transport, binding and priority."""
    launcher = ["mpirun", "--allow-run-as-root", "--host", "localhost:2", "--bind-to", "hwthread"]
    return subprocess.check_output(
        [*launcher, *command], env=os.environ | MPI_ON_LOOPBACK, stderr=subprocess.DEVNULL, text=True
    )


def our_ping_pong(size):
    program = BUILD / "libexec/fleetvet/fleetvet-mpi"
    output = mpirun(program, "mpi-rank", "members=a,b", "operations=pingpong", f"sizes={size}", "max_steps=30")
    return median(json.loads(output.strip().splitlines()[0]))


def netpipe(size):
    with tempfile.NamedTemporaryFile("r") as table:
        mpirun("NPopenmpi", "-l", str(size), "-u", str(size), "-p", "0", "-o", table.name)
        return size / float(table.read().split()[2]) / 1e9


def compare_tcp(rounds):
    compare(
        "tcp, one stream",
        lambda: mean_of_first(run_members("tcp streams=1 tests=one-way duration=1s")),
        "iperf3",
        iperf3,
        rounds,
    )


def compare_mpi(rounds):
    for size in (64 << 10, 16 << 20):
        compare(
            f"mpi, ping-pong of {size} bytes", partial(our_ping_pong, size), "NetPIPE", partial(netpipe, size), rounds
        )


def compare_rdma(rounds, verbs):
    fabric.build()
    for verb in verbs:
        arguments = (
            f"rdma operations={verb} sizes=64KiB queue_pairs=1 depth=16 tests=one-way duration=1s step_time=100ms"
        )
        program = f"ib_{verb}_bw"
        compare(
            f"rdma, {verb} of 64 KiB with 16 in flight",
            lambda arguments=arguments: mean_of_first(run_members(arguments, fabric.ends(1))),
            program,
            lambda program=program: fabric.perftest_bandwidth(program, 1, "-t", "16", "-n", "250", "-N"),
            rounds,
        )


def main():
    parser = argparse.ArgumentParser(prog="network_peers")
    parser.add_argument("benchmark", choices=["tcp", "mpi", "rdma"])
    parser.add_argument("rounds", type=int, nargs="?", default=41)
    parser.add_argument("--verbs", nargs="+", default=["write", "read", "send"])
    options = parser.parse_args()
    if options.rounds < MIN_ROUNDS:
        parser.error(f"an interval takes at least {MIN_ROUNDS} rounds")
    if options.benchmark == "rdma":
        return compare_rdma(options.rounds, options.verbs)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    return (compare_tcp if options.benchmark == "tcp" else compare_mpi)(options.rounds)


if __name__ == "__main__":
    main()
