import csv
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time

import duckdb
import psutil
import pytest

from stethos import dxf
from stethos.evaluation import Algorithm, Campaign, Settings, Suite, read_result, run_scenario
from stethos.evaluation.outcome import BareCatalog
from stethos.system import Candidate, Candidates, Catalog, Diagnosis, Fault, Observation, Scenario

RIG = Catalog("rig", dict.fromkeys(["v", "w"], ("Offset",)), {})
ACCURACY = ["fd", "fn", "fp", "da", "fi", "err", "utl", "sat", "ia", "sru", "dru"]

PRELUDE = """
import os, socket, subprocess, sys, time
def connect():
    global source, recorder
    ports = dict(line.split("=") for line in open(os.environ["DXC_HOME"] + "/Dxc.cfg"))
    source = socket.create_connection(("127.0.0.1", int(ports["SDS_DA_PORT"]))).makefile()
    recorder = socket.create_connection(("127.0.0.1", int(ports["SR_DA_PORT"])))
def send(text): recorder.sendall(text.encode())
def ready(): connect(); send("scenarioStatus @0 DA_READY;")
def follow():
    for line in source:
        print(line, end="")
        send(f"ack {line.split()[1]};")
def blame(text): send(f"diagnosis @0 detection=true, isolation=true, candidates={{ {text} }};")
print("PID", os.getpid(), os.environ["SR_DA_PORT"], flush=True)
"""


def scenario(name="step", is_faulty=True):
    observations = [
        Observation(t, {"v": 20.0 if t >= 300 and is_faulty else 10.0, "w": 1.0}, {"go": t == 100})
        for t in range(0, 600, 100)
    ]
    return Scenario(name, observations, [Fault(250, "v", "Offset")] * is_faulty)


def program(code):
    return shlex.join([sys.executable, "-S", "-c", PRELUDE + code])


def run(code, **settings):
    algorithm = Algorithm.program("x", program(code))
    return run_scenario(algorithm, BareCatalog(RIG, None), scenario(), Settings(**settings))


@pytest.fixture
def rig(tmp_path):
    dxf.write_catalog(RIG, tmp_path / "rig.xml")
    for each in (scenario("a"), scenario("b", False), scenario("c")):
        dxf.write_scenario(each, tmp_path / "suite" / f"{each.name}.scn")
    return tmp_path / "rig.xml", tmp_path / "suite"


@pytest.mark.parametrize(
    ("code", "settings", "reason"),
    [
        ("ready(); source.readline(); 1 / 0", {}, "crashed: exit status 1"),
        ("ready(); follow(); os.abort()", {}, "crashed: Aborted"),
        ("ready(); source.readline()", {}, "exited too early"),
        ("ready(); time.sleep(99)", {"timeout": 0.2}, "no 'ack @0'"),
        ("ready(); time.sleep(99)", {"speed": 100, "shutdown": 0.2}, "still running"),
        ("time.sleep(99)", {"startup": 1}, "never connected"),
        ("connect(); time.sleep(99)", {"startup": 1}, "never sent DA_READY"),
        ("ready()\nwhile 1: blame('')", {}, "flooded"),
        ("ready()\nwhile 1: send('x' * 99999)", {}, "over the limit"),
        ("ready()\nwhile 1: print('x' * 99)", {"timeout": 0.2}, "hung"),
        ("ready(); recorder.send(b'\\xff\\0 hello;'); follow()", {}, "no kind of message"),
        ("ready(); follow(); send('diagnosis @1')", {}, "does not end in"),
        ("ready(); send('ack @77;'); follow()", {}, "answers no message"),
        ("ready(); send('faultInjection @1 fault = {};'); follow()", {}, "cannot send"),
        ("ready(); blame('{ vv = Offset }'); follow()", {}, "unknown component 'vv'"),
        ("ready(); blame('{ v = Ofset }'); follow()", {}, "did you mean 'Offset'"),
        ("ready(); blame('{ v = Offset } [weight = -1]'); follow()", {}, "negative"),
    ],
)
def test_a_misbehaving_program_fails_and_leaves_nothing_behind(code, settings, reason):
    # Other tests may have left a child of Python's own, such as its resource tracker.
    before = psutil.Process().children(), psutil.Process().num_fds()
    result = run(code, **settings)
    assert reason in result.failure
    assert result.output
    assert (psutil.Process().children(), psutil.Process().num_fds()) == before
    if result.output.startswith("PID"):
        _, pid, port = result.output.split()[:3]
        assert not psutil.pid_exists(int(pid))
        socket.create_server(("127.0.0.1", int(port))).close()


def test_injections_reach_only_the_recorder_and_lockstep_waits():
    result = run("ready(); time.sleep(0.2); print(os.read(source.fileno(), 999)); send('ack @0;');"
                 "follow()")  # fmt: skip
    assert result.failure is None
    assert result.output.splitlines()[1] == repr(b"command @0 go = false;\n")
    assert "sensors @500" in result.output
    assert "Offset" not in result.output


