"""Fitted residuals as an ordinary detector.

Each residual is a function of the faults' sizes. At zero it gives the alarm. A little to either
side it gives a parabola for each fault, along which the size that best explains all residuals is
sought. The fault that leaves least unexplained is the likeliest.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stethos.equations.algebra import Expr, is_linear, printed
from stethos.equations.analysis import structure_of
from stethos.equations.reading import Equations
from stethos.equations.signals import (
    LARGEST,
    Clock,
    Sampled,
    Signals,
    declaration,
    longest_standstill,
    moves_in_jumps,
    moves_of,
    usual_gap,
)
from stethos.learning.detector.functions import OUTSIDE, outside
from stethos.learning.detector.limits import Range
from stethos.learning.writing import array, comment, free_names, long_enough, quoted
from stethos.system.labels import UNKNOWN
from stethos.trace.trace import Samples

TOLERANCE = 0.2
"""A fault explains the residuals if it leaves no more than their limits and this share of them."""
RELEASE = 0.25
CALM = 10
"""An incident ends once the scores have stayed under that for so many time constants."""
LONGEST_PAUSE = 20
"""A fault is watched for so many time constants after a condition of its residuals last held."""
WARM_UP = 4
"""A run of fewer time constants than this can end before a fault has come through the filters."""
PACE_STEPS = 20
PACE_SHARE = 0.6
"""Any so many steps need this share of the fewest rows that they had in health."""
ROWS_A_FILTER = 5
"""Without a derivative, it is enough to have so many rows in a time constant."""
ROWS_TO_AVERAGE = 50
LEAST_HOLD = 4
"""There a row stands for a fiftieth of a time constant, or so many steps if that is more."""
LEAST_GAIN = 0.5
"""A filter that keeps starting anew must reach this share of its usual healthy gain."""
MOST_STALLED = 0.5  # of the steps, or the filters would be too slow to rely on
STUCK = 3
"""A sensor is stuck once it has kept one value so many times as long as it ever did in health."""
POLLED = 5  # of the residuals that respond best to a fault, which give its size

_FILTERS = """
  root(x) := if(x < 0, -1, 1) * sqrt(abs(x));
  der(x) := (x - prev(unknown, x)) / {seconds!r};
  between(x, share) := share * x + (1 - share) * prev(unknown, x);
  smoothed(x) := lowpass(x, {presmoothing} steps);
  -- A residual counts where it holds and has a value. One with a derivative fades in.
  usable(x) := is_paced && !is_stalled && known(x) && abs(x) < {largest};
  eased(x) := x * x * x * (10 - 15 * x + 6 * x * x);
  weight(x, fade) := eased(min(1.0, duration(usable(x)) / (fade * {seconds!r})));
  -- The filter starts from zero, and pauses while the residual does not count.
  stage(x) := lowpass(x, {smoothing} steps);
  faded(x, share) := if(usable(x), share * x, 0.0);
  paused(x, share) := if(share > 0, faded(x, share), if(TAU == 0, 0.0, unknown));
  -- A derivative that is cut off leaves its noise behind, so its filter starts anew after a pause.
  decay(share) := exp((latch(TAU, share == 0) - TAU) / {smoothing}.0);
  anew(x, share) := stage(x) - decay(share) * latch(stage(x), share == 0);
  held(x, share) := latch(x, share > 0 || TAU == 0);
  -- A broken equation is never accepted as a new normal. Some faults show only in transients,
  -- so an incident outlasts a short calm.
  broken(score) := (O[0, {calm}] score > {release}) S score > 2 * stretch - 1;
