"""A fitted estimator of remaining life as a specification."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from stethos._base import stats
from stethos.learning.life.estimator import KNOTS, Estimator
from stethos.learning.life.units import Lives
from stethos.learning.life.wear import Wear, first_level
from stethos.learning.writing import array, comment, declaration, free_names, quoted, table
from stethos.trace.trace import Samples

FORMAT = 1
_USED = """
    mode modes centres scales deviations first new rise rises hidden output layer share ends along
    remaining remaining_low remaining_high more_than horizon familiar is_familiar likeness within
    lowpass mean max min product argmax known change last abs if changed in_mode centre scale
    worn in_time ways most_worn0 most_worn1 most_worn2
""".split()  # noqa: SIM905
_LEEWAY = 0.5  # of a range that was seen
_AGES = 16  # at which the wear of the fastest unit is noted, over a typical life
_MAX_WAYS = 3
_RAREST_WAY = 0.05  # of the units
_SAME_WAY = 0.7  # the cosine between the ends of two units that failed alike
_STILLNESS = 5  # times the longest that a signal was seen to keep one value


class LifeFit(NamedTuple):
    """An estimator's numbers."""

    wear: Wear
    estimator: Estimator
    interval: Samples
    horizon: float  # in the clock's unit


def specification(lives: Lives, fit: LifeFit) -> str:
    """The text of the .stx file."""
    return "\n".join(_lines(lives, fit)) + "\n"


def _within(number: str, seen: Samples, least: float = 0, leeway: float = _LEEWAY) -> str:
    low, high = float(np.nanmin(seen)), float(np.nanmax(seen))
    margin = max(leeway * (high - low), least)
    return f"{low - margin:.9g} <= {number} <= {high + margin:.9g}"


def _longest_still(values: Samples) -> int:
    """The most rows in which a signal kept one value, or was unknown."""
    changes = np.flatnonzero(np.abs(np.diff(values)) > 0)
    return max(2, int(np.diff([-1, *changes, len(values) - 1]).max()))


def _ways_of_failing(lives: Lives, wear: Wear) -> Samples:
    """As columns, the directions in which the signals had moved when units failed."""
    count = len(wear.signals)
    lasts = [wear.features(u.values)[-1, count : 2 * count] for u in lives.units if u.has_failed]
    ends = np.nan_to_num(lasts)
    ends /= np.maximum(np.linalg.norm(ends, axis=1, keepdims=True), 1e-12)
    ways: list[Samples] = []
    while len(ends) and len(ways) < _MAX_WAYS:
        are_alike = ends @ ends.T >= _SAME_WAY
        is_of_way = are_alike[are_alike.sum(axis=1).argmax()]
        if ways and is_of_way.sum() < _RAREST_WAY * len(lasts):
            break
        way = ends[is_of_way].sum(axis=0)
        ways.append(way / max(float(np.linalg.norm(way)), 1e-12))
        ends = ends[~is_of_way]
    return np.transpose(ways)


