"""Real nights that tell a real Alertmanager, and a webhook that fails in each way. The speeds are synthetic."""

import contextlib
import http.server
import json
import shlex
import ssl
import subprocess
import threading
import time
import unittest
import urllib.request
from datetime import datetime, timedelta, timezone

from test_prometheus import FOLDER, PROGRAMS, REPOSITORY, run

ALERTMANAGER = "127.0.0.1:9093"
SECRET = "s3cr3t"
BENCHMARK = """#!/bin/sh
env >> "${0%/*}/environments"
if [ -e "${0%/*}/slow.$FLEETVET_NODE" ]; then speed=500; else speed=1000; fi
echo '{"metric":"rate","unit":"op/s","better":"higher","values":['$speed']}'
"""


def wait_for(condition):
    for _ in range(600):
        with contextlib.suppress(OSError):
            if condition():
                return
        time.sleep(0.1)
    raise AssertionError("it never came to pass")


class Webhook(http.server.BaseHTTPRequestHandler):
    """Answers with the statuses in its server's `script`, and then with 200. None hangs."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.script.pop(0) if self.server.script else 200
        self.server.requests.append((self.path, self.headers["Authorization"]))
        if status is None:
            self.rfile.read()
            return
        if status == 200:
            self.server.taken.append(body)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(f"Cannot POST {self.path}".encode())

    def log_message(self, *_):
        pass


class Site(unittest.TestCase):
    def setUp(self):
        run("ip", "link", "set", "lo", "up")
        self.folder = FOLDER / self._testMethodName[:40]
        self.folder.mkdir()
        (self.folder / "benchmark").write_text(BENCHMARK)
        (self.folder / "benchmark").chmod(0o755)
        suite = {"settle": "0s", "benchmarks": [{"name": "rig", "command": [f"{self.folder}/benchmark"]}]}
        (self.folder / "suite.yaml").write_text(json.dumps(suite))
        self.variables = []
        self.printed = ""

    def serve(self, tls=None):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Webhook)
        server.script, server.requests, server.taken, server.retry_after = [], [], [], "3600"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server

    def configure(self, **notify):
        quarantine = {"act": True, "hold": ["true"], "release": ["true"]}
        config = {"db": "fleetvet.db", "suite": "suite.yaml", "cohort": "rig", "quarantine": quarantine}
        (self.folder / "config.yaml").write_text(json.dumps(config | {"notify": notify}))

    def fleetvet(self, *arguments, status=0):
        program = REPOSITORY / "build/bin/fleetvet"
        text = run("env", *self.variables, program, *arguments, "--config", self.folder / "config.yaml", status=status)
        self.printed += text
        return text

    def night(self, nodes="n[1-5]", status=0):
        return self.fleetvet("nightly", "--via", "local", "--nodes", nodes, status=status)

    def hold(self, node):
        return self.fleetvet("node", "hold", node, "--reason", "a fan")

    def undelivered(self):
        return json.loads(self.fleetvet("status", "--json"))["undelivered"]


class Alertmanager(Site):
    """It passes each alert on to a webhook of the test's, as it would to a pager."""

    def setUp(self):
        super().setUp()
        self.pager = self.serve()
        route = {"receiver": "pager", "group_by": ["..."], "group_wait": "0s", "group_interval": "200ms"}
        receiver = {"name": "pager", "webhook_configs": [{"url": f"http://127.0.0.1:{self.pager.server_port}"}]}
        config = {"global": {"resolve_timeout": "1s"}, "route": route, "receivers": [receiver]}
        (self.folder / "alertmanager.yaml").write_text(json.dumps(config))
        self.configure(webhook=f"http://{ALERTMANAGER}/api/v2/alerts")

    @contextlib.contextmanager
    def running(self):
        options = [f"--web.listen-address={ALERTMANAGER}", "--cluster.listen-address=", "--log.level=error"]
        paths = [f"--config.file={self.folder}/alertmanager.yaml", f"--storage.path={self.folder}/alertmanager"]
        # Debian's build reads its templates from /usr/share, so it gets the unpacked ones there.
        unpacked = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /usr/share && exec "$@"', PROGRAMS / "share"]
        command = [*unpacked, PROGRAMS / "prometheus-alertmanager", *options, *paths]
        with subprocess.Popen(command, env={"PATH": "/usr/bin:/bin"}) as server:
            try:
                wait_for(lambda: server.poll() is not None or self.alerts() == [])
                yield
            finally:
                server.kill()

    def alerts(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{ALERTMANAGER}/api/v2/alerts", timeout=60) as answer:
            return json.load(answer)

    def firing(self):
        return sorted((alert["labels"]["alertname"], alert["labels"].get("node")) for alert in self.alerts())

    def pages(self):
        return sorted((page["commonLabels"]["alertname"], page["status"]) for page in self.pager.taken)

    def test_a_fault_pages_once_fires_while_it_stands_and_resolves_when_it_is_mended(self):
        standing = [("FleetvetDefect", "n2"), ("FleetvetHold", "n2")]
        fired = [("FleetvetDefect", "firing"), ("FleetvetHold", "firing")]
        with self.running():
            (self.folder / "slow.n2").touch()
            self.night(status=1)
            wait_for(lambda: self.pages() == fired)
            time.sleep(1.2)  # past resolve_timeout
            self.assertEqual(self.firing(), standing)
            for alert in self.alerts():
                ends = datetime.fromisoformat(alert["endsAt"].replace("Z", "+00:00"))
                self.assertGreater(ends, datetime.now(timezone.utc) + timedelta(days=29))
            self.night(status=1)
            (self.folder / "slow.n2").unlink()
            self.night()
            self.assertEqual(self.firing(), [])
            wait_for(lambda: len(self.pages()) >= 4)
            self.assertEqual(self.pages(), sorted(fired + [(name, "resolved") for name, _ in fired]))
            (self.folder / "slow.n2").touch()
            self.night(status=1)
            self.assertEqual(self.firing(), standing)
        with self.running():
            self.fleetvet("notify")
            self.assertEqual(self.firing(), standing, "a restart has lost them")

    def test_a_backlog_leaves_only_what_stands_and_a_thousand_names_stay_exact(self):
        self.night()
        self.assertIn("the webhook was not notified", self.hold("n1"))
        self.fleetvet("release", "n1", "--force")
        (self.folder / "config.yaml").write_text(
            json.dumps({"db": "fleetvet.db", "notify": {"webhook": f"http://{ALERTMANAGER}", "format": "alertmanager"}})
        )
        awkward = '{{.x}}"\\ü<!here>'
        self.hold(f"m[1-999],{awkward}")
        self.assertEqual(len(self.undelivered()), 3)
        with self.running():
            self.fleetvet("notify")
            self.fleetvet("notify", "--test")
            held = [("FleetvetHold", node) for node in [awkward, *(f"m{i}" for i in range(1, 1000))]]
            self.assertEqual(self.firing(), sorted([*held, ("FleetvetTest", None)]))


class Webhooks(Site):
    def setUp(self):
        super().setUp()
        self.server = self.serve()
        self.url = f"http://user:{SECRET}@127.0.0.1:{self.server.server_port}/{SECRET}?key={SECRET}"
        self.configure(webhook=self.url, timeout="1s")

    def tearDown(self):
        self.assertNotIn(SECRET, self.printed)
        for path in self.folder.iterdir():
            if path.name not in {"config.yaml", "url", "token"}:
                self.assertNotIn(SECRET.encode(), path.read_bytes(), path)

    def told(self):
        return [change["node"] for message in self.server.taken for change in message["changes"]]

    def test_no_failure_fails_the_night_and_the_messages_arrive_in_order_afterwards(self):
        self.night()
        self.server.script = [500] * 2
        self.hold("n1")
        self.hold("n2")
        for status, words in (429, "429"), (302, "redirect"), (None, "no answer came within 1 s"):
            self.server.script = [status]
            self.assertIn(words, " ".join(self.night("n3").split()))
        self.assertEqual([message["attempts"] for message in self.undelivered()], [5, 0])
        self.server.script, self.server.retry_after = [429], "1"
        self.night("n3")
        self.assertEqual(self.told(), ["n1", "n2"])
        self.assertEqual({path for path, _ in self.server.requests}, {f"/{SECRET}?key={SECRET}"})
        self.assertEqual(self.server.requests[0][1], "Basic dXNlcjpzM2NyM3Q=")

    def test_a_refused_message_is_kept_and_holds_up_no_other(self):
        self.night()
        self.server.script = [400, 400]
        self.hold("n1")
        self.hold("n2")
        self.hold("n3")
        self.assertEqual(self.told(), ["n2", "n3"])
        self.assertEqual([message["set_aside"] for message in self.undelivered()], [True])
        self.assertIn("--flush", self.fleetvet("notify", status=3))
        self.fleetvet("notify", "--flush")
        self.assertEqual(self.told(), ["n2", "n3", "n1"])
        self.server.script = [404]
        self.hold("n4")
        self.assertIn("Discarded 1 message", self.fleetvet("notify", "--discard"))
        self.assertEqual(self.undelivered(), [])

    def test_a_url_in_the_environment_reaches_no_benchmark_and_slack_gets_text(self):
        self.variables = [f"HOOK={self.url}"]
        self.configure(webhook_env="HOOK", format="slack")
        self.night()
        self.hold("<!channel>")
        self.assertIn("held &lt;!channel&gt;", self.server.taken[0]["text"])
        self.assertNotIn("<", json.dumps(self.server.taken))
        self.variables = []
        self.assertIn("'HOOK' is not set", self.fleetvet("notify", "--test", status=3))

    def test_files_give_the_url_and_the_token_and_tls_is_verified(self):
        key, certificate = self.folder / "key.pem", self.folder / "certificate.pem"
        kind = "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"
        names = "-subj", "/CN=rig", "-addext", "subjectAltName=IP:127.0.0.1"
        run("openssl", "req", *kind, *names, "-keyout", key, "-out", certificate)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        server = self.serve(tls)
        (self.folder / "url").write_text(f"https://127.0.0.1:{server.server_port}/{SECRET}\r\n", encoding="utf-16")
        (self.folder / "token").write_text(f"{SECRET}\n")
        self.configure(webhook_file="url", token_file="token")
        self.assertIn("certificate", self.fleetvet("notify", "--test", status=3))
        self.configure(webhook_file="url", token_file="token", ca_file="certificate.pem")
        self.fleetvet("notify", "--test")
        self.assertEqual(server.requests, [(f"/{SECRET}", f"Bearer {SECRET}")])

    def test_the_program_does_not_link_libcurl(self):
        self.assertNotIn("curl", run("ldd", REPOSITORY / "build/bin/fleetvet"))


class Units(Site):
    def test_the_nightly_service_ends_by_notifying_and_exporting_the_gauges(self):
        units = REPOSITORY / "configs/systemd"
        lines = (units / "fleetvet-nightly.service").read_text().splitlines()
        self.configure()
        self.night()
        gauges = self.folder / "not yet/fleetvet.prom"
        commands = [shlex.split(line.split("=-", 1)[1]) for line in lines if line.startswith("ExecStopPost=")]
        for command in commands:
            words = [word.replace("${GAUGES}", str(gauges)).replace("$$", "$") for word in command]
            if words[0] == "fleetvet":
                self.fleetvet(*words[1:])
            else:
                run("env", f"GAUGES={gauges}", *words)
        self.assertIn(["fleetvet", "notify"], commands)
        self.assertIn("fleetvet_night_finished_timestamp_seconds", gauges.read_text())
