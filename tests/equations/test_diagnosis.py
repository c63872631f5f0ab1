import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from equations.test_structure import TANKS as TWO_TANKS
from scipy.signal import lfilter
from targets.cases import Case, check_printed, needs

import stethos
from stethos.diagnosis.detector import Detector
from stethos.errors import InputError, NoEvidenceError

TANKS = Path(__file__).parents[2] / "examples" / "tanks" / "tanks.stx"
MOTOR = """
INPUT volts, amps, speed: float;
UNKNOWN i, w;
PARAMETER R := 2; L := 0.05; K := 0.2; J := 0.004; b := 0.0005;
FAULT winding, load, speed_gain;
EQUATION
  armature: volts == R * (1 + winding) * i + L * der(i) + K * w;
  shaft: J * der(w) == K * i - b * w - load;
  amps == i;
  speed == w * (1 + speed_gain);
"""
TRUE = {"R": 1.2, "L": 0.08, "K": 0.1, "J": 0.002, "b": 0.001}


def motor(seed, rows=1500, onset=500, **faults):
    """A DC motor, integrated here so that the product's own simulator plays no part."""
    draw = np.random.default_rng(seed)
    volts = np.repeat(draw.uniform(6, 12, rows), 50)[:rows]
    i = w = 0.0
    table = []
    for row in range(rows):
        size = {name: faults.get(name, 0) * (row >= onset) for name in faults}.get
        amps = i + size("amps_offset", 0)
        table.append([row / 100, volts[row], amps, w * (1 + size("speed_gain", 0))])
        for _ in range(20):
            di = (volts[row] - 1.2 * (1 + size("winding", 0)) * i - 0.1 * w) / 0.08
            i, w = i + di / 2000, w + (0.1 * i - 0.001 * w - size("load", 0)) / 0.002 / 2000
    noise = draw.normal(size=(rows, 4)) * [0, 0, 0.01, 0.1]
    return pd.DataFrame(table + noise, columns=["time", "volts", "amps", "speed"])


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("motor")
    (folder / "motor.stx").write_text(MOTOR)
    return stethos.learn([folder / "motor.stx", motor(0, 3000)], folder / "detector.stx")


def test_parameters_are_found_from_poor_guesses(learned):
    assert learned.to_json()["parameters"] == pytest.approx(TRUE, rel=0.05)
    assert learned.warnings == []


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_healthy_run_is_all_clear(learned, seed):
    assert stethos.diagnose(learned.path, motor(seed)).exit_status == 0


@pytest.mark.parametrize(
    ("fault", "size"), [("winding", 0.3), ("load", 0.02), ("speed_gain", -0.1)]
)
def test_a_fault_is_named_sized_and_never_accepted(learned, fault, size):
    (incident,) = stethos.diagnose(learned.path, motor(5, 4000, **{fault: size})).incidents
    assert (incident.fault, incident.end) == (fault, None)
    assert 5 <= incident.start < 6
    assert incident.size == pytest.approx(size, rel=0.1)


def test_a_pattern_that_fits_no_fault_is_unknown(write, tmp_path):
    equations = write("m.stx", MOTOR.replace(" * (1 + speed_gain)", "").replace(", speed_gain", ""))
    detector = stethos.learn([equations, motor(0)], tmp_path / "d.stx").path
    findings = stethos.diagnose(detector, motor(1, winding=0.4, load=0.05))
    assert list(findings.candidates[0].faults) == ["unknown"]
    assert findings.incidents[0].fault is None


def test_faults_that_look_alike_share_their_weight(write, tmp_path):
    equations = write("m.stx", MOTOR.replace("- load", "- load - rub") + "FAULT rub;")
    detector = stethos.learn([equations, motor(0)], tmp_path / "d.stx").path
    findings = stethos.diagnose(detector, motor(1, load=0.03))
    weights = {name: c.weight for c in findings.candidates for name in c.faults}
    assert weights["load"] == weights["rub"] > 0.45
    assert findings.incidents[0].fault is None


def test_uneven_rows(write, tmp_path):
    def thinned(frame):
        return frame.sample(frac=0.85, random_state=0).sort_index()

    equations = write("m.stx", MOTOR.replace("float;", "float timeout 1s;"))
    detector = stethos.learn([equations, thinned(motor(0, 3000))], tmp_path / "d.stx").path
    assert not stethos.diagnose(detector, thinned(motor(1))).incidents
    assert stethos.diagnose(detector, thinned(motor(2, load=0.05))).incidents[0].fault == "load"


