"""The image that the manifests name, laid out as configs/Dockerfile does it, from the local build and BusyBox."""

import hashlib
import json
import platform
import re
import shutil
import subprocess

from control_plane import FOLDER, PROGRAMS, REPOSITORY

IMAGE = "registry.example.com/fleetvet:0.2.0"
BUILD = REPOSITORY / "build"

# Every container has its node's folder at /node: see node.py.
ENVIRONMENT = ["PATH=/opt/fleetvet/bin:/usr/local/bin:/bin", "FLEETVET_ROOT=/node/root"]


def _lay_out(root):
    programs = {
        BUILD / "bin/fleetvet": "opt/fleetvet/bin",
        BUILD / "tests/gpu_standin/lib/libnvidia-ml.so.1": "usr/lib",
        PROGRAMS / "kubectl": "usr/local/bin",
        "/bin/busybox": "bin",
    }
    for worker in "reaper", "nvml", "network", "sensors":
        programs[BUILD / f"libexec/fleetvet/fleetvet-{worker}"] = "opt/fleetvet/libexec/fleetvet"
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    for library in re.findall(r"\s(/\S+) \(0x", linked):
        programs[library] = "usr/lib" if "/ld-" not in library else library[1:].rpartition("/")[0]
    for program, folder in programs.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(program, root / folder)
    for applet in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
        if applet != "busybox":
            (root / "bin" / applet).symlink_to("busybox")
    for part in "configs", "data":
        shutil.copytree(REPOSITORY / part, root / "opt/fleetvet/share/fleetvet" / part)
    (root / "tmp").mkdir()


def write_image():
    """As the archive of `docker save`. It also serves as each pod's sandbox, which only sleeps."""
    parts = FOLDER / "image"
    _lay_out(parts / "root")
    subprocess.run(["tar", "-C", parts / "root", "--mode=a+rX", "-cf", parts / "layer.tar", "."], check=True)
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "config": {"Env": ENVIRONMENT, "Cmd": ["sleep", "86400"]},
        "rootfs": {
            "type": "layers",
            "diff_ids": ["sha256:" + hashlib.sha256((parts / "layer.tar").read_bytes()).hexdigest()],
        },
    }
    (parts / "config.json").write_text(json.dumps(config))
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    (parts / "manifest.json").write_text(json.dumps(manifest))
    files = ["manifest.json", "config.json", "layer.tar"]
    subprocess.run(["tar", "-C", parts, "-cf", FOLDER / "image.tar", *files], check=True)
    shutil.rmtree(parts)
