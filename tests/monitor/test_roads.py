"""One log by every road: a file, a frame, a pipe, `Stream.step` and the exported program."""

import json
import math
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from monitor import stamps
from monitor.definition import U
from monitor.test_r2u2 import expanded
from targets.test_c import SANITIZED, build, run

from stethos import Monitor
from stethos.monitor import Verdict
from stethos.monitor.live import Live
from tests.trace.roads import piped

INPUTS = "RATE 1Hz; INPUT p, q: bool; e, g: event;"
COLUMNS = ["p", "q", "e", "g", "x"]
NUMERIC = [
    "x < 90",
    "rate(x) < 40",
    "abs(x - mean(x, 3s)) < 45",
    "std(x, 2s) < 30 || p",
    "count(e, 4s) < 3",
    "median(x, 2s) + lowpass(x, 2s) < 130",
    "x - delay(x, 2s) < 60",
    "prev(0, x) < 95 && !rise(q)",
    "LAST -> integral(x) < 2000 && max(x, p) < 99",
    "abs(residual(x, 5, 5)) < 70",
    "age(x) < 4",
    "time_since(e) < 9",
    "p U[0,3] q",
    "p U[1,3] q",
    "p S[1,3] e",
    "H[1,1] x < 95",
    "O[1,2] F[0,2] e",
]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    monitor = Monitor.from_text("INPUT p: bool; SPEC p;")
    return build(tmp_path_factory.mktemp("c"), monitor, SANITIZED, "UNROLL=")


def random_times(rng, keeps_rate):
    """Hundredths of a second, with jitter or at another rate, and with repeats and a gap."""
    count = rng.randint(12, 60)
    if keeps_rate:
        jitter = rng.choice([0, 2, 20, 45])
        ticks = [0, *(100 * i + rng.randint(-jitter, jitter) for i in range(1, count))]
    else:
        mean = rng.choice([25, 40, 150, 230])
        strides = [mean + rng.choice([0, rng.randint(1 - mean, mean)]) for _ in range(count)]
        ticks = [0, 3, *(3 + np.cumsum(strides)).tolist()]
    ticks += rng.choices(ticks, k=rng.choice([0, 0, 3]))
    gap = rng.choice([math.inf, math.inf, rng.choice(ticks)])
    return sorted(Fraction(tick + 2000 * (tick > gap), 100) for tick in ticks)


def random_rows(rng, times):
    """Each row's time and cells. A sensor may be sparse, give NaN, or die."""
    deaths = {name: rng.choice([999, 999, 999, rng.randrange(len(times))]) for name in COLUMNS}
    shares = {name: rng.choice([1, 1, 0.6]) for name in COLUMNS}
    unknown = rng.choice([0, 0, 0.03])
    levels = {"p": 1, "q": 0}
    rows = []
    for at, time in enumerate(times):
        levels = {name: level ^ (rng.random() < 0.3) for name, level in levels.items()}
        cells = {**levels, "x": rng.randrange(100)}
        cells = {name: math.nan if rng.random() < unknown else own for name, own in cells.items()}
        cells = {
            name: own
            for name, own in cells.items()
            if not at or (at <= deaths[name] and rng.random() < shares[name])
        }
        cells |= {name: int(rng.random() < 0.2) for name in stamps.EVENTS}
        rows.append((time, cells))
    return rows


def as_csv(rows):
    lines = [[float(time), *(cells.get(name, "") for name in COLUMNS)] for time, cells in rows]
    return "".join(",".join(map(str, line)) + "\n" for line in [["time", *COLUMNS], *lines])


def letters(verdicts):
    return "".join("?" if own != own or own is None else "FT"[int(own)] for own in verdicts)


def collected(news, names):
    verdicts = {name: [] for name in names}
    for name, first, last, value in (own for own in news if isinstance(own, Verdict)):
        verdicts[name] += [value] * (last - first + 1)
    return [letters(own) for own in verdicts.values()]


def account(totals):
    return [(outcome.status, outcome.is_covered) for outcome in totals.values()]


