"""Signal blocks: functions that remember earlier steps. core/blocks.c computes them."""

import math

from stethos.runtime.program import UNBOUNDED, Input
from stethos.spec.calls import Call, Function
from stethos.spec.events import during, first_value, in_seconds
from stethos.spec.scope import Struct
from stethos.spec.terms import Term, compute, constant, logic, truth

MAX_MEDIAN = 1 << 16
"""The longest window of a median, whose cost for each step grows with it."""
MAX_STRETCHES = 1000

_STEPWISE = {"TAU", "PREV", "MOVING", "DEVIATION", "PHASE", "LOW_PASS", "BAND_POWER", "BATTERY"}
_STEPWISE |= {"DELAY", "MEDIAN", "INTEGRAL", "ACCEPTED"}
_HOW = {"SUM": 0.0, "MIN": 1.0, "MAX": 2.0, "MEAN": 3.0}


def block(
    op: str, *args: Term, width: int = 0, parameters: tuple[float, ...] = (), warm_up: int = 0
) -> Term:
    """An instruction that remembers, and is unknown for `warm_up` more steps than its operands."""
    term = Term(op, "float", *args, window=(0, width), value=parameters)
    term.warm_up += warm_up
    return term


def _named(call: Call, term: Term) -> Term:
    return Term("named", term.type, term, text=call.text)


def moving(x: Term, how: str, width: int) -> Term:
    """The SUM, MIN, MAX or MEAN over a window."""
    return block("MOVING", x, width=width, parameters=(_HOW[how], math.nan), warm_up=width - 1)


def statistic(call: Call, how: str, x: Term | None = None) -> Term:
    """Over a moving window, or over all the steps so far at which a phase holds."""
    x = x or call.number(0)
    if call.is_condition(1):
        return _named(call, block("PHASE", x, call.flag(1), parameters=(_HOW[how],)))
    return _named(call, moving(x, how, call.window(1)))


def _mean_square(call: Call, x: Term) -> Term:
    return statistic(call, "MEAN", compute("MUL", "float", x, x)).args[0]


def _rms(call: Call) -> Term:
    return _named(call, compute("SQRT", "float", _mean_square(call, call.number(0))))


def _deviation(call: Call) -> Term:
    x = call.number(0)
    if not call.is_condition(1):
        width = call.window(1)
        return _named(call, block("DEVIATION", x, width=width, warm_up=width - 1))
    # Counting from the first value keeps a large offset from drowning the variance.
    offset = compute("SUB", "float", x, first_value(x, call.condition(1)))
    mean = statistic(call, "MEAN", offset).args[0]
    variance = compute(
        "SUB", "float", _mean_square(call, offset), compute("MUL", "float", mean, mean)
    )
    return _named(call, compute("SQRT", "float", compute("MAX", "float", variance, constant(0.0))))


def _median(call: Call) -> Term:
    width = call.window(1)
    if width > MAX_MEDIAN and not call.scope.needs_rate:
        raise call.node.error(f"a median's window is at most {MAX_MEDIAN:,} steps")
    return _named(call, block("MEDIAN", call.number(0), width=width, warm_up=width - 1))


def _integral(call: Call) -> Term:
    x = call.number(0)
    if len(call.values) == 2 and not call.is_condition(1):
        width = call.window(1)
        return in_seconds(call, compute("MUL", "float", moving(x, "MEAN", width), constant(width)))
    if len(call.values) == 2:
        x = during(x, call.condition(1))
    return in_seconds(call, block("INTEGRAL", x))


def _count(call: Call) -> Term:
    arrivals = call.scope.arrivals.get(call.condition(0).serial) or call.flag(0)
    total = block("MOVING", arrivals, width=call.window(1), parameters=(_HOW["SUM"], 0.0))
    return Term("named", "int", total, text=call.text)


def _clock_of(x: Term) -> tuple[list[Term], bool]:
    """The input whose samples are those of x, and whether x depends on nothing else.

    Of several inputs it is the first float. There is none where x changes with each step, as the
    mean over a window does.
    """
    inputs: dict[Term, None] = {}
    waiting = [x]
    seen = set()
    while waiting:
        term = waiting.pop()
        if term.serial in seen or term.op == "AGE":  # which is how a timeout is counted
            continue
        seen.add(term.serial)
        if isinstance(term.value, Input) and term.value.role == "level":
            inputs[term] = None
        elif term.op in _STEPWISE or isinstance(term.value, Input):
            return [], True
        waiting += reversed(term.args)
    ranked = sorted(inputs, key=lambda term: term.type != "float")
    return ranked[:1], len(ranked) < 2


def _rate(call: Call) -> Term:
    x = call.number(0)
    clock, is_of_one_input = _clock_of(x)
    change = block("SLOPE", x, *clock, parameters=(float(is_of_one_input),), warm_up=1)
    return _named(
        call, compute("DIV", "float", change, constant(call.scope.step_length(call.node)))
    )


def _low_pass(call: Call) -> Term:
    steps = call.scope.steps(*call.argument(1))
    gain = -math.expm1(-1 / steps) if steps else 1.0
    return _named(call, block("LOW_PASS", call.number(0), parameters=(gain,)))


def _latch(call: Call, sets: Term, resets: Term) -> Term:
    latch = Term("S", "bool", logic("not", resets), sets, window=(0, UNBOUNDED))
    return logic("atom", latch, text=call.text)


def _hysteresis(call: Call) -> Term:
    x, low, high = map(call.number, range(3))
    if low.constant is not None and high.constant is not None and low.constant > high.constant:
        raise call.node.error("the low threshold comes before the high one")
    return _latch(call, logic("LT", high, x), logic("LT", x, low))


