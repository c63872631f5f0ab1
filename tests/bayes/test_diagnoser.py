import pytest

import stethos
from stethos import BayesNet, InputError, Monitor
from stethos.diagnosis.health import HealthDiagnoser
from stethos.system import Catalog, Observation, Port

CATALOG = Catalog(
    "rig", {"pump": ("stalled",), "valve": ("stuck", "leaking")}, {"flow": Port("float")}
)


def diagnoser(watch):
    net = BayesNet().add("P", ["ok", "bad"], [0.9, 0.1])
    net.add("Valve", ["ok", "stuck", "leaking"], [0.94, 0.05, 0.01])
    net.add("Flows", ["yes", "no"], [[1, 0], [0, 1], [1, 0]] + [[0, 1]] * 3, ["P", "Valve"])
    text = (
        f'RATE 1Hz; INPUT flow: float; HEALTH h from "" Flows := O[0,1s] flow > 1; watch {watch};'
    )
    return HealthDiagnoser(Monitor.from_text(text, networks={"h": net}), CATALOG)


def after_flow_stops(engine):
    detected = []
    for time, flow in [(0, 2), (500, 2), (1000, 0), (1500, 0), (2000, 0)]:
        engine.observe(Observation(time, {"flow": flow}))
        detected.append(engine.diagnosis().detected)
    return detected


def test_the_likeliest_component_is_named_once_the_evidence_is_in():
    engine = diagnoser('P as "pump", Valve')
    assert after_flow_stops(engine) == [False] * 4 + [True]
    candidates = engine.diagnosis().candidates
    assert candidates[0].faults == {"pump": "stalled"}
    assert sum(each.weight for each in candidates) == pytest.approx(1)


def test_without_its_sensor_table_it_detects_nothing():
    engine = diagnoser('P as "pump"')
    assert not any(after_flow_stops(engine.without([engine.knowledge().index("h: Flows")])))


def test_an_unknown_component_is_named():
    with pytest.raises(InputError, match="did you mean 'pump'"):
        diagnoser('P as "pmup"')


@pytest.mark.parametrize("clock", ["time", "step"])
def test_a_rate_follows_the_scenario_s_own_unit_of_time(examples, write, clock):
    model = examples / "tutorial/cooler.mpl"
    write("health.bif", (examples / "tutorial/health.bif").read_text())
    spec = write(
        "rated.stx",
        'RATE 1Hz; INPUT sent: event from "main.cmd" == "start";'
        'idle: event from "main.current" == "none";'
        'HEALTH cooler from "health.bif" MainSilent := O (O[3s,3s] sent && idle); watch main;',
    )
    rows = [f"{t},{'start' * (t == 1)},none,none,none,{'main' * (t > 1)}" for t in range(10)]
    header = f"{clock},main.cmd,main.current,spare.current,meter.reading,fault"
    log = write("run.csv", "\n".join([header, *rows, ""]))
    assert stethos.diagnose(model, log, diagnoser=str(spec)).detected_at in (4, 5)
    for tcp in (False, True):
        runs = stethos.bench(model, log, diagnosers=[str(spec)], tcp=tcp).to_json()["runs"]
        assert (runs[0]["failure"], runs[0]["fn"]) == (None, 0)
    study = stethos.degrade(model, log, diagnoser=str(spec), levels=[0], repeats=1)
    assert study.to_json()["levels"][0]["fn"] == 0