def test_a_detached_child_is_counted_and_killed():
    child = "import time; x = b'x' * 80_000_000\nwhile time.process_time() < 0.3: pass\n"
    child += "print(flush=True); time.sleep(99)"
    result = run(
        f"child = subprocess.Popen([sys.executable, '-c', {child!r}], stdout=-1, "
        "start_new_session=True); child.stdout.readline(); print(child.pid); ready(); follow()"
    )
    assert not psutil.pid_exists(int(result.output.splitlines()[1]))
    assert (result.failure, result.cpu >= 300, result.mem > 78_000) == (None, True, True)
    assert run("ready(); follow()").mem < 40_000


@pytest.mark.parametrize("speed", [1, 10])
def test_the_recorder_stamps_arrival_in_scenario_time(speed):
    code = "ready()\nfor line in source:\n if '20.0' in line: time.sleep(0.05); blame('')"
    result = run(code, speed=speed)
    assert result.failure is None
    assert result.answers[0].time >= 300 + 50 * speed


def test_the_same_algorithm_scores_the_same_however_it_runs(cli, rig, examples):
    limits = examples / "bench" / "limits"
    ways = [
        ["-a", f"{limits}.py:Limits"],
        ["-a", f"{limits}.py:Limits", "--tcp", "--ahead", "5"],
        ["-p", f"{sys.executable} {limits}.py"],
    ]
    ways += [["-p", f"node {limits}.js"]] if shutil.which("node") else []
    scores = [
        [
            [run[name] for name in ACCURACY]
            for run in cli("bench", *rig, *way, "--json").json["runs"]
        ]
        for way in ways
    ]
    assert scores[0][0] == [50, 0, 0, 1, 50, 0, 1, None, 2, 1, 1]
    assert scores == [scores[0]] * len(ways)


class Scripted:
    """Gives a function's answer to each observation."""

    def __init__(self, answer):
        self.answer = answer

    def observe(self, observation):
        self.last = self.answer(observation)

    def diagnosis(self):
        return self.last


def blaming(faults, weight=1.0):
    return Diagnosis(True, True, Candidates.of([Candidate(faults, weight)]))


def in_process(answer, **settings):
    algorithm = Algorithm("x", lambda _: Scripted(answer))
    return run_scenario(algorithm, BareCatalog(RIG, None), scenario(), Settings(**settings))


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: sys.exit(3), "SystemExit"),
        (lambda _: time.sleep(99), "hung"),
        (lambda _: None, "crashed"),
        (lambda _: blaming({"x": "Offset"}), "unknown component"),
        (lambda _: blaming({"v": "Offset"}, float("nan")), "not finite"),
    ],
)
def test_a_misbehaving_diagnoser_fails(answer, reason):
    assert reason in in_process(answer, timeout=0.3).failure


def test_a_new_suspect_is_a_new_isolation():
    result = in_process(lambda seen: blaming({"v" if seen.time >= 400 else "w": "Offset"}))
    assert [(a.time, a.isolated) for a in result.answers] == [(0, True), (400, False), (400, True)]


def test_endless_candidates_are_cut():
    endless = Candidates(10**30, lambda: iter(lambda: Candidate({"v": "Offset"}, 1e-30), None))
    [answer] = in_process(lambda _: Diagnosis(True, True, endless), limit=5).answers
    assert (len(answer.candidates), answer.notes) == (5, "only the first 5 candidates")


def test_a_campaign_counts_failures_saves_exports_and_reports(cli, rig, examples, tmp_path):
    good, bad = f"good={examples}/bench/limits.py:Limits", "<bad>=" + program("sys.exit('=oops')")
    out, files = tmp_path / "out", [tmp_path / name for name in ("s.csv", "s.parquet", "s.html")]
    exports = ["--export", files[0], "--export", files[1], "--report", files[2]]
    ran = cli("bench", *rig, "-a", good, "-p", bad, "-o", out, *exports, "--json")
    board = [
        (s["algorithm"], s["scenarios"], s["failures"], s["da"]) for s in ran.json["leaderboard"]
    ]
    assert (ran.status, board) == (0, [("good", 3, 0, 1), ("<bad>", 3, 3, 0)])
    assert "=oops" in read_result(out / "%3Cbad%3E" / "rig" / "a.res").output
    for name, folder in [("good", "good"), ("<bad>", "%3Cbad%3E")]:
        again = cli("score", rig[0], out / folder, "--json").json["scenarios"]
        assert again == [run for run in ran.json["runs"] if run["algorithm"] == name]
    utilities = [run["utl"] for run in ran.json["runs"]]
    assert [
        float(row["utl"]) for row in csv.DictReader(files[0].read_text().splitlines())
    ] == utilities
    assert [u for (u,) in duckdb.sql(f"SELECT utl FROM '{files[1]}'").fetchall()] == utilities
    page = files[2].read_text()
    assert ("<bad>" in page, "&lt;bad&gt; on a" in page, "rig: c" in page) == (False, True, True)
    changed = cli("bench", *rig, "-a", good, "-o", out, "--limit", 7)
    assert (changed.status, "use a new folder" in changed.err) == (2, True)


