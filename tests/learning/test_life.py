"""Remaining life, on made-up pumps that wear in two operating modes."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from targets.cases import Case, check_printed, needs

import stethos
from stethos import InputError, Monitor, ReadOptions

NAMES = ("remaining", "remaining_low", "remaining_high")
BY_CYCLE = {"to_failure": True, "reading": ReadOptions(time="cycle")}


def pump(seed, wears=True):
    generator = np.random.default_rng(seed)
    life = generator.integers(100, 260)
    wear = wears * 8 * np.exp((np.arange(life) - life) / 35)
    is_loaded = generator.random(life) < 0.5
    noise = generator.normal(size=(4, life)) + generator.normal(size=(4, 1))
    signals = {
        "heat": 300 * is_loaded + wear,
        "flow": 90 * is_loaded - wear,
        "hum": 0.5 * wear,
        "spare": 0,
    }
    columns = {name: level + row for (name, level), row in zip(signals.items(), noise, strict=True)}
    return pd.DataFrame({"unit": seed, "cycle": 2 * np.arange(1, life + 1), **columns})


def fleet(seeds, wears=True):
    return pd.concat([pump(seed, wears) for seed in seeds], ignore_index=True)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    path = tmp_path_factory.mktemp("life") / "life.stx"
    return stethos.learn(fleet(range(60)), path, by="unit", horizon=100, **BY_CYCLE)


def test_it_finds_the_modes_and_the_signals_that_wear(learned):
    assert learned.counts == {"units": 60, "signals": 3, "modes": 2}
    assert set(learned.facts["used"]) == {"heat", "flow", "hum"}
    assert all(row["rmse"] < row["rmse_by_age"] for row in learned.facts["errors"])


def test_its_interval_holds_on_units_that_it_has_not_seen(learned):
    monitor = learned.product.monitor
    errors, inside = [], []
    for seed in range(100, 160):
        left = seed % 30 + 2
        estimate, low, high = map(monitor.run(pump(seed)[:-left]).measures.get, NAMES)
        errors.append(estimate - 2 * left)  # in the clock's unit
        inside.append(low <= 2 * left <= high)
    assert np.sqrt(np.mean(np.square(errors))) < 10  # where age alone errs by over 25
    assert 0.8 <= np.mean(inside) < 1


def test_a_young_unit_has_more_than_the_horizon(learned, cli, tmp_path):
    next(unit for unit in map(pump, range(100, 200)) if len(unit) > 240)[:40].to_csv(
        tmp_path / "u.csv"
    )
    ran = cli("monitor", learned.path, tmp_path / "u.csv", "--report", tmp_path / "r.html")
    assert "Remaining life: more than 100" in ran.out
    assert "The signals that drive it" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda unit: unit.assign(hum=unit.hum - 50 * (unit.index > 60)),
        lambda unit: unit.assign(hum=unit.hum.where(unit.index < 60, 0.5)),
        lambda unit: unit[70:],
        lambda unit: unit[::3],
        lambda unit: unit.assign(hum=unit.hum.where(unit.index < 60)),
    ],
)
def test_a_unit_that_is_unlike_the_others_is_not_decided(learned, spoil):
    result = learned.product.monitor.run(spoil(pump(101)))
    assert result.exit_status == 3
    assert result.to_json()["measures"]["remaining"] is None


def at_pace(unit, pace, since=0.0, first_seen=0.0, worn=0.85):
    """The unit's rows until it is so far worn, and the life that it then has left."""
    start, change = int(first_seen * len(unit)), int(max(since, first_seen) * len(unit))
    rows = np.append(np.arange(start, change), np.arange(change, len(unit), pace)).astype(int)
    seen = rows[rows < worn * len(unit)]
    return unit.iloc[seen].assign(cycle=2 * np.arange(1, len(seen) + 1)), 2 * len(rows[len(seen) :])


def count_right(monitor, units):
    """How many are not given too long a life, and how many lie in their interval."""
    answers = [(monitor.run(rows).measures, left) for rows, left in units]
    assert all(answer["remaining"] >= 0 for answer, _ in answers)  # which are all decided
    safe = [(answer, left) for answer, left in answers if answer["remaining_low"] <= left]
    return len(safe), sum(left <= answer["remaining_high"] for answer, left in safe)


@pytest.mark.parametrize(
    "way",
    [
        {"pace": 0.6},
        {"pace": 2},
        {"pace": 3},
        {"pace": 6},
        {"pace": 12},
        {"pace": 20, "worn": 0.9},
        {"pace": 3, "since": 0.5},
        {"pace": 1, "first_seen": 0.6},
    ],
)
def test_a_unit_that_wears_at_another_pace_gets_its_own_life(learned, way):
    units = [at_pace(pump(seed), **way) for seed in range(100, 130)]
    safe, inside = count_right(learned.product.monitor, units)
    assert safe >= 27
    assert inside >= 25


