"""Python does what each command does, and every engine works in every command."""

import json
import pickle
import re
import subprocess
import sys

import pytest

import stethos
from stethos.blame import blame
from stethos.cli import COMMANDS
from stethos.dxf import write_scenario
from stethos.evaluation import Benchmark, Campaign, Scoring, Suite, score_files
from stethos.system import Observation, Scenario
from stethos.system.registry import DIAGNOSERS
from stethos.trace import open_log
from stethos.trace.log import Request

FEED = "feed/feed.mpl"
STUCK = "feed/stuck.csv"
PUMP = "rules/pump.rules"
CASES = "rules/cases.csv"
ADDER = "circuit/adder.bench"
SPEC = "tutorial/requirements.stx"
LOG = "tutorial/telemetry.csv"

# A command line, in which OUT is a scratch folder, and the call that gives the same.
PAIRS = {
    f"monitor {SPEC} {LOG}": lambda out: stethos.Monitor.from_file(SPEC).run(LOG),
    f"check {LOG} --spec {SPEC}": lambda out: stethos.check(LOG, SPEC),
    f"monitor {SPEC} {LOG} feed/telemetry.csv": lambda out: stethos.monitor(
        SPEC, [LOG, "feed/telemetry.csv"]
    ),
    f"signals {LOG}": lambda out: stethos.signals(LOG),
    f"signals {LOG} * -o OUT/x.csv": lambda out: stethos.signals(LOG, ["*"], export=out / "x.csv"),
    f"diagnose {FEED} {STUCK} --limit 2": lambda out: stethos.diagnose(FEED, STUCK, limit=2),
    f"diagnose {ADDER} circuit/tests.csv": lambda out: stethos.diagnose(ADDER, "circuit/tests.csv"),
    f"recover {FEED} {STUCK} --goal engine.pressure=high": lambda out: stethos.recover(
        FEED, STUCK, goal={"engine.pressure": "high"}
    ),
    f"verify {FEED}": lambda out: stethos.Verifier(FEED).run(),
    "blame tutorial/controller.contracts tutorial/events.csv": lambda out: blame(
        "tutorial/controller.contracts", "tutorial/events.csv"
    ),
    f"degrade {PUMP} {CASES} --levels 0,0.5 --repeats 3 --rank": lambda out: stethos.degrade(
        PUMP, CASES, levels=[0, 0.5], repeats=3, rank=True
    ),
    f"learn {CASES} -o OUT/x.rules": lambda out: stethos.learn(CASES, out / "x.rules"),
    "infer tutorial/health.bif --mpe": lambda out: stethos.infer("tutorial/health.bif", mpe=True),
    f"compile {SPEC} -o OUT/x.stxi": lambda out: stethos.compile_spec(SPEC, out / "x.stxi"),
    f"simulate {FEED} -n 2 -o OUT": lambda out: stethos.simulate(FEED, out, count=2),
    f"bench {FEED} -n 2": lambda out: Benchmark(
        Campaign(["default"], [Suite(FEED, count=2)]).run()
    ),
}


@pytest.fixture(autouse=True)
def in_examples(examples, monkeypatch):
    monkeypatch.chdir(examples)


def comparable(document):
    """As JSON gives it back, without what was timed."""
    return json.loads(re.sub(r'"(cpu|mem)": [^,}]*', r'"\1": 0', json.dumps(document)))


@pytest.mark.parametrize("line", PAIRS)
def test_a_command_prints_its_functions_result(cli, tmp_path, line):
    ran = cli(*(word.replace("OUT", str(tmp_path)) for word in line.split()), "--json")
    result = pickle.loads(pickle.dumps(PAIRS[line](tmp_path)))
    assert comparable(result.to_json()) == comparable(ran.json)
    assert result.exit_status == ran.status
    assert all(warning in ran.err for warning in result.warnings)


def test_every_command_is_compared_with_its_function():
    assert {line.split()[0] for line in PAIRS} | {"score", "watch"} == set(COMMANDS)