"""
_SIZES = """
  -- A residual is known to within its limit and a share of its own size.
  spread(x, limit) := limit + 0.2 * abs(x);
  -- With a fault of size x, the residuals are z + a * x + b * x * x: a are slopes, b bends.
  dot(a, b) := sum({a[i] * b[i] for i: indices(a)});
  -- The more a parabola bends, the less it is trusted.
  trust(bend, x) := 1 / (1 + abs(x * x * bend));
  left(z, a, b, x) := {(z[i] + x * (a[i] + x * b[i])) * trust(b[i], x) for i: indices(z)};
  tangent(a, b, x) := {(a[i] + 2 * x * b[i]) * trust(b[i], x) for i: indices(a)};
  newton(z, slopes, x) := x - dot(z, slopes) / (dot(slopes, slopes) + 1e-12);
  closer(z, a, b, x) := newton(left(z, a, b, x), tangent(a, b, x), x);
  -- A parabola's root is within twice its tangent's, so a search that ends elsewhere is lost.
  within(x, first) := if(abs(x - first) <= abs(first), x, first);
  refined(z, a, b, first) := within(closer(z, a, b, closer(z, a, b, first)), first);
  sized(z, a, b) := refined(z, a, b, newton(z, a, 0.0));
  squared(z) := dot(z, z);
  -- What is not trusted counts as ordinary noise, so that a fault gains nothing by bending.
  doubt(b, x) := 0.04 * sum({1 - (trust(bend, x) pow 2) for bend: b});
  -- A parabola that has bent by a quarter is too rough to rule its fault out.
  near(z, a, b, x) := {if(abs(x * b[i]) <= 0.25 * abs(a[i]), z[i], 0.0) for i: indices(z)};
  unexplained(z, a, b, x) := min(squared(left(z, a, b, x)) + doubt(b, x),
    squared(near(left(z, a, b, x), a, b, newton(z, a, 0.0))) + 0.02);
  -- Each residual has its own reading of the size: the root of a hyperbola with that slope and
  -- bend, which is exact for a gain. One may be off, as where a controller reacts to the fault, so
  -- the size is their median. It has less say if it moves little, or rests on many equations.
  reading(z, a, b) := -z * a / (a * a - z * b + 1e-12);
  say(effect) := abs(effect) / (1 + abs(effect));
  distance(x, xs, says) := sum({says[i] * abs(x - xs[i]) for i: indices(xs)});
  middle(xs, says) := xs[argmin({distance(x, xs, says) for x: xs})];
  polled(z, a, b, x, among) := middle({reading(z[i], a[i], b[i]) for i: among},
    {say(x * a[i] * trust(b[i], x)) / lengths[i] for i: among});
