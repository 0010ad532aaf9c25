"""A store in which each node has another story, made with fleetvet's own commands. All values are synthetic.

slow1 is at half speed, held, and has a ticket. wrong gave a wrong result, so its part is marked and it is held too.
slow2 is at half speed in the second night, when the circuit breaker stops its hold. The other names say what they are.
"""

import json
from datetime import datetime, timedelta, timezone

SOUND = [f"gpu{i}" for i in range(8)]
NAMES = [
    *SOUND,
    "slow1",
    "slow2",
    "wrong",
    "waived",
    "by-hand",
    "resting",
    "retired",
    "busy",
    "drifted",
    "hot",
    "lemon",
]
VOTERS = [*(f"voter{i}" for i in range(7)), "outvoted"]
REASON = '<img src=x onerror=window.ran=1> "new" fans & a $(part)'

BENCHMARK = """#!/bin/sh
speed=1000 driver=2 more=
case $FLEETVET_NODE in
    slow1) speed=500 ;;
    slow2) if [ -e "$0.second" ]; then speed=600; fi ;;
    waived) if [ -e "$0.second" ]; then speed=900; fi ;;
    drifted) driver=1 ;;
    wrong) more='"outcome":"failed","fault":"corruption","detail":"a wrong sum",' ;;
    busy) more='"outcome":"busy","detail":"a job has the GPU",' ;;
esac
[ -n "$more" ] || more='"values":['$speed'],'
echo '{"metric":"rate","unit":"op/s","better":"higher","device":"gpu0","device_id":"GPU-'"$FLEETVET_NODE"'",'"$more" \\
    '"versions":{"driver":"'$driver'"}}'
"""


def other_cohorts(time):
    """A node with no peers, and eight that vote."""
    usual = {"benchmark": "sums", "metric": "rate", "better": "higher", "values": [100], "time": time.isoformat()}
    records = [usual | {"node": "lone", "cohort": "alone", "device": f"gpu{i}"} for i in range(8)]
    for node in VOTERS:
        records.append(usual | {"node": node, "cohort": "voters", "device": "gpu0", "digest": str(node == "outvoted")})
    return "".join(json.dumps(record) + "\n" for record in records)


def telemetry(now):
    rows = ["time,node,metric,value,gpu"]
    for minutes in range(360, -1, -5):
        moment = (now - timedelta(minutes=minutes)).isoformat()
        for gpu in range(4):
            heat = 55 + minutes % 3 + 30 * (gpu == 2)
            rows += [f"{moment},hot,DCGM_FI_DEV_{name},{gpu}" for name in (f"GPU_TEMP,{heat}", "POWER_USAGE,300")]
    return "\n".join(rows) + "\n"


def jobs(now):
    """Thirty on each node, of which lemon fails five in six."""
    rows = ["JobID|User|State|Start|End|NodeList"]
    for i in range(30 * 9):
        node = [*SOUND, "lemon"][i % 9]
        state = "FAILED" if node == "lemon" and i // 9 % 6 else "COMPLETED"
        start, end = (f"{now - timedelta(hours=2 * (271 - i) - more):%Y-%m-%dT%H:%M:%S}" for more in (0, 1))
        rows.append(f"{i + 1}|user{i % 7}|{state}|{start}|{end}|{node}")
    return "\n".join(rows) + "\n"


def live(folder, run):
    """Yields after the first night, and again at the end. `run` takes fleetvet's arguments, and a `status`."""

    def fleetvet(*arguments, status=0):
        run(*arguments, "--config", folder / "config.yaml", status=status)

    def written(name, text):
        (folder / name).write_text(text)
        return folder / name

    folder.mkdir()
    written("benchmark", BENCHMARK).chmod(0o755)
    written(
        "suite.yaml", json.dumps({"settle": "0s", "benchmarks": [{"name": "rig", "command": [f"{folder}/benchmark"]}]})
    )
    config = {"db": "fleetvet.db", "suite": "suite.yaml", "cohort": "rig", "remediate": {"ticket": ["true"]}}
    config["quarantine"] = {
        "act": True,
        "via": "command",
        "max_holds": 2,
        "max_share": 0.5,
        "hold": ["true"],
        "release": ["true"],
    }
    written("config.yaml", json.dumps(config))

    night = ["nightly", "--via", "local", "--nodes", ",".join(NAMES), "--report", "none"]
    fleetvet(*night, status=1)
    yield
    written("benchmark.second", "")
    fleetvet("node", "waive", "waived", "--benchmark", "rig", "--down-to", "12%", "--for", "2d", "--reason", REASON)
    fleetvet("node", "maintenance", "resting", "--reason", REASON)
    fleetvet("node", "retire", "retired", "--reason", REASON)
    fleetvet(*night, status=1)
    fleetvet("node", "hold", "by-hand", "--reason", REASON)
    now = datetime.now(timezone.utc).replace(microsecond=0)
    fleetvet("import", written("others.jsonl", other_cohorts(now - timedelta(days=5, hours=1))))
    fleetvet("learn")
    fleetvet("import", written("telemetry.csv", telemetry(now)), "--format", "telemetry")
    fleetvet("import", written("jobs.txt", jobs(now)), "--format", "sacct")
    yield
