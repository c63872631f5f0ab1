"""From rows to steps by every road, and the ledger of what was not seen."""

import json
import math
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from stethos import InputError, Monitor, Trace
from stethos.monitor.live import Live
from stethos.trace import Request, open_log
from stethos.trace.steps.sampler import Sampler
from tests.trace.roads import piped

LIMIT = "RATE 10Hz; INPUT x: float; SPEC low: x <= 100;"


def table(times, **signals):
    rows = zip(times, *signals.values(), strict=True)
    lines = [",".join("" if cell is None else str(cell) for cell in row) for row in rows]
    return "\n".join([",".join(["time", *signals]), *lines]) + "\n"


def followed(monitor, text, lines_at_once=None):
    log = piped(text, monitor.columns, lines_at_once)
    live = Live(monitor.program, monitor.blocks, log, "open", silence=5)
    warnings = [news for news in live if isinstance(news, str)]
    return live.totals, warnings


def essence(totals):
    return [(o.status, o.counts, o.violations, o.times, o.unseen) for o in totals.values()]


def by_file_and_pipe(write, specification, text):
    """The file's result, which the pipe's must equal."""
    monitor = Monitor.from_text(specification)
    result = monitor.run(write("log.csv", text))
    for lines_at_once in (1, None):
        assert essence(followed(monitor, text, lines_at_once)[0]) == essence(result)
    return result


def messy_times(rng, rate):
    jitter = rng.choice([0, 0.02, 0.2, 0.45])
    ticks = [i + rng.uniform(-jitter, jitter) for i in range(rng.randint(20, 90))]
    ticks += rng.choices(ticks, k=rng.choice([0, 5]))
    gap = rng.uniform(0, len(ticks))
    return sorted(round((tick + 30 * (tick > gap)) / rate + 7, 3) for tick in ticks)


@pytest.mark.parametrize("seed", range(40))
def test_every_road_agrees_and_none_misses_the_spike(seed, write):
    rng = random.Random(seed)
    times = messy_times(rng, rng.choice([1, 3, 10, 10, 30, 100]))
    x = [rng.randint(0, 9) for _ in times]
    x[rng.choice([0, -1, rng.randrange(len(x))])] = 500
    y = [rng.choice([None, 0, 1]) for _ in times]
    specification = """RATE 10Hz; INPUT x: float; y: bool; SPEC
        low: x <= 100; window: H[0,3] x <= 100; answered: x > 7 -> F[0,4] y;
        kept: y U[0,6] x > 5; smooth: mean(x, 3 steps) < 7 || abs(rate(x)) < 30;"""
    result = by_file_and_pipe(write, specification, table(times, x=x, y=y))
    monitor = Monitor.from_text(specification)
    frame = pd.DataFrame({"time": times, "x": x, "y": pd.array(y, "Int64")})
    assert essence(monitor.run(frame, chunk_steps=5)) == essence(result)
    rows = ({"time": t, "x": a, "y": b} for t, a, b in zip(times, x, y, strict=True))
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    assert essence(followed(monitor, lines, 7)[0]) == essence(result)
    assert result["low"].counts.false >= 1
    assert result["window"].status == "fail"
    assert result.worst["low"].value == 500
    assert result.coverage.signals["x"].judged == len(times)


@pytest.mark.parametrize("seed", range(30))
def test_each_sample_is_a_moment_of_its_step_and_the_latest_ends_it(seed):
    rng = random.Random(seed)
    stamps = {name: sorted(rng.choices(range(100), k=rng.randint(1, 40))) for name in "ab"}
    whole = Trace.merge({k: (np.array(v) / 100, np.arange(len(v))) for k, v in stamps.items()})
    every = rng.choice([1, 3, 20])
    cut = rng.randint(0, len(whole))
    log = open_log(whole)
    log.read = lambda *_, **__: (whole.between(0, cut), whole.between(cut, len(whole)))
    requests = [Request(name, i, "float") for i, name in enumerate("ab")]
    chunks = list(Sampler(log, requests, Fraction(every, 100), chunk_steps=7))
    start, end = min(map(min, stamps.values())), max(map(max, stamps.values()))
    for name, own in stamps.items():
        seen = np.concatenate([chunk.signals[name] for chunk in chunks])
        assert set(seen[~np.isnan(seen)]) == set(range(len(own)))
        grid = range(start, end + every, every)
        latest = [max((i for i, t in enumerate(own) if t <= at), default=math.nan) for at in grid]
        ends = np.concatenate([chunk.signals[name][chunk.ends] for chunk in chunks])
        is_stale = np.isnan(ends) & ~np.isnan(latest)
        np.testing.assert_array_equal(ends[~is_stale], np.array(latest)[~is_stale])
        ages = np.array(grid)[is_stale] - np.array(own)[np.array(latest)[is_stale].astype(int)]
        assert (ages > 2 * every).all()


