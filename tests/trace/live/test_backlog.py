"""A pipe that brings many rows at once is read and judged by faster means, to the same result."""

import json
import random
import struct

import numpy as np
import pytest

from stethos import Monitor
from stethos.monitor.live import BACKLOG_STEPS, HealthChange, Live
from stethos.monitor.publishing import news_json, verdict_lines
from stethos.monitor.stream import Verdict
from stethos.runtime import _core
from stethos.trace import Request
from stethos.trace.live import pipe
from stethos.trace.tables import cells
from tests.trace.roads import contents, piped

ODD = ["", " ", "nan", "1e3", "-", ".", "-.5", "5.", "+2", "1_0", "0x1F", "1.2.3", " 7", "7 ", "é"]
NETWORK = """network n {}
variable part { type discrete [2] { ok, bad }; }
variable High { type discrete [2] { false, true }; }
probability (part) { table 0.6, 0.4; }
probability (High | part) { (ok) 0.9, 0.1; (bad) 0.1, 0.9; }"""
KINDS = {"x": "float", "k": "int", "p": "bool", "s": "string"}


def test_numbers_are_those_of_float():
    rng = random.Random(0)
    texts = [f"{rng.uniform(-1, 1) * 10 ** rng.randint(0, 16):.{i % 18}f}" for i in range(5000)]
    for text in [*texts, *ODD, "-0", "-0.0", "1e999", "-inf", "9" * 70, "1\0"]:
        number, is_numeric = np.empty((1, 1)), np.empty(1, bool)
        assert _core.read_numbers(f"{text}\n".encode(), b",", number, is_numeric)
        assert is_numeric[0] or text not in texts
        if is_numeric[0]:
            assert number.tobytes() == struct.pack("d", float(text)), text


@pytest.mark.parametrize(
    "text", [b"1,2\n3\n", b"1,2\n3,4,5\n", b"1,2\n", b"1,2\n3,4", b"1,2\n" * 3]
)
def test_lines_of_another_shape_are_not_plain(text):
    assert not _core.read_numbers(text, b",", np.empty((2, 2)), np.empty(2, bool))


def random_table(rng):
    separator = rng.choice([",", ";", "\t", ", "])
    names = rng.sample(["time", *KINDS], 5)
    lines = [separator.join(names)]
    for step in range(120):
        row = {"time": step / 10, "x": round(rng.gauss(0, 9), 2), "k": rng.randrange(5)}
        row |= {"p": rng.choice([0, 1]), "s": rng.choice(["go", "3"])}
        if step > 20 and rng.random() < 0.05:
            row[rng.choice(names)] = rng.choice([*ODD, "true", "2.5"])
        lines.append(separator.join(str(row[name]) for name in names))
        if step > 20 and rng.random() < 0.03:
            lines.append(rng.choice(["", lines[0], "# " + lines[-1], separator * 4, "1"]))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(40))
def test_plain_lines_read_as_any_lines_do(seed, monkeypatch):
    text = random_table(random.Random(seed))
    fast = piped(text, list(KINDS), 7)
    found = contents(fast, KINDS)
    monkeypatch.setattr(pipe, "plain_rows", lambda *_: None)
    slow = piped(text, list(KINDS), 7)
    assert found == contents(slow, KINDS)
    assert sorted(fast.losses) == sorted(slow.losses)


@pytest.mark.parametrize("kind", KINDS.values())
@pytest.mark.parametrize("spellings", [ODD, ["true", "0", "F"], ["", *map(str, range(300))]])
def test_a_long_column_reads_as_its_cells_do(kind, spellings):
    column = random.Random(0).choices(spellings, k=600)
    request = Request("x", 0, kind)
    (values, rows), bad = cells.read_cells(column, request)
    alone = [cells.read_cells([cell], request) for cell in column]
    assert bad == [i for i, (_, own) in enumerate(alone) if own]
    present = [i for i, (signal, _) in enumerate(alone) if len(signal.values)]
    assert present == list(range(600) if rows is None else rows)
    assert list(map(repr, values)) == [repr(alone[i][0].values[0]) for i in present]


def news_of(monitor, text, lines_at_once):
    live = Live(monitor.program, {}, piped(text, monitor.columns, lines_at_once), "open", 5)
    return live, list(live)


def by_step(news):
    steps = {}
    for verdict in (each for each in news if isinstance(each, Verdict)):
        own = steps.setdefault(verdict.name, [])
        assert verdict.first == len(own)
        own += [verdict.value] * (verdict.last + 1 - verdict.first)
    return steps


def test_a_backlog_merges_equal_verdicts_and_keeps_each_change_of_health(write):
    write("n.bif", NETWORK)
    spec = """RATE 10Hz; INPUT x: float; HEALTH n from "n.bif" High := x > 2; watch part;
    SPEC a: x < 2; b: x > 1 -> F[0, 3] x < 0;"""
    monitor = Monitor.from_file(write("s.stx", spec))
    values = np.random.default_rng(0).normal(size=2 * BACKLOG_STEPS).round(2)
    values[700:705] = np.nan
    text = "time,x\n" + "".join(f"{i / 10},{x}\n" for i, x in enumerate(values))
    live, merged = news_of(monitor, text, None)
    paced, single = news_of(monitor, text, 100)
    assert by_step(merged) == by_step(single)
    assert len(merged) < len(single) / 4
    changes = [each for each in merged if isinstance(each, HealthChange)]
    assert len(changes) > 10
    assert changes == [each for each in single if isinstance(each, HealthChange)]
    assert live.to_json() == paced.to_json()
    verdicts = [each for each in merged if isinstance(each, Verdict)]
    assert verdict_lines(live, verdicts).split("\n") == [
        json.dumps(news_json(live, verdict)) for verdict in verdicts
    ]
