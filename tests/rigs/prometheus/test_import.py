"""`import --prometheus` against a real Prometheus, whose past is filled with synthetic series."""

import contextlib
import csv
import http.server
import json
import re
import socket
import ssl
import subprocess
import threading
import time
import unittest
import urllib.error
import urllib.parse
import urllib.request
from datetime import datetime, timezone

from test_notify import wait_for
from test_prometheus import FOLDER, PROGRAMS, REPOSITORY, run

HOME = FOLDER / "import"
MINUTE, HOUR = 60, 3600
START = int(datetime(2025, 3, 1, tzinfo=timezone.utc).timestamp())
END = START + 6 * HOUR + 2 * MINUTE  # not the end of a step
PERIOD = ["--since", str(START), "--until", str(END)]
SITE = "http://127.0.0.1:9190/monitoring"
FRUGAL = "http://127.0.0.1:9191"  # loads 200 samples at most
TOKEN = "t0k3n-s3cr3t"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def gpu_series(node, labels):
    """Yields the node, the metric, the labels, and the value at a time, which is None for a gap."""
    for gpu in range(4):
        own = labels | {"gpu": str(gpu), "UUID": f"GPU-{node}-{gpu}", "modelName": "Synthetic 1"}
        name = f"{node} gpu{gpu}"
        last = START + 4 * HOUR if name == "quiet gpu1" else END
        replays = {
            "noisy gpu0": lambda t: (t - START) // MINUTE * 100,
            "reset gpu0": lambda t: 900_000 if t < START + 3 * HOUR else 0,
        }
        values = {
            "GPU_TEMP": lambda t, more=30 * (name == "hot gpu2"): 55 + more + t // 300 % 3,
            "POWER_USAGE": lambda t: 300 + t // 300 % 7,
            "GPU_UTIL": lambda t: 100,
            "XID_ERRORS": lambda t, falls=name == "fallen gpu3": 79 * (falls and t == END),
            "PCIE_REPLAY_COUNTER": replays.get(name, lambda t: 0),
            "FB_USED": lambda t: 1,
        }
        for metric, value in values.items():

            def scraped(t, value=value, last=last):
                is_down = node == "gap" and START + HOUR < t < START + 3 * HOUR
                return None if t > last or is_down else value(t)

            yield node, f"DCGM_FI_DEV_{metric}", own, scraped


def host_series(node, labels, is_down=False):
    yield node, "node_uname_info", labels | {"nodename": node}, lambda t: 1
    yield node, "node_load1", labels, lambda t: 1
    yield node, "node_boot_time_seconds", labels, lambda t: START - 24 * HOUR
    port = labels | {"device": "mlx5_0", "port": "1"}
    yield node, "node_infiniband_state_id", port, lambda t: 1 if is_down and t >= START + 5 * HOUR else 4


def all_series():
    for i, node in enumerate(["sound", "hot", "fallen", "quiet", "gap", "noisy", "reset", "unplugged", "login"]):
        if node != "login":
            yield from gpu_series(node, {"cluster": "metal", "Hostname": node, "instance": f"10.0.0.{i}:9400"})
        yield from host_series(node, {"cluster": "metal", "instance": f"10.0.0.{i}:9100"}, node == "unplugged")
    for i, node in enumerate(["worker1", "worker2"]):
        pod, cluster = f"nvidia-dcgm-exporter-x{i}", {"cluster": 'k8s "east"\\'}
        yield from gpu_series(node, cluster | {"Hostname": pod, "instance": f"10.9.0.{i}:9400", "asset": f"asset{i}"})
        yield from host_series(f"ip-{i}", cluster | {"instance": f"10.1.0.{i}:9100", "asset": f"asset{i}"}, i == 1)
        yield node, "kube_pod_info", cluster | {"pod": pod, "node": node, "host_ip": f"10.1.0.{i}"}, lambda t: 1


