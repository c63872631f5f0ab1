"""The slow twin of a timed run: temporal logic on a log's own stamps, with no steps at all."""

import statistics
from fractions import Fraction
from itertools import pairwise

from monitor.definition import F, T, U

EVENTS = ("e", "g")


def is_silent(earlier, now):
    """Whether a signal with samples at these times has missed five by now. A step is 1 long."""
    times = sorted(set(earlier))
    intervals = [b - a for a, b in pairwise(times)][-32:]
    if not intervals:
        return False
    usual = statistics.median_high(intervals)
    factor = Fraction(5, 4) if len(intervals) < 20 else 2
    near = sum(usual / factor < interval < usual * factor for interval in intervals)
    is_regular = near >= 0.7 * len(intervals) if intervals[1:] else 0.8 < usual < 1.25
    is_frequent = len(intervals) >= 20 and max(intervals) <= 20 * usual
    patience = max(2, 5 * (usual if is_regular else max(intervals)))
    return (is_regular or is_frequent) and now - times[-1] > patience


def moments_of(rows):
    """Each row, and each whole time that ends a step without one, as (time, verdicts by name)."""
    filled = {-(-time // 1) for time, _ in rows}
    empty = [(step, None) for step in range(max(filled)) if step not in filled]
    moments = []
    samples = {name: [] for name in "pq"}
    for time, cells in sorted([*rows, *empty], key=lambda pair: pair[0]):
        verdicts = {}
        for name, own in samples.items():
            if cells and name in cells:
                own.append((time, cells[name]))
            is_known = own and not is_silent([at for at, _ in own], time)
            verdicts[name] = {0: F, 1: T}.get(own[-1][1], U) if is_known else U
        for name in EVENTS:
            verdicts[name] = T if cells and cells.get(name) else F
        moments.append((time, verdicts))
    return moments


def is_instant(formula):
    """Whether it follows an event, which is over at once where a level holds on."""
    if isinstance(formula, str):
        return formula in EVENTS
    return formula[0] in ("!", "&&", "||", "->") and any(map(is_instant, formula[1:]))


def verdicts_at(formula, moments):
    """A formula's verdict at each moment. What lies past the last one is unknown."""
    if isinstance(formula, str):
        return [own[formula] for _, own in moments]
    op, *rest = formula
    if op == "!":
        return [T - verdict for verdict in verdicts_at(rest[0], moments)]
    if op in ("&&", "||", "->"):
        left = verdicts_at(("!", rest[0]) if op == "->" else rest[0], moments)
        return list(map(min if op == "&&" else max, left, verdicts_at(rest[1], moments)))
    operand, (low, high) = rest
    if op in ("G", "H"):
        dual = ("F" if op == "G" else "O", ("!", operand), (low, high))
        return verdicts_at(("!", dual), moments)
    values = verdicts_at(operand, moments)
    times = [time for time, _ in moments]
    verdicts = []
    for now, time in enumerate(times):
        first, last = (time + low, time + high) if op == "F" else (time - high, time - low)
        places = range(now, len(times)) if op == "F" else range(now + 1)
        seen = [values[at] for at in places if first <= times[at] <= last]
        held = [at for at in places if times[at] < first]
        if held and first not in times and not is_instant(operand) and first < times[-1]:
            seen.append(values[held[-1]])
        verdicts.append(max([F, *seen, U if last > times[-1] else F]))
    return verdicts


def text_of(formula):
    if isinstance(formula, str):
        return formula
    op, *rest = formula
    if op == "!":
        return f"!({text_of(rest[0])})"
    if op in "FGOH":
        return f"({op}[{rest[1][0]},{rest[1][1]}] ({text_of(rest[0])}))"
    return f"({text_of(rest[0])} {op} {text_of(rest[1])})"


def random_formula(rng, depth):
    if not depth:
        return rng.choice(["p", "q", "p", "q", *EVENTS])
    op = rng.choice(["!", "&&", "||", "->", "F", "G", "O", "H"])
    if op in ("&&", "||", "->"):
        return op, random_formula(rng, depth - 1), random_formula(rng, rng.randrange(depth))
    if op == "!":
        return op, random_formula(rng, depth - 1)
    low = rng.choice([0, 0, 1, 2])
    return op, random_formula(rng, depth - 1), (low, low + rng.choice([1, 2, 4]))