def _debounce(call: Call) -> Term:
    c, back = call.scope.condition(*call.argument(0)), call.window(1) - 1
    is_full = Term("O", "bool", truth(True), window=(back, back))
    held, absent = (Term("H", "bool", side, window=(0, back)) for side in (c, logic("not", c)))
    return _latch(call, logic("and", held, is_full), absent)


def _stuck(call: Call) -> Term:
    x, width = call.number(0), call.window(1)
    if width < 2:
        raise call.node.error("a signal can only be stuck over two steps or more")
    swing = compute("SUB", "float", moving(x, "MAX", width), moving(x, "MIN", width))
    tolerance = call.number(2) if len(call.values) == 3 else constant(0.0)
    return logic("atom", logic("LE", swing, tolerance), text=call.text)


def _accepted(call: Call) -> Term:
    stretches = call.parameter(2)
    if not (stretches.is_integer() and 1 <= stretches <= MAX_STRETCHES):
        raise call.node.error(f"the count of stretches is from 1 to {MAX_STRETCHES:,}")
    return block("ACCEPTED", call.number(0), width=call.window(1), parameters=(stretches,))


def _band_power(call: Call) -> Term:
    width = call.window(1)
    length = width * call.scope.step_length(call.node)
    lowest = math.ceil(min(width, call.parameter(2) * length) - 1e-9)
    highest = math.floor(min(width // 2, call.parameter(3) * length) + 1e-9)
    if highest < lowest and not call.scope.needs_rate:
        raise call.node.error(
            f"the band holds none of this window's frequencies, which are {1 / length:.4g} Hz "
            f"apart and end at {width // 2 / length:.4g} Hz"
        )
    bins = (float(lowest), float(highest - lowest + 1)) if highest >= lowest else (0.0, 0.0)
    power = block("BAND_POWER", call.number(0), width=width, parameters=bins, warm_up=width - 1)
    return _named(call, power)


def _kalman(name: str, gives_residual: bool) -> Function:
    def build(call: Call) -> Term:
        period, noise = call.scope.step_length(call.node), call.parameter(2)
        if not noise:
            raise call.node.error("the measurement noise must be above 0")
        parameters = (period, call.parameter(1), noise, float(gives_residual))
        x = call.number(0)
        clock, _ = _clock_of(x)
        estimate = block("KALMAN", x, *clock, parameters=parameters, warm_up=2 * gives_residual)
        return _named(call, estimate)

    return Function(f"{name}(x, acceleration, noise)", 3, 3, build)


def steps_since_sample(signal: Input) -> Term:
    fresh = signal._replace(name=f"{signal.name}.fresh", role="fresh", default=None, is_kept=False)
    return block("AGE", Term("INPUT", "int", value=fresh))


def _age(call: Call) -> Term:
    scope, term = call.scope, call.scope.term(*call.argument(0))
    if term.serial in scope.arrivals:
        steps = block("AGE", scope.arrivals[term.serial])
    elif term.serial in scope.inputs:
        steps = steps_since_sample(scope.inputs[term.serial])
    else:
        raise call.node.error("age takes an input")
    return in_seconds(call, steps)


def _battery(call: Call) -> Struct:
    node, points = call.argument(5)
    terms = [call.scope.number(node, point) for point in points] if type(points) is list else []
    curve = [float(term.constant) for term in terms if term.constant is not None]
    if len(curve) < max(2, len(terms)) or curve != sorted(curve, reverse=True) or curve[-1] <= 0:
        raise node.error("the curve is an array of constant voltages, falling from full to empty")
    capacity, resistance, cutoff = map(call.parameter, (2, 3, 4))
    if not (capacity and resistance):
        raise call.node.error("the capacity and the resistance must be above 0")
    period, fields = call.scope.step_length(call.node), {}
    for which, name in enumerate(["remaining", "deviation"]):
        parameters = (period, float(which), capacity * 3600, resistance, cutoff, *curve)
        term = block(
            "BATTERY", call.number(0), call.number(1), width=len(curve), parameters=parameters
        )
        fields[name] = Term("named", "float", term, text=name)
    return Struct("battery", {**fields})


FUNCTIONS = {
    "battery": Function("battery(volts, amps, amp_hours, ohms, cutoff, curve)", 6, 6, _battery),
    "rate": Function("rate(x)", 1, 1, _rate),
    "rms": Function("rms(x, window) or rms(x, phase)", 2, 2, _rms),
    "median": Function("median(x, window)", 2, 2, _median),
    "integral": Function("integral(x), integral(x, window) or integral(x, phase)", 1, 2, _integral),
    "share": Function(
        "share(condition, window) or share(condition, phase)",
        2,
        2,
        lambda call: statistic(call, "MEAN", call.flag(0)),
    ),
    "std": Function("std(x, window) or std(x, phase)", 2, 2, _deviation),
    "count": Function("count(condition, window)", 2, 2, _count),
    "lowpass": Function("lowpass(x, time_constant)", 2, 2, _low_pass),
    "hysteresis": Function("hysteresis(x, low, high)", 3, 3, _hysteresis),
    "debounce": Function("debounce(condition, window)", 2, 2, _debounce),
    "stuck": Function("stuck(x, window) or stuck(x, window, tolerance)", 2, 3, _stuck),
    "accepted": Function("accepted(x, stretch, count)", 3, 3, _accepted),
    "bandpower": Function("bandpower(x, window, low_hz, high_hz)", 4, 4, _band_power),
    "kalman": _kalman("kalman", gives_residual=False),
    "residual": _kalman("residual", gives_residual=True),
    "age": Function("age(input)", 1, 1, _age),
}
