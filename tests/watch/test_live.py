"""A watch that is left running: its API, its page, kills, and the tools that it feeds."""

import json
import random
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest
from paho.mqtt import publish, subscribe
from ports import free_port
from targets.cases import needs
from watch.running import (
    SPEC,
    kill_at_random,
    receiver,
    request,
    started,
    until,
    watching,
)

import stethos
from tests.trace.live.test_mqtt import MOSQUITTO, needs_broker

BROWSER = "chromium-headless-shell"
TOKEN = "a-token-for-this-test"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def piped(write, tmp_path):
    return [write("s.stx", SPEC), "-", "--journal", tmp_path / "j.db"]


@contextmanager
def broker(write, port):
    settings = f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n"
    command = [MOSQUITTO, "-v", "-c", write("broker.conf", settings)]
    log = write("broker.log", "")
    with log.open("w") as file, started(*command, stdout=file, stderr=file):
        until(lambda: "running" in log.read_text())
        yield lambda: "Sending SUBACK to stethos" in log.read_text()


def test_the_life_cycle_and_who_may_touch_it(piped):
    with watching(*piped, "--hold", 0, "--silence", 0.5) as run:
        run.send(volts=9)
        until(lambda: {"bus", "source"} <= {incident["name"] for incident in run.incidents()})
        bus = next(incident["id"] for incident in run.incidents() if incident["name"] == "bus")
        for foreign in ({"Origin": "http://localhost:1"}, {"Sec_Fetch_Site": "same-site"}):
            assert request(run.port, "/api/incidents", **foreign)[0] == 403
            assert (
                request(run.port, f"/api/incidents/{bus}/acknowledge", "POST", **foreign)[0] == 403
            )
        assert request(run.port, "/api/incidents", Host="rebound.example")[0] == 403
        assert request(run.port, f"/api/incidents/{bus}/acknowledge")[0] == 405
        assert run.post("99/acknowledge")[0] == run.post(f"{bus}/shelve?seconds=nan")[0] == 400

        def state():
            return next(incident["state"] for incident in run.incidents() if incident["id"] == bus)

        assert state() == "raised"
        series = 'stethos_incident_open{level="fail",name="bus"}'
        assert f"{series} 1.0" in request(run.port, "/metrics")[1]
        assert json.loads(run.post(f"{bus}/shelve?seconds=600")[1])["state"] == "shelved"
        assert f"{series} 0.0" in request(run.port, "/metrics")[1]
        run.post(f"{bus}/shelve?seconds=0.1")
        until(lambda: state() == "raised")
        run.post(f"{bus}/acknowledge")
        until(lambda: run.send(volts=12) or state() == "normal")
        # Messages without its signals do not keep a source alive.
        until(lambda: run.send(other=1) or run.get("/api/state")["checks"]["bus"] == "stale")
        run.process.send_signal(signal.SIGHUP)
        assert run.process.wait(60) == 1


def test_a_kill_loses_and_doubles_nothing(tmp_path):
    shown, lost, doubled = kill_at_random(tmp_path, 3, random.Random(1))
    assert (lost, doubled) == (0, 0)
    history = stethos.watch(journal=tmp_path / "j.db")
    assert len(history.incidents) >= shown
    assert {gap.cause for gap in history.unwatched} == {"lost"}


@needs_broker
def test_a_broker_is_waited_for_and_keeps_the_session_and_the_states(write, tmp_path):
    port = free_port()
    address = f"mqtt://127.0.0.1:{port}"
    arguments = [write("s.stx", SPEC), f"{address}/stand/#", "--journal", tmp_path / "j.db"]
    arguments += ["--publish", f"{address}/health", "--silence", 600]

    def retained(topic):
        return subscribe.simple(f"health/{topic}", hostname="127.0.0.1", port=port).payload

    with watching(*arguments) as run, broker(write, port) as has_subscribed:
        until(has_subscribed)
        publish.single("stand/tm", '{"volts": 12}', 1, hostname="127.0.0.1", port=port)
        until(lambda: retained("state/bus") == b"ok")
        run.process.kill()
        until(lambda: retained("status") == b"lost")
        publish.single("stand/tm", '{"volts": 8}', 1, hostname="127.0.0.1", port=port)
        with watching(*arguments) as run:
            assert until(run.incidents)[0]["worst"] == 8
            until(lambda: (retained("state/bus"), retained("status")) == (b"fail", b"running"))