@pytest.mark.parametrize("jitter", [0.001, 0.01, 0.02])
def test_stamps_that_jitter_go_to_their_own_step(jitter, write):
    rng = random.Random(1)
    times = [0, *(round(i / 10 + rng.uniform(-jitter, jitter), 4) for i in range(1, 60))]
    x = [500 if i in (1, 33, 59) else 1 for i in range(60)]
    result = by_file_and_pipe(write, LIMIT, table(times, x=x))
    assert result["low"].violations == [(1, 1), (33, 33), (59, 59)]
    assert result.coverage.shared_steps == 0


def test_after_a_lost_row_a_little_more_jitter_shifts_no_step(write):
    rows = [row for row in range(60) if row != 30]
    times = [round(row / 10 + (0.012 if row == 31 else 0.01 * (row % 2)), 4) for row in rows]
    x = [500 if row in (31, 35) else 1 for row in rows]
    result = by_file_and_pipe(write, LIMIT, table(times, x=x))
    assert result["low"].violations == [(31, 31), (35, 35)]


def test_a_slower_log_is_held_and_never_read_early(write):
    result = by_file_and_pipe(write, LIMIT, table([0, 0.31, 0.62, 0.93], x=[1, 500, 1, 1]))
    assert result["low"].violations == [(4, 6)]


def test_a_clock_that_restarts_goes_on(write):
    text = table([50, 50.1, 50.2, 0, 0.1, 0.2], x=[1, 1, 1, 1, 500, 1])
    result = by_file_and_pipe(write, LIMIT, text)
    assert result["low"].times == [(50.5, 50.5)]
    assert result["low"].counts.unknown == 1  # the time across the restart
    assert "the clock restarts from 50.2 s to 0 s" in result.coverage.summary()


def test_a_clock_that_is_set_goes_on(write):
    text = table([1, 1.1, 1.7e9, 1.7e9 + 0.1], x=[1, 1, 1, 500])
    assert by_file_and_pipe(write, LIMIT, text)["low"].violations == [(4, 4)]


FILL_VALUES = [2.0**64, 9.96921e36, -3.4028235e38, 1e300]
RECOVERS = "INPUT x: float; SPEC recovers: x > 100 -> F[0, 2] x < 100;"
STAYS_HIGH = [1, 1, 1, 1, 1, 500, 500, 500, 1]


def with_fill_values(fill, rows):
    return table([fill if i in rows else 1 + i / 10 for i in range(9)], x=STAYS_HIGH)


@pytest.mark.parametrize("fill", [*FILL_VALUES, 2.0**64 / 1e6])
@pytest.mark.parametrize("rows", [(0,), (0, 1), (2,), (2, 3), (8,)])
def test_a_stamp_that_is_a_fill_value_stops_a_file(fill, rows, write):
    monitor = Monitor.from_text(f"RATE 10Hz; {RECOVERS}")
    with pytest.raises(InputError, match=rf"log.csv:{rows[0] + 2}: .*fill value"):
        monitor.run(write("log.csv", with_fill_values(fill, rows)))


@pytest.mark.parametrize("fill", [1e18, 2.0**64, 9.96921e36])
@pytest.mark.parametrize("rows", [(0,), (0, 1), (2,), (2, 3)])
def test_no_time_is_counted_on_from_a_fill_value_without_a_rate(fill, rows, write):
    with pytest.raises(InputError, match="is an outlier"):
        Monitor.from_text(RECOVERS).run(write("log.csv", with_fill_values(fill, rows)))


