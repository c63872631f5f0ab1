import json
import queue
import subprocess
import sys

import pytest

from stethos.trace.live import mqtt
from tests.trace.live import flight
from tests.trace.live.test_mqtt import MOSQUITTO, broker

ROWS = [("taxi", 1), ("taxi", 50), ("Cruise", 200), ("hold", 90), ("land", 90), ("cruise", 300)]


def run(text, *arguments):
    command = [sys.executable, "-m", "stethos", "monitor", *map(str, arguments)]
    return subprocess.run(command, input=text, text=True, capture_output=True, timeout=60)


@pytest.mark.parametrize(
    "text",
    [
        "mode,alt\n" + "".join(f"{mode},{alt}\n" for mode, alt in ROWS),
        "".join(json.dumps({"mode": mode, "alt": alt}) + "\n" for mode, alt in ROWS),
    ],
    ids=["csv", "json"],
)
def test_each_sample_is_judged_by_its_own_stage(write, text):
    low = write("low.stx", "INPUT alt: float; SPEC low: alt < 100;")
    high = write("high.stx", "INPUT alt: float; SPEC high: alt > 100;")
    stages = ["--stage-by", "mode", "--stage", f"cruise={high}", "--stage", f"land={low}"]
    ran = run(text, low, "-", *stages, "--json")
    found = json.loads(ran.stdout)["stages"]
    steps = [(each["stage"], each["steps"]) for each in found]
    assert steps == [(None, 2), ("cruise", 2), ("land", 1), ("cruise", 1)]
    assert found[1]["specs"]["high"]["violations"] == [[1, 1]]
    assert ran.returncode == 1


def test_a_stage_that_never_began_is_named(write):
    low = write("low.stx", "INPUT alt: float; SPEC low: alt < 100;")
    stages = ["--stage-by", "mode", "--stage", f"cruse={low}", "--stage", f"land={low}"]
    ran = run("mode,alt\ncruise,1\nland,1\n", low, "-", *stages)
    assert "was never 'cruse'" in ran.stderr
    assert "was never 'land'" not in ran.stderr
    assert ran.returncode == 0


@pytest.mark.parametrize(("strict", "status"), [([], 3), (["--strict"], 1)])
def test_a_mission_whose_signal_never_came_is_not_decided(write, strict, status):
    low = write("low.stx", "INPUT alt: float; SPEC low: alt < 100;")
    stages = ["--stage-by", "mdoe", "--stage", f"land={low}", *strict]
    ran = run('{"mode": "land", "alt": 1}\n', low, "-", *stages)
    assert ran.returncode == status


@pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")
def test_verdicts_reach_a_broker(write):
    heard = queue.Queue()
    with broker(write) as (_, port):
        address = f"mqtt://127.0.0.1:{port}/uas"
        client = mqtt.new_client()
        client.on_connect = lambda *_: client.subscribe("uas/verdict/#", qos=1)
        client.on_subscribe = lambda *_: heard.put("subscribed")
        client.on_message = lambda _, __, message: heard.put(message.payload.decode())
        mqtt.connect(client, address)
        heard.get(timeout=10)
        ran = run(flight.CSV, write("flight.stx", flight.SPEC), "-", "--publish", address)
        lines = [heard.get(timeout=10) for _ in ran.stdout.splitlines()[:-1]]
        client.disconnect()
        client.loop_stop()
    assert flight.printed_letters("\n".join(lines)) == flight.from_csv(write)