def test_a_dead_sensor_is_no_all_clear(learned):
    frame = motor(1)
    frame.loc[300:, "amps"] = np.nan
    assert stethos.diagnose(learned.path, frame).exit_status == 3


def test_a_condition_that_never_holds_is_no_all_clear(write, tmp_path):
    text = "INPUT x, y: float; PARAMETER k := 1; FAULT gain; EQUATION x > 0 -> y == (k + gain) * x;"
    x = np.sin(np.arange(2000) / 30)
    y = 2 * np.maximum(x, 0) + np.random.default_rng(0).normal(0, 0.01, len(x))
    frame = pd.DataFrame({"time": np.arange(len(x)), "x": x, "y": y})
    learned = stethos.learn([write("e.stx", text), frame], tmp_path / "d.stx")
    assert learned.facts["parameters"]["k"] == pytest.approx(2, rel=0.01)
    assert stethos.diagnose(learned.path, frame).exit_status == 0
    assert stethos.diagnose(learned.path, frame.assign(x=-1 - x * x)).exit_status == 3


def test_parameters_that_only_come_together_are_named(write):
    equations = write("m.stx", MOTOR.replace("b * w", "(b + c) * w") + "PARAMETER c := 0.0005;")
    assert stethos.learn([equations, motor(0)]).facts["undetermined"] == ["b", "c"]


def test_wrong_equations_are_reported(write):
    equations = write("m.stx", "INPUT volts, amps: float; EQUATION ohm: amps == 3 * volts;")
    assert "do not hold" in stethos.learn([equations, motor(0)]).warnings[0]


def test_an_equation_that_cannot_be_solved_is_named(write):
    text = (
        "INPUT volts, amps: float; UNKNOWN x;\nEQUATION a: volts == x + sin(x); amps == x * exp(x);"
    )
    with pytest.raises(InputError, match="cannot be solved for x") as error:
        stethos.learn([write("m.stx", text), motor(0, 200)])
    assert error.value.location.line == 2


@pytest.fixture(scope="module")
def tanks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tanks")
    runs = stethos.simulate(TANKS, folder, count=11).telemetry
    healthy = [path for path, faults in runs.items() if not faults]
    return runs, stethos.learn([TANKS, *healthy[:2]], folder / "detector.stx")


def test_the_tanks_from_simulation_to_diagnosis(tanks):
    runs, learned = tanks
    detector = Detector.from_file(learned.path)
    for path, faults in runs.items():
        named = [(x.fault, x.size) for x in stethos.diagnose(detector, path).incidents]
        assert named == [(x.mode, pytest.approx(x.parameters["size"], rel=0.2)) for x in faults]


def test_equations_are_not_diagnosed_before_they_are_fitted(tanks):
    with pytest.raises(InputError, match="first learn"):
        stethos.diagnose(TANKS, next(iter(tanks[0])))


@needs("make", "cc")
def test_exported_c_gives_the_same_verdicts(learned, cli, tmp_path):
    assert cli("compile", learned.path, "--target", "c", "-o", tmp_path / "c").status == 0
    subprocess.run(["make", "-C", tmp_path / "c"], check=True, capture_output=True)
    frame = motor(5, 400, 200, load=0.05).drop(columns="time")
    case = Case(learned.product.monitor, {name: frame[name].to_numpy() for name in frame}, "open")
    ran = subprocess.run(
        tmp_path / "c" / "monitor", input=case.csv(), capture_output=True, text=True
    )
    assert ran.returncode == 1
    check_printed(case, ran.stdout)


def two_tanks(seed, rows, clog=0.0, offset=0.0, is_steady=False):
    """Rows come 0.5 to 1.5 s apart, so a step may have none or two. Faults begin at row 200."""
    draw = np.random.default_rng(seed)
    pauses, pumps = draw.uniform(0.5, 1.5, rows), np.repeat(draw.uniform(0.4, 1, rows), 80)
    h1, h2, table = 3.0, 2.0, []
    if is_steady:
        pumps[:], h1, h2 = 0.7, 3.781, 2.42
    for row, pause in enumerate(pauses):
        has_fault = row >= 200
        for _ in range(5):
            flow, out = 0.6 * (1 - clog * has_fault) * (h1 - h2) ** 0.5, 0.45 * h2**0.5
            h1, h2 = h1 + pause * (pumps[row] - flow) / 15, h2 + pause * (flow - out) / 15
        table.append([pumps[row + 1], h1 + offset * has_fault, h2, 0.45 * h2**0.5])
    noisy = table + draw.normal(size=(rows, 4)) * [0, 0.01, 0.01, 0.01]
    frame = pd.DataFrame(noisy, columns=["pump", "level1", "level2", "outflow"])
    return frame.assign(time=np.cumsum(pauses))


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    (folder / "two.stx").write_text(TWO_TANKS)
    learned = stethos.learn([folder / "two.stx", two_tanks(0, 2000)], folder / "d.stx")
    return Detector.from_file(learned.path)