def _pace_of_wear(
    lives: Lives, wear: Wear, ways: Samples, signals: list[str]
) -> tuple[list[str], str]:
    """Definitions, and the test that a unit has not worn far sooner than any that was seen.

    The estimate starts from a unit's own level while new, which would hide wear that comes so soon.
    """
    fastest = wear.time_constants[0]
    opening = max(2, wear.new_steps // 4)
    along = [wear.deviations(unit.values) @ ways for unit in lives.units]
    worn = np.concatenate([stats.lowpass(x, fastest) - first_level(x, opening) for x in along])
    ages = np.concatenate([np.arange(len(x)) for x in along])
    stride = math.ceil(np.median([len(x) for x in along]) / _AGES)
    most = [
        np.nanmax(worn[ages <= max((1 + _LEEWAY) * age, wear.new_steps)], axis=0, initial=1.0)
        for age in range(stride, stride * _AGES + 1, stride)
    ]
    lines = [
        f"  worn(x) := lowpass(x, {fastest} steps) - mean(x, TAU < {opening} && known(x));",
        f"  in_time(x, v) := !known(worn(x)) || worn(x) <= v[TAU / {stride}];",
    ]
    lines += array("deviations", (f"{name}_deviation" for name in signals))
    tests = []
    for number, limits in enumerate(np.transpose(most)):
        lines += array(f"most_worn{number}", (f"{(1 + _LEEWAY) * x:.4g}" for x in limits))
        tests.append(f"in_time(product(ways, deviations)[{number}], most_worn{number})")
    return lines, f"TAU >= {_AGES * stride} || {' && '.join(tests)}"


def _lines(lives: Lives, fit: LifeFit) -> Iterator[str]:
    wear = fit.wear
    used = range(len(lives.columns)) if wear.modes is not None else [*wear.signals, *wear.inputs]
    # Without a signal to read, a log would have no steps.
    kinds = {lives.columns[at].name: lives.columns[at].kind for at in [*wear.signals, *used] or [0]}
    kinds |= {lives.clock: "float"} if lives.clock else {}
    names = free_names(kinds, ["wear", "deviation"], _USED)

    def number(at: int) -> str:
        name, kind, _, state = lives.columns[at]
        test = names[name] if state is None else f"{names[name]} == {quoted(state)}"
        return names[name] if kind == "float" else f"if({test}, 1.0, 0.0)"

    yield f"-- Learned remaining life, format {FORMAT}."
    yield from comment(
        f"From {len(lives.units):,} units. Give it one unit's log from when that was new, with "
        f"a row each {lives.step:.4g} on its clock. The interval holds nine times in ten."
    )
    yield "VERSION 3;"
    if lives.is_dated:  # so that a unit's age does not depend on how often it was logged
        yield f"RATE {lives.step:.9g}s;"
    yield "\nINPUT"
    yield from (declaration(names[column], kind, column) for column, kind in kinds.items())
    yield f"\nDEFINE\n  horizon := {fit.horizon!r};"
    if wear.modes is not None:
        yield f"  mode := argmax(product(modes, {', '.join(map(number, used))}));"
    if wear.signals:
        tests = [f"if(mode == {mode}, 1.0, 0.0)" for mode in range(len(wear.centres))]
        yield from array("in_mode", ["1.0"] if wear.modes is None else tests)
        yield "  centre := product(centres, in_mode);\n  scale := product(scales, in_mode);"
    yield "  -- A deviation is the distance from a new unit, in the signal's noise."
    signals = [names[lives.columns[at].name] for at in wear.signals]
    for place, (name, at) in enumerate(zip(signals, wear.signals, strict=True)):
        effects = zip(wear.effects[:, place].tolist(), wear.inputs, strict=True)
        plain = number(at) + "".join(f" - {effect:.9g} * {number(by)}" for effect, by in effects)
        yield f"  {name}_deviation := ({plain} - centre[{place}]) / scale[{place}];"
    yield f"  new(x) := mean(x, TAU < {wear.new_steps} && known(x));"
    yield "  rise(x, time) := lowpass(if(Y true, x, 0.0), time) - new(x);"
    yield from (
        f"  {name}_wear := rise({name}_deviation, {wear.time_constants[0]} steps);"
        for name in signals
    )
    features = [f"new({name}_deviation)" for name in signals] + [f"{name}_wear" for name in signals]
    features += [
        f"rise({name}_deviation, {steps} steps)"
        for steps in wear.time_constants[1:]
        for name in signals
    ]
    yield from array("rises", [*features, "TAU"])
    yield "  layer := {max(x, 0) for x: product(hidden, rises)};"
    yield "  share := min(max(product(output, layer)[0], 0), 1);\n"
    yield "  -- A unit that is unlike those that it learned from is not decided."
    seen = np.concatenate([wear.features(unit.values) for unit in lives.units])
    tests = []
    if signals:
        # At first a unit's own level is that of a single row, which may be like any young one.
        young = np.concatenate([wear.deviations(u.values[: wear.new_steps]) for u in lives.units])
        for at, name in enumerate(signals):
            rises = np.append(seen[:, len(signals) + at], -young[:, at])
            tests.append(_within(f"{name}_wear", rises))
            tests.append(_within(f"new({name}_deviation)", young[:, at], leeway=_LEEWAY / 2))
        ways = _ways_of_failing(lives, wear)
        definitions, is_not_too_soon = _pace_of_wear(lives, wear, ways, signals)
        yield from definitions
        tests.append(is_not_too_soon)
    everything = np.concatenate([unit.values for unit in lives.units])
    tests += [_within(number(at), everything[:, at]) for at in wear.inputs]
    for name, at in zip(signals, wear.signals, strict=True):
        # A frozen sensor would pass for a unit that has stopped wearing.
        window = _STILLNESS * max(_longest_still(unit.values[:, at]) for unit in lives.units)
        if lives.columns[at].kind == "float" and window < seen[:, -1].max():
            tests.append(f"TAU <= {window} || O[0, {window - 2}] changed({name})")
    tests.append(f"TAU <= {(1 + _LEEWAY) * seen[:, -1].max():.0f}")
    if lives.clock:
        clock = names[lives.clock]
        pace = f"({clock} - first({clock})) / max(TAU, 1)"
        paces = [
            (unit.clock[1:] - unit.clock[0]) / np.arange(1, len(unit.clock)) for unit in lives.units
        ]
        tests.append(f"TAU == 0 || {_within(pace, np.concatenate(paces), lives.step / 10)}")
        starts = np.array([unit.clock[0] for unit in lives.units])
        if np.ptp(starts) <= wear.new_steps * lives.step:  # so the clock tells the age
            tests.append(_within(f"first({clock})", starts, wear.new_steps * lives.step))
    yield from array("likeness", tests)
    yield "  is_familiar := foreach(x: likeness)(x);\n"
    yield from _estimates(lives, fit)
    yield "\n-- The rest is fitted numbers."
    if wear.modes is not None:
        yield from table("modes", wear.modes, digits=12)
    if signals:
        yield from table("centres", wear.centres.T, digits=12)
        yield from table("scales", wear.scales.T)
        yield from table("ways", np.pad(ways.T, [(0, 0), (0, 1)]), digits=4)
    yield from table("ends", fit.interval, digits=4)
    yield from table("hidden", fit.estimator.hidden, digits=6)
    yield from table("output", fit.estimator.output, digits=6)


def _longest_life(lives: Lives) -> float:
    """What few further units would outlive, if lives are lognormal, or the longest seen."""
    logs = np.log([np.ptp(unit.clock) for unit in lives.units])
    reach = stdtrit(len(logs) - 1, 0.95) * logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))
    return float(np.exp(max(logs.max(), logs.mean() + reach)))