def test_signals_gives_each_column_its_own_kind(write):
    rows = [f"{i},{i / 2},true,go,r{i},{'late' if i == 299 else i},-{i}" for i in range(300)]
    log = write("mixed.csv", "\n".join(["a,b,on,mode,tag,turns,c", *rows]))
    found = {signal.name: signal[3:] for signal in stethos.signals(log).signals}
    text = (None, None, "text")
    numbers = {"a": (0, 299, ""), "b": (0, 149.5, ""), "on": (1, 1, ""), "c": (-299, 0, "")}
    assert found == numbers | {"mode": text, "tag": text, "turns": text}


def test_signals_gives_the_rate_of_each_column_beside_the_clock(write):
    rows = [f"{i / 2},{i},go,{'' if i % 2 else i}" for i in range(20)]
    log = write("timed.csv", "\n".join(["time,a,mode,slow", *rows]))
    rates = {signal.name: signal.rate for signal in stethos.signals(log).signals}
    assert rates == {"time": None, "a": 2, "mode": 2, "slow": 1}


def test_signals_reads_each_column_with_its_own_decimal_mark(write):
    rows = [f"{i};{i},5;{i}.25;{i}" for i in range(20)]
    log = write("marks.csv", "\n".join(["time;comma;point;whole", *rows]))
    highs = {signal.name: signal.high for signal in stethos.signals(log).signals}
    assert highs == {"time": 19, "comma": 19.5, "point": 19.25, "whole": 19}


def test_a_ragged_row_is_refused_at_every_read(write):
    rows = ["25" if i == 25 else f"{i},{i}" for i in range(50)]
    path = write("ragged.csv", "\n".join(["time,a", *rows, ""]))
    log = open_log(path)
    for _ in range(2):
        with pytest.raises(stethos.InputError, match="27: the row has 1 cells"):
            list(log.read([Request("a", 1, "float")], needs_time=False))
    with pytest.raises(stethos.InputError, match="27: the row has 1 cells"):
        stethos.signals(path)


def test_a_scenario_in_steps_is_monitored_step_by_step(tmp_path):
    observations = [Observation(step, {"x": int(step == 2)}, {}) for step in range(5)]
    write_scenario(Scenario("run", observations, time_unit="step"), tmp_path / "run.scn")
    monitor = stethos.Monitor.from_text("RATE 1Hz; INPUT x: int; SPEC low: x == 0;")
    result = monitor.run(tmp_path / "run.scn")
    assert result.steps == 5
    assert result["low"].violations == [(2, 2)]


def test_score_prints_its_functions_result_in_the_scenarios_unit(cli, tmp_path):
    cli("bench", FEED, "-n", "4", "-o", tmp_path)
    scoring = pickle.loads(pickle.dumps(Scoring(score_files(FEED, [tmp_path]))))
    assert cli("score", FEED, tmp_path, "--json").json == scoring.to_json()
    assert {outcome.time_unit for outcome in scoring.outcomes} == {"step"}


def test_objects_give_what_paths_give():
    model = stethos.load_system(FEED)
    findings = stethos.diagnose(model, model.read_scenario(STUCK), diagnoser=model.diagnoser())
    assert findings.to_json() == stethos.diagnose(FEED, STUCK).to_json()


def system_for(engine):
    if engine == "livingstone":
        return FEED
    return ADDER if ".circuit." in DIAGNOSERS[engine] else "plant/rover.plant"


@pytest.mark.parametrize("engine", {target: name for name, target in DIAGNOSERS.items()}.values())
def test_every_engine_works_in_every_command(cli, tmp_path, engine):
    name = system_for(engine)
    scenario = next(s for s in stethos.load_system(name).scenarios(9, 1) if s.faults)
    path = tmp_path / "run.scn"
    write_scenario(scenario, path)
    page = tmp_path / "page.html"
    diagnosed = cli("diagnose", name, path, "--diagnoser", engine, "--report", page)
    assert diagnosed.status in (0, 1), diagnosed.err
    assert diagnosed.out.splitlines()[0] in page.read_text()
    assert cli("bench", name, path, "-a", engine, "--json").json["runs"][0]["failure"] is None
    study = ["--diagnoser", engine, "--levels", "0.3", "--repeats", "1", "--json"]
    assert cli("degrade", name, path, *study).json["levels"][0]["failed"] == 0


