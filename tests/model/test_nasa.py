"""NASA's models and scenarios, against Livingstone 2's answers."""

import re

import pytest

from stethos import Model

pytestmark = pytest.mark.filterwarnings("ignore:.*debugger commands")

INJECTED = {
    "pitexFS01": [r"sv31\.\w+Ms="],
    "pitexFS02": [r"pv03\.closedMs="],
    "pitexFS03": [r"pv02.*=stuckClosed"],
    "pitexFS04": [r"vr06=stuckOpen"],
    "pitexFS05": [r"sv02.*=stuckClosed"],
    "pitexFS06": [r"sv02.*=stuckOpen"],
    "pitexFS07": [r"sv31\.openMs=", r"sv31.*=stuckClosed"],
    "pitexFS08": [r"rg01=regulatingHigh", r"rg11=regulatingHigh"],
    "pitexFS09": None,
    "pitexFS10": None,
    "nitexFS01": [r"pv03.*=stuckClosed"],
    "nitexFS14": [r"rg11=regulatingHigh"],
    "nitexFS18": [r"sv03.*=stuckOpen"],
    "pitexNominal": [],
    "nitexNominal": [],
}


@pytest.fixture(scope="module")
def nasa(data):
    return data / "livingstone"


@pytest.fixture(scope="module")
def pitex(nasa):
    return Model.from_file(nasa / "pitex" / "mainPropulsionSystem.xmpl")


@pytest.mark.parametrize(
    ("file", "sizes"),
    [
        ("cb/cb.xmpl", (24, 15, 8)),
        ("mpl/cb.lisp", (24, 15, 8)),
        ("valves/valves.xmpl", (15, 3, 8)),
        ("mpl/valves.lisp", (15, 3, 8)),
        ("rt/rt.xmpl", (1, 1, 1)),
        ("mpl/rt.lisp", (1, 1, 1)),
        ("ispp/ispp.xmpl", (42, 28, 17)),
        ("pitex/mainPropulsionSystem.xmpl", (59, 7, 175)),
    ],
)
def test_models_load(nasa, file, sizes):
    model = Model.from_file(nasa / file)
    assert (len(model.components), len(model.commands), len(model.observables)) == sizes


def test_a_reset_shows_which_breaker_had_tripped(cli, nasa):
    found = cli("diagnose", nasa / "cb/cb.xmpl", nasa / "cb/cb.scr", "--json").json
    (best,) = [each for each in found["candidates"] if each["details"]["rank"] <= 3]
    assert best["faults"] == {"cbAndLed.cb8": "tripped"}
    assert best["details"]["modes"]["cbAndLed.cb8"] == "on"


@pytest.mark.parametrize("case", ["led8", "led178"])
def test_recovery_gives_livingstones_commands(cli, nasa, case):
    ran = cli("recover", nasa / "cb/cb.xmpl", nasa / f"cb/recover-{case}-on-1-step.scr", "--json")
    theirs = (nasa / f"cb/l2-output/cb-recovery.{case}-on-cbfs-5-1000-1.out").read_text()
    assert ran.json["plan"] == [dict(re.findall(r"1#(\S+)=(\w+)", theirs))]


@pytest.mark.parametrize("name", INJECTED)
def test_pitex(nasa, pitex, name):
    (script,) = (nasa / "pitex/scenarios").glob(f"{name}*")
    tracker = pitex.diagnoser()
    for observation in pitex.read_scenario(script).observations:
        tracker.observe(observation)
    diagnosis, injected = tracker.diagnosis(), INJECTED[name]
    assert diagnosis.detected == (injected != []) and not diagnosis.details["unexplained"]
    if injected:
        listed = [sorted(map("=".join, c.faults.items())) for c in diagnosis.candidates.first(10)]
        assert any(len(c) == len(injected) and all(map(re.search, injected, c)) for c in listed)
    output = nasa / "pitex/l2-output" / f"{script.stem}.out"
    if diagnosis.detected and output.exists():
        theirs = output.read_text().rpartition("candidates are:")[2].split("Candidate")[1:]
        least = min(sum(map(int, re.findall(r" :(\d+)", each))) for each in theirs)
        assert diagnosis.candidates[0].details["rank"] <= least