def test_a_killed_campaign_leaves_no_process_and_resumes(cli, rig, tmp_path):
    log = tmp_path / "log"
    code = f"log = open({str(log)!r}, 'a+'); print(os.getpid(), file=log); log.seek(0)\n"
    code += "if len(log.readlines()) == 2: time.sleep(99)\nready(); follow()"
    arguments = ["bench", *rig, "-p", "x=" + program(code), "-o", tmp_path / "out", "--json"]
    with subprocess.Popen([sys.executable, "-m", "stethos", *arguments]) as campaign:
        try:
            until(lambda: log.exists() and len(log.read_text().split()) == 2)
        finally:
            campaign.kill()
    until(lambda: not psutil.pid_exists(int(log.read_text().split()[1])))
    assert os.listdir(tmp_path / "out" / "x" / "rig") == ["a.res"]
    runs = [(run["scenario"], run["failure"]) for run in cli(*arguments).json["runs"]]
    assert (runs, len(log.read_text().split())) == ([("a", None), ("b", None), ("c", None)], 4)


def until(is_done):
    deadline = time.monotonic() + 30
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


CAMPAIGN = """
[[algorithm]]
name = "limits"
diagnoser = "limits.py:Limits"
[[system]]
model = "rig.xml"
scenarios = "suite/[ab].scn"
"""


def test_a_campaign_file(cli, rig, write, examples, tmp_path):
    shutil.copy(examples / "bench" / "limits.py", tmp_path)
    assert cli("bench", write("c.toml", CAMPAIGN), "--json").json["leaderboard"][0]["utl"] == 1
    assert sorted(os.listdir(tmp_path / "c-results" / "limits" / "rig")) == ["a.res", "b.res"]
    for old, new, error in [
        ("scenarios", "scenario", "c.toml:7: unknown key 'scenario'; did you mean 'scenarios'"),
        (":Limits", ":Limit", "did you mean 'Limits'"),
        ('"rig.xml"', "3", "c.toml:6: 'model' must be text"),
        ("[ab]", "z", "no such file"),
        ("[[system]]", "[[system]", "line 5"),
    ]:
        ran = cli("bench", write("c.toml", CAMPAIGN.replace(old, new)))
        assert (ran.status, error in ran.err) == (2, True), ran.err


def test_bad_usage_is_refused_before_anything_runs(cli, rig):
    for arguments, error in [
        (["-p", "no-such-program"], "not a program"),
        (["-a", "defualt"], "did you mean 'default'"),
        ([], "cannot diagnose itself"),
        (["-p", "true", "--clock", "fast"], "not lockstep"),
        (["-p", "true", "--timeout", "nan"], "timeout must be"),
        (["-p", "true", "-p", "true"], "2 algorithms are named"),
        (["-p", "true", "--export", "x.xls"], ".csv or .parquet"),
    ]:
        ran = cli("bench", *rig, *arguments)
        assert (ran.status, error in ran.err) == (2, True), ran.err


def test_a_campaign_from_python(rig):
    algorithm = Algorithm("always", lambda _: Scripted(lambda _: blaming({"v": "Offset"})))
    outcomes = Campaign([algorithm], [Suite(str(rig[0]), [rig[1]])]).run()
    assert [(o.scores["fp"], o.scores["err"]) for o in outcomes] == [(1, 0), (1, 1), (1, 0)]


def test_a_simulated_model_scores_the_same_from_files_and_over_tcp(cli, examples, tmp_path):
    model = examples / "feed" / "feed.mpl"
    suite = cli("simulate", model, "-o", tmp_path, "-n", 6, "--seed", 2, "--json").json
    assert "tank" in dxf.read_catalog(suite["catalog"]).fault_modes
    ways = [["-n", 6, "--seed", 2], [tmp_path], [tmp_path, "--tcp"]]
    runs = [cli("bench", model, *way, "--json").json["runs"] for way in ways]
    scores = [[[run[name] for name in ACCURACY] for run in each] for each in runs]
    assert scores == [scores[0]] * 3
    assert any(run["fd"] is not None for run in runs[0])


def test_a_circuit_has_sat_and_its_stuck_gates_are_faulty(cli, data, tmp_path):
    catalog = data / "circuits" / "catalogs" / "74182.xml"
    files = [data / "circuits" / "scenarios" / "74182" / f"74182.00{i}.scn" for i in range(3)]
    ran = cli("bench", catalog, *files, "-a", "default,stuck-at", "-o", tmp_path, "--json")
    assert [(row["failures"], row["sat"]) for row in ran.json["leaderboard"]] == [(0, 1)] * 2
    assert cli("score", catalog, tmp_path / "default", "--json").json["system"]["sat_sum"] == 3
