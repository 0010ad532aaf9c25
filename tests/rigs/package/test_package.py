import json
import re
import unittest

from installed import PACKAGES, REPOSITORY, User, dpkg_install, new_folder, output_of

GPU_LIBRARY = re.compile(r"NEEDED\s+lib(cuda|cublas|cudnn|nccl|nvidia)")
BUILT_WITH_CUDA = (REPOSITORY / "build/libexec/fleetvet/fleetvet-gpu").exists()

# Small enough for a loaded machine, and real.
SUITE = "benchmarks:\n  - {name: cpu-gemm, params: {n: 256, max_steps: 10}}\n"


def only(pattern):
    [path] = PACKAGES.glob(pattern)
    return path


def workers(user):
    return user.run("fleetvet", "--version").stdout.splitlines()[1].split()[1:]


class Packages(unittest.TestCase):
    def assert_main_job_runs(self, user, *options):
        night = user.run("fleetvet", "nightly", "--json", *options)
        self.assertIn(night.returncode, (0, 1, 3), night.stderr)  # the verdict on a shared machine is anyone's guess
        self.assertEqual(len(json.loads(night.stdout)["nodes"]), 1)
        stored = [
            json.loads(line) for line in user.run("fleetvet", "export", "--format", "records").stdout.splitlines()
        ]
        self.assertIn("cpu-gemm", {record["benchmark"] for record in stored if record.get("values")})
        self.assertEqual([record for record in stored if record.get("outcome") == "error"], [])

    def assert_short_job_runs(self, user):
        (user.home / "suite.yaml").write_text(SUITE)
        self.assert_main_job_runs(user, "--suite", "suite.yaml")

    def test_the_deb_runs_the_main_job_and_leaves_nothing_when_removed(self):
        dpkg, prefix = dpkg_install(only("fleetvet_*.deb"))
        self.assert_main_job_runs(User(prefix), "--suite", "quick")
        for name in "grafana/fleetvet.json", "prometheus/alerts.yaml":
            self.assertTrue((prefix / "share/fleetvet/configs" / name).is_file(), name)
        output_of(*dpkg, "--purge", "fleetvet")
        self.assertEqual([path for path in prefix.rglob("*") if not path.is_dir()], [])

    def test_the_tarball_runs_wherever_it_is_moved_and_through_a_link(self):
        folder = new_folder()
        output_of("tar", "-xf", only("fleetvet-[0-9]*.tar.gz"), "-C", folder)
        [unpacked] = folder.iterdir()
        moved = unpacked.rename(folder / "another place")
        (folder / "bin").mkdir()
        (folder / "bin/fleetvet").symlink_to(moved / "bin/fleetvet")
        self.assert_short_job_runs(User(folder))

    def test_cmake_installs_a_tree_with_no_link_back(self):
        prefix = new_folder()
        output_of("cmake", "--install", REPOSITORY / "build", "--prefix", prefix)
        self.assertEqual([path for path in prefix.rglob("*") if path.is_symlink()], [])
        self.assert_short_job_runs(User(prefix))

    def test_the_main_package_needs_nothing_of_cuda(self):
        package = only("fleetvet_*.deb")
        depends = output_of("dpkg-deb", "--field", package, "Depends")
        self.assertIn("libsqlite", depends)
        self.assertNotRegex(depends, "cuda|cublas|nccl|nvidia")
        _, prefix = dpkg_install(package)
        programs = [*prefix.glob("bin/*"), *prefix.glob("libexec/fleetvet/*")]
        self.assertNotRegex(output_of("objdump", "-p", *programs), GPU_LIBRARY)
        present = workers(User(prefix))
        self.assertIn("host", present)
        self.assertNotIn("gpu", present)

    @unittest.skipUnless(BUILT_WITH_CUDA, "this build found no CUDA toolkit")
    def test_the_cuda_package_adds_workers_that_find_their_libraries(self):
        _, prefix = dpkg_install(only("fleetvet_*.deb"), only("fleetvet-cuda_*.deb"))
        user = User(prefix)
        self.assertIn("gpu", workers(user))
        self.assertEqual("cudnn" in workers(user), (REPOSITORY / "build/libexec/fleetvet/fleetvet-cudnn").exists())
        libraries = user.run("ldd", prefix / "libexec/fleetvet/fleetvet-gpu").stdout
        self.assertIn("libcudart", libraries)
        self.assertNotIn("not found", libraries)

    @unittest.skipUnless(BUILT_WITH_CUDA, "this build found no CUDA toolkit")
    def test_both_tarballs_unpack_into_one_tree(self):
        folder = new_folder()
        for tarball in PACKAGES.glob("*.tar.gz"):
            output_of("tar", "-xf", tarball, "-C", folder)
        [prefix] = folder.iterdir()
        self.assertLessEqual({"gpu", "host"}, set(workers(User(prefix))))
