"""Batch, streaming and the definition agree."""

import itertools
import random

import numpy as np
import pytest
from monitor import definition as d

from stethos import Monitor
from stethos.monitor import Counts

CODES = {False: d.F, None: d.U, True: d.T}


def batch_verdicts(result):
    return [np.nan_to_num(each.verdicts * 2, nan=d.U).tolist() for each in result.values()]


def streamed(monitor, trace, end):
    """All verdicts, the totals, and at each step the synchronous verdicts and decided lengths."""
    stream, columns = monitor.stream(), d.samples(trace)
    verdicts = {each.name: [] for each in monitor.program.requirements}
    glances, lengths = [], []

    def take(decided):
        for name, first, last, value in decided:
            assert first == len(verdicts[name]) <= last
            verdicts[name] += [CODES[value]] * (last - first + 1)

    for row in zip(*columns.values(), strict=True):
        take(stream.step(dict(zip(columns, row, strict=True))))
        glances.append(list(stream.now.values()))
        lengths.append([len(each) for each in verdicts.values()])
    totals = stream.close(end)
    take(stream.final_verdicts)
    return list(verdicts.values()), totals, glances, lengths


def check(monitor, formulas, trace, end, chunk_steps):
    expected = [d.evaluate(formula, trace, end) for formula in formulas]
    result = monitor.run(d.samples(trace), end, chunk_steps=chunk_steps)
    verdicts, totals, glances, lengths = streamed(monitor, trace, end)
    for i, (wanted, got) in enumerate(zip(expected, batch_verdicts(result), strict=True)):
        about = (d.text(formulas[i]), trace, end)
        assert got == wanted, about
        assert verdicts[i] == wanted, about
        assert totals[i].counts == result[i].counts == Counts(*map(wanted.count, (d.T, d.F, d.U)))
        assert (totals[i].status, totals[i].violations) == (result[i].status, result[i].violations)
        ahead = monitor.program.lookahead(monitor.program.outputs[i])
        for step, verdict in enumerate(wanted):
            assert CODES[glances[step][i]] in ((verdict, d.U) if ahead else (verdict,)), about
            assert step + 1 - ahead <= lengths[step][i] <= step + 1, about
    return result


@pytest.mark.parametrize("end", ["open", "finite"])
@pytest.mark.parametrize("op", d.UNARY + d.BINARY + d.CONNECTIVES)
def test_every_short_trace(op, end):
    windows = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 5)]
    names = "p" if op in d.UNARY else "pq"
    formulas = [(op, *names)] if op in d.CONNECTIVES else [(op, *names, w) for w in windows]
    monitor = Monitor.from_text(d.specification(formulas))
    for length in range(1, 6 if op in d.UNARY else 4):
        for values in itertools.product((d.F, d.U, d.T), repeat=length * len(names)):
            trace = {name: list(values[i :: len(names)]) for i, name in enumerate(names)}
            check(monitor, formulas, trace, end, chunk_steps=64)


@pytest.mark.parametrize("seed", range(60))
def test_random_formulas_with_short_windows(seed):
    rng = random.Random(seed)
    formulas = [d.random_formula(rng, 4, range(6)) for _ in range(10)]
    monitor = Monitor.from_text(d.specification(formulas))
    for end in ("open", "finite"):
        trace = d.random_trace(rng, rng.randint(1, 70), rng.choice([0, 0.3]))
        check(monitor, formulas, trace, end, rng.choice([3, 7, 64]))


@pytest.mark.parametrize("seed", range(30))
def test_random_formulas_across_words_and_chunks(seed):
    rng = random.Random(seed)
    bounds = [1, 2, 31, 32, 62, 63, 64, 65, 127, 128, 130]
    formulas = [d.random_formula(rng, 3, bounds) for _ in range(5)]
    monitor = Monitor.from_text(d.specification(formulas))
    trace = d.random_trace(rng, rng.choice([128, 257, 320, 400]), rng.choice([0, 0.1]))
    check(monitor, formulas, trace, rng.choice(["open", "finite"]), rng.choice([50, 64, 129, 999]))