@pytest.mark.parametrize("seed", range(60))
def test_every_road_gives_the_same_verdicts_and_status(seed, program, write):
    rng = random.Random(seed)
    times = random_times(rng, keeps_rate=seed % 2)
    if seed % 5 == 4:  # the clock restarts
        times += [time / 2 + 1 for time in times[:6]] if times[-1] > 9 else []
    rows = random_rows(rng, times)
    formulas = [stamps.text_of(stamps.random_formula(rng, 3)) for _ in range(8)] + NUMERIC
    rate = INPUTS if seed % 6 else INPUTS.removeprefix("RATE 1Hz;")
    formulas = formulas if seed % 6 else formulas[:9]
    monitor = Monitor.from_text(f"{rate} x: float; SPEC {'; '.join(formulas)};")
    text = as_csv(rows)
    result = monitor.run(write("log.csv", text))
    wanted = [letters(outcome.verdicts) for outcome in result.values()]

    samples = [{"time": float(time), **cells} for time, cells in rows]
    columns = {name: [own.get(name) for own in samples] for name in ["time", *COLUMNS]}
    frame = monitor.run(pd.DataFrame(columns, dtype=object).to_dict("list"), chunk_steps=5)
    assert [letters(outcome.verdicts) for outcome in frame.values()] == wanted
    assert account(frame) == account(result)

    json_lines = "".join(json.dumps(sample) + "\n" for sample in samples)
    for piped_text, lines_at_once in [(text, 1), (json_lines, 7)]:
        live = Live(monitor.program, {}, piped(piped_text, COLUMNS, lines_at_once), "open", 99)
        assert collected(live, result) == wanted
        assert account(live.totals) == account(result)

    if monitor.program.period:
        stream = monitor.stream(times_repeat=True)
        news = [verdict for sample in samples for verdict in stream.step(sample)]
        totals = stream.close()
        assert collected([*news, *stream.final_verdicts], result) == wanted
        assert account(totals) == account(result)

    monitor.save(image := write("s.stxi", b""))
    ran = run(program, image, text=text)
    found = expanded(ran.stdout)
    assert ["".join(found.get(i, [])) for i in range(len(wanted))] == [
        own.rstrip("?") for own in wanted
    ]
    assert ran.returncode == result.exit_status


@pytest.mark.parametrize("seed", range(60))
def test_no_verdict_contradicts_the_stamps(seed):
    rng = random.Random(seed)
    rows = random_rows(rng, sorted(set(random_times(rng, keeps_rate=False))))
    formulas = [stamps.random_formula(rng, rng.choice([1, 2])) for _ in range(30)]
    texts = "; ".join(map(stamps.text_of, formulas))
    columns = {name: [cells.get(name) for _, cells in rows] for name in COLUMNS}
    log = {"time": [float(time) for time, _ in rows], **columns}
    result = Monitor.from_text(f"{INPUTS} SPEC {texts};").run(log)

    moments = stamps.moments_of(rows)
    steps = np.array([math.ceil(time) for time, _ in moments])
    decided = possible = 0
    for formula, outcome in zip(formulas, result.values(), strict=True):
        by_moment = stamps.verdicts_at(formula, moments)
        wanted = np.minimum.reduceat(by_moment, np.searchsorted(steps, range(result.steps)))
        found = np.nan_to_num(2 * outcome.verdicts, nan=U)
        assert not np.flatnonzero((found != U) & (found != wanted)).tolist(), formula
        decided += (found != U).sum()
        possible += (wanted != U).sum()
    assert decided > 0.6 * possible


@pytest.mark.parametrize("seed", range(40))
def test_rows_that_keep_to_the_rate_are_steps_whatever_their_jitter(seed):
    rng = random.Random(seed)
    count = rng.randint(20, 200)
    jitter = rng.choice([0.05, 0.2, 0.35, 0.45])
    first_jitter = rng.choice([0, jitter])
    times = [i + rng.uniform(-jitter, jitter) * (i > 0) for i in range(count)]
    times[0] = rng.uniform(-first_jitter, first_jitter)
    log = {name: [rng.random() < 0.5 for _ in times] for name in COLUMNS}
    formulas = "; ".join(stamps.text_of(stamps.random_formula(rng, 3)) for _ in range(10))
    monitor = Monitor.from_text(f"{INPUTS} SPEC {formulas};")
    rough, even = (monitor.run(log | {"time": own}) for own in (times, list(range(count))))
    for name, outcome in rough.items():
        assert letters(outcome.verdicts) == letters(even[name].verdicts)