def _estimates(lives: Lives, fit: LifeFit) -> Iterator[str]:
    longest = max(fit.horizon, _longest_life(lives))
    yield f"""  along(v) := max(0, min(1, sum(
    {{v[i] * max(0, 1 - abs(share * {KNOTS - 1} - i)) for i: indices(v)}})));
  remaining := if(is_familiar, horizon * share, unknown);
  remaining_low := if(is_familiar, horizon * along(ends[0]), unknown);
  -- Beyond the horizon, wear does not show. All that is known is how long any unit has lasted.
  remaining_high := if(is_familiar,
    if(along(ends[1]) < 1, horizon * along(ends[1]), {longest:.6g}), unknown);

SPEC
  familiar "The unit is like those that it learned from":
    known(remaining) && known(remaining_low) && known(remaining_high) && is_familiar || unknown < 0;

MEASURE
  more_than "Wear does not show yet, so more than the horizon is left" :=
    last(if(share == 1, 1.0, 0.0)) + if(last(if(known(remaining), 1, 0)) > 0, 0.0, unknown);"""
    titles = {
        "remaining": "The life that is left",
        "remaining_low": "At least",
        "remaining_high": "At most",
    }
    for name, title in titles.items():
        yield f'  {name} "{title}" := last({name}) + 0 * more_than;'
