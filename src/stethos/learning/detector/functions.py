"""The functions that a detector's specification defines, and the calls that give its scores."""

import math
import re
import textwrap
from fractions import Fraction

from stethos.learning.detector import tuning
from stethos.learning.detector.habits import Habits
from stethos.learning.detector.limits import Range
from stethos.learning.detector.relations import PAST_STEPS

OUTSIDE = """
  -- A score is 0 at the edge of the healthy range, and 1 at the limit, a margin beyond it.
  above(x, high, margin) := (x - high) * (1.0 / margin);
  below(x, low, margin) := (low - x) * (1.0 / margin);
  outside(x, low, high, under, over) := max(below(x, low, under), above(x, high, over));
"""
_INCIDENTS = """
  -- An incident begins past the limit, and ends halfway back. A change that lasts for
  -- `count` stretches is accepted, so that later incidents are seen against it.
  settled(score, count) := accepted(score, {stretch} steps, count);
  excess(score, count) := score - settled(score, count);
  astray(score, count) :=
    (O[0, {calm}] excess(score, count) > {release})
    S[0, {lingering}] (excess(score, count) > 1 + settled(score, count){if_familiar});
"""

_POINTS = ", ".join(
    f"delay(x, {at * tuning.SHAPE_STRIDE} steps)" if at else "x"
    for at in range(tuning.SHAPE_POINTS)
)
ONCE_KNOWN = "  once_known(score) := if(known(score), score, 0.0);"
SYMPTOMS = f"""
  -- Filters start from zero, and not from one noisy sample. A window counts once it is full.
  from_zero(x) := if(Y true, counted(x), 0.0);
  trend(x, centre, time) := centre + lowpass(from_zero(paced(x) - centre), time);
  -- A start or a gap may make the trend of a wave overshoot, by a share that then fades.
  since_gap(x) := TAU - latch(TAU, TAU == 0 || !known(paced(x)) || counted(1.0) == 0);
  fading(x, memory) := exp(-1.0 * since_gap(x) / memory);
  shrunk(x, centre, share) := centre + (x - centre) / (1 + share);
  -- An error that is unknown counts as none, so that a lost row does not end an incident.
  lasting(x) := lowpass(from_zero(once_known(x)), {tuning.OFFSET_STEPS} steps);
  squared(x) := if(TAU < {PAST_STEPS}, 0.0, counted(once_known(x * x)));
  recent(x) := sqrt(lowpass(squared(x), {tuning.JUMP_STEPS} steps));
  -- Chance takes a filter just past its limit, and not for long. So it counts half at first.
  confirmed(score) := max(0.5 * score, once_known(min(score, {tuning.CONFIRMING_STEPS} steps)));
  swing(x, window) := max(paced(x), window) - min(paced(x), window);
"""
SHAPES = f"""  unbroken(x) := if(is_broken, unknown, paced(x));
  points(x) := {{{textwrap.fill(_POINTS, 84, subsequent_indent="    ")}}};
  levelled(v) := {{x - sum(v) / size(v) for x: v}};
  nearest(v, shapes) := sqrt(abs(min(product(shapes, v)) + sum({{x * x for x: v}})) / size(v));
  shape(x, shapes) := nearest(levelled(points(mean(x, {tuning.SHAPE_STRIDE} steps))), shapes);
  shift(x) := median(x, {tuning.SHIFT_STEPS} steps)
    - delay(median(x, {tuning.BASELINE_STEPS} steps), {tuning.SHIFT_STEPS} steps);
"""
RESTS = f"""
  -- While an input rests as it never did in health, what it drives may too. That is not decided.
  held(x) := TAU - latch(TAU, TAU == 0 || changed(x));
  resting(x, longest, is_calm) := held(x) == TAU
    || O[0, {max(tuning.LAG_STEPS)}] (held(x) >= longest || is_calm);
  lagging(x, time, settling) := if(since_gap(x) >= settling, lowpass(x, time), unknown);"""
FAULTS = f"""
  wobble(x) := sqrt(lowpass(from_zero(x * x), {tuning.OFFSET_STEPS} steps));
  compressed(x) := if(x < 0, -1, 1) * log(abs(x) + sqrt(x * x + 1));
  scaled(v, by) := {{compressed(v[i] / by[i]) for i: indices(v)}};
  gathered(x) := lowpass(x, {tuning.FAULT_MEMORY_STEPS} steps);
"""

_ALL = OUTSIDE + ONCE_KNOWN + _INCIDENTS + SYMPTOMS + SHAPES + RESTS + FAULTS
NAMES = re.findall(r"(\w+)\(", re.sub("--.*", "", _ALL))
"""Those of the functions, which no signal may take."""


def stretch_steps(period: Fraction | None) -> int:
    """The steps of a stretch, at this many seconds a step."""
    return max(tuning.STRETCH_STEPS, round(tuning.STRETCH_SECONDS / period) if period else 0)


def calm_steps(period: Fraction | None) -> int:
    """The steps for which a score must stay low to end its incident."""
    return max(tuning.CALM_STEPS, round(tuning.CALM_SECONDS / period) if period else 0)


def incidents(period: Fraction | None, has_inputs: bool) -> str:
    """The functions from symptoms to incidents, at this many seconds a step."""
    return _INCIDENTS.format(
        stretch=stretch_steps(period),
        lingering=tuning.STRETCHES_TO_ACCEPT * stretch_steps(period),
        calm=calm_steps(period),
        release=tuning.RELEASE,
        if_familiar=" && familiar" if has_inputs else "",
    )


def _side(end: float, margin: float) -> tuple[float, float]:
    """An end of a range and its margin, with the digits that the margin asks for."""
    digits = 3 + max(0, math.ceil(math.log10(abs(end) / margin))) if end else 1
    return float(f"{end:.{digits}g}"), float(f"{margin:.3g}")


def outside(symptom: str, limits: Range) -> str:
    """The score of a symptom with a limit on each side."""
    (low, under), (high, over) = _side(limits.low, limits.under), _side(limits.high, limits.over)
    return f"outside({symptom}, {low}, {high}, {under}, {over})"


def above(symptom: str, limits: Range) -> str:
    """The score of a symptom with an upper limit."""
    high, over = _side(limits.high, limits.over)
    return f"above({symptom}, {high}, {over})"


def below(symptom: str, limits: Range) -> str:
    """The score of a symptom with a lower limit."""
    low, under = _side(limits.low, limits.under)
    return f"below({symptom}, {low}, {under})"


def trends(number: str, habits: Habits) -> list[str]:
    """The scores of a signal's running means."""
    centre = f"{habits.centre:.12g}"
    scores = []
    for steps, (limits, overshoot) in habits.trends.items():
        trend = f"trend({number}, {centre}, {steps} steps)"
        if overshoot:
            trend = f"shrunk({trend}, {centre}, {overshoot:.2g} * fading({number}, {steps}))"
        scores.append(f"confirmed(once_known({outside(trend, limits)}))")
    return scores
