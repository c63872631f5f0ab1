import runpy

import numpy as np
import pytest

from stethos import BatteryModel, BayesNet, InputError, Monitor
from stethos.monitor.evidence.series import replayed

FLUXGATE = ["Sensor", "TransmitError", "TransmitOverrun", "ReceiveOverrun", "ReceiveUnderrun"]


def network():
    net = BayesNet().add("H", ["ok", "bad"], [0.9, 0.1])
    net.add("A", ["true", "false"], [[1, 0], [0.2, 0.8]], ["H"])
    return net.add("B", ["no", "yes"], [[0, 1], [0.7, 0.3]], ["A"]).add("C", ["x", "y"], [0.5, 0.5])


def monitor_for(body):
    text = f'INPUT p, q: bool; HEALTH h from "none" {body}'
    return Monitor.from_text(text, networks={"h": network()})


def test_batch_and_stream_give_the_delayed_evidence_to_the_network():
    monitor = monitor_for("A := F[0,2] p; B := q; watch H; SPEC calm: H[0,1] h.H.bad < 0.5;")
    rng = np.random.default_rng(0)
    data = {k: rng.choice([0, 0, 1, np.nan], 200) for k in "pq"}
    soon = Monitor.from_text("INPUT p: bool; SPEC F[0,2] p;").run(data)[0].verdicts
    names = {"A": {1: "true", 0: "false"}, "B": {1: "yes", 0: "no"}}
    cases = [
        {"A": names["A"].get(soon[i - 2]) if i > 1 else None, "B": names["B"].get(q)}
        for i, q in enumerate(data["q"])
    ]
    expected = network().compile().posterior_table(cases)[:, 1]
    result, stream = monitor.run(data, chunk_steps=37), monitor.stream()
    node = result.program.networks[0].watched[0].nodes[1]
    np.testing.assert_array_equal(
        np.concatenate([n[node] for *_, n in replayed(result, {node})]), expected
    )
    for p, q, wanted in zip(data["p"], data["q"], expected, strict=True):
        stream.step({"p": p, "q": q})
        np.testing.assert_equal(stream.health["H"].posteriors.get("bad", np.nan), wanted)
    assert result.health["H"].impossible == np.isnan(expected).sum() > 0
    assert stream.close()["calm"].counts == result["calm"].counts
    assert result.to_json()["evidence_delays"] == {"h.A": 2, "h.B": 0}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("A := F p; watch H;", "without a bound"),
        ("C := p; watch H;", "say which state of C"),
        ('C := if(p, "x", "z"); watch H;', "no state 'z'"),
        ("AA := p; watch H;", "did you mean 'A'"),
        ("A := p;", "name the nodes"),
    ],
)
def test_bad_health_sections(body, message):
    with pytest.raises(InputError, match=message):
        monitor_for(body)


@pytest.mark.parametrize(
    ("example", "fault", "expected"),
    [
        *((example, "none", set()) for example in ("altimeter", "fluxgate", "gps")),
        ("altimeter", "laser", {"LaserHealth"}),
        ("altimeter", "baro", {"BaroHealth"}),
        ("gps", "spoofed", {"Receiver"}),
        ("gps", "jammed", {"Receiver"}),
        *(("fluxgate", fault, {fault}) for fault in FLUXGATE[1:4]),
        *(("fluxgate", fault, {"Sensor"}) for fault in FLUXGATE[::4]),
    ],
)
def test_each_injected_fault_ends_on_top(cli, examples, tmp_path, example, fault, expected):
    runpy.run_path(examples / "health/generate.py")["generate"](
        example, fault, tmp_path / "log.csv"
    )
    cli("compile", examples / f"health/{example}.stx", "-o", tmp_path / "saved.stxi")
    health = cli("monitor", tmp_path / "saved.stxi", tmp_path / "log.csv", "--json").json["health"]
    assert {node for node, each in health.items() if each["state"] != "ok"} == expected
    for node in expected:
        assert health[node]["state"] in ("failed", fault)
        assert health[node]["since_time"] >= 410


def test_a_stream_switches_between_stages():
    stream = Monitor.from_text('INPUT x: float; s: string; SPEC a: F[0,5] x > 1; s != "";').stream()
    stream.step({"x": 0.5, "s": "up"})
    cruise = Monitor.from_text('INPUT s: string; x: float; SPEC b: s == "up" && x < 1;')
    assert stream.switch(cruise, "finite")["a"].status == "fail"
    assert list(stream.final_verdicts) == [("a", 0, 0, False)]
    assert list(stream.step({})) == [("b", 1, 1, True)]
    stream.step({"x": 2})
    assert stream.close()["b"].violations == [(2, 2)]


def remaining(model, seconds, volts, amps):
    text = f"RATE 1Hz; INPUT volts, amps: float; DEFINE b := {model.call()};"
    monitor = Monitor.from_text(f"{text} SPEC at: LAST -> b.remaining < b.deviation * 0;")
    result = monitor.run({"time": seconds, "volts": volts, "amps": amps})
    values = result.explain()["at"][0].causes[0].values
    return values["remaining"], values["deviation"]


def test_the_battery_block_finds_a_faded_capacity():
    def discharge(fraction, amps):
        seconds = np.arange(0, 7200 * fraction / amps + 1, 5)
        depth, load = seconds * amps / (7200 * fraction), np.where(seconds > 0, amps, 0)
        return seconds, 4.2 - 0.7 * depth - 0.6 * depth**12 - load * 0.1 / fraction, load

    model = BatteryModel.fit(*discharge(1, 1.0))
    seconds, volts, amps = (each[: len(each) // 2] for each in discharge(0.7, 1.5))
    mean, deviation = remaining(model, seconds, volts, amps)
    assert abs(mean - seconds[-1]) < deviation < 0.1 * seconds[-1]


def test_real_discharges_are_predicted_from_halfway(data):
    table = np.loadtxt(data / "battery/B0047_discharge.csv", delimiter=",", skiprows=1)
    runs = {int(n): table[table[:, 0] == n][:, 1:4] * [1, 1, -1] for n in np.unique(table[:, 0])}
    ends = {number: run[run[:, 2] > 0.5][-1, 0] for number, run in runs.items()}
    model, errors = BatteryModel.fit(*runs[4].T), []
    for number in range(7, 71, 3):
        half = runs[number][runs[number][:, 0] <= ends[number] / 2]
        errors.append([half[-1, 0] + remaining(model, *half.T)[0], ends[4]] / ends[number] - 1)
    ours, repeated = np.median(np.abs(errors), axis=0)
    assert ours < min(0.08, repeated)