def test_unknown_details_print_generically(cli, write):
    """These are all keys that a built-in engine gives a meaning to."""
    engine = write(
        "mine.py",
        "from stethos.system import Candidate, Candidates, Diagnosis\n"
        "keys = ['events', 'parameters', 'ratings', 'modes', 'next_probe', 'unexplained']\n"
        "details = dict.fromkeys(keys, 7)\n"
        "class Mine:\n"
        "    def __init__(self, system): pass\n"
        "    def observe(self, observation): pass\n"
        "    def diagnosis(self):\n"
        "        found = Candidates.of([Candidate({'a': 'b'}, 1.0, details)])\n"
        "        return Diagnosis(True, True, found, True, details)\n",
    )
    page = engine.with_suffix(".html")
    ran = cli("diagnose", FEED, STUCK, "--diagnoser", f"{engine}:Mine", "--report", page)
    assert ran.status == 1
    assert "Events: 7" in ran.out
    assert "Next probe: 7" in page.read_text()


def test_a_diagnoser_that_exits_is_named(cli, write):
    engine = write("mine.py", "import sys\ndef make(system): sys.exit(0)\n")
    ran = cli("diagnose", FEED, STUCK, "--diagnoser", f"{engine}:make")
    assert ran.status == 2
    assert "the diagnoser exited" in ran.err


def test_text_has_seconds_where_json_keeps_milliseconds(cli):
    ran = cli("diagnose", ADDER, "circuit/one-test.scn", "--json")
    assert ran.json["time_unit"] == "ms"
    text = cli("diagnose", ADDER, "circuit/one-test.scn").out
    assert f"detected at {ran.json['detected_at'] / 1000:g} s:" in text


def test_a_models_simulated_file_keeps_its_steps(tmp_path):
    stethos.simulate(FEED, tmp_path, count=1)
    assert stethos.diagnose(FEED, next(tmp_path.glob("*.scn"))).time_unit == "step"


def test_degrade_takes_the_folder_that_simulate_wrote(tmp_path):
    stethos.simulate(FEED, tmp_path, count=2)
    study = {"levels": [0.3], "repeats": 1}
    of_files = stethos.degrade(FEED, sorted(tmp_path.glob("*.scn")), **study)
    assert stethos.degrade(FEED, tmp_path, **study).to_json() == of_files.to_json()


@pytest.mark.parametrize("command", [["bench"], ["diagnose", STUCK], ["verify"], ["degrade"]])
def test_a_system_whose_name_no_file_can_have_is_refused(cli, command):
    assert cli(command[0], "x" * 300, *command[1:]).status == 2


def test_a_circuit_is_verified_and_recovered_and_a_plant_is_refused(cli, write):
    circuit = write("not.bench", "INPUT(a)\nOUTPUT(b)\nb = NOT(a)\n")
    assert stethos.Verifier(circuit).run().states["consistent"] == 6
    sound = Scenario("sound", [Observation(1, {"a": True, "b": False})])
    assert stethos.recover(circuit, sound, goal="b=false").plan == []
    assert stethos.recover(circuit, sound, goal="b=true").plan is None
    refused = cli("verify", "adapt-lite")
    assert refused.status == 2
    assert "has no model of modes" in refused.err


def test_the_terminal_loads_no_template_engine():
    code = (
        "import atexit, sys; from stethos.cli import main;"
        "atexit.register(lambda: print('loaded', {'jinja2', 'plotly'} & set(sys.modules)));"
        f"main(['monitor', '{SPEC}', '{LOG}'])"
    )
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.stdout.endswith("loaded set()\n")