@pytest.mark.parametrize("fill", FILL_VALUES)
@pytest.mark.parametrize("rate", ["RATE 10Hz;", ""])
def test_a_pipe_keeps_its_steps_through_fill_values(fill, rate):
    totals, _ = followed(Monitor.from_text(rate + RECOVERS), with_fill_values(fill, (2, 3)), 1)
    assert totals["recovers"].violations == [(5, 5)]
    assert "fill value" in totals.coverage.summary()


@pytest.mark.parametrize("rate", ["RATE 10Hz;", ""])
def test_a_pipe_that_opens_with_a_fill_value_is_refused(rate):
    with pytest.raises(InputError, match="fill value"):
        followed(Monitor.from_text(rate + RECOVERS), with_fill_values(9.96921e36, (0,)), 1)


def test_without_a_rate_every_stamp_may_be_huge(write):
    text = table([2e19 + i * 1e6 for i in range(9)], x=STAYS_HIGH)
    result = Monitor.from_text(RECOVERS).run(write("log.csv", text))
    assert result["recovers"].violations == [(5, 5)]


@pytest.mark.parametrize("seed", range(4))
def test_no_odd_stamps_hide_a_spike_in_a_pipe(seed):
    rng = random.Random(seed)
    monitor = Monitor.from_text(LIMIT)
    for _ in range(10):
        times = [i / 10 for i in range(12)]
        for at in rng.sample(range(1, 11), 3):
            times[at] = rng.choice([*FILL_VALUES, 0, 1.7e9, 9e11])
            times[at + 1] = rng.choice(times[at : at + 2])
        x = [1] * len(times)
        x[rng.randrange(len(x))] = 500
        totals, _ = followed(monitor, table(times, x=x), rng.choice([1, None]))
        assert totals["low"].status == "fail", times


def test_times_after_midnight_are_as_round_as_their_stamps(write):
    text = table([86399.8, 86399.9, 0.1, 0.2], x=[1, 1, 1, 500])
    result = Monitor.from_text("INPUT x: float; SPEC low: x < 100;").run(write("log.csv", text))
    assert result["low"].times == [(86400.2, 86400.2)]


def test_seconds_of_the_day_pass_midnight(write):
    result = by_file_and_pipe(write, LIMIT, table([86399.8, 86399.9, 0, 0.1], x=[1, 1, 1, 500]))
    assert result["low"].violations == [(3, 3)]
    assert result.coverage.complete


@pytest.mark.parametrize("stray", [0.05, 9000])
def test_a_stray_stamp_stops_a_file_and_is_still_judged_live(stray, write):
    text = table([0, 0.1, 0.2, stray, 0.4, 0.5], x=[1, 1, 1, 500, 1, 1])
    monitor = Monitor.from_text(LIMIT)
    with pytest.raises(InputError, match=r"log.csv:5: .*backwards"):
        monitor.run(write("log.csv", text))
    totals, _ = followed(monitor, text, 1)
    assert totals["low"].status == "fail"
    assert totals.steps == 6
    assert "judged with the one before" in totals.coverage.summary()


def test_a_gap_is_named_and_is_not_decided(write, cli):
    times = [i / 10 for i in range(100) if not 30 < i < 70]
    files = write("s.stx", LIMIT), write("log.csv", table(times, x=[1] * len(times)))
    ran = cli("monitor", *files)
    assert ran.status == 3
    assert "Not seen: the log has no rows from 3 s to 7 s" in ran.out
    strict = cli("monitor", *files, "--strict", "--json")
    assert strict.status == 1
    assert strict.json["coverage"]["gaps"][0]["spans"] == [[3, 7]]


@pytest.mark.parametrize("rate", ["RATE 10Hz;", ""])
def test_a_silent_sensor_costs_only_its_requirements(rate, write):
    text = table([i / 10 for i in range(400)], x=[1] * 250 + [None] * 150, y=[1] * 400)
    monitor = Monitor.from_text(f"{rate} INPUT x, y: float; SPEC a: x < 5; b: y < 5;")
    for totals in monitor.run(write("log.csv", text)), followed(monitor, text, 30)[0]:
        assert totals["a"].unseen == ["x is silent from 24.9 s to the end"]
        assert totals["b"].is_plain_pass