"""
_DEFINED = "residuals scores healthy watched faults misfits sizes best likeliest fault fault_size"
_DEFINED += " total normal explained warmth moving frozen ages is_empty is_paced is_stalled lengths"
_DEFINED += " gaps stretch stretches farthest still stillnesses"
_ENDINGS = "at weight filter balance spread slopes bends fit size left misfit live"


class Check(NamedTuple):
    """A residual with its limits."""

    sampled: Sampled
    seen: Range
    reach: float  # the farther limit
    responses: dict[Expr, float]  # to a fault of size 1, in units of the reach
    weights: Samples  # at the healthy steps


def _is_live(name: str, check: Check) -> str:
    """The residual has counted lately, and for long enough that a fault would come through."""
    sampled, smoothing = check.sampled, check.sampled.clock.smoothing
    window = LONGEST_PAUSE * smoothing
    is_always = sampled.residual.condition is None
    has_counted = f"O[0, {max(smoothing, PACE_STEPS) if is_always else window}] {name}_weight > 0"
    if not sampled.order:
        return has_counted
    gains = sampled.running_mean(np.ones(len(check.weights)), check.weights)
    peaks = [part.max() for part in np.array_split(gains, max(1, len(gains) // window))]
    has_filled = f"O[0, {window}] {name}_filter(1.0) >= {LEAST_GAIN * np.median(peaks):.2f}"
    start = 2 * (sampled.fade + sampled.stages * smoothing) if is_always else window
    return f"{has_counted} && (TAU < {start} || {has_filled})"


class Writer:
    """Of the detector's .stx file."""

    def __init__(
        self, model: Equations, values: Mapping[Expr, float], checks: Sequence[Check], clock: Clock
    ) -> None:
        self._model, self._clock = model, clock
        self._checks = {f"r{at}": check for at, check in enumerate(checks, start=1)}
        used = set().union(*(check.sampled.expression.free_symbols for check in checks))
        self._inputs = [symbol for symbol in model.inputs if symbol in used]
        self._parameters = {symbol: value for symbol, value in values.items() if symbol in used}
        self._faults = [f for f in model.faults if any(f in check.responses for check in checks)]
        taken = [*re.findall(r"(\w+)\(", OUTSIDE + _FILTERS + _SIZES), *_DEFINED.split()]
        for name in [*self._checks, *(fault.name for fault in self._faults)]:
            taken += [f"no_{name}", *(f"{name}_{ending}" for ending in _ENDINGS.split())]
        symbols = [*self._inputs, *self._parameters, *model.faults]
        taken += self._checks
        names = free_names((symbol.name for symbol in symbols), ["mean", "input"], taken)
        self._names = {symbol: names[symbol.name] for symbol in symbols}

    def lines(self, healthy: Signals) -> Iterator[str]:
        """Its text."""
        period, smoothing = self._clock
        yield "-- Detector from equations, format 1."
        yield from comment(
            f"Learned from {Path(self._model.file).name}. Each residual names its equations, and "
            "its score has its healthy range and the margins beyond it, which can be edited."
        )
        yield "VERSION 3;"
        yield f"RATE {1 / period}Hz;" if period.numerator == 1 else f"RATE {float(period):.12g}s;"
        yield "\nINPUT"
        yield from (declaration(self._model, x, self._names[x]) for x in self._inputs)
        yield "\nDEFINE"
        yield from (f"  {self._names[x]} := {value!r};" for x, value in self._parameters.items())
        yield from self._pace(healthy)
        yield "  -- A filter over no time is the mean of a step's samples, once that step is over."
        for symbol in self._inputs:
            mean = f"prev(unknown, lowpass({self._number(symbol)}, 0 steps))"
            yield f"  {self._names[symbol]}_mean := {mean};"
        yield from self._stretch(healthy)
        yield OUTSIDE + _FILTERS.format(
            seconds=float(period),
            smoothing=smoothing,
            presmoothing=self._clock.presmoothing,
            calm=CALM * smoothing,
            largest=LARGEST,
            release=RELEASE,
        )
        for name, check in self._checks.items():
            yield from self._residual(name, check)
        yield ""
        yield from array("scores", (f"{name}_balance" for name in self._checks))
        yield "  healthy := foreach(x: scores)(!broken(x));"
        yield f"  warmth := TAU / {float(WARM_UP * smoothing)};"
        changes = " || ".join(f"der({self._names[x]}_mean) != 0" for x in self._inputs)
        yield f"  moving := {changes};"
        yield from self._frozen(healthy)
        yield f"  watched := {' && '.join(self._watched())};"
        if self._faults:
            yield from self._isolation()
        yield "\nSPEC"
        yield '  normal "The equations hold": healthy && (watched || unknown < 0);'
        yield long_enough(WARM_UP * smoothing)
        if self._faults:
            yield '  warn explained "One of the named faults explains each incident":'
            yield f'    healthy || likeliest != "{UNKNOWN}"'
            yield "      && foreach(x: sizes)(known(x)) && foreach(x: misfits)(known(x));"
        for fault in self._faults:
            yield f"  warn no_{fault}: healthy || likeliest != {quoted(fault.name)};"

    def _pace(self, healthy: Signals) -> Iterator[str]:
        """Rows that are held over many steps would make stairs of a derivative."""
        moves = moves_of(healthy)
        window = max(PACE_STEPS, self._clock.smoothing)
        fewest = int(np.convolve(moves, np.ones(window), "valid").min())
        needed = math.ceil(PACE_SHARE * fewest)
        empties = f"count(is_empty, {window} steps)"
        if any(check.sampled.order for check in self._checks.values()):
            gaps = [f"H[0, {usual_gap(moves)}] is_empty"]
            gaps.append(f"is_empty && {empties} > {window - fewest}")
            # If a command has jumped in a gap, nothing tells when.
            for symbol in (x for x in self._inputs if moves_in_jumps(healthy[x])):
                jump = (np.nanmax(healthy[symbol]) - np.nanmin(healthy[symbol])) / 5
                change = f"change({self._number(symbol)})"
                gaps.append(f"(Y is_empty) && known({change}) && abs({change}) > {jump:.4g}")
        else:
            needed = min(needed, ROWS_A_FILTER * window // self._clock.smoothing)
            hold = max(2 * usual_gap(moves), self._clock.smoothing // ROWS_TO_AVERAGE, LEAST_HOLD)
            gaps = [f"H[0, {hold}] is_empty"]
        yield "  -- Nothing is decided while rows come far more seldom than they did in health."
        yield from array("ages", (f"age({self._names[symbol]})" for symbol in self._inputs))
        yield "  is_empty := foreach(x: ages)(known(x) && x > 0);"
        yield f"  is_paced := {empties} <= {window - needed};"
        yield "  -- The residuals pause at a gap for which their limits do not allow."
        yield from array("gaps", gaps)
        yield "  is_stalled := O[0, 1] forsome(x: gaps)(x);"

    def _number(self, symbol: Expr) -> str:
        is_flag = self._model.inputs[symbol].children[1].value == "bool"
        return f"if({self._names[symbol]}, 1.0, 0.0)" if is_flag else self._names[symbol]

    def _stretch(self, healthy: Signals) -> Iterator[str]:
        """The errors of the fit and of sampling grow with the swing of what drives the system."""
        stretches = ["1.0"]
        for symbol in self._inputs:
            if moves_in_jumps(healthy[symbol]) or symbol not in self._model.sensed:
                low, high = np.nanmin(healthy[symbol]), np.nanmax(healthy[symbol])
                middle = (low + high) / 2
                half = 1.001 * max(high - middle, abs(middle) / 10)
                if half:
                    name = self._names[symbol]
                    yield f"  {name}_input := abs({name}_mean - {middle:.6g}) / {half:.6g};"
                    stretches.append(f"if(known({name}_input), {name}_input, 1.0)")
        yield "  -- While commands go beyond their healthy range, an incident needs a higher score,"
        yield "  -- and a lower one that is past its limit is not decided."
        yield from array("stretches", stretches)
        yield "  farthest := min(max(stretches), 100.0);"
        yield "  -- In a mean of high powers, a peak fades slowly."
        lately = f"lowpass(farthest pow 8, {2 * self._clock.smoothing} steps) pow 0.125"
        yield f"  stretch := max(farthest, {lately});"

    def _frozen(self, healthy: Signals) -> Iterator[str]:
        period, smoothing = self._clock
        longest = {"moving": 2 * longest_standstill(moves_of(healthy))}
        for symbol in self._inputs:
            moves = moves_of({symbol: healthy[symbol]})
            if moves.mean() > 0.1:  # as a sensor's noise does, and a command does not
                changes = f"der({self._names[symbol]}_mean) != 0"
                longest[changes] = max(STUCK * longest_standstill(moves), smoothing)
        yield "  -- A frozen logger or a stuck sensor names no fault."
        yield "  still(x) := duration(known(if(x, 1, 0)) && !x);"
        seconds = {x: float(max(steps, smoothing // 4) * period) for x, steps in longest.items()}
        yield from array("stillnesses", (f"still({x}) >= {seconds[x]!r}" for x in seconds))
        yield f"  frozen := O[0, {CALM * smoothing}] forsome(x: stillnesses)(x);"

    def _arguments(self, check: Check) -> list[Expr]:
        return [fault for fault in self._model.faults if fault in check.sampled.residual.faults]

    def _at(self, name: str, fault: Expr | None = None, size: float = 0.0) -> str:
        """A residual before its filter, if this fault had this size."""
        sizes = (size if x == fault else 0.0 for x in self._arguments(self._checks[name]))
        arguments = ", ".join(map(repr, sizes))
        return f"{name}_at({arguments})" if arguments else f"{name}_at"

    def _residual(self, name: str, check: Check) -> Iterator[str]:
        names = self._names | {x: f"{self._names[x]}_mean" for x in self._inputs}
        arguments = ", ".join(names[fault] for fault in self._arguments(check))
        yield ""
        yield from comment("From " + "; ".join(check.sampled.residual.equations))
        yield f"  {name}_at{f'({arguments})' if arguments else ''} :="
        yield f"    {printed(check.sampled.expression, names)};"
        yield f"  {name}_weight := weight({self._at(name)}, {check.sampled.fade});"
        stages = f"stage(stage(paused(x, {name}_weight)))"
        if check.sampled.order:
            count = check.sampled.stages
            stages = "anew(" * count + "faded(x" + f", {name}_weight)" * (count + 1)
        yield f"  {name}_filter(x) := held({stages}, {name}_weight);"
        yield f"  {name} := {name}_filter({self._at(name)});"
        yield f"  {name}_balance := {outside(name, check.seen)};"
        yield f"  {name}_live := {_is_live(name, check)};"

    def _watched(self) -> list[str]:
        """Each input is known, not all are frozen, and each fault has a residual that holds."""
        tests = ["is_paced", *(f"known({self._names[symbol]})" for symbol in self._inputs)]
        tests.append(f"\n    (warmth < 1 || O[0, {LONGEST_PAUSE * self._clock.smoothing}] moving)")
        tests.append("\n    foreach(x: scores)(x <= 1)")
        lately = LONGEST_PAUSE * self._clock.smoothing // 2
        tests.append(f"count(is_stalled, {lately} steps) <= {MOST_STALLED * lately:.0f}")
        for fault in self._faults or [None]:
            live = [
                f"{name}_live"
                for name, check in self._checks.items()
                if fault is None or fault in check.responses
            ]
            tests.append(f"\n    (warmth < 1 || {' || '.join(live)})")
        return list(dict.fromkeys(tests))

    def _parabolas(self, fault: Expr) -> Iterator[str]:
        """A fault's size and misfit. Its slopes are for a size at which it begins to show."""
        responses = [check.responses.get(fault, 0) for check in self._checks.values()]
        unit = float(f"{0.25 / max(responses):.2g}")
        slopes, bends = [], []
        for name, check in self._checks.items():
            up = f"{name}_filter({self._at(name, fault, unit)})"
            down = f"{name}_filter({self._at(name, fault, -unit)})"
            slope, bend = "0.0", "0.0"
            if fault in check.responses and is_linear(check.sampled.expression, [fault]):
                slope = f"({up} - {name}) / {name}_spread"
            elif fault in check.responses:
                slope = f"({up} - {down}) / 2 / {name}_spread"
                bend = f"({up} + {down} - 2 * {name}) / 2 / {name}_spread"
            slopes.append(slope)
            bends.append(bend)
        yield from array(f"{fault}_slopes", slopes)
        yield from array(f"{fault}_bends", bends)
        parabolas = f"residuals, {fault}_slopes, {fault}_bends"
        yield f"  {fault}_fit := sized({parabolas});"
        yield f"  {fault}_left := unexplained({parabolas}, {fault}_fit);"
        ranked = sorted(range(len(responses)), key=responses.__getitem__, reverse=True)
        among = ", ".join(str(at) for at in ranked[:POLLED] if responses[at])
        yield f"  {fault}_size := {unit!r} * polled({parabolas}, {fault}_fit, {{{among}}});"

    def _isolation(self) -> Iterator[str]:
        checks = self._checks
        lengths = (str(len(check.sampled.residual.equations)) for check in checks.values())
        yield from array("lengths", lengths)
        yield _SIZES
        yield from (f"  {r}_spread := spread({r}, {c.reach:.4e});" for r, c in checks.items())
        yield from array("residuals", (f"{name} / {name}_spread" for name in checks))
        for fault in self._faults:
            yield from self._parabolas(fault)
        yield "  -- Faults that the equations cannot tell apart have one misfit."
        places = {fault: self._model.fault_equations[fault] or 0 for fault in self._faults}
        groups = {at: x for x in structure_of(self._model).alike(places.values()) for at in x}
        for fault in self._faults:
            alike = ", ".join(f"{x}_left" for x in places if places[x] in groups[places[fault]])
            yield f"  {fault}_misfit := sqrt(min({{{alike}}}));"
        yield from array("faults", (quoted(fault.name) for fault in self._faults))
        yield from array("misfits", (f"{fault}_misfit" for fault in self._faults))
        yield from array("sizes", (f"{fault}_size" for fault in self._faults))
        yield "  best := argmin(misfits);"
        yield "  total := sqrt(squared(residuals));"
        explains = f"!frozen && misfits[best] <= min(0.7 * total, 1 + {TOLERANCE} * total)"
        yield f'  likeliest := if({explains}, faults[best], "{UNKNOWN}");'
        yield "  fault_size := sizes[best];"
        yield '  fault := if(healthy, "none", likeliest);'
