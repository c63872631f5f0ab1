"""The functions that give one number for a whole run. They exist only under MEASURE.

Each makes a "statistic" term, which later terms see as a constant.
monitor/evidence/measures.py finds them.
"""

import math
from collections.abc import Callable

from stethos.runtime.program import UNBOUNDED, Summary
from stethos.spec import events
from stethos.spec.calls import Call, Function
from stethos.spec.terms import (
    Term,
    as_number,
    compute,
    constant,
    is_known,
    logic,
    select,
    truth,
)

_ALWAYS = truth(True)
_REMEMBERING = ("PREV", "PHASE", "LOW_PASS", "KALMAN", "SLOPE", "INTEGRAL")  # and have no window


def statistic(how: Summary, x: Term, phase: Term = _ALWAYS, share: float = 0.0) -> Term:
    """A summary of the known values of x at which a phase holds."""
    return Term("statistic", "float", x, as_number(phase), value=(share,), enum=how)


def as_measure(term: Term) -> Term:
    """One number for a whole run. Of something that still changes, it is the last known value."""
    number = as_number(term) if term.type == "bool" else term
    return statistic("last", number) if _changes(number) else number


def _changes(term: Term) -> bool:
    """Whether an input or a memory reaches a term other than through a statistic."""
    seen: set[int] = set()
    waiting = [term]
    while waiting:
        part = waiting.pop()
        if part.serial in seen or part.op in ("statistic", "CONST", "true", "false"):
            continue
        if not part.args or part.window != (0, 0) or part.op in _REMEMBERING:
            return True
        seen.add(part.serial)
        waiting += part.args
    return False


def is_whole_run(name: str, call: Call) -> bool:
    """Whether a call means the function of this file, and not a block or a function of arrays."""
    if name not in FUNCTIONS or not call.values or isinstance(call.values[0], list):
        return False
    return name not in _ALSO_BLOCKS or len(call.values) == 1 or call.is_condition(1)


def _phase(call: Call, position: int = 1) -> Term:
    return call.condition(position) if call.values[position:] else _ALWAYS


def _of_signal(name: str, build: Callable[[Call, Term, Term], Term]) -> Function:
    def checked(call: Call) -> Term:
        return build(call, call.number(0), _phase(call))

    return Function(f"{name}(x) or {name}(x, phase)", 1, 2, checked)


def _summary(how: Summary) -> Function:
    return _of_signal(how, lambda _, x, phase: statistic(how, x, phase))


def _rms(call: Call, x: Term, phase: Term) -> Term:
    return compute("SQRT", "float", statistic("mean", compute("MUL", "float", x, x), phase))


def _percentile(call: Call) -> Term:
    percent = call.parameter(1)
    if percent > 100:
        raise call.node.error("a percentile is between 0 and 100")
    return statistic("percentile", call.number(0), _phase(call, 2), percent / 100)


def _integral(call: Call, x: Term, phase: Term) -> Term:
    return events.in_seconds(call, statistic("integral", events.during(x, phase)))


def _count(call: Call) -> Term:
    arrivals = call.scope.arrivals.get(call.condition(0).serial)
    if arrivals:
        return statistic("arrivals", select(_phase(call), arrivals, constant(0.0)))
    return statistic("steps", as_number(logic("and", call.condition(0), _phase(call))))


def _time_of(call: Call) -> Term:
    return events.in_seconds(call, statistic("first", Term("TAU", "int"), call.condition(0)))


def _settling_time(call: Call) -> Term:
    """The longest time from a start until it is settled for good, before the next start."""
    starts, is_settled = call.condition(0), call.condition(1)
    starts = logic("and", starts, is_known(starts))
    starts = logic("and", starts, logic("not", events.before(starts)))
    has_started = Term("O", "bool", starts, window=(0, UNBOUNDED))
    is_unsettled = logic("and", has_started, logic("not", is_settled))
    through_this_step = compute("ADD", "float", events.steps_since(starts), constant(1.0))
    longest = statistic("max", select(is_unsettled, through_this_step, constant(0.0)), has_started)
    is_cut_short = as_number(logic("and", starts, events.before(is_unsettled)))
    is_left_unsettled = statistic("last", as_number(is_unsettled))
    never = compute("MAX", "float", statistic("max", is_cut_short), is_left_unsettled)
    steps = select(logic("LT", constant(0.0), never), constant(math.nan), longest)
    return events.in_seconds(call, steps)


_SUMMARIES: tuple[Summary, ...] = ("min", "max", "mean", "sum", "std", "first", "last")
_ALSO_BLOCKS = ("min", "max", "mean", "sum", "std", "rms", "median", "integral", "share", "count")

FUNCTIONS: dict[str, Function] = {
    **{str(how): _summary(how) for how in _SUMMARIES},
    "rms": _of_signal("rms", _rms),
    "median": _of_signal("median", lambda _, x, phase: statistic("percentile", x, phase, 0.5)),
    "percentile": Function("percentile(x, percent) or (x, percent, phase)", 2, 3, _percentile),
    "integral": _of_signal("integral", _integral),
    "share": Function(
        "share(condition) or share(condition, phase)",
        1,
        2,
        lambda call: statistic("mean", call.flag(0), _phase(call)),
    ),
    "count": Function("count(condition) or count(condition, phase)", 1, 2, _count),
    "total_time": Function(
        "total_time(condition)", 1, 1, lambda call: _integral(call, call.flag(0), _ALWAYS)
    ),
    "time_of": Function("time_of(condition)", 1, 1, _time_of),
    "settling_time": Function("settling_time(start, is_settled)", 2, 2, _settling_time),
}