def named(detector, **fault):
    incidents = stethos.diagnose(detector, two_tanks(1, 1000, **fault)).incidents
    return [(incident.fault, incident.size and round(incident.size, 1)) for incident in incidents]


def test_jittered_rows_and_faults_that_differ_only_over_time(two):
    assert named(two) == []
    assert named(two, clog=0.3) == [("clog", 0.3)]
    assert named(two, offset=0.3) == [("level1_offset", 0.3)]


def test_a_stored_detector_of_format_1_keeps_its_diagnosis():
    stored = Path(__file__).parents[1] / "stored" / "equations-v1.stx"
    assert stethos.diagnose(stored, two_tanks(1, 1000)).exit_status == 0
    assert named(stored, clog=0.3) == [("clog", 0.3)]


def test_an_offset_that_nearly_cancels_a_root_is_no_clog_and_has_no_wrong_size(two):
    ((fault, size),) = named(two, offset=-1)
    assert fault in (None, "level1_offset")
    assert size in (None, pytest.approx(-1, rel=0.2))


@pytest.mark.parametrize("offset", [-1, -0.5, 0.3])
def test_at_one_operating_point_an_offset_and_a_clog_share_the_weight(two, offset):
    findings = stethos.diagnose(two, two_tanks(1, 1000, offset=offset, is_steady=True))
    weights = {name: c.weight for c in findings.candidates for name in c.faults}
    assert weights["clog"] == weights["level1_offset"] > 0.4
    assert findings.incidents[0].fault is None


def test_a_steady_log_is_not_learned_from(write):
    with pytest.raises(NoEvidenceError, match="too steady to determine area"):
        stethos.learn([write("two.stx", TWO_TANKS), two_tanks(0, 2000, is_steady=True)])


def test_a_log_that_ends_before_the_filters_fill_is_no_all_clear(two):
    findings = stethos.diagnose(two, two_tanks(1, 400, clog=0.3)[-5:])
    assert findings.exit_status == 3
    assert "too few" in findings.not_decided[0]


def test_a_frozen_logger_is_no_all_clear(two):
    frame = pd.DataFrame({"time": range(600), "pump": 0.7, "level1": 3.781, "level2": 2.42})
    assert stethos.diagnose(two, frame.assign(outflow=0.7)).exit_status == 3


@pytest.mark.parametrize("command", ["monitor", "diagnose"])
@pytest.mark.parametrize("rows", [slice(5), slice(0, None, 2), slice(0, None, 5)])
def test_a_short_or_slow_log_is_not_decided(learned, command, rows):
    assert getattr(stethos, command)(learned.path, motor(1)).exit_status == 0
    assert getattr(stethos, command)(learned.path, motor(1)[rows]).exit_status == 3


def test_rows_slower_than_the_rate_are_not_learned_from(two, write):
    slow = two_tanks(1, 1000)[::3]
    assert stethos.diagnose(two, slow).exit_status == 3
    with pytest.raises(InputError, match="RATE that is no faster"):
        stethos.learn([write("two.stx", TWO_TANKS), slow])


@pytest.mark.parametrize("rows", [30, 1000])
def test_a_logger_that_freezes_in_a_transient_names_no_fault(learned, rows):
    frame = motor(1)
    frame.iloc[605 : 605 + rows, 1:] = frame.iloc[605, 1:].to_numpy()
    findings = stethos.diagnose(learned.path, frame)
    assert [incident.fault for incident in findings.incidents] == [None]
    assert list(findings.candidates[0].faults) == ["unknown"]


BATTERY = """
RATE 1Hz;
INPUT current, voltage: float timeout 10s;
UNKNOWN soc, v1, v2;
PARAMETER Q := 4000; R0 := 0.02; R1 := 0.05; C1 := 200; R2 := 0.02; C2 := 8000;
FAULT resistance;
EQUATION
  Q * der(soc) == -current;
  C1 * der(v1) == current - v1 / R1;
  C2 * der(v2) == current - v2 / R2;
  voltage == 3.2 + 0.9 * soc - R0 * (1 + resistance) * current - v1 - v2;
"""