def test_a_requirement_trips_once_and_near_the_end(learned):
    monitor, trips = learned.product.monitor, []
    for unit in map(pump, range(100, 140)):
        is_low = monitor.definitions(unit, monitor.run(unit))["remaining_low"] <= 20
        left = (unit.cycle.iloc[-1] - unit.cycle).to_numpy()
        trips.append(left[np.diff(is_low.astype(int), prepend=0) == 1])
    assert sum(len(lefts) == 1 and 15 < lefts[0] <= 60 for lefts in trips) >= 32


def test_a_glitch_is_not_decided_and_trips_nothing(learned):
    monitor, unit = learned.product.monitor, pump(101)[:-60].copy()
    unit.loc[50, "heat"] += 20
    lows = monitor.definitions(unit, monitor.run(unit))["remaining_low"]
    assert np.flatnonzero(np.isnan(lows)).tolist() == [50, 51]
    assert np.nanmin(lows) > 30


def test_a_signal_that_is_still_until_it_wears_leaves_units_decided():
    def unit(seed):
        rows = pump(seed).drop(columns=["heat", "flow"])
        return rows.assign(ratio=1.3 + 0.01 * (rows.index >= len(rows) - 20 - seed % 20))

    units = pd.concat(map(unit, range(20)))
    monitor = stethos.learn(units, by="unit", horizon=100, **BY_CYCLE).product.monitor
    assert [monitor.run(unit(seed)).exit_status for seed in range(100, 105)] == [0] * 5
    assert count_right(monitor, [at_pace(unit(seed), 1) for seed in range(100, 110)])[1] >= 8


def test_the_estimate_for_a_fast_unit_is_near_the_truth(learned):
    units = [at_pace(pump(seed), 4) for seed in range(100, 115)]
    ratios = [learned.product.monitor.run(x).measures["remaining"] / left for x, left in units]
    assert 0.7 < np.median(ratios) < 1.4


def test_a_few_units_are_enough_to_read_the_pace():
    monitor = stethos.learn(fleet(range(8)), by="unit", **BY_CYCLE).product.monitor
    assert count_right(monitor, [at_pace(pump(seed), 3) for seed in range(100, 120)])[0] >= 18


@needs("make", "cc")
def test_a_requirement_on_it_gives_the_same_verdicts_in_c(learned, cli, tmp_path):
    spec = learned.path.replace("life.stx", "plan.stx")
    with open(spec, "w") as file:
        file.write('IMPORT "life.stx"; SPEC reserve: remaining_low > 40; mid: remaining > 80;')
    monitor, unit = Monitor.from_file(spec), pump(101)
    assert 20 < monitor.run(unit)["reserve"].counts.false < 50
    needed = cli("compile", spec, "--target", "c", "-o", tmp_path / "c", "--json").json
    assert needed["memory_bytes"] < 256 * 1024
    subprocess.run(["make", "-C", tmp_path / "c"], check=True, capture_output=True)
    case = Case(monitor, {s.name: unit[s.name].to_numpy() for s in monitor.program.inputs}, "open")
    ran = subprocess.run(
        tmp_path / "c" / "monitor", input=case.csv(), capture_output=True, text=True
    )
    check_printed(case, ran.stdout)


@pytest.mark.parametrize("hours_late", [0, 5])
def test_dated_rows_at_another_pace_give_the_same_life(hours_late):
    def dated(units):
        dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(units.cycle, "D")
        dates += pd.to_timedelta(units.cycle % 2 * hours_late, "h")
        return units.drop(columns="cycle").assign(date=dates)

    monitor = stethos.learn(dated(fleet(range(20))), to_failure=True, by="unit").product.monitor
    unit = dated(pump(101))[:-30]
    whole, thinned = (monitor.run(log).measures for log in (unit, unit[::-3][::-1]))
    assert whole["remaining_low"] < thinned["remaining"] < whole["remaining_high"]


def test_a_fleet_lists_the_least_life_first(learned, tmp_path):
    for name, left in (("a", 60), ("b", 5), ("c", 30)):
        pump(101)[:-left].to_csv(tmp_path / f"{name}.csv")
    listed = stethos.run_fleet(learned.product.monitor.run, [tmp_path])
    assert [flight.log[-5] for flight in listed.worst_first] == ["b", "c", "a"]


def test_signals_that_tell_nothing_leave_the_age():
    result = stethos.learn(fleet(range(8), wears=False), by="unit", **BY_CYCLE)
    assert "rests on age alone" in result.warnings[0]
    assert "few" in result.warnings[1]
    _, low, high = map(result.product.monitor.run(pump(100, False)[:90]).measures.get, NAMES)
    assert high - low > 200


