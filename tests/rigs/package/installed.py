"""An installation, used by an ordinary user from whom the checkout is hidden."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
FOLDER = Path(os.environ["RIG_FOLDER"])
PACKAGES = Path(os.environ["RIG_PROGRAMS"])
NOBODY = 65534

HIDE = 'mount -t tmpfs tmpfs "$1" && mount -t tmpfs tmpfs /run/lock && shift && exec "$@"'


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise AssertionError(f"{command} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def new_folder():
    folder = Path(tempfile.mkdtemp(dir=FOLDER))
    folder.chmod(0o755)
    return folder


def dpkg_install(*packages):
    """Installs under a new root, against this machine's list of packages. Returns dpkg's command and the prefix."""
    root = new_folder()
    database = root / "var/lib/dpkg"
    for part in ("info", "updates"):
        (database / part).mkdir(parents=True)
    for part in ("status", "info/format"):
        shutil.copy(Path("/var/lib/dpkg") / part, database / part)
    # A container's dpkg may be set to leave manuals out.
    dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--no-triggers", "--path-include=*"]
    output_of(*dpkg, "--install", *packages)
    return dpkg, root / "usr"


class User:
    def __init__(self, prefix):
        self.prefix = prefix
        self.home = new_folder()
        os.chown(self.home, NOBODY, NOBODY)

    def run(self, *command):
        hidden = ["unshare", "--mount", "sh", "-c", HIDE, "sh", REPOSITORY]
        nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        environment = {"HOME": self.home, "PATH": f"{self.prefix}/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
        return subprocess.run(
            [*hidden, *nobody, *command], cwd=self.home, env=environment, capture_output=True, text=True, check=False
        )
