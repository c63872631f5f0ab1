"""A fitted estimator of remaining life as a specification."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from stethos.learning.life import estimator as fitted
from stethos.learning.life.examples import Source
from stethos.learning.life.units import Lives
from stethos.learning.writing import array, comment, declaration, free_names, quoted, table
from stethos.trace.trace import Samples

FORMAT = 1
_USED = """
    mode modes centres scales first new rise deviations ways parts features share along past steady
    lifelong climb log moved low_share high_share latest_low held_low latest_high
    remaining remaining_low remaining_high more_than horizon familiar is_familiar likeness within
    lowpass mean max min product argmax known change last abs if changed in_mode centre scale
    usual usual_hidden usual_output any_pace any_pace_hidden any_pace_output ends
    like_copy_hidden like_copy_output usual_sum any_pace_sum like_copy_sum
""".split()  # noqa: SIM905
_LEEWAY = 0.5  # of a range that was seen
_STILLNESS = 5  # times the longest that a signal was seen to keep one value


def specification(source: Source, estimator: fitted.Estimator) -> str:
    """The text of the .stx file."""
    return "\n".join(_lines(source, estimator)) + "\n"


def _within(number: str, seen: Samples, least: float = 0, leeway: float = _LEEWAY) -> str:
    low, high = float(np.nanmin(seen)), float(np.nanmax(seen))
    margin = max(leeway * (high - low), least)
    return f"{low - margin:.9g} <= {number} <= {high + margin:.9g}"


def _longest_still(values: Samples) -> int:
    """The most rows in which a signal kept one value, or was unknown."""
    changes = np.flatnonzero(np.abs(np.diff(values)) > 0)
    return max(2, int(np.diff([-1, *changes, len(values) - 1]).max()))


def _lines(source: Source, estimator: fitted.Estimator) -> Iterator[str]:
    lives, wear, ways, horizon = source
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
    yield f"\nDEFINE\n  horizon := {horizon!r};"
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
    quick, *slower = wear.time_constants
    yield from (f"  {name}_wear := rise({name}_deviation, {slower[0]} steps);" for name in signals)
    if signals:
        yield from array("deviations", [f"{name}_deviation" for name in signals])
        yield "  parts := product(ways, deviations);"
    yield "  -- A jump beyond all that was seen may be a glitch, so its row is passed over."
    yield "  steady(x, v) := if(abs(change(x)) <= v, x, unknown);"
    jumps = np.vstack([np.diff(wear.deviations(u.values) @ ways, axis=0) for u in lives.units])
    limits = (1 + _LEEWAY) * np.nanmax(np.abs(jumps), axis=0)
    parts = [f"steady(parts[{way}], {limit:.4g})" for way, limit in enumerate(limits)]
    yield "  lifelong(x) := mean(x, known(x));\n  climb(x, time) := lowpass(x - lifelong(x), time);"
    features = [f"climb({part}, {quick} steps)" for part in parts]
    features += [f"1 / (1 + TAU / {slower[0]:.1f})", *(f"lifelong({part})" for part in parts)]
    features += [f"climb({part}, {steps} steps)" for steps in slower for part in parts]
    yield from array("features", [*features, f"log(TAU + {slower[1]:.1f})"])
    networks = dict(zip(("usual", "any_pace", "like_copy"), estimator[:3], strict=True))
    for name in networks:
        layer = f"{{max(x, 0) for x: product({name}_hidden, features)}}"
        yield f"  {name}_sum :=\n    product({name}_output, {layer})[0];"
    yield "\n  -- A unit that is unlike those that it learned from is not decided."
    oldest = max(len(unit.clock) for unit in lives.units) - 1
    tests = []
    if signals:
        # At first a unit's own level is that of a single row, which may be like any young one.
        young = np.concatenate([wear.deviations(u.values[: wear.new_steps]) for u in lives.units])
        rises = np.concatenate([-young, *(wear.rises(unit.values) for unit in lives.units)])
        for at, name in enumerate(signals):
            tests.append(_within(f"{name}_wear", rises[:, at]))
            tests.append(_within(f"new({name}_deviation)", young[:, at], 1, _LEEWAY / 2))
    for at in wear.inputs:
        tests.append(_within(number(at), np.concatenate([u.values[:, at] for u in lives.units])))
    for name, at in zip(signals, wear.signals, strict=True):
        # A frozen sensor would pass for a unit that has stopped wearing.
        window = _STILLNESS * max(_longest_still(unit.values[:, at]) for unit in lives.units)
        if lives.columns[at].kind == "float" and window < oldest:
            tests.append(f"TAU <= {window} || O[0, {window - 2}] changed({name})")
    tests.append(f"TAU <= {(1 + _LEEWAY) * oldest:.0f}")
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
    yield from _estimates(estimator.certain, source.hold, max(horizon, _longest_life(lives)))
    yield "\n-- The rest is fitted numbers."
    if wear.modes is not None:
        yield from table("modes", wear.modes, digits=12)
    if signals:
        yield from table("centres", wear.centres.T, digits=12)
        yield from table("scales", wear.scales.T)
        yield from table("ways", np.pad(ways.T, [(0, 0), (0, 1)]))
    yield from table("ends", estimator.ends, digits=4)
    for name, network in networks.items():
        unused = len(features) + 2 - network.hidden.shape[1]
        yield from table(f"{name}_hidden", np.pad(network.hidden, [(0, 0), (unused, 0)]), digits=6)
        yield from table(f"{name}_output", network.output, digits=6)


def _longest_life(lives: Lives) -> float:
    """What few further units would outlive, if lives are lognormal, or the longest seen."""
    logs = np.log([np.ptp(unit.clock) for unit in lives.units])
    reach = stdtrit(len(logs) - 1, 0.95) * logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))
    return float(np.exp(max(logs.max(), logs.mean() + reach)))


def _estimates(certain: float, hold: int, longest: float) -> Iterator[str]:
    yield f"""  along(v, x) := max(0, min(1, sum(
    {{v[i] * max(0, 1 - abs(x * {fitted.KNOTS - 1} - i)) for i: indices(v)}})));
  usual := min(1, max(0, usual_sum));
  any_pace := min(1, max(0, any_pace_sum));
  -- like_copy_sum is the log odds that the unit wears as the copies at other paces did.
  past(start, end) := min(1, max(0, (like_copy_sum - start) / (end - start)));
  -- A doubt widens the interval, and certainty moves the whole answer to that for any pace.
  low_share := along(ends[0], usual) - min({fitted.MOST_DOUBT},
    max(0, along(ends[0], usual) - along(ends[2], any_pace)) * past{fitted.LOW_MOVES});
  high_share := along(ends[1], usual)
    + max(0, along(ends[3], any_pace) - along(ends[1], usual)) * past{fitted.HIGH_MOVES};
  moved(x, v) := x + (v - x) * past({certain:.4f}, {certain + fitted.CERTAINTY_SPAN:.4f});
  share := moved(usual, any_pace);
  remaining := if(is_familiar, horizon * share, unknown);
  -- The lower bound is the lowest of late, so that a requirement on it does not flicker.
  latest_low := if(known(remaining),
    min(share, moved(low_share, along(ends[2], any_pace))), 1.0);
  held_low := if(TAU < {hold}, min(latest_low, TAU < {hold}), min(latest_low, {hold} steps));
  remaining_low := if(known(remaining), horizon * held_low, unknown);
  -- Beyond the horizon, wear does not show. All that is known is how long any unit has lasted.
  latest_high := max(share, moved(high_share, along(ends[3], any_pace)));
  remaining_high := if(is_familiar,
    if(latest_high < 1, horizon * latest_high, {longest:.6g}), unknown);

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
