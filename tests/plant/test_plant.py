import math
import re
from collections import Counter

import numpy as np
import pytest

from stethos import InputError, Plant, dxf
from stethos.plant import ComponentType, Parameter, Sets, Stamp, library, register
from stethos.plant.simulate import Specimen, draw_faults
from stethos.system import Fault
from stethos.system.registry import load_system


def steady(plant, **changes):
    values = plant.network.nominal.copy()
    for name, value in changes.items():
        values[plant.network.row[tuple(name.split("__"))]] = value
    readings = plant.network.readings(values[:, None])[:, 0]
    return dict(zip(plant.catalog.sensors, readings, strict=True))


def series(scenario, sensor):
    pairs = [
        (o.time / 1000, o.sensors[sensor]) for o in scenario.observations if sensor in o.sensors
    ]
    return np.array(pairs).T


def random_mesh(rng):
    """Buses with a battery each, joined by switches and loaded at random."""
    count, lines, branches = 6, [], []
    for bus in range(count):
        volts, ohms = rng.uniform(10, 30), rng.uniform(0.1, 2)
        lines += [f"battery B{bus} voltage={volts} resistance={ohms} leakage=1e-12"]
        lines += [f"voltage V{bus} at=B{bus} noise=1"]
        branches += [(bus, None, 1 / ohms, volts)]
    for i in range(12):
        a, b = rng.choice(count, 2, replace=False) if i >= count else (i, None)
        ohms, closed = rng.uniform(0.1, 9), int(rng.random() < 0.7)
        if b is None:
            lines += [f"resistor X{i} resistance={ohms}", f"B{a} -> X{i}"]
        else:
            lines += [f"relay X{i} resistance={ohms} closed={closed}", f"B{a} -> X{i} -> X{b}"]
        branches += [(a, b, (1 if b is None else closed) / ohms, 0)]
    return Plant.from_text("\n".join(lines)), branches


def test_the_network_agrees_with_a_dense_nodal_analysis():
    for seed in range(30):
        plant, branches = random_mesh(np.random.default_rng(seed))
        matrix, fed = np.zeros((6, 6)), np.zeros(6)
        for a, b, siemens, volts in branches:
            ends = np.eye(6)[a] - (0 if b is None else np.eye(6)[b])
            matrix += siemens * np.outer(ends, ends)
            fed[a] += siemens * volts
        assert [*steady(plant).values()] == pytest.approx(np.linalg.solve(matrix, fed), rel=1e-6)


def test_an_inverter_conserves_power_and_an_open_breaker_kills_its_branch():
    lite = load_system("adapt-lite")
    read = steady(lite)
    amperes = read["IT240"] - read["IT281"]
    volts = read["E242"] - 0.022 * read["IT240"] - 0.005 * amperes
    assert volts * (amperes - 1.35) * 0.925 == pytest.approx(read["E265"] * read["IT267"], rel=1e-5)
    cut = steady(lite, CB262__closed=0)
    assert [cut[name] for name in ("E265", "IT267", "ST516")] == [0, 0, 0]
    assert cut["IT240"] == pytest.approx(cut["IT281"])


def test_adapt_lite_fits_the_real_runs(data):
    lite = load_system("adapt-lite")
    simulated = [lite.simulate(seed=seed) for seed in range(5)]
    real = [lite.read_scenario(path) for path in data.glob("adapt/*.scn")]
    for sensor in lite.description.sensors.values():
        if not sensor.is_position:
            starts = [
                [series(run, sensor.name)[1, :60] for run in runs] for runs in (simulated, real)
            ]
            noises = [np.median([start.std() for start in each]) for each in starts]
            assert noises[0] == pytest.approx(noises[1], rel=0.45), sensor.name
    for run in real:
        means = {name: np.median(series(run, name)[1, :50]) for name in lite.catalog.sensors}
        read = steady(lite, BAT2__voltage=means["E240"] + 0.04 * means["IT240"])
        for name in ("E242", "E265", "E281", "IT240", "IT267", "IT281"):
            assert read[name] == pytest.approx(means[name], rel=0.01), name


def test_adapt_has_the_real_names(data):
    sensors, commands = (
        (data / "adapt" / "sensors-and-actuators.txt").read_text().split("Actuators")
    )
    catalog = load_system("adapt").catalog
    assert set(catalog.sensors) == set(re.findall(r'"(\w+)"', sensors))
    assert set(catalog.commands) == set(re.findall(r'"(\w+)"', commands))


def test_a_run_has_delays_lags_and_sag():
    run = load_system("adapt").simulate(seed=3)
    ordered = {name: o.time / 1000 for o in run.observations[::-1] for name in o.commands}

    def rises(sensor, level):
        seconds, values = series(run, sensor)
        return seconds[(values > level).argmax()]

    assert 1.5 < rises("E165", 100) - ordered["EY160_CL"] < 5
    assert 0 < rises("ESH160A", 0.5) - ordered["EY160_CL"] < 0.7
    assert 2 < rises("ST516", 700) - max(ordered["EY275_CL"], rises("E265", 100)) < 6
    lite = load_system("adapt-lite").simulate(seed=0)
    volts, amperes = series(lite, "E240")[1], series(lite, "IT240")[1]
    assert volts[-300:].mean() < volts[:300].mean() - 0.03
    assert np.median(amperes[-300:]) > np.median(amperes[:300])


