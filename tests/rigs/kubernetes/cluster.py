"""The cluster that all tests share, with the shipped manifests applied, and the fixture that gives each its nodes."""

import atexit
import functools
import json
import shutil
import subprocess
import unittest
from pathlib import Path

from container import IMAGE, SHARED, open_folder
from control_plane import FOLDER, REPOSITORY, ControlPlane, client_environment, wait_for, write_kubeconfig
from kubelet import PORT as KUBELET_PORT
from kubelet import Kubelet

MANIFESTS = REPOSITORY / "configs/kubernetes"
GPU = "nvidia.com/gpu"
GPU_LABEL = "nvidia.com/gpu.present"
GPU_TAINT = {"key": GPU, "value": "present", "effect": "NoSchedule"}
OUR_TAINT = {"key": "fleetvet/held", "effect": "NoSchedule"}
JOBS = "/apis/batch/v1/namespaces/fleetvet/jobs"
PODS = "/api/v1/namespaces/fleetvet/pods"
SUITE = SHARED / "suite.yaml"
STORE = FOLDER / "volumes/store"
EXPORTS = FOLDER / "volumes/exports"


def create_node(plane, name, resources, labels, taints):
    status = {
        "capacity": {"memory": "512Gi", "pods": "110", **resources},
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
    }
    plane.call("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": labels}, "status": status})
    # This also removes the not-ready taint that every new node is given.
    plane.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": taints}})


@functools.cache
def start_cluster():
    plane = ControlPlane()
    atexit.register(plane.stop)
    plane.start()
    open_folder(SHARED)
    shutil.copy(Path(__file__).with_name("benchmark"), SHARED)
    SUITE.write_text(json.dumps({"settle": "0s", "benchmarks": [{"name": "rig", "command": [f"{SHARED}/benchmark"]}]}))
    SUITE.chmod(0o644)
    kubelet = Kubelet(plane)
    atexit.register(kubelet.stop)

    create_node(plane, "service", {"cpu": "8"}, {}, [])
    for folder, mode in (STORE, "ReadWriteOnce"), (EXPORTS, "ReadWriteMany"):
        spec = {"capacity": {"storage": "1Ti"}, "accessModes": [mode], "hostPath": {"path": str(folder)}}
        plane.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": folder.name}, "spec": spec})
    plane.kubectl("apply", "-k", MANIFESTS)
    plane.kubectl("apply", "-f", MANIFESTS / "quarantine.yaml")
    wait_for("the default account", lambda: len(plane.items("/api/v1/namespaces/fleetvet/serviceaccounts")) == 2)
    return plane, kubelet


class ClusterTest(unittest.TestCase):
    """Starts with an empty store and only the node `service`. fleetvet acts as the shipped service account."""

    maxDiff = None

    def setUp(self):
        self.plane, self.kubelet = start_cluster()
        self.token = self.plane.token_of("fleetvet", "fleetvet")
        self.kubeconfig = write_kubeconfig("fleetvet", self.token)
        self.earlier_pods = len(self.kubelet.history())
        self.config = {"db": f"{STORE}/fleetvet.db", "suite": str(SUITE)}
        self.settings = {"image": IMAGE}  # those under `kubernetes`
        open_folder(STORE)
        self.addCleanup(self._reset)

    def _reset(self):
        self.plane.call("DELETE", f"{JOBS}?propagationPolicy=Background")
        for namespace in "fleetvet", "default":
            self.plane.call("DELETE", f"/api/v1/namespaces/{namespace}/pods")
        wait_for("the pods to end", lambda: not self.plane.items("/api/v1/pods"))
        self.plane.call("DELETE", "/api/v1/nodes?fieldSelector=metadata.name!=service")
        for folder in STORE, EXPORTS, SHARED / "nodes", FOLDER / "hosts":
            shutil.rmtree(folder, ignore_errors=True)
        self.kubelet.rejections.clear()
        errors, self.kubelet.errors = self.kubelet.errors, []
        self.assertEqual(errors, [], "the stand-in kubelet failed")

    def add_node(self, name, speed=None, gpus=8, labels=None, taints=()):
        """Healthy nodes run at 1000 to 1004."""
        resources = {"cpu": "64", GPU: str(gpus)} if gpus else {"cpu": "64"}
        labels = ({GPU_LABEL: "true"} if gpus else {}) | (labels or {})
        create_node(self.plane, name, resources, labels, [GPU_TAINT, *taints] if gpus else list(taints))
        open_folder(SHARED / "nodes" / name)
        self.set_speed(name, speed or 1000 + len(list((SHARED / "nodes").iterdir())) % 5)
        return name

    def add_healthy_nodes(self, count=5):
        return [self.add_node(f"gpu{number}") for number in range(1, count + 1)]

    def set_speed(self, node, speed):
        (SHARED / "nodes" / node / "speed").write_text(f"{speed}\n")

    def gate(self, node):
        """The node's benchmark waits while this file exists."""
        return SHARED / "nodes" / node / "gate"

    def runs(self, node):
        path = SHARED / "nodes" / node / "runs"
        return len(path.read_text().split()) if path.exists() else 0

    def node(self, name):
        return self.plane.call("GET", f"/api/v1/nodes/{name}")

    def taints(self, name):
        return self.node(name)["spec"].get("taints", [])

    def conditions(self, name):
        return {condition["type"]: condition for condition in self.node(name)["status"]["conditions"]}

    def pods_run_on(self, node):
        return [pod.pod for pod in self.kubelet.history()[self.earlier_pods :] if pod.node == node]

    def agent_jobs(self):
        return self.plane.items(f"{JOBS}?labelSelector=fleetvet/store")

    def patch_pods(self, patch):
        path = FOLDER / "pod-patch.json"
        path.write_text(json.dumps(patch))
        self.settings["pod_patch"] = str(path)

    def start(self, command, *arguments):
        config = FOLDER / "config.yaml"
        config.write_text(json.dumps(self.config | {"kubernetes": self.settings}))
        process = subprocess.Popen(
            [REPOSITORY / "build/bin/fleetvet", command, "--config", config, *arguments],
            env=client_environment(self.kubeconfig),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status):
        """Checks the exit status, and returns the standard output and error."""
        output, errors = process.communicate(timeout=240)
        self.assertEqual(process.returncode, status, f"\n{output}\n{errors}")
        return output, errors

    def start_night(self, *arguments):
        chosen = {"--nodes", "--selector"} & set(arguments)
        return self.start(
            "nightly", "--via", "kubernetes", "--json", *([] if chosen else ["--selector", GPU_LABEL]), *arguments
        )

    def finish_night(self, process, status):
        return Night(json.loads(self.finish(process, status)[0]))

    def night(self, *arguments, status):
        return self.finish_night(self.start_night(*arguments), status)


class Night:
    """What `nightly --json` printed."""

    def __init__(self, printed):
        self.printed = printed
        self.verdicts = {node["node"]: node["verdict"] for node in printed["nodes"]}
        self.actions = {(action["node"], action["action"], action["done"]) for action in printed.get("actions", [])}

    def messages(self, name):
        [node] = [node for node in self.printed["nodes"] if node["node"] == name]
        return "\n".join(finding["message"] for finding in node["findings"])
