"""When a trending signal will reach a limit.

Its distance from the limit is taken for a random walk with a drift. The drift is the slope over the
window, and the walk's spread comes from how far it has lately strayed from that slope's prediction.
The interval ends where the limit enters and leaves the cone of 90% of such walks.
"""

import math

from stethos.spec.blocks import block, moving
from stethos.spec.calls import Call, Function
from stethos.spec.events import in_seconds
from stethos.spec.scope import STEPS, Struct
from stethos.spec.terms import Term, compute, constant, logic, select

_PARTS = 5  # of the window. A level is the mean over one part.
_DEVIATIONS = 2.0  # Student's t for 90%, as the spread rests on only a few parts


def _of(op: str, *numbers: Term | float) -> Term:
    terms = (number if isinstance(number, Term) else constant(float(number)) for number in numbers)
    return compute(op, "float", *terms)


def _square(x: Term) -> Term:
    return _of("MUL", x, x)


def _delayed(x: Term, steps: int) -> Term:
    return block("DELAY", x, width=steps, warm_up=steps)


def _time_to(call: Call) -> Struct:
    ordering = call.scope.orderings.get(call.condition(0).serial)
    if ordering is None:
        raise call.node.error("write the end as one comparison, as in time_to(volts < 20, 10min)")
    left, relation, right = ordering
    x = _of("SUB", left, right) if relation[0] == "<" else _of("SUB", right, left)
    window = call.window(1)
    if window < 2 * _PARTS:
        raise call.node.error(f"a trend needs a window of {2 * _PARTS} steps or more")
    part = window // _PARTS
    span = window - 2 * part
    mean = moving(x, "MEAN", part)
    slope = _of("DIV", _of("SUB", mean, _delayed(mean, span)), span)
    foreseen = _delayed(_of("ADD", mean, _of("MUL", slope, part)), part)
    strays = block("LOW_PASS", _square(_of("SUB", mean, foreseen)), parameters=(1 / window,))
    # The first few strays may be small by chance, but no walk is steadier than its own noise.
    noise = _of("DIV", moving(_square(block("CHANGE", x)), "MEAN", window), part)
    variance = _of(
        "MUL", _of("DIV", _of("MAX", strays, _of("DIV", noise, 2)), part), _DEVIATIONS**2
    )

    gap = _of("MAX", _of("ADD", mean, _of("MUL", slope, (part - 1) / 2)), 0)
    speed = _of("MUL", slope, -1)

    # (gap - speed t)² = variance (t + t² / span), for the walk and for the error of the slope.
    a = _of("SUB", _square(speed), _of("DIV", variance, span))
    b = _of("ADD", _of("MUL", gap, speed), _of("DIV", variance, 2))
    root = _of("SQRT", _of("MAX", _of("SUB", _square(b), _of("MUL", a, _square(gap))), 0))
    is_sure = logic("and", logic("LT", constant(0.0), a), logic("LT", constant(0.0), speed))
    is_possible = logic("or", logic("LT", constant(0.0), speed), logic("LT", a, constant(0.0)))
    never = constant(math.inf)
    times = {
        "remaining": select(logic("LT", constant(0.0), speed), _of("DIV", gap, speed), never),
        "low": select(is_possible, _of("DIV", _square(gap), _of("ADD", b, root)), never),
        "high": select(is_sure, _of("DIV", _of("ADD", b, root), a), never),
    }
    has_come = logic("LE", gap, constant(0.0))
    is_in_steps = call.scope.term(*call.argument(1)).enum == STEPS
    fields = {}
    for name, steps in times.items():
        steps = select(has_come, constant(0.0), steps)
        fields[name] = Term(
            "named", "float", steps if is_in_steps else in_seconds(call, steps).args[0], text=name
        )
    return Struct("trend", {**fields})


FUNCTIONS = {"time_to": Function("time_to(x < limit, window)", 2, 2, _time_to)}