@pytest.mark.parametrize("seed", range(20))
def test_queues_hold_the_worst_trace(seed):
    """One operand flips on every step while the other keeps its reader waiting."""
    rng = random.Random(seed)
    formulas = [d.random_formula(rng, 3, range(12)) for _ in range(10)]
    trace = {
        "p": [d.T, d.F, d.U] * 20,
        "q": ([d.F] * rng.randint(5, 25) + [d.T]) * 10,
        "r": [d.T] * 60,
    }
    trace["q"] = trace["q"][:60]
    for formula in formulas:
        check(Monitor.from_text(d.specification([formula])), [formula], trace, "open", 64)


@pytest.mark.parametrize("op", d.UNARY + d.BINARY)
def test_a_verdict_comes_as_soon_as_it_and_those_before_are_decided(op):
    rng = random.Random(op)
    formula = (op, *("p" if op in d.UNARY else "pq"), (rng.randint(0, 2), 5))
    formulas = [formula, ("->", "r", formula)]
    monitor = Monitor.from_text(d.specification(formulas[:1] if op == "until" else formulas))
    for _ in range(10):
        trace = d.random_trace(rng, 25, unknown=0)
        for step, lengths in enumerate(streamed(monitor, trace, "open")[3]):
            prefix = {name: values[: step + 1] for name, values in trace.items()}
            for each, length in zip(formulas, lengths, strict=False):
                assert length == [*d.evaluate(each, prefix, "open"), d.U].index(d.U)


@pytest.mark.parametrize("end", ["open", "finite"])
@pytest.mark.parametrize("op", d.UNARY + d.BINARY)
def test_no_interval_means_the_whole_log(op, end):
    trace = d.random_trace(random.Random(op), 200, 0.05)
    names = "p" if op in d.UNARY else "pq"
    written = f"{op} p" if op in d.UNARY else f"p {op} q"
    result = Monitor.from_text(f"INPUT p, q: bool; SPEC true && ({written});").run(
        d.samples(trace), end, chunk_steps=70
    )
    assert batch_verdicts(result) == [d.evaluate((op, *names, (0, 200)), trace, end)]


@pytest.mark.parametrize("seed", range(25))
def test_each_cause_is_true_of_the_trace(seed):
    rng = random.Random(seed)
    formulas = [d.random_formula(rng, 3, range(8)) for _ in range(6)]
    trace, end = d.random_trace(rng, 150, 0.1), rng.choice(["open", "finite"])
    result = Monitor.from_text(d.specification(formulas)).run(d.samples(trace), end, chunk_steps=16)
    for name, violations in result.explain(4).items():
        assert [each[:2] for each in violations] == result[name].violations[:4]
        for cause in (cause for each in violations for cause in each.causes):
            alone = Monitor.from_text(f"INPUT p, q, r: bool; SPEC {cause.formula};")
            verdicts = alone.run(d.samples(trace), end)[0].verdicts
            assert (verdicts[cause.first : cause.last + 1] == cause.holds).all()
            assert all(CODES[value] == trace[k][cause.last] for k, value in cause.values.items())


def test_numbers_are_the_same_in_chunks_and_in_a_stream():
    rng = np.random.default_rng(0)
    x, k = rng.normal(size=300), rng.integers(-9, 9, 300)
    x[rng.integers(0, 300, 20)] = np.nan
    monitor = Monitor.from_text(
        "INPUT x: float; k: int; SPEC x - prev(0, x) > 0.5; k / 2 * 2 == k; (k & 3) + TAU % 3 >= 3;"
        "sqrt(abs(x)) <= x pow 2;"
    )
    rise = np.diff(x, prepend=0)
    expected = [
        np.where(np.isnan(rise), np.nan, rise > 0.5),
        k % 2 == 0,
        (k & 3) + np.arange(300) % 3 >= 3,
        np.where(np.isnan(x), np.nan, np.sqrt(abs(x)) <= x**2),
    ]
    result, stream = monitor.run({"x": x, "k": k}, chunk_steps=70), monitor.stream()
    stepped = [[v.value for v in stream.step({"x": a, "k": b})] for a, b in zip(x, k, strict=True)]
    for i, wanted in enumerate(expected):
        np.testing.assert_array_equal(result[i].verdicts, wanted)
        np.testing.assert_array_equal(np.array(stepped, float)[:, i], wanted)