def test_a_command_that_comes_now_and_then_is_not_silent(write):
    commands = [1 if i in (0, 3, 40, 42, 90, 160) else None for i in range(400)]
    text = table([i / 10 for i in range(400)], x=commands)
    assert by_file_and_pipe(write, LIMIT, text).passed(strict=True)


def test_a_bad_cell_on_a_pipe_is_no_pass():
    monitor = Monitor.from_text("RATE 1Hz; INPUT x, y: float; SPEC a: known(x) -> x < 5; b: y < 5;")
    totals, warnings = followed(monitor, "time,x,y\n0,1,1\n1,7 V,1\n2,1,1\n")
    assert [outcome.status for outcome in totals.values()] == ["undecided", "pass"]
    assert totals.coverage.signals["x"].left_out == 1
    assert "line 3" in warnings[0]


def test_a_default_is_for_a_missing_column_and_not_an_empty_one(write):
    specification = 'RATE 1Hz; INPUT x: float from "bus" or 28; SPEC x > 20;'
    assert by_file_and_pipe(write, specification, "time,bus\n0,\n1,\n")[0].status == "undecided"
    assert by_file_and_pipe(write, specification, "time,other\n0,1\n1,1\n")[0].status == "pass"


def test_messages_take_the_best_source_that_has_spoken():
    monitor = Monitor.from_text('INPUT x: float from "a" or "b" / 10 or 3; y: float; SPEC x < y;')
    lines = '{"y": 4}\n{"b": 50}\n{"a": 1}\n{"b": 90}\n'
    for lines_at_once in (1, 4):
        assert followed(monitor, lines, lines_at_once)[0][0].violations == [(1, 1)]


def test_an_event_that_never_came_is_named():
    monitor = Monitor.from_text('INPUT x: float; e: event from "alarm"; SPEC !e && x < 5;')
    assert followed(monitor, '{"x": 1, "alarms": 1}\n')[1] == ["no sample of 'alarm' ever came"]


def test_few_rows_that_become_many_steps_need_a_unit(write):
    text = table(range(0, 2_000_000, 100_000), x=[1] * 20)
    monitor = Monitor.from_text(LIMIT.replace("10Hz", "1Hz"))
    with pytest.raises(InputError, match="100,000 steps apart; state its unit with `time_unit`"):
        monitor.run(write("log.csv", text))


def test_numbers_declared_as_text_can_never_be_a_word():
    monitor = Monitor.from_text('INPUT mode: string; SPEC mode != "Hover";')
    with pytest.raises(InputError, match='can never be "Hover"'):
        monitor.run({"mode": [1, 2, 2]})
    assert monitor.run({"mode": ["1", "Land"]})[0].status == "pass"


def test_a_whole_number_is_the_same_text_with_a_point():
    monitor = Monitor.from_text('INPUT mode: string; SPEC mode != "3";')
    assert monitor.run({"mode": ["1.0", "3.0"]})[0].violations == [(1, 1)]


def test_a_clock_that_never_moves_is_no_plain_pass(write):
    text = table([7] * 30, p=[1] + [0] * 29, q=[0] * 29 + [1])
    result = by_file_and_pipe(write, "RATE 10Hz; INPUT p, q: bool; SPEC r: p -> F[0,2] q;", text)
    assert result["r"].unseen == ["the clock stands at 7 s, so 30 rows are one step"]


def test_a_clock_that_is_coarser_than_a_step_gets_a_warning(write):
    result = by_file_and_pipe(write, LIMIT, table([i // 10 for i in range(50)], x=[1] * 50))
    assert "50 rows have only 5 times" in result.warnings[0]


def test_an_instance_that_a_table_lacks_is_skipped_by_both_roads(write):
    specification = 'RATE 1Hz; INPUT v: float[2] from "b[*].v"; SPEC foreach(x: v) low: x < 5;'
    result = by_file_and_pipe(write, specification, "time,b[0].v\n0,1\n1,2\n")
    assert [outcome.status for outcome in result.values()] == ["pass", "skipped"]
