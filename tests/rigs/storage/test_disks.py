"""Local file systems that are throttled, full, read-only, or refuse the fast path."""

import os
import sys
from pathlib import Path

from parts import FOLDER, StorageTest, call, value

BRIEF = {"size": "8MiB", "jobs": 2, "seq_depth": 2, "rand_depth": 2, "max_time": "100ms"}

# Runs a program under a seccomp filter that refuses io_uring_setup, as container runtimes do.
WITHOUT_URING = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 425), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


class Disks(StorageTest):
    def disk(self):
        call("mkfs.ext4", "-q", self.home / "disk.img", "128M")
        return self.mount("-o", "loop", self.home / "disk.img")

    def throttle(self, point):
        """Puts fleetvet in a control group of its own. Returns what sets its rate of reading from the disk."""
        version_1 = Path("/sys/fs/cgroup/blkio").is_dir()
        group = Path("/sys/fs/cgroup/blkio" if version_1 else "/sys/fs/cgroup") / FOLDER.name
        group.mkdir()
        self.addCleanup(group.rmdir)
        self.launcher = ["sh", "-c", 'echo 0 > "$0" && exec "$@"', str(group / "cgroup.procs")]
        device = f"{os.major(point.stat().st_dev)}:{os.minor(point.stat().st_dev)}"
        if version_1:
            return lambda rate: (group / "blkio.throttle.read_bps_device").write_text(f"{device} {rate}")
        return lambda rate: (group / "io.max").write_text(f"{device} rbps={rate}")

    def test_the_throttled_disk_is_flagged_and_reads_at_its_limit(self):
        point = self.disk()
        limit_reads = self.throttle(point)
        shape = {"size": "2MiB", "jobs": 1, "seq_block": "64KiB", "step_time": "300ms", "max_time": "900ms"}
        suite = self.suite({"scratch": point}, "storage-io", loads=["seqread"], **shape)
        for node, rate in {"n1": 40, "n2": 40, "n3": 40, "n4": 40, "slow": 4}.items():
            limit_reads(rate * 1_000_000)
            records = self.fleetvet("run", *suite, "--node", node)
        self.assertAlmostEqual(value(records, "_bw"), 0.004, delta=0.0012)
        self.fleetvet("learn")
        (judgement,) = self.fleetvet("judge", status=1)
        slow = judgement["nodes"][-1]
        self.assertEqual((slow["node"], slow["verdict"]), ("slow", "defective"))
        self.assertEqual(slow["problems"][0]["devices"], ["scratch"])
        # The tail of the latencies follows whatever else this machine does.
        others = [one for node in judgement["nodes"][:-1] for one in node["findings"]]
        self.assertEqual([one for one in others if one["metric"].endswith("_bw") and one["deviation"] < -0.3], [])

    def test_too_little_space_is_refused_before_anything_is_written(self):
        point = self.mount("-t", "tmpfs", "-o", "size=16M", "small")
        self.assertIn("error: too little free space", self.outcome("--only", "storage-io", "--dir", point))
        self.assertEqual(list(point.iterdir()), [])

    def test_a_disk_that_fills_up_on_the_way_is_left_clean(self):
        point = self.mount("-t", "tmpfs", "-o", "nr_inodes=50", "small")
        outcome = self.outcome(*self.suite({"scratch": point}, "storage-dataset"))
        self.assertRegex(outcome, "^error: .*No space left on device; the disk or the quota is full")
        self.assertEqual(list(point.iterdir()), [])

    def test_a_read_only_mount_is_named_and_its_data_can_be_read(self):
        point = self.disk()
        (point / "sample").write_bytes(bytes(1000))
        call("mount", "-o", "remount,ro", point)
        self.assertRegex(self.outcome("--only", "storage-io", "--dir", point), "^error: .*Read-only file system")
        (report,) = self.fleetvet("doctor", "--dir", point, status=3)
        self.assertIn(("target dir", "problem"), [(one["topic"], one["status"]) for one in report["checks"]])
        self.fleetvet("run", *self.suite({"set": {"path": point, "read_only": True}}, "storage-dataset", max_steps=1))

    def test_a_raw_device_is_refused(self):
        device = call("findmnt", "--noheadings", "--output", "SOURCE", self.disk()).strip()
        self.assertIn("never a file or a raw device", self.outcome(*self.suite({"raw": device}, "storage-io")))

    def test_a_file_system_with_no_direct_io_gets_the_stated_fallback(self):
        point = self.mount("-t", "ramfs", "memory")
        records = self.fleetvet("run", *self.suite({"scratch": point}, "storage-io", **BRIEF))
        self.assertEqual(["_buffered_" in one["metric"] for one in records], [True] * 25)
        self.assertIn("no O_DIRECT (Invalid argument)", records[0]["detail"])
        suite = self.suite({"scratch": {"path": point, "cache": "1MiB"}}, "storage-cache")
        self.assertRegex(self.outcome(*suite), "^unsupported: .*page cache")

    def test_a_container_with_no_io_uring_gets_the_stated_fallback(self):
        self.launcher = [sys.executable, "-c", WITHOUT_URING]
        records = self.fleetvet("run", *self.suite({"scratch": self.disk()}, "storage-io", **BRIEF))
        self.assertEqual(["_threads_" in one["metric"] for one in records], [True] * 25)
        self.assertIn("no io_uring (Operation not permitted)", records[0]["detail"])