def fill(folder):
    """Writes the series as Prometheus' blocks, and those of one cluster as a table too."""
    lines = []
    columns = ["gpu", "device", "port", "UUID", "modelName"]
    with open(HOME / "table.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["time", "node", "metric", "value", *columns])
        for node, metric, labels, value in sorted(all_series(), key=lambda series: series[1]):
            name = metric + "{" + ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items()) + "}"
            for t in range(START, END + 1, MINUTE):
                if value(t) is None:
                    continue
                lines.append(f"{name} {value(t)} {t}\n")
                if labels["cluster"] == "metal" and node != "login":
                    table.writerow([t, node, metric, value(t), *(labels.get(key, "") for key in columns)])
    xid = 'DCGM_FI_DEV_XID_ERRORS{{cluster="{0}",Hostname="{0}",gpu="0",err_code="{1}"}} {1} {2}\n'.format
    earlier = [xid("relabelled", 94, START - 90), xid("relabelled", 79, START - 30)]
    for index in ',gpu="0"', "":
        earlier.append(f'DCGM_FI_DEV_GPU_TEMP{{cluster="odd",Hostname="odd"{index}}} 50 {START - HOUR}\n')
    now = int(time.time())
    # promtool reads its input once for each two hours that it spans.
    for part in lines, earlier, [xid("live", 0, now - 600), xid("live", 79, now - 1)]:
        (HOME / "series.txt").write_text("".join(part) + "# EOF\n")
        run(PROGRAMS / "promtool", "tsdb", "create-blocks-from", "openmetrics", HOME / "series.txt", folder)


def setUpModule():
    run("ip", "link", "set", "lo", "up")
    HOME.mkdir()
    (HOME / "prometheus.yaml").write_text("{}")
    fill(HOME / "site")
    run("cp", "-r", HOME / "site", HOME / "frugal")
    servers = [("site", SITE, f"--web.external-url={SITE}"), ("frugal", FRUGAL, "--query.max-samples=200")]
    for name, url, option in servers:
        options = [f"--config.file={HOME}/prometheus.yaml", f"--storage.tsdb.path={HOME / name}", option]
        options += ["--storage.tsdb.retention.time=100y", f"--web.listen-address={url.split('/')[2]}"]
        server = subprocess.Popen([PROGRAMS / "prometheus", "--log.level=error", *options])
        unittest.addModuleCleanup(server.wait)
        unittest.addModuleCleanup(server.kill)
        wait_for(lambda url=url: DIRECT.open(f"{url}/-/ready").close() is None)


