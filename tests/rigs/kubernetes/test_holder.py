"""Holds: fleetvet's own cordon comes and goes, and everyone else's stays."""

import json

from cluster import DAEMON_PODS, GPU_TAINT, MANIFESTS, NODES, OUR_TAINT, USER_PODS, ClusterTest
from control_plane import ApiError, wait_for
from node import GPU, GPUS


class Holder(ClusterTest):
    def hold_by_hand(self, node):
        self.night("--nodes", "absent", status=3)  # makes the store
        self.config["quarantine"] = {"via": "kubernetes"}
        self.finish(self.start("node", "hold", node, "--reason", "a test"), 0)

    def reboot(self, node):
        """As far as it matters here: the pods of DaemonSets must be made anew."""
        on_it = f"{DAEMON_PODS}?fieldSelector=spec.nodeName={node}"
        [pod] = self.plane.call("DELETE", on_it)["items"]
        wait_for("the plugin's pod to end", lambda: pod["metadata"]["uid"] not in str(self.plane.items(on_it)))

    def test_a_hold_for_an_unhealthy_gpu_survives_the_repair_and_ends_in_a_release(self):
        self.offer({"node2": {GPU: GPUS}}, unhealthy=["gpu3"])

        night = self.night("--act", status=1)

        self.assertEqual(night.verdicts, dict.fromkeys(NODES, "healthy") | {"node2": "defective"})
        self.assertEqual((night.actions, self.runs("node2")), ({("node2", "hold", True)}, 0))
        reason = f"^fleetvet: gpu3 .*marks 1 of the node's 8 {GPU} unhealthy"
        self.assertRegex(self.conditions("node2")["FleetvetHeld"]["message"], reason)

        self.reboot("node2")
        self.offer({"node2": {GPU: GPUS}})
        self.submit_job("node2", {"limits": {GPU: "1"}})
        self.assertIn("unschedulable", wait_for("a refusal", lambda: self.scheduler_refusals(USER_PODS))["node2"])

        night = self.night("--act", "--nodes", "node2", status=0)

        self.assertEqual((night.actions, self.restrictions("node2")), ({("node2", "release", True)}, []))
        wait_for("the job that waited", lambda: self.jobs_run_on("node2"))

    def test_the_sites_command_repairs_a_node_once_its_pods_have_gone(self):
        self.submit_job("node2", {})
        wait_for("a pod on node2", lambda: self.jobs_run_on("node2"))
        speed = self.machines["node2"].files / "speed"
        self.config["remediate"] = {"retest": ["sh", "-c", f"echo 1001 >{speed}"], "wait": "0s"}
        self.set_speed("node2", 500)
        self.assertRegex(str(self.night("--act", status=1).printed["actions"]), "not known to be empty.*forbidden")

        self.plane.kubectl("apply", "-f", MANIFESTS / "repair.yaml")
        self.addCleanup(self.plane.kubectl, "delete", "-f", MANIFESTS / "repair.yaml")
        night = self.night("--act", "--nodes", "node2", status=1)
        self.assertIn("it has 1 pod, such as default/node2", str(night.printed["actions"]))

        self.plane.call("DELETE", USER_PODS)
        self.config["remediate"]["wait"] = "2m"
        night = self.night("--act", "--nodes", "node2", status=0)
        self.assertEqual(
            [action["action"] for action in night.printed["actions"]], ["repair", "repair-done", "release"]
        )
        self.assertEqual((self.restrictions("node2"), self.agent_jobs()), ([], []))

    def test_a_gpu_counts_as_it_is_when_the_node_is_read_held_or_released(self):
        self.night("--nodes", "absent", status=3)  # makes the store
        self.plane.kubectl("taint", "node", "node2", "fleetvet/held:NoSchedule")
        self.offer({"node4": {GPU: GPUS}}, unhealthy=["gpu3"])
        self.gate("node3").touch()
        controller = self.start_night("--act", "--max-holds", "4")
        wait_for("all others to end", lambda: all(map(self.runs, NODES[:3])) and len(self.agent_jobs()) == 1)

        self.offer({"node2": {GPU: GPUS}, "node3": {GPU: GPUS}}, unhealthy=["gpu3"])
        self.offer({"node4": {GPU: GPUS}})
        self.gate("node3").unlink()
        night = self.finish_night(controller, 1)

        self.assertEqual((night.verdicts["node3"], self.restrictions("node4")), ("defective", []))
        self.assertIn("no longer marked unhealthy", str(night.printed["actions"]))
        self.assertEqual(self.restrictions("node2"), ["cordon"])

    def test_a_retest_releases_no_node_whose_gpu_has_failed_since(self):
        self.plane.kubectl("taint", "node", "node2", "fleetvet/held:NoSchedule")
        self.assertEqual(self.night(status=0).verdicts["node2"], "healthy")
        self.offer({"node2": {GPU: GPUS}}, unhealthy=["gpu3"])

        self.assertIn("marks 1 of the node's 8", "".join(self.finish(self.start("release", "node2"), 1)))
        self.assertEqual(self.restrictions("node2"), ["fleetvet/held"])

    def test_a_hold_stays_ours_while_someone_else_applies_the_cordon_too(self):
        def apply(spec):
            node = json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node2"}, "spec": spec})
            self.plane.kubectl("apply", "--server-side", "--field-manager=ops", "-f", "-", text=node)

        self.hold_by_hand("node2")
        apply({"unschedulable": True})

        night = self.night("--act", "--nodes", "node2", status=3)
        forced = self.start("release", "node2", "--force").communicate()

        self.assertEqual((night.actions, self.runs("node2")), (set(), 0))
        self.assertIn("someone else has cordoned it too", "".join(forced))
        apply({})
        self.assertEqual(self.restrictions("node2"), ["cordon"])
        self.assertIn("by hand: a test", self.conditions("node2")["FleetvetHeld"]["message"])
        self.finish(self.start("release", "node2", "--force"), 0)

    def test_a_node_that_an_earlier_version_tainted_gets_its_gpus_back_and_is_released(self):
        self.patch_node("node2", {"spec": {"taints": [GPU_TAINT, OUR_TAINT]}})
        self.patch_node("node3", {"spec": {"taints": [GPU_TAINT, OUR_TAINT], "unschedulable": True}})
        self.reboot("node2")
        wait_for("its GPUs to go", lambda: not self.offered("node2"))
        self.assertIn("start its device plugin", self.night("--nodes", "node2", status=3).messages("node2"))
        self.assertEqual(self.restrictions("node2"), ["fleetvet/held"], "a night without --act changes nothing")

        night = self.night("--act", status=3)

        self.assertEqual((night.actions, self.restrictions("node2")), ({("node2", "release", True)}, []))
        self.assertEqual((self.runs("node3"), self.restrictions("node3")), (0, ["cordon", "fleetvet/held"]))

        self.finish(self.start("release", "node3", "--force"), 0)

        self.assertEqual(self.restrictions("node3"), ["cordon"])

    def test_under_the_policy_of_an_earlier_version_a_node_is_tainted_with_a_warning(self):
        def may_cordon():
            try:
                return self.plane.call("PATCH", "/api/v1/nodes/node4?dryRun=All", cordon, token=self.token)
            except ApiError:
                return False

        cordon = {"spec": {"unschedulable": True}}
        rule = {
            "message": "fleetvet may change only taints and conditions",
            "expression": "object.spec.?unschedulable == oldObject.spec.?unschedulable",
        }
        self.addCleanup(wait_for, "today's policy", may_cordon)
        self.addCleanup(self.plane.kubectl, "apply", "-f", MANIFESTS / "quarantine.yaml")
        patch = json.dumps({"spec": {"validations": [rule]}})
        self.plane.kubectl("patch", "validatingadmissionpolicy", "fleetvet-quarantine", "--type=merge", "-p", patch)
        wait_for("the earlier policy", lambda: not may_cordon())

        self.hold_by_hand("node2")
        night = self.night("--act", "--nodes", "absent", status=3)

        self.assertEqual(self.restrictions("node2"), ["fleetvet/held"])
        self.assertIn("apply this version's quarantine.yaml", str(night.printed["warnings"]))

    def test_a_release_leaves_other_taints(self):
        self.hold_by_hand("node2")
        self.plane.kubectl("taint", "node", "node2", "repair:NoSchedule")
        self.assertEqual(self.restrictions("node2"), ["cordon", "repair"])

        self.finish(self.start("release", "node2", "--force"), 0)

        self.assertEqual(self.restrictions("node2"), ["repair"])
        self.assertEqual(self.conditions("node2")["FleetvetHeld"]["status"], "False")

    def test_whoever_lifts_our_cordon_is_warned_and_a_new_one_is_theirs(self):
        self.hold_by_hand("node2")

        self.assertIn("fleetvet's hold", self.plane.kubectl("uncordon", "node2"))
        self.plane.kubectl("cordon", "node2")
        night = self.night("--act", "--nodes", "node2", status=3)

        self.assertEqual((night.actions, self.restrictions("node2")), ({("node2", "forget", True)}, ["cordon"]))
        self.assertEqual(self.conditions("node2")["FleetvetHeld"]["status"], "False")
        self.assertNotIn("fleetvet", self.plane.kubectl("uncordon", "node2"))

    def test_a_slow_node_that_is_cordoned_during_its_rerun_is_left_to_the_administrator(self):
        self.set_speed("node2", 500)
        self.gate("node1").touch()
        controller = self.start_night("--act")
        wait_for("its first run", lambda: all(map(self.runs, NODES)) and len(self.agent_jobs()) == 1)
        self.gate("node2").touch()
        self.gate("node1").unlink()
        wait_for("the rerun", lambda: self.runs("node2") == 2)

        self.plane.kubectl("cordon", "node2")
        self.gate("node2").unlink()
        night = self.finish_night(controller, 1)

        self.assertEqual((night.verdicts["node2"], self.restrictions("node2")), ("defective", ["cordon"]))
        self.assertNotIn("FleetvetHeld", self.conditions("node2"))
