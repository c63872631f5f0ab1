"""Every command has a function, one shape of result, and options that say what they apply to."""

import inspect
import pkgutil
import re
import shutil
import sys
from collections import defaultdict
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import stethos
from stethos.cli import COMMANDS


@pytest.fixture(autouse=True)
def folder(examples, tmp_path, monkeypatch):
    shutil.copytree(examples / "tutorial", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


# A command's line, and the same as arguments of its function.
CALLS = {
    "check flight.bin": (["flight.bin"], {}),
    "monitor requirements.stx telemetry.csv": (["requirements.stx", "telemetry.csv"], {}),
    "watch requirements.stx telemetry.csv --journal a.db": (
        ["requirements.stx", "telemetry.csv"],
        {"journal": "b.db"},
    ),
    "signals telemetry.csv": (["telemetry.csv"], {}),
    "learn healthy.csv -o d.stx": (["healthy.csv", "d.stx"], {}),
    "diagnose cooler.mpl telemetry.csv --monitor readings.stx": (
        ["cooler.mpl", "telemetry.csv"],
        {"monitor": "readings.stx"},
    ),
    "infer health.bif": (["health.bif"], {}),
    "recover cooler.mpl --goal loop.flow=some": (["cooler.mpl"], {"goal": "loop.flow=some"}),
    "blame controller.contracts events.csv": (["controller.contracts", "events.csv"], {}),
    "verify cooler.mpl": (["cooler.mpl"], {}),
    "verify requirements.stx": (["requirements.stx"], {}),
    "compile requirements.stx -o r.stxi": (["requirements.stx", "r.stxi"], {}),
    "compile cooler.mpl -o c": (["cooler.mpl", "c"], {}),
    "simulate cooler.mpl -o runs -n 1": (["cooler.mpl", "runs"], {"count": 1}),
    "bench cooler.mpl -n 1": (["cooler.mpl"], {"count": 1}),
    "score cooler.mpl results": (["cooler.mpl", "results"], {}),
    "degrade cooler.mpl --count 1 --levels 0": (["cooler.mpl"], {"count": 1, "levels": [0]}),
}


def test_each_command_is_called_here():
    assert {line.split()[0] for line in CALLS} == set(COMMANDS)


@pytest.mark.parametrize("line", CALLS)
def test_a_command_prints_what_its_function_returns(cli, line):
    name = line.split()[0]
    if name == "score":
        stethos.bench("cooler.mpl", count=1, folder="results")
    arguments, options = CALLS[line]
    result = getattr(stethos, name)(*arguments, **options)
    ran = cli(*line.split(), "--json")
    assert ran.status == result.exit_status
    assert ran.json.keys() == result.to_json().keys()
    assert ran.json["warnings"] == list(result.warnings)


@pytest.mark.parametrize("as_log", [lambda frame: frame, lambda frame: frame.to_dict("list")])
def test_frames_and_mappings_stand_for_files(as_log, examples):
    def read(path):
        return as_log(pd.read_csv(path, keep_default_na=False))

    assert stethos.monitor("requirements.stx", read("telemetry.csv")).exit_status == 1
    feed = examples / "feed"
    assert stethos.diagnose(feed / "feed.mpl", read(feed / "stuck.csv")).detected
    circuit = examples / "circuit"
    assert stethos.diagnose(circuit / "adder.bench", read(circuit / "tests.csv")).detected
    reading = stethos.ReadOptions(time="time_ms", time_unit="ms")
    blamed = stethos.blame("controller.contracts", read("events.csv"), reading=reading)
    assert blamed.culprits == stethos.blame("controller.contracts", "events.csv").culprits


def test_a_frame_is_watched_and_benchmarked_as_its_file_is(examples, tmp_path):
    def incidents(log, journal):
        history = stethos.watch("requirements.stx", log, journal=tmp_path / journal)
        return [(entry.name, entry.level, entry.worst) for entry in history.incidents]

    assert incidents(pd.read_csv("telemetry.csv"), "a") == incidents("telemetry.csv", "b") != []
    model = examples / "feed" / "feed.mpl"
    frame = pd.read_csv(examples / "feed" / "stuck.csv", keep_default_na=False)
    frame.to_csv(tmp_path / "run.csv", index=False)
    (of_file,) = stethos.bench(model, tmp_path / "run.csv").outcomes
    first, second = stethos.bench(model, frame, frame).outcomes
    assert (first.scenario, second.scenario) == ("frame 1", "frame 2")
    assert first.scores["fp"] == of_file.scores["fp"] == 1


@pytest.mark.parametrize("logs", [["flight.bin"], "."])
def test_a_folder_and_a_list_of_one_log_are_fleets(logs):
    (flight,) = stethos.check(logs).flights
    assert flight.account.ending.outcome == "crashed"


def test_a_live_source_is_followed_to_its_end(monkeypatch):
    heard = []
    with open("telemetry.csv") as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        ended = stethos.monitor("requirements.stx", "-", listener=heard.extend)
    recorded = stethos.monitor("requirements.stx", "telemetry.csv")
    failed = {news.name for news in heard if getattr(news, "value", None) is False}
    assert failed == {"cool", "cool:warn", "flow_returns"}
    assert ended.exit_status == recorded.exit_status == 1


@pytest.mark.parametrize(
    "follow",
    [
        partial(stethos.monitor, "requirements.stx", "-"),
        partial(stethos.check, "-", "requirements.stx"),
        partial(stethos.diagnose, "cooler.mpl", "-", monitor="readings.stx"),
        partial(stethos.watch, "requirements.stx", "-", journal="early.db"),
    ],
)
def test_a_listener_that_leaves_early_is_told_how_to_stop(monkeypatch, follow):
    with open("telemetry.csv") as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        with pytest.raises(stethos.InputError, match="set `stop`"):
            follow(listener=lambda run: next(iter(run)))


@pytest.mark.parametrize(
    ("log", "name"), [(["telemetry.csv"], "workers"), ("telemetry.csv", "compiled"), ("-", "first")]
)
def test_no_inner_parameter_passes_for_an_option(log, name):
    with pytest.raises(stethos.InputError, match=f"`{name}` does not apply"):
        stethos.monitor("requirements.stx", log, **{name: 1})


def test_a_frames_commands_count_beside_a_monitors_labels():
    """The pump is told to start, and never does."""
    idle = dict.fromkeys(["main_amps", "spare_amps", "litres_per_min"], [0.0] * 4)
    log = {"time": [0, 1, 2, 3], "main.cmd": [None, "start", None, None], **idle}
    findings = stethos.diagnose("cooler.mpl", log, monitor="readings.stx")
    assert findings.candidates[0].faults == {"main": "burnt-out"}
    history = stethos.watch("cooler.mpl", log, monitor="readings.stx", journal="frame.db")
    assert [(entry.name, entry.level) for entry in history.incidents] == [("cooler", "fail")]


@pytest.mark.parametrize("option", ["--time-unit=ms", "--time-format=%H"])
def test_a_clocks_options_are_refused_where_there_is_no_clock(cli, write, examples, option):
    spec = write("low.stx", "INPUT x: float; SPEC low: x < 3;")
    feed = examples / "feed"
    for line in (
        ["monitor", spec, write("steps.csv", "x\n1\n2\n")],
        ["diagnose", feed / "feed.mpl", feed / "stuck.csv"],
        ["learn", write("rows.csv", "x\n" + "1\n2\n" * 200), "-o", "d.stx"],
    ):
        ran = cli(*line, option)
        assert ran.status == 2
        assert "does not apply to a log without a time column" in ran.err


@pytest.mark.parametrize(
    "line",
    [
        "verify cooler.mpl --end finite",
        "verify requirements.stx --standard",
        "verify requirements.stx --nodes 5",
        "compile cooler.mpl --side-by-side",
        "compile requirements.stx --target c --capacity runs=3",
        "compile requirements.stx --settle 3s",
        "monitor requirements.stx telemetry.csv --silence 3",
        "monitor requirements.stx telemetry.csv healthy.csv --verdicts",
        "monitor requirements.stx - --junit j.xml",
        "monitor requirements.stx - --jobs 2",
        "monitor requirements.stx telemetry.csv --cluster tcp://127.0.0.1:1",
        "monitor requirements.stx telemetry.csv --time none --time-unit ms",
        "check flight.bin --show-spec px4",
        "check flight.bin --cluster tcp://127.0.0.1:1",
        "diagnose cooler.mpl - --diagnoser livingstone",
        "diagnose cooler.mpl telemetry.csv --goal loop.flow=some",
        "learn healthy.csv -o d.stx --method tree",
    ],
)
def test_an_option_that_does_not_apply_is_refused(cli, line):
    ran = cli(*line.split())
    assert ran.status == 2
    assert f"{re.findall('--[a-z-]+', line)[-1]} does not apply" in ran.err


def test_python_is_told_of_parameters_and_not_of_flags():
    with pytest.raises(stethos.InputError, match="`flase_alarms` does not apply"):
        stethos.learn("healthy.csv", "d.stx", flase_alarms=0.1)
    source = Path(stethos.__file__).parent
    library = [path for path in source.rglob("*.py") if "cli" not in path.relative_to(source).parts]
    naming = [
        path
        for path in library
        if re.search(r'(?<!")"([^"\n]* )?--[a-z][^"\n]*"(?!")', path.read_text())
        if path != source / "report/flight.py"
    ]
    assert naming == []


def test_no_two_public_types_share_a_name():
    types = defaultdict(set)
    for package in pkgutil.walk_packages(stethos.__path__, "stethos."):
        module = import_module(package.name) if package.ispkg else None
        for name in getattr(module, "__all__", ()):
            if inspect.isclass(value := getattr(module, name)):
                types[name].add(value)
    assert [name for name, found in types.items() if len(found) > 1] == []


@pytest.mark.parametrize("line", ["bench cooler.mpl -n 500", "degrade cooler.mpl --repeats 500"])
def test_a_budget_ends_a_whole_study_without_a_ranking(cli, line):
    ran = cli(*line.split(), "--budget", "0")
    assert (ran.status, ran.out) == (3, "")
    assert "ran out" in ran.err


@pytest.mark.parametrize(
    "line",
    [
        "bench cooler.mpl -n 1 -o cut -a",
        "bench cooler.mpl -n 1 -o cut --tcp -a",
        "degrade cooler.mpl --count 1 --levels 0 --diagnoser",
    ],
)
def test_a_budget_ends_a_run_within_its_scenario(cli, write, line):
    engine = write(
        "slow.py",
        "import time\n"
        "from stethos.system import Diagnosis\n"
        "class Slow:\n"
        "    def __init__(self, system, budget=None): pass\n"
        "    def observe(self, observation): time.sleep(0.5)\n"
        "    def diagnosis(self): return Diagnosis()\n",
    )
    ran = cli(*line.split(), f"{engine}:Slow", "--budget=1")
    assert (ran.status, ran.out) == (3, "")
    assert not list(Path("cut").rglob("*.res"))


@pytest.mark.parametrize(
    "line", ["bench cooler.mpl -n 1 -a", "degrade cooler.mpl --count 1 --diagnoser"]
)
def test_a_diagnoser_is_given_the_budget_for_one_answer(cli, write, tmp_path, line):
    engine = write(
        "mine.py",
        "import pathlib\n"
        "def make(system, budget=None):\n"
        "    pathlib.Path(__file__).with_name('given').write_text(str(budget))\n"
        "    return system.diagnoser(budget)\n",
    )
    assert cli(*line.split(), f"{engine}:make", "--budget=600", "--answer-budget=7").status == 0
    assert engine.with_name("given").read_text() == "7.0"