class Gate(http.server.BaseHTTPRequestHandler):
    """Wants the token, and passes a request on to Prometheus unless its server's `meddle` gives an answer."""

    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, body = 401, f"{self.headers['Authorization']} may not get {self.path}".encode()
        else:
            try:
                answer = DIRECT.open(self.server.target + self.path)
            except urllib.error.HTTPError as error:
                answer = error
            with answer:
                status, body = answer.status, answer.read()
            status, body = self.server.meddle(self.path, body) or (status, body)
        self.server.requests.append((status, urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query)))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Import(unittest.TestCase):
    def setUp(self):
        self.folder = HOME / self._testMethodName[:50]
        self.folder.mkdir()
        self.variables = [f"FLEETVET_PROMETHEUS_TOKEN={TOKEN}"]

    def gate(self, target=SITE, meddle=lambda path, body: None, tls=None):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Gate)
        server.target, server.meddle, server.requests = target, meddle, []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server

    def fleetvet(self, *arguments, status=0, db="store"):
        program = REPOSITORY / "build/bin/fleetvet"
        text = run("env", *self.variables, program, *arguments, "--db", self.folder / db, status=status)
        self.assertNotIn("s3cr3t", text)
        return re.sub(r"(?m)^(Asking Prometheus|Storing the samples): .*\n", "", text)  # said only when it is slow

    def take(self, *options, url=SITE, cluster="metal", period=PERIOD, **keywords):
        return self.fleetvet("import", "--prometheus", url, *period, f"--label=cluster={cluster}", *options, **keywords)

    def refusal(self, *options, status=2, **keywords):
        text = self.take(*options, status=status, db="refused", **keywords)
        self.assertFalse((self.folder / "refused").exists())
        return text

    def verdicts(self, at=END, status=1, **keywords):
        text = self.fleetvet("judge", "--json", *([f"--at={at}"] if at else []), status=status, **keywords)
        return {node["node"]: node for node in json.JSONDecoder().raw_decode(text)[0]["nodes"]}

    def findings(self, **keywords):
        return {
            node: [
                (one["severity"], one["device"], one["metric"])
                for one in verdict["findings"]
                if one["severity"] != "inconclusive"
            ]
            for node, verdict in self.verdicts(**keywords).items()
        }

    def test_it_finds_the_planted_faults_and_nothing_in_a_gap_or_a_counter_reset(self):
        text = self.take()
        self.assertRegex(text, r"^Stored \d+ samples of 8 nodes\.\n")
        self.assertIn("Passed over 2 series that fleetvet does not use: DCGM_FI_DEV_FB_USED, node_load1.", text)
        self.assertIn("Passed over 1 host with no GPU's series and no results: login.", text)
        expected = {
            "hot": [("suspect", "gpu2", "temperature_over_siblings")],
            "fallen": [("defective", "gpu3", "xid")],
            "quiet": [("suspect", "gpu1", "silent")],
            "noisy": [("suspect", "gpu0", "pcie_replays")],
            "unplugged": [("suspect", "mlx5_0", "link_state")],
        }
        self.assertEqual(self.findings(), expected | {"sound": [], "gap": [], "reset": []})

    def test_a_table_of_the_same_series_gives_the_same_findings(self):
        self.fleetvet("import", HOME / "table.csv", "--format", "telemetry", db="table")
        self.take("--step", "1m")
        self.assertEqual(self.verdicts(), self.verdicts(db="table"))
        self.take(db="coarse")
        self.assertEqual(self.findings(db="coarse"), self.findings(db="table"))

    def test_a_series_that_has_ended_is_not_repeated(self):
        # One GPU ends after 240 minutes. Five of a GPU's metrics are known, and two of its host's.
        sound, quiet = (json.loads(self.take("--step=1m", "--json", "--nodes", node)) for node in ("sound", "quiet"))
        self.assertEqual(sound["stored"] - quiet["stored"], 5 * ((END - START) // MINUTE - 240))
        self.assertEqual(sound["stored"], (4 * 5 + 2) * ((END - START) // MINUTE + 1))

    def test_a_second_import_stores_nothing_though_it_starts_at_another_second(self):
        self.take()
        again = json.loads(self.take("--json", period=["--since", str(START + HOUR + 17), "--until", str(END + 9)]))
        self.assertEqual(again["stored"], 0)
        self.assertGreater(again["known"], 0)

    def test_a_fall_in_the_latest_sample_is_seen_with_no_end_given(self):
        self.take(cluster="live", period=["--since", "1d"])
        self.assertEqual(self.findings(at=None), {"live": [("defective", "gpu0", "xid")]})

    def test_a_fall_is_not_hidden_by_a_higher_xid_of_another_series_in_the_last_step(self):
        self.take(cluster="relabelled", period=["--since", str(START - HOUR), "--until", str(START)])
        self.assertIn("Xid 79", self.verdicts(at=START)["relabelled"]["findings"][0]["message"])

    def test_a_period_of_over_11000_steps_is_asked_in_pieces(self):
        whole = urllib.parse.urlencode({"query": "up", "start": START, "end": END, "step": 1})
        with self.assertRaises(urllib.error.HTTPError) as refused:
            DIRECT.open(f"{SITE}/api/v1/query_range?{whole}")
        with refused.exception:
            self.assertIn(b"11,000 points", refused.exception.read())
        gate = self.gate()
        fine = json.loads(self.take("--step=1s", "--json", "--nodes=hot", url=gate.url))
        self.assertEqual({status for status, _ in gate.requests}, {200})
        self.assertEqual(fine["stored"], (4 * 5 + 2) * ((END - START) // MINUTE + 1))

    def test_it_asks_for_less_where_the_server_would_load_too_many_samples(self):
        gate = self.gate(FRUGAL)
        self.assertEqual(self.take(url=gate.url), self.take(db="whole"))
        self.assertIn(422, [status for status, _ in gate.requests])
        self.assertEqual(self.verdicts(), self.verdicts(db="whole"))

    def test_on_kubernetes_pods_and_addresses_lead_to_their_nodes(self):
        cluster = 'k8s "east"\\'
        self.take(cluster=cluster)
        down = [("suspect", "mlx5_0", "link_state")]
        self.assertEqual(self.findings(status=3), {"worker1": [], "worker2": down})
        self.take("--map", "node=asset", cluster=cluster, db="mapped")
        self.assertEqual(self.findings(status=3, db="mapped"), {"asset0": [], "asset1": down})
        self.assertIn("did you mean 'asset'", self.refusal("--map", "node=aset", cluster=cluster))

    def test_a_host_with_no_gpu_is_kept_if_the_store_has_results_of_it(self):
        record = {"node": "login.example", "benchmark": "b", "metric": "m", "better": "higher", "values": [1]}
        (self.folder / "results.jsonl").write_text(json.dumps(record | {"time": "2025-03-01T00:00:00Z"}))
        self.fleetvet("import", self.folder / "results.jsonl")
        self.assertEqual(json.loads(self.take("--json"))["nodes"], 9)
        self.assertEqual([node for node in self.verdicts() if "login" in node], ["login.example"])

    def test_a_series_with_no_gpu_index_stops_it_unless_it_may_be_skipped(self):
        odd = {"cluster": "odd", "period": ["--since", str(START - HOUR), "--until", str(START)]}
        self.assertIn("needs its index", self.refusal(**odd))
        self.assertIn("Stored 1 sample of 1 node", self.take("--skip-bad", **odd))

    def test_the_token_comes_from_a_file_before_the_environment_and_is_never_shown(self):
        url = self.gate().url
        self.variables = []
        self.assertIn("status 401; give a token", self.refusal(url=url))
        self.variables = ["FLEETVET_PROMETHEUS_TOKEN=wrong-s3cr3t"]
        self.assertIn("status 401; check the token", self.refusal(url=url))
        self.assertIn("names no file", self.refusal("--token-file", TOKEN, url=url))
        (self.folder / "token").write_text(TOKEN + "\n")
        self.assertIn("of 8 nodes", self.take("--token-file", self.folder / "token", url=url + "/"))

    def test_a_private_authority_is_trusted_only_when_it_is_named(self):
        key, certificate = self.folder / "key.pem", self.folder / "certificate.pem"
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=rig -addext subjectAltName=IP:127.0.0.1"
        run("openssl", *request.split(), "-keyout", key, "-out", certificate)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        url = self.gate(tls=tls).url
        self.assertIn("certificate", self.refusal(url=url, status=3))
        self.assertIn("of 8 nodes", self.take("--ca-file", certificate, url=url))

    def test_a_busy_server_is_asked_again(self):
        script = [(429, b"slow down"), (503, b"starting")]
        gate = self.gate(meddle=lambda path, body: script.pop(0) if script and "XID" in path else None)
        self.assertEqual(self.take(url=gate.url), self.take(db="direct"))
        self.assertEqual(script, [])

    def test_a_late_failure_or_a_partial_answer_stores_nothing_and_names_its_cause(self):
        def failing(text):
            return json.dumps({"status": "error", "errorType": "execution", "error": text}).encode()

        def with_warning(body):
            return json.dumps(json.loads(body) | {"warnings": ["store 2 is down"]}).encode()

        for cause, status, answer in [
            ("status 500: disk full for ...", 3, lambda body: (500, failing(f"disk full for {TOKEN}"))),
            ("too many samples; the query cannot be split", 2, lambda body: (422, failing("too many samples"))),
            ("may be partial: store 2 is down", 3, lambda body: (200, with_warning(body))),
            ("cut short", 2, lambda body: (200, body[: len(body) // 2])),
            ("not JSON", 2, lambda body: (200, f"<html>Sign in, {TOKEN}".encode())),
            ("redirect is not followed", 2, lambda body: (302, b"")),
        ]:
            with self.subTest(cause):
                gate = self.gate(meddle=lambda path, body, answer=answer: "infiniband" in path and answer(body))
                self.assertIn(cause, self.refusal(url=gate.url, status=status))

    def test_a_wrong_url_or_option_is_explained_without_the_url(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            url = f"http://me:s3cr3t@127.0.0.1:{closed.getsockname()[1]}"
            self.assertIn("did not answer", self.refusal(url=url, status=3))
        self.assertIn("status 404; the URL is", self.refusal(url=SITE + "/s3cr3t"))
        self.assertIn("http or https", self.refusal(url="s3cr3t"))
        self.assertIn("has no sample", self.refusal(cluster="none"))
        self.assertIn("has no sample", self.refusal("--nodes", "absent"))
        self.assertIn("needs --since", self.refusal(period=[]))
        self.assertIn("later than --until", self.refusal(period=["--since", "1h", "--until", "2h"]))
        self.assertIn("from 1s to 15m", self.refusal("--step", "1h"))
        self.assertIn("NAME=VALUE", self.refusal("--label", 'a"}=b'))
        self.assertIn("only node=LABEL", self.refusal("--map", "value=x"))
        self.assertIn("takes no file", self.refusal(HOME / "table.csv"))
        self.assertIn("are for --prometheus", self.fleetvet("import", HOME / "table.csv", "--step", "1m", status=2))
