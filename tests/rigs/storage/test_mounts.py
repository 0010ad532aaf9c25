"""rclone mounts of a bucket: their disk cache, the same data as objects, and a daemon that stops answering."""

import signal
import time

from parts import StorageTest, call, new_bucket, objects_in, value

MIB = 1 << 20


class Mounts(StorageTest):
    def setUp(self):
        super().setUp()
        self.bucket = new_bucket()

    def both_views(self, point, **more):
        return {"hot": {"path": point, "same_as": "objects", **more}, "objects": f"s3://{self.bucket}"}

    def sweep(self, *options):
        """Working sets of 1.5 to 12 MiB, from a store that gives 5 MB a second. Also the node's bad findings."""
        call("tc", "qdisc", "add", "dev", "lo", "root", "tbf", "rate", "40mbit", "burst", "128k", "latency", "2s")
        self.addCleanup(call, "tc", "qdisc", "delete", "dev", "lo", "root")
        point, _ = self.mount_bucket(self.bucket, "--vfs-cache-poll-interval", "20ms", *options)
        suite = self.suite(self.both_views(point, cache="16MiB"), "storage-cache", epochs=3, pause="150ms")
        records = self.fleetvet("run", *suite)
        self.assertEqual(objects_in(self.bucket), [])
        (judgement,) = self.fleetvet("judge", status=3 if value(records, "_held") == 100 else 1)
        return records, [problem["cause"] for problem in judgement["nodes"][0].get("problems", [])]

    def test_a_cache_that_is_on_holds_every_working_set(self):
        records, causes = self.sweep("--vfs-cache-mode", "full", "--vfs-cache-max-size", "16M")
        self.assertGreater(value(records, "_speedup"), 3)
        self.assertAlmostEqual(value(records, "_capacity"), 12 * MIB / 1e9)
        self.assertEqual(causes, [])

    def test_a_cache_that_is_off_is_a_finding(self):
        records, causes = self.sweep("--vfs-cache-mode", "off")
        self.assertLess(value(records, "_speedup"), 2)
        self.assertEqual(value(records, "_capacity"), 0)
        self.assertEqual(causes, ["its read cache is off or too small"])

    def test_a_cache_that_is_too_small_is_a_finding(self):
        records, causes = self.sweep("--vfs-cache-mode", "full", "--vfs-cache-max-size", "4M")
        self.assertAlmostEqual(value(records, "_capacity"), 3 * MIB / 1e9)
        self.assertEqual(causes, ["its read cache is off or too small"])

    def test_a_delayed_upload_shows_as_lag(self):
        point, _ = self.mount_bucket(self.bucket, "--vfs-cache-mode", "writes", "--vfs-write-back", "1s")
        records = self.fleetvet("run", *self.suite(self.both_views(point), "storage-mirror", size="1MiB", max_steps=1))
        self.assertGreater(value(records, "hot_to_objects_1MiB_lag"), 800)
        self.assertGreater(value(records, "hot_from_objects_1MiB_lag"), 0)
        self.assertEqual(objects_in(self.bucket), [])

    def test_a_mount_that_cannot_write_in_place_is_still_read(self):
        point, _ = self.mount_bucket(self.bucket)
        shape = {"size": "4MiB", "jobs": 1, "seq_depth": 1, "loads": ["seqread", "randwrite"], "max_time": "200ms"}
        records = self.fleetvet("run", *self.suite({"hot": point}, "storage-io", **shape))
        self.assertGreater(value(records[:5], "_bw"), 0)
        self.assertEqual([one["outcome"] for one in records[5:]], ["unsupported"])
        self.assertEqual(objects_in(self.bucket), [])

    def test_a_hung_mount_is_a_timeout_and_the_next_target_is_measured(self):
        point, daemon = self.mount_bucket(self.bucket)
        daemon.send_signal(signal.SIGSTOP)
        shape = {"writers": 1, "shard_size": "1MiB", "max_steps": 1}
        start = time.monotonic()
        suite = self.suite({"hot": point, "scratch": self.home}, "storage-checkpoint", "10s", **shape)
        records = self.fleetvet("run", *suite, status=3)
        self.assertLess(time.monotonic() - start, 10)
        self.assertEqual(
            [(one["device"], one.get("outcome", "ok")) for one in records][:2], [("hot", "timeout"), ("scratch", "ok")]
        )
        self.assertIn("hangs", records[0]["detail"])

        suite = self.suite({}, "storage-io", stall_timeout="1s")
        self.assertRegex(self.outcome(*suite, "--dir", point / "below"), "^timeout: .* hangs")