@needs_broker
@needs("prometheus")
@needs("prometheus-alertmanager")
def test_a_skab_run_reaches_a_webhook_through_prometheus(data, write, tmp_path):
    header, *lines = (data / "process/skab/5.csv").read_text().splitlines()
    names = header.split(";")[:-2]
    rows = [dict(zip(names, line.split(";"), strict=False)) for line in lines]
    onset = next(at for at, line in enumerate(lines) if line.split(";")[-2] == "1.0")
    healthy = [";".join(names), *(";".join(row.values()) for row in rows[:400])]
    stethos.learn(write("healthy.csv", "\n".join(healthy)), tmp_path / "pump.stx")
    mqtt, prometheus, manager = free_port(), free_port(), free_port()
    arguments = [tmp_path / "pump.stx", f"mqtt://127.0.0.1:{mqtt}/pump", "--silence", 600]
    with (
        broker(write, mqtt) as has_subscribed,
        receiver() as (url, bodies),
        watching(*arguments, "--journal", tmp_path / "j.db") as run,
    ):
        rule = {"alert": "Incident", "expr": 'stethos_incidents_total{level="fail"} > 0'}
        rules = write("rules.yml", json.dumps({"groups": [{"name": "all", "rules": [rule]}]}))
        scraping = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "watch", **targets(run.port)}],
            "alerting": {"alertmanagers": [targets(manager)]},
        }
        routing = {
            "route": {"receiver": "hook", "group_wait": "0s"},
            "receivers": [{"name": "hook", "webhook_configs": [{"url": url}]}],
        }
        with (
            started(
                "prometheus-alertmanager",
                f"--config.file={write('routing.yml', json.dumps(routing))}",
                f"--storage.path={tmp_path / 'alerts'}",
                f"--web.listen-address=127.0.0.1:{manager}",
                "--cluster.listen-address=",
                **QUIET,
            ),
            started(
                "prometheus",
                f"--config.file={write('scraping.yml', json.dumps(scraping))}",
                f"--storage.tsdb.path={tmp_path / 'series'}",
                f"--web.listen-address=127.0.0.1:{prometheus}",
                "--rules.alert.resend-delay=1s",
                **QUIET,
            ),
        ):
            until(has_subscribed)
            messages = [("pump", json.dumps(row), 1) for row in rows[400:]]
            publish.multiple(messages, hostname="127.0.0.1", port=mqtt)
            until(lambda: bodies, 120)
        until(lambda: run.get("/api/state")["checks"]["pump.unchanged"] == "warn")
        until(lambda: run.incidents()[0]["closed"])
        run.process.terminate()
        assert run.process.wait(60) == 1
    assert [alert["labels"]["name"] for alert in bodies[0]["alerts"]] == ["pump"]
    (incident,) = stethos.watch(journal=tmp_path / "j.db").to_json()["incidents"]
    assert "judged against the new state" in incident["explanation"]
    stamps = [rows[at]["datetime"].replace(" ", "T") for at in (onset - 5, onset + 60)]
    assert stamps[0] < incident["opened"] < stamps[1]


def targets(port):
    return {"static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}


@needs(BROWSER)
def test_the_page_acknowledges_reloads_and_loses_and_regains_the_process(piped, write):
    api = pytest.importorskip("playwright.sync_api")
    api.expect.set_options(timeout=60_000)
    write("s.stx", 'INPUT volts: float; SPEC bus "<b id=injected>": volts > 11;')
    arguments = [*piped, "--silence", 600]
    problems = []
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which(BROWSER))
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.on("pageerror", problems.append)
        banner, card = page.locator("#lost"), page.locator(".incident")
        with watching(*arguments, STETHOS_TOKEN=TOKEN) as run:
            assert request(run.port, "/metrics")[0] == 401
            page.goto(f"http://127.0.0.1:{run.port}/")
            api.expect(banner).to_contain_text("needs its token")
            page.goto(f"http://127.0.0.1:{run.port}/#token={TOKEN}")
            api.expect(page.locator("#headline")).to_contain_text("cannot be judged")
            run.send(volts=9)
            page.get_by_role("button", name="Acknowledge").click()
            api.expect(card).to_contain_text("fail, acknowledged")
            page.reload()
            api.expect(card).to_contain_text("fail, acknowledged")
            api.expect(page.locator(".js-plotly-plot")).to_have_count(1)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert not page.locator("#injected").count()
        api.expect(banner).to_contain_text("The process is lost")
        with watching(*arguments, port=run.port, STETHOS_TOKEN=TOKEN):
            api.expect(banner).to_be_hidden()
            api.expect(card).to_contain_text("fail, acknowledged")
            api.expect(page.locator("#unwatched")).to_contain_text("the run was lost")
    assert not problems


