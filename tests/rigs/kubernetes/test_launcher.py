"""How agents get to their nodes, and what happens when they cannot."""

import json

from cluster import GPU_TAINT, JOBS, NODES, PODS, ClusterTest
from control_plane import FOLDER, PROGRAMS, wait_for, write_kubeconfig
from image import IMAGE
from node import GPU, GPUS, SHARED


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


class Launcher(ClusterTest):
    def wrap_kubectl(self, script):
        """The script may change the arguments that fleetvet gives kubectl."""
        folder = FOLDER / "wrapper"
        write_script(folder / "kubectl", f'{script}\necho "$*" >> {folder}/calls\nexec {PROGRAMS}/kubectl "$@"')
        self.environment["PATH"] = f"{folder}:/usr/bin:/bin"

    def test_pods_that_wait_out_the_window_are_explained_and_keep_to_the_fan_out(self):
        self.submit_job("node1", {"limits": {GPU: "1"}})
        wait_for("the job", lambda: self.jobs_run_on("node1"))
        self.settings["image"] = "127.0.0.1:1/missing"

        # After ten seconds the busy node gives up its place. One that waits for its image does not.
        night = self.night("--act", "--fan-out", "2", "--window", "14s", status=3)

        self.assertEqual((night.verdicts, night.actions), (dict.fromkeys(NODES, "inconclusive"), set()))
        self.assertIn(f"Insufficient {GPU}", night.messages("node1"))
        self.assertRegex(night.messages("node2"), "its pod (cannot start: .*Pull|is starting)")
        self.assertNotIn("its pod", night.messages("node4"))
        self.assertEqual(self.agent_jobs(), [])
        self.assertTrue(self.jobs_run_on("node1"))

    def test_a_scan_connects_nodes_whose_names_are_in_no_dns(self):
        arguments = ["--via", "kubernetes", "--json", "--nodes", "node2,node3", "--benchmark", "tcp"]

        self.finish(self.start("scan", *arguments, "--mode", "full", "--duration", "200ms"), 3)  # too few to judge

        [record] = map(json.loads, self.finish(self.start("export", "--format", "records"), 0)[0].splitlines())
        self.assertEqual(({record["node"], record["peer"]}, record["outcome"]), ({"node2", "node3"}, "ok"))
        self.assertGreater(record["values"][0], 0)
        self.assertEqual(self.agent_jobs(), [])

    def test_a_preflight_picks_neither_a_slow_node_nor_a_busy_one_and_leaves_no_job(self):
        self.submit_job("node1", {"limits": {GPU: "1"}})
        wait_for("the job", lambda: self.jobs_run_on("node1"))
        self.set_speed("node2", 40)
        arguments = ["--via", "kubernetes", "--nodes", "node[1-4]", "--within", "30s", "--pick", "2"]

        output, errors = self.finish(self.start("preflight", *arguments), 0)

        self.assertEqual(output, "node[3-4]\n", errors)
        self.assertIn(f"Insufficient {GPU}", " ".join(errors.split()))
        self.assertEqual(self.agent_jobs(), [])

    def test_nodes_that_are_out_of_service_are_named_and_get_no_pod(self):
        self.plane.kubectl("cordon", "node1")
        self.plane.kubectl("taint", "node", "node2", "repair=ticket-7:NoSchedule")
        self.offer({"node3": {GPU: GPUS}}, unhealthy=GPUS)
        self.offer({"node4": {"example.com/card": GPUS}})
        self.add_node_without_kubelet("down", ready="Unknown")
        reasons = {
            "node1": "cordoned",
            "node2": "tainted repair=ticket-7:NoSchedule",
            "node3": "offers none of its 8",
            "node4": "correct `gpu_resource`",
            "down": "not Ready",
            "absent": "no such node",
            "--all": "no such node",
        }

        night = self.night("--act", "--nodes", ",".join(reasons), status=3)

        self.assertEqual(night.verdicts, dict.fromkeys(reasons, "inconclusive"))
        for node, reason in reasons.items():
            self.assertIn(reason, night.messages(node))
        self.assertEqual([self.runs(node) for node in NODES], [0] * 4)
        self.assertEqual([self.restrictions(node) for node in NODES], [["cordon"], ["repair"], [], []])

    def test_a_killed_controller_resumes_and_deletes_only_its_own_jobs(self):
        *quick, gated = NODES
        self.gate(gated).touch()
        controller = self.start_night()
        wait_for("the gated node alone", lambda: all(map(self.runs, NODES)) and len(self.agent_jobs()) == 1)
        controller.kill()
        controller.wait()
        [left] = self.agent_jobs()
        pod = {"restartPolicy": "Never", "containers": [{"name": "agent", "image": IMAGE}]}
        other = {"name": "of-another-store", "labels": {"fleetvet/store": "0123456789ab"}}
        self.plane.call("POST", JOBS, {"metadata": other, "spec": {"suspend": True, "template": {"spec": pod}}})

        controller = self.start_night()
        wait_for("the old Job to go", lambda: left["metadata"]["uid"] not in str(self.agent_jobs()))
        wait_for("a second agent", lambda: self.runs(gated) == 2)
        self.gate(gated).unlink()
        night = self.finish_night(controller, 0)

        self.assertTrue(night.printed["resumed"])
        self.assertEqual(night.verdicts, dict.fromkeys(NODES, "healthy"))
        self.assertEqual([self.runs(node) for node in quick], [1] * 3)
        self.assertEqual([job["metadata"]["name"] for job in self.agent_jobs()], ["of-another-store"])

    def test_the_selector_chooses_among_several_pages_of_nodes(self):
        self.wrap_kubectl('for word; do shift; set -- "$@" "$(echo "$word" | sed s/limit=250/limit=2/)"; done')
        chosen = [f"down{number}" for number in range(5)]
        for name in chosen:
            self.add_node_without_kubelet(name, {"pool": "b" if name == chosen[-1] else "a"}, ready="Unknown")
        self.add_node_without_kubelet("spare", {"pool": "b", "spare": "yes"})
        self.add_node_without_kubelet("other", {"pool": "c"})

        night = self.night("--selector", "pool in (a, b),!spare", status=3)

        self.assertEqual(set(night.verdicts), set(chosen))
        self.assertIn("not Ready", night.messages(chosen[-1]))
        self.assertRegex((FOLDER / "wrapper/calls").read_text(), r"limit=2&continue=\S")

    def test_a_server_without_the_dra_api_is_no_error(self):
        self.wrap_kubectl('for word; do shift; set -- "$@" "$(echo "$word" | sed s,k8s.io/v1/,k8s.io/v0/,)"; done')
        self.assertIn("no such node", self.night("--nodes", "absent", status=3).messages("absent"))
        self.assertIn("k8s.io/v0/resourceslices", (FOLDER / "wrapper/calls").read_text())

    def test_a_node_with_the_longest_name_gets_its_pod(self):
        name = ".".join(["n" * 63] * 4)[:253]
        self.add_node_without_kubelet(name)
        wait_for("it to be ready", lambda: not self.node(name)["spec"].get("taints"))
        self.addCleanup(self.plane.call, "DELETE", f"{PODS}?gracePeriodSeconds=0")

        self.start_night("--nodes", name)

        [pod] = wait_for("its pod", lambda: self.plane.items(f"{PODS}?fieldSelector=spec.nodeName={name}"))
        self.assertEqual(pod["spec"]["containers"][0]["resources"], {"requests": {"cpu": "48"}})

    def test_the_pod_takes_the_sites_patch_and_a_log_that_breaks_off_is_read_again(self):
        dedicated = {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}
        self.patch_node("node3", {"spec": {"taints": [GPU_TAINT, dedicated]}})
        variable = {"name": "SITE", "value": "ours"}
        spec = {"nodeName": "node1", "tolerations": [dedicated], "containers": [{"name": "agent", "env": [variable]}]}
        self.patch_pods({"metadata": {"labels": {"team": "infra"}}, "spec": spec})
        agent = "$(XDG_STATE_HOME) $$ it's"
        write_script(SHARED / agent, 'exec fleetvet "$@"')
        cut = FOLDER / "cut"
        self.wrap_kubectl(f'case " $* " in *" logs "*) ! mkdir {cut} 2>&- || set -- "$@" --limit-bytes=99; esac')
        self.gate("node4").touch()

        controller = self.start_night("--agent", f"/rig/{agent}")
        wait_for("the benchmark to start", lambda: self.runs("node4"))
        [pod] = self.plane.items(f"{PODS}?fieldSelector=spec.nodeName=node4")
        self.gate("node4").unlink()
        night = self.finish_night(controller, 0)

        self.assertEqual(night.verdicts, dict.fromkeys(NODES, "healthy"))
        self.assertTrue(cut.exists())
        self.assertEqual([self.runs(node) for node in NODES], [1] * 4)
        self.assertIn("site=ours", self.notes("node3")[0])
        self.assertEqual(pod["metadata"]["labels"]["team"], "infra")
        self.assertIn("SYSLOG", pod["spec"]["containers"][0]["securityContext"]["capabilities"]["add"])
        self.assertEqual([volume for volume in pod["spec"]["volumes"] if "projected" in volume], [], "a token")

    def test_a_pod_that_is_deleted_midway_blames_no_node(self):
        self.gate("node2").touch()
        controller = self.start_night("--act", "--nodes", "node2")
        wait_for("the controller to follow its log", lambda: self.runs("node2") and self.plane.serves_a_log())

        self.plane.call("DELETE", PODS)

        night = self.finish_night(controller, 3)
        self.assertEqual((night.verdicts, night.actions), ({"node2": "inconclusive"}, set()))
        self.assertIn("cut off", night.messages("node2"))

    def test_a_silent_agent_is_given_up_and_its_job_deleted(self):
        write_script(SHARED / "hung", "trap exit TERM\nsleep 600 & wait")
        self.config["nightly"] = {"silence": "1s"}
        self.assert_inconclusive("said nothing", "--agent", "/rig/hung")

    def test_the_path_of_a_gateway_is_kept(self):
        self.kubeconfig = write_kubeconfig("gateway", self.token, path_prefix="/clusters/7/")
        # The API server knows no such path, and says so. Without it, the request would succeed.
        self.assertIn("Forbidden", self.finish(self.start("nightly", "--via", "kubernetes", "--clean-up"), 3)[1])

    def assert_inconclusive(self, reason, *arguments):
        night = self.night("--act", "--nodes", "node2", *arguments, status=3)
        self.assertEqual(night.verdicts, {"node2": "inconclusive"})
        self.assertRegex(night.messages("node2"), reason)
        self.assertEqual((self.runs("node2"), self.restrictions("node2"), self.agent_jobs()), (0, [], []))

    def test_a_bad_image_is_explained(self):
        self.settings["image"] = "Not/An/Image"
        self.assert_inconclusive("InvalidImageName")

    def test_an_image_without_the_agent_is_explained(self):
        self.assert_inconclusive("failed to start: .*no such file", "--agent", "/opt/elsewhere/fleetvet")

    def test_a_pod_that_the_kubelet_rejects_is_explained(self):
        self.machines["node2"].offer({GPU: GPUS}, refuses=True)
        self.assert_inconclusive("UnexpectedAdmissionError: .*the plugin refuses")

    def test_a_priority_class_that_would_evict_is_not_used(self):
        self.plane.call("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", {"metadata": {"name": "up"}, "value": 9})
        self.settings["priority_class"] = "up"
        self.assert_inconclusive("PreemptionPolicy")

    def test_an_api_server_that_refuses_gives_three(self):
        self.settings["namespace"] = "default"
        self.assertIn("forbidden", self.finish(self.start_night(), 3)[1])

    def test_faults_in_the_set_up_stop_the_night(self):
        for settings, patch, words in [
            ({"image": ""}, {}, "`image` under `kubernetes`"),
            ({"namespace": "../nodes"}, {}, "not the name of a namespace"),
            ({"dra_driver": "a,b"}, {}, "not the name of a DRA driver"),
            ({}, {"tolerations": []}, "only `metadata` and `spec`"),
            ({}, {"spec": {"containers": 3}}, "not a JSON patch for a pod template"),
            ({}, {"spec": {"tolerances": []}}, "tolerances"),
        ]:
            with self.subTest(words):
                self.settings = {"image": IMAGE} | settings
                self.patch_pods(patch)
                self.assertIn(words, self.finish(self.start_night(), 2)[1])
        self.assertEqual([self.runs(node) for node in NODES], [0] * 4)