def test_the_faults_follow_table_6():
    lite = load_system("adapt-lite")
    runs = [Specimen(lite.description, lite.network, np.random.default_rng(i)) for i in range(600)]
    drawn = [draw_faults(run) for run in runs]
    modes = Counter(fault.mode for faults in drawn for fault in faults)
    assert max(map(len, drawn)) == 1
    for count, share in [
        (modes.total(), 1),
        (modes["Stuck"], 22 / 76),
        (modes["StuckOpen"], 6 / 76),
    ]:
        expected = 600 * 56 / 92 * share
        assert abs(count - expected) < 3 * math.sqrt(expected)


def test_simulate_writes_the_same_suite_for_the_same_seed(cli, tmp_path):
    suites = [
        cli("simulate", "adapt", "-o", tmp_path / str(i), "-n", 2, "--seed", seed, "--json").json
        for i, seed in enumerate([5, 5, 6])
    ]
    read = [[dxf.read_scenario(each["file"]) for each in suite["scenarios"]] for suite in suites]
    adapt = load_system("adapt")
    assert read[0] == read[1] == list(adapt.scenarios(2, 5))
    assert read[0][0].observations != read[2][0].observations
    catalog = dxf.read_catalog(suites[0]["catalog"])
    assert vars(catalog) | {"types": None} == vars(adapt.catalog) | {"types": None}


SMALL = """battery B voltage=12 resistance=0.1
relay K closed=true
resistor R resistance=6
B -> K -> R
current I at=K noise=0.01
"""


def test_a_file_as_people_type_it(write):
    typed = "\ufeff# rig\r\n\r\nB→K->R\r\nBattery\tB  Voltage = 12 ± 0.36  resistance=.1 # new\r\n"
    typed += "RELAY K closed=TRUE\r\nresistor R resistance=6e0\r\nCurrent I at = K noise=0.01"
    assert (
        Plant.from_file(write("plant.PLANT", typed)).simulate() == Plant.from_text(SMALL).simulate()
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-> R", "-> RR", ":4: there is no component 'RR'; did you mean 'R'"),
        ("-> R", "->", ":4: the connection dangles"),
        (" -> R", "", ":3: R dangles: nothing is connected to its input"),
        ("-> R", "-> R -> K", ":4: R is a resistor, which has no output"),
        (" resistance=6", "", ":3: R needs the parameter 'resistance'"),
        ("resistance=6", "resistence=6", ":3: .*did you mean 'resistance'"),
        ("resistance=6", "resistance=6,5", ":3: resistance must be a plain number"),
        ("resistance=6", "resistance=0", ":3: resistance must be above 0"),
        ("relay K", "relai K", ":2: .*did you mean 'relay'"),
        ("relay K", "relay B", ":2: 'B' is already declared on line 1"),
        ("at=K", "at=J", ":5: there is no component 'J'"),
        ("current I", "speed I", ":5: K has no speed"),
        ("0.01\n", "0.01\nat 3 K_OP=true", ":6: there is no command 'K_OP'"),
        ("0.01\n", "0.01\nfaults relay Open 1", ":6: relay has no mode 'Open'"),
        ("0.01\n", "0.01\nsystem s format=2", ":6: format 2 needs a newer"),
        ("0.01\n", "0.01\nsystem s duration=1e9", "duration"),
    ],
)
def test_a_bad_file_is_named_with_its_place(old, new, message):
    with pytest.raises(InputError, match=message):
        Plant.from_text(SMALL.replace(old, new))


class Charger(ComponentType):
    """A load of constant power."""

    has_output = False
    parameters = {"watts": Parameter(spread=0.01), "working": Parameter(1)}  # noqa: RUF012
    modes = {"Dead": Sets("working", 0)}  # noqa: RUF012
    measures = ("power",)

    def stamp(self, p, v_in, v_out):
        return Stamp(draw=p.working * (v_in > 5) * p.watts / np.maximum(v_in, 5))

    def quantities(self, p, flow):
        return {"power": flow.v_in * flow.current}


def test_a_user_s_type_is_simulated_and_diagnosed(monkeypatch):
    monkeypatch.setattr(library, "_TYPES", dict(library._TYPES))
    register("charger", Charger())
    plant = Plant.from_text(SMALL + "charger C watts=30\nK -> C\npower P at=C noise=0.1")
    assert steady(plant)["P"] == pytest.approx(30, rel=1e-4)
    diagnoser = plant.diagnoser()
    for observation in plant.simulate([Fault(90_000, "C", "Dead")]).observations:
        diagnoser.observe(observation)
    assert diagnoser.diagnosis().candidates[0].faults == {"C": "Dead"}