def test_an_overdue_sensor_is_stale_though_its_detector_says_normal(tmp_path):
    draw = random.Random(0)
    healthy = {"a": [draw.gauss(0, 1) for _ in range(2000)], "b": [0.0] * 2000}
    stethos.learn(healthy, tmp_path / "d.stx")
    with watching(tmp_path / "d.stx", "-", "--journal", tmp_path / "j.db", "--silence", 0.5) as run:
        run.send(a=0.0, b=0.0)  # too few samples of b to give it a rhythm, so its value is held

        def is_raised():
            run.send(a=draw.gauss(0, 1))
            return "sensor b" in [incident["name"] for incident in run.incidents()]

        until(is_raised, 10)
        assert run.get("/api/state")["checks"]["d"] == "stale"


def test_a_sensor_that_speaks_once_and_a_repeated_key(write, tmp_path):
    spec = write("s.stx", "INPUT a, b: float; SPEC first: a > 0; second: b > 0;")
    with watching(spec, "-", "--journal", tmp_path / "j.db", "--silence", 0.5) as run:
        run.send(a=1, b=1)
        print('{"a": 1, "a": -1}', file=run.process.stdin, flush=True)
        until(lambda: run.send(a=1) or "sensor b" in [i["name"] for i in run.incidents()], 10)
        assert run.get("/api/state")["checks"]["second"] == "stale"
        assert 'stethos_malformed_total{file="s"} 1' in request(run.port, "/metrics")[1]
        until(lambda: run.send(a=1, b=1) or run.get("/api/state")["checks"]["second"] == "ok", 10)


XTCE = """<SpaceSystem name="sat" xmlns="http://www.omg.org/spec/XTCE/20180204">
<TelemetryMetaData><ParameterTypeSet>
<IntegerParameterType name="head"><IntegerDataEncoding sizeInBits="48"/></IntegerParameterType>
<IntegerParameterType name="volts"><IntegerDataEncoding sizeInBits="8"/>
<DefaultAlarm minViolations="2"><StaticAlarmRanges><CriticalRange minInclusive="11"/>
</StaticAlarmRanges></DefaultAlarm></IntegerParameterType>
<EnumeratedParameterType name="mode"><IntegerDataEncoding sizeInBits="8"/><EnumerationList>
<Enumeration value="0" label="RUN"/><Enumeration value="1" label="SAFE"/></EnumerationList>
<DefaultAlarm><EnumerationAlarmList>
<EnumerationAlarm alarmLevel="critical" enumerationLabel="SAFE"/>
</EnumerationAlarmList></DefaultAlarm></EnumeratedParameterType></ParameterTypeSet>
<ParameterSet><Parameter name="HEAD" parameterTypeRef="head"/>
<Parameter name="BUS" parameterTypeRef="volts"/><Parameter name="MODE" parameterTypeRef="mode"/>
</ParameterSet><ContainerSet><SequenceContainer name="CCSDSPacket"><EntryList>
<ParameterRefEntry parameterRef="HEAD"/><ParameterRefEntry parameterRef="BUS"/>
<ParameterRefEntry parameterRef="MODE"/></EntryList></SequenceContainer></ContainerSet>
</TelemetryMetaData></SpaceSystem>"""


def test_a_live_xtce_alarm_is_judged_unless_it_spans_datagrams(write, tmp_path):
    port = free_port()
    options = ["--xtce", write("sat.xml", XTCE), "--journal", tmp_path / "j.db"]
    with (
        watching(f"udp:127.0.0.1:{port}", *options) as run,
        socket.socket(type=socket.SOCK_DGRAM) as link,
    ):

        def checks():
            link.sendto(bytes([0, 1, 0xC0, 0, 0, 1, 9, 1]), ("127.0.0.1", port))
            return run.get("/api/state")["checks"]

        until(lambda: checks()["MODE_critical"] == "fail", 10)
        assert checks()["BUS_critical"] == "stale"
