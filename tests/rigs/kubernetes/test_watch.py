"""The shipped DaemonSet, with its own service account."""

import json
import re

from cluster import MANIFESTS, NODES, PODS, ClusterTest
from control_plane import ApiError, wait_for

CONFIG = "/api/v1/namespaces/fleetvet/configmaps/fleetvet"


class Watch(ClusterTest):
    def setUp(self):
        super().setUp()
        config = (MANIFESTS / "config.yaml").read_text().replace("act: false", "max_share: 1\n  act: true")
        self.plane.call("PATCH", CONFIG, {"data": {"config.yaml": config + "watch: {timeout: 2m, shared_wait: 1h}\n"}})
        self.addCleanup(self.mend)
        manifest = (MANIFESTS / "watch.yaml").read_text().replace('value: "60"', 'value: "2"')
        self.plane.kubectl("apply", "-f", "-", text=manifest)

    def mend(self):
        self.plane.kubectl("delete", "-f", MANIFESTS / "watch.yaml", "--cascade=foreground")
        for name, machine in self.machines.items():
            (machine.files / "root/dev/kmsg").write_text("")
            self.set_gpus(name)

    def set_gpus(self, node, setting=""):
        file = self.machines[node].files / "root/standin.conf"
        file.with_suffix(".new").write_text(file.read_text().splitlines()[0] + f"\n{setting}")
        file.with_suffix(".new").rename(file)

    def log(self, node, message):
        with open(self.machines[node].files / "root/dev/kmsg", "a") as log:
            log.write(f"4,2,900000000,-;{message}\n")

    def pod_on(self, node):
        pods = f"{PODS}?fieldSelector=status.phase=Running,spec.nodeName={node}"
        return wait_for(f"the watch on {node}", lambda: self.plane.items(pods))[0]["metadata"]

    def wait_for_words(self, node, words):
        """`words` is a regular expression."""
        logs = ("-n", "fleetvet", "logs", self.pod_on(node)["name"])
        wait_for(f"{node} to say '{words}'", lambda: re.search(words, self.plane.kubectl(*logs), re.DOTALL))

    def failing(self, node):
        return self.conditions(node).get("FleetvetFailing", {}).get("reason")

    def refusal(self, node, path, patch):
        """Of a request with the token of that node's pod."""
        pod = {"apiVersion": "v1", "kind": "Pod"} | {key: self.pod_on(node)[key] for key in ("name", "uid")}
        account = "/api/v1/namespaces/fleetvet/serviceaccounts/fleetvet-watch/token"
        token = self.plane.call("POST", account, {"spec": {"boundObjectRef": pod}})["status"]["token"]
        with self.assertRaises(ApiError) as refused:
            self.plane.call("PATCH", f"/api/v1/nodes/{path}?dryRun=All", patch, token=token)
        return str(refused.exception)

    def test_a_node_cordons_itself_for_its_own_fault_alone_and_a_night_releases_it(self):
        xid = "NVRM: Xid (PCI:0000:18:00): 48, pid=7, DBE"
        self.wait_for_words("node1", "healthy: no fault found by gpu-health, gpu-xid")
        self.plane.kubectl("cordon", "node3")
        self.set_gpus("node4", "power_brake=1")
        for node in "node2", "node3":
            self.log(node, xid)

        self.wait_for_words("node2", "node2: it is cordoned")
        self.wait_for_words("node3", "cordoned by someone else")
        self.wait_for_words("node4", "announced and not cordoned")
        self.assertEqual([self.restrictions(node) for node in NODES], [[], ["cordon"], ["cordon"], []])
        self.assertEqual([self.failing(node) for node in NODES], [None, "OwnFault", None, "MayBeShared"])
        self.assertRegex(self.conditions("node2")["FleetvetHeld"]["message"], "^fleetvet: gpu1 .*Xid 48")
        self.assertIn("no node but its own", self.refusal("node2", "node1", {"spec": {"unschedulable": True}}))
        self.assertIn("may lift no cordon", self.refusal("node2", "node2", {"spec": {"unschedulable": None}}))

        self.set_gpus("node4")
        for node in "node2", "node3":
            self.log(node, "fleetvet: reset 0000:18:00")
        # A reading that began before the reset would still cordon it.
        self.wait_for_words("node3", "cordoned by someone else.*healthy: no fault found")
        self.plane.kubectl("uncordon", "node3")
        wait_for("the announcement to end", lambda: self.failing("node2") == "NoFailure")
        self.assertEqual(self.restrictions("node2"), ["cordon"], "a clean reading releases nothing")
        night = self.night("--act", status=0)
        self.assertEqual(night.actions, {("node2", "adopt", True), ("node2", "release", True)})
        self.assertEqual([self.restrictions(node) for node in NODES], [[], [], [], []])
        stored = self.finish(self.start("export", "--format", "records"), 0)[0]
        self.assertRegex(stored, "node2.*Xid 48.*seen by `fleetvet watch`")

    def test_triage_reads_the_nodes_of_a_job_through_their_watch(self):
        for node in NODES[:3]:
            self.submit_job(node, {})
            self.plane.kubectl("label", "pod", node, "job-name=train")
            self.pod_on(node)
        wait_for("the job to run", lambda: self.jobs_run_on(*NODES[:3]))
        self.set_gpus("node2", "gpu0.power_limit=60")
        self.kubeconfig = self.plane.kubeconfig  # the shipped roles may not enter a pod
        options = ("--via", "kubernetes", "--job", "default/train", "--for", "0.1s", "--json")
        report = json.loads(self.finish(self.start("triage", *options), 1)[0])
        self.assertEqual(([one["node"] for one in report["suspects"]], report["read"]), (["node2"], NODES[:3]))
        self.assertEqual(self.agent_jobs(), [])