def test_withdrawn_units_lengthen_the_guess_from_age():
    short = pd.concat([pump(seed, False)[:100] for seed in range(10)])
    long = pd.concat([pump(seed, False) for seed in range(10, 40)])
    guesses = []
    for withdrawn in (None, long):
        result = stethos.learn(short, by="unit", horizon=100, withdrawn=withdrawn, **BY_CYCLE)
        guesses.append(result.product.monitor.run(pump(100, False)[:90]).measures["remaining"])
    assert guesses[0] < 30 < 50 < guesses[1]


def test_a_failure_mode_of_a_quarter_of_the_units_is_learned():
    def unit(seed):
        worn, sound = pump(seed), pump(seed, wears=False)
        return sound.assign(spare=worn.hum * 2, hum=sound.spare) if seed % 4 == 0 else worn

    result = stethos.learn(pd.concat(map(unit, range(60))), by="unit", horizon=100, **BY_CYCLE)
    assert result.product.monitor.run(unit(100)[:-5]).measures["remaining"] < 30


def test_the_pace_is_read_in_the_rarer_way_of_failing_too():
    def unit(seed, sign):
        worn, sound = pump(seed), pump(seed, wears=False)
        return sound + sign * (worn - sound)

    units = pd.concat(unit(seed, 1 if seed % 3 else -1) for seed in range(45))
    monitor = stethos.learn(units, by="unit", horizon=100, **BY_CYCLE).product.monitor
    assert monitor.run(unit(101, -1)).exit_status == 0
    assert count_right(monitor, [at_pace(unit(seed, -1), 4) for seed in range(100, 120)])[0] >= 18


def test_a_rare_reading_is_as_familiar_in_the_first_row_as_in_a_later_one():
    def unit(seed, row):
        return pump(seed).assign(heat=lambda rows: rows.heat + 30 * (rows.index == row))

    units = pd.concat(unit(seed, 20 if seed % 5 == 0 else -1) for seed in range(20))
    monitor = stethos.learn(units, by="unit", horizon=100, **BY_CYCLE).product.monitor
    assert monitor.run(unit(101, 0))["familiar"].counts.unknown == 0


def test_bad_lives_are_named():
    with pytest.raises(InputError, match="unit 1 of the data is the only unit"):
        stethos.learn(pump(1), by="unit", **BY_CYCLE)
    with pytest.raises(InputError, match="the clock of unit 2 of the data does not run forwards"):
        stethos.learn(pd.concat([pump(1), pump(2)[::-1]]), by="unit", **BY_CYCLE)
    with pytest.raises(InputError, match="no column 'hum'"):
        stethos.learn([pump(1), pump(2).drop(columns="hum")], **BY_CYCLE)
    with pytest.raises(InputError, match="horizon"):
        stethos.learn(pump(1), horizon=5)


def trend(values, limit, window="50 steps", rate=""):
    fields = "; ".join(f"{name} := end.{name}" for name in ("remaining", "low", "high"))
    text = f"{rate} INPUT x: float; DEFINE end := time_to(x {limit}, {window}); {fields};"
    text += "SPEC low >= 0;"
    monitor, log = Monitor.from_text(text), {"x": values}
    defined = monitor.definitions(log, monitor.run(log))
    return defined["remaining"], defined["low"], defined["high"]


def test_a_straight_trend_reaches_its_limit_on_time():
    falling = 100 - np.arange(300) / 2
    remaining, low, high = trend(falling, "< 0")
    assert remaining[[60, 150, 250]].tolist() == pytest.approx([140, 50, 0])
    assert low[60] < 140 < high[60]
    assert trend(falling, "< 0", "5s", "RATE 10Hz;")[0][60] == pytest.approx(14)
    assert [ends[60] for ends in trend(falling, "> 200")] == [np.inf] * 3
    assert [ends[60] for ends in trend(falling, "< 200")] == [0] * 3


def test_a_trend_s_interval_holds_for_random_walks():
    generator = np.random.default_rng(0)
    inside = []
    for _ in range(30):
        walk = np.cumsum(0.2 + 0.4 * generator.normal(size=500))
        end = (walk > 40).argmax()
        _, low, high = trend(walk, "> 40")
        inside.append(low[end * 2 // 3] <= end - end * 2 // 3 <= high[end * 2 // 3])
    assert np.mean(inside) >= 0.8


def test_a_stored_specification_of_format_1_opens():
    monitor = Monitor.from_file(Path(__file__).parents[1] / "stored" / "life-v1.stx")
    assert monitor.run(pump(101)[:-20]).measures["remaining"] == pytest.approx(40, abs=12)
