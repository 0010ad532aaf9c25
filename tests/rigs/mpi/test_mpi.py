"""`mpi`, whose members are started one by one with no mpirun and no login between them."""

import os
import signal
import subprocess
import unittest
from pathlib import Path

from members import MPI_ON_LOOPBACK, median, problems, records_of, run_members, start, start_members

ENVIRONMENT = MPI_ON_LOOPBACK | {"OMPI_MCA_mpi_yield_when_idle": "1"}


def setUpModule():
    subprocess.run(["ip", "link", "set", "lo", "mtu", "9000", "up"], check=True)


class Mpi(unittest.TestCase):
    def test_three_members_measure_collectives_and_the_first_two_play_ping_pong(self):
        members = run_members("mpi max_steps=2 sizes=8,100KiB", ["", "", ""], environment=ENVIRONMENT)
        collectives = [
            f"{name}_3node_{kind}" for name in ("allreduce", "alltoall") for kind in ("8B_lat", "100KiB_busbw")
        ]
        for records, peer in zip(members, ("127.0.0.2", "127.0.0.1", None), strict=True):
            self.assertEqual(problems(records), [])
            self.assertEqual(
                [(each["benchmark"], each["metric"], each.get("peer")) for each in records],
                [("mpi", metric, None) for metric in collectives]
                + [("mpi", metric, peer) for metric in ("pingpong_8B_lat", "pingpong_100KiB_bw") if peer],
            )
            self.assertEqual(records[0]["group"], ["127.0.0.1", "127.0.0.2", "127.0.0.3"])
            self.assertEqual(records[0]["values"], members[0][0]["values"])
        self.assertEqual(list(Path(os.environ["TMPDIR"]).glob("fleetvet-mpi*")), [])

    def test_the_bandwidths_are_those_of_a_shaped_link(self):
        subprocess.run("tc qdisc add dev lo root tbf rate 80mbit burst 32k limit 16m".split(), check=True)
        self.addCleanup(subprocess.run, "tc qdisc del dev lo root".split(), check=True)
        records, _ = run_members("mpi min_steps=3 max_steps=3 max_time=60s sizes=1MiB", environment=ENVIRONMENT)
        # Both directions share the one queue, so the collectives get half. A busy machine only slows a step.
        for record, rate in zip(records, (0.005, 0.005, 0.01), strict=True):
            self.assertTrue(median(record) < 1.05 * rate and max(record["values"]) > 0.7 * rate, record)

    def test_members_that_mpirun_started_leave_its_job_for_their_own(self):
        prefix = "mpirun --allow-run-as-root -np 1 --bind-to none".split()
        for records in run_members(
            "mpi max_steps=2 sizes=8 operations=allreduce", environment=ENVIRONMENT, prefix=prefix
        ):
            self.assertEqual(
                [(each.get("metric"), each["outcome"]) for each in records], [("allreduce_2node_8B_lat", "ok")]
            )

    def test_a_member_that_never_comes_is_a_timeout(self):
        records = records_of(start("mpi members=127.0.0.1,127.0.0.2 rank=0 port=21000 token=12345678 peer_wait=200ms"))
        self.assertRegex(*problems(records), "^timeout: 127.0.0.2 did not call")

    def test_a_member_that_hangs_in_the_middle_is_a_timeout(self):
        first, second = start_members("mpi max_time=500ms min_steps=999 stall_timeout=4s", environment=ENVIRONMENT)
        while not first.stdout.readline().startswith("{"):
            self.assertIsNone(first.poll())
        rank = second.pid
        while children := Path(f"/proc/{rank}/task/{rank}/children").read_text().split():
            rank = int(children[0])
        os.kill(rank, signal.SIGSTOP)
        self.assertRegex(*problems(records_of(first)), "^timeout: MPI made no progress")
        os.kill(rank, signal.SIGKILL)
        self.assertRegex(*problems(records_of(second)), "^error: the MPI process")