def battery(seed, lost, resistance=0.0):
    """It does not start at rest. The current jumps every 60 rows, and faults begin at row 1,000."""
    draw = np.random.default_rng(seed)
    current, time = np.repeat(draw.uniform(-4, 4, 50), 60), np.arange(3000)
    voltage = 3.7 - 0.9 * (np.cumsum(current) - current) / 9000
    voltage -= 0.05 * (1 + resistance * (time >= 1000)) * current
    for ohms, kept in [(0.02, np.exp(-1 / 10)), (0.04, np.exp(-1 / 120))]:
        voltage -= lfilter([0, ohms * (1 - kept)], [1, -kept], current) + 0.03 * kept**time
    voltage = np.round(voltage + draw.normal(0, 0.0005, 3000), 3)
    return pd.DataFrame({"time": time, "current": current, "voltage": voltage}).drop(lost)


def test_states_that_show_only_in_a_sum_and_rows_that_are_lost_at_a_jump(write, tmp_path):
    learned = stethos.learn([write("b.stx", BATTERY), battery(0, [100, 1000])], tmp_path / "d.stx")
    true = {"Q": 9000, "R0": 0.05, "R1": 0.02, "C1": 500, "R2": 0.04, "C2": 3000}
    assert learned.facts["parameters"] == pytest.approx(true, rel=0.1)
    assert stethos.diagnose(learned.path, battery(1, range(300, 3000, 300))).exit_status == 0
    incident = stethos.diagnose(learned.path, battery(1, [], resistance=0.5)).incidents[0]
    assert (incident.fault, incident.size) == ("resistance", pytest.approx(0.5, rel=0.1))


def test_states_that_cannot_be_eliminated_are_named(write):
    text = BATTERY.replace("0.9 * soc", "exp(soc) * soc")
    with pytest.raises(InputError, match=r"cannot be solved|measure a state") as error:
        stethos.learn([write("b.stx", text), battery(0, [])])
    assert error.value.location.line


@pytest.mark.parametrize("gain", [-0.4, 0.2])
def test_a_size_does_not_rest_on_the_one_residual_that_is_off(write, tmp_path, gain):
    def run(gain):
        draw = np.random.default_rng(0)
        flow = 2 + np.sin(np.arange(2000) / 50)
        frame = pd.DataFrame({x: flow + draw.normal(0, 0.03, 2000) for x in "abc"})
        # The last sensor is drawn along by the fault, which the equations do not say.
        return frame.assign(time=frame.index, y=flow * (1 + gain), c=frame.c * (1 + gain / 10))

    text = """INPUT a, b, c, y: float; UNKNOWN q; FAULT gain, fa, fb, fc; EQUATION
        a == q + fa; b == q + fb; c == q + fc; y == q * (1 + gain);"""
    learned = stethos.learn([write("e.stx", text), run(0)], tmp_path / "d.stx")
    (incident,) = stethos.diagnose(learned.path, run(gain)).incidents
    assert (incident.fault, incident.size) == ("gain", pytest.approx(gain, rel=0.02))


def test_cases_and_timeouts_are_simulated(write, tmp_path):
    text = """RATE 1Hz; INPUT u, y: float timeout 5s; SIMULATE u := {-1, 1}; y := 0;
        EQUATION u >= 0 -> y == 2 * u;"""
    with pytest.raises(InputError, match="the other cases"):
        stethos.simulate(write("e.stx", text), tmp_path / "a", count=1)
    runs = stethos.simulate(write("e.stx", text + "u < 0 -> y == u;"), tmp_path / "b", count=1)
    frame = pd.read_csv(next(iter(runs.telemetry)))
    assert frame.u.min() < 0 < frame.u.max()
    assert frame.y.tolist() == pytest.approx(np.maximum(frame.u, 2 * frame.u).tolist(), abs=1e-4)


def test_an_empty_cell_cuts_a_derivative_off_without_an_alarm(write, tmp_path):
    learned = stethos.learn([write("b.stx", BATTERY), battery(0, [])], tmp_path / "d.stx")
    frame = battery(1, [])
    frame.loc[[301, 1000, 1501, 2222], "voltage"] = np.nan
    assert not stethos.diagnose(learned.path, frame).incidents


def test_balances_without_a_derivative_take_slower_and_faster_rows(write, tmp_path):
    text = """RATE 1Hz; INPUT x, y: float; PARAMETER k := 1; FAULT gain; DEFINE smoothing := 20s;
        EQUATION y == k * (1 + gain) * x;"""

    def run(seconds, gain=0.0):
        time = np.arange(0, 2000, seconds)
        x = 2 + np.sin(time / 30)
        noise = np.random.default_rng(0).normal(0, 0.01, len(x))
        return pd.DataFrame({"time": time, "x": x, "y": 2 * (1 + gain) * x + noise})

    detector = stethos.learn([write("e.stx", text), run(1)], tmp_path / "d.stx").path
    for seconds in (0.25, 2):
        assert stethos.diagnose(detector, run(seconds)).exit_status == 0
        assert stethos.diagnose(detector, run(seconds, 0.1)).incidents[0].fault == "gain"
    assert stethos.diagnose(detector, run(10)).exit_status == 3
    patient = stethos.learn(
        [write("p.stx", text.replace("20s", "90s")), run(1)], tmp_path / "q.stx"
    )
    assert stethos.diagnose(patient.path, run(6)).exit_status == 0
    assert stethos.diagnose(patient.path, run(15)).exit_status == 3


@pytest.mark.parametrize(("kept", "among"), [(7, 10), (15, 20), (38, 40), (9, 10)])
def test_gaps_that_health_did_not_have_give_no_alarm_and_hide_no_fault(learned, kept, among):
    rows = np.arange(1500) % among < kept
    assert not stethos.diagnose(learned.path, motor(1)[rows]).incidents
    assert stethos.diagnose(learned.path, motor(1, winding=0.1)[rows]).exit_status != 0


def test_a_row_that_is_lost_at_each_jump_gives_no_alarm(learned):
    assert stethos.diagnose(learned.path, motor(1).drop(range(150, 1500, 150))).exit_status == 0


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_stuck_sensor_is_no_physical_fault(write, tmp_path, noise):
    draw = np.random.default_rng(0)
    inflow = 2 + np.sin(np.arange(2000) / 40)
    frame = pd.DataFrame({x: inflow + draw.normal(0, 0.01, 2000) for x in "ab"})
    frame["time"] = frame.index
    equations = write("e.stx", "INPUT a, b: float; FAULT leak; EQUATION b == a - leak;")
    detector = stethos.learn([equations, frame], tmp_path / "d.stx").path
    frame.loc[600:, "b"] = draw.normal(2 if noise else 0.9, noise, 1400)
    assert [incident.fault for incident in stethos.diagnose(detector, frame).incidents] == [None]


def test_a_small_error_beyond_the_commands_that_were_learned_is_not_decided(write, tmp_path):
    def run(most, gain=0.0):
        draw = np.random.default_rng(0)
        u = np.repeat(draw.uniform(-most, most, 40), 50)
        y = 2 * (1 + gain) * u + 0.001 * u**3 + draw.normal(0, 0.01, 2000)
        return pd.DataFrame({"time": range(2000), "u": u, "y": y})

    text = "INPUT u, y: float; PARAMETER k := 1; FAULT gain; EQUATION y == k * (1 + gain) * u;"
    detector = stethos.learn([write("e.stx", text), run(1)], tmp_path / "d.stx").path
    findings = stethos.diagnose(detector, run(3))
    assert findings.exit_status == 3
    assert "left what was learned" in findings.not_decided[0]
    assert stethos.diagnose(detector, run(3, 0.1)).incidents[0].fault == "gain"


def test_a_second_fit_that_is_as_good_is_named(write):
    text = """INPUT u, y: float; UNKNOWN x; PARAMETER a := 4; b := 6;
        EQUATION a * der(x) == u - x; b * der(y) == x - y;"""
    draw = np.random.default_rng(0)
    y = u = np.repeat(draw.uniform(0, 1, 30), 50)
    for kept in np.exp([-1 / 4, -1 / 12]):
        y = lfilter([0, 1 - kept], [1, -kept], y)
    frame = pd.DataFrame({"time": range(1500), "u": u, "y": y + draw.normal(0, 0.001, 1500)})
    assert stethos.learn([write("e.stx", text), frame]).facts["undetermined"] == ["a", "b"]


def test_a_row_before_a_pause_does_not_stand_for_all_of_it(write, tmp_path):
    text = """RATE 1Hz; INPUT x, y: float timeout 100s; FAULT offset; DEFINE smoothing := 200s;
        EQUATION y == x + offset;"""
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"time": range(6000), "x": draw.normal(size=6000), "y": 0.0})
    detector = stethos.learn([write("e.stx", text), frame], tmp_path / "d.stx").path
    assert stethos.diagnose(detector, frame[frame.time % 60 < 20]).exit_status == 3
    bursts = frame[frame.time % 60 < 40].assign(x=lambda f: f.x.where(f.time % 60 != 39, 2.0))
    assert stethos.diagnose(detector, bursts).exit_status == 0
    assert stethos.diagnose(detector, bursts.assign(y=1.0)).incidents[0].fault == "offset"
