"""Signal blocks about when things happen: edges, delays, latches and timers."""

from stethos.runtime.program import UNBOUNDED
from stethos.spec.calls import Call, Function
from stethos.spec.terms import Term, compute, constant, is_known, logic, select, truth
from stethos.spec.terms import as_number as flag

_LATEST, _FIRST = (0.0,), (1.0,)  # which value a LATCH keeps


def before(condition: Term, steps: int = 1, text: str = "") -> Term:
    """A condition's verdict some steps ago, and false before the log."""
    return Term("O", "bool", condition, window=(steps, steps), text=text)


def after(condition: Term, text: str = "") -> Term:
    """A condition's verdict at the next step."""
    return Term("F", "bool", condition, window=(1, 1), text=text)


def rising(condition: Term) -> Term:
    """True where a condition has become so. A step that holds several samples may hide a dip."""
    absent = logic("not", condition)
    return logic("and", condition, logic("or", before(absent), logic("in_this_step", absent)))


def first_value(x: Term, phase: Term) -> Term:
    """The first known value of x at which a condition holds."""
    return Term("LATCH", x.type, x, flag(phase), value=_FIRST, enum=x.enum)


def during(x: Term, phase: Term) -> Term:
    """x in a phase, and outside it 0 from x's first known value on."""
    return select(phase, x, compute("MUL", "float", first_value(x, truth(True)), constant(0.0)))


def steps_since(condition: Term) -> Term:
    """Steps since a condition last held, and unknown before it has."""
    now = Term("TAU", "int")
    return compute("SUB", "float", now, _latched(now, condition))


def in_seconds(call: Call, steps: Term) -> Term:
    """A number of steps as a time, under the call's name."""
    # Dividing by the rate makes three steps of 0.1 s exactly 0.3.
    per_second = constant(float(1 / call.scope.require_period(call.node)))
    return Term("named", "float", compute("DIV", "float", steps, per_second), text=call.text)


def _latched(x: Term, when: Term) -> Term:
    return Term("LATCH", x.type, x, flag(when), value=_LATEST, enum=x.enum)


def _condition(call: Call, position: int = 0) -> Term:
    return call.scope.condition(*call.argument(position))


def _signal(call: Call) -> Term:
    """The first argument as a number, a string, or a condition's 1 or 0."""
    if call.is_condition(0):
        return call.flag(0)
    term = call.scope.term(*call.argument(0))
    return call.scope.named(term, "", "float") if term.type == "duration" else term


def _edge(name: str, is_rising: bool) -> Function:
    def build(call: Call) -> Term:
        reached = _condition(call) if is_rising else logic("not", _condition(call))
        return logic("atom", rising(reached), text=call.text)

    return Function(f"{name}(condition)", 1, 1, build)


def _change(call: Call) -> Term:
    x = call.number(0)
    return Term("CHANGE", "int" if x.type == "int" else "float", x, text=call.text)


def _changed(call: Call) -> Term:
    is_same = logic("EQ", Term("CHANGE", "float", _signal(call)), constant(0.0))
    return logic("atom", logic("not", is_same), text=call.text)


def _delay(call: Call) -> Term:
    steps = call.window(1)
    if call.is_condition(0):
        return before(_condition(call), steps, call.text)
    x = _signal(call)
    delayed = Term("DELAY", x.type, x, window=(0, steps), text=call.text, enum=x.enum)
    delayed.warm_up += steps
    return delayed


def _latch(call: Call) -> Term:
    if call.is_condition(0):
        is_kept = logic("not", _condition(call, 1)) if call.values[1:] else truth(True)
        held = Term("S", "bool", is_kept, _condition(call), window=(0, UNBOUNDED))
        return logic("atom", held, text=call.text)
    if len(call.values) == 1:
        raise call.node.error("write latch(x, when)")
    return call.scope.named(_latched(_signal(call), call.condition(1)), call.text)


def _first(call: Call) -> Term:
    if call.is_condition(0):
        raise call.node.error("first takes a number or a string, and then a condition")
    phase = call.condition(1) if call.values[1:] else truth(True)
    return call.scope.named(first_value(_signal(call), phase), call.text)


def _duration(call: Call) -> Term:
    holds = call.condition(0)
    has_begun = Term("O", "bool", is_known(holds), window=(0, UNBOUNDED))
    is_broken = logic("not", logic("and", holds, has_begun))
    is_first_step = logic("EQ", Term("TAU", "int"), constant(0.0))
    begins = logic("or", is_broken, rising(logic("not", is_broken)), is_first_step)
    return in_seconds(call, select(holds, steps_since(begins), constant(0.0)))


FUNCTIONS = {
    "X": Function("X(condition)", 1, 1, lambda call: after(_condition(call), call.text)),
    "Y": Function("Y(condition)", 1, 1, lambda call: before(_condition(call), 1, call.text)),
    "rise": _edge("rise", is_rising=True),
    "fall": _edge("fall", is_rising=False),
    "change": Function("change(x)", 1, 1, _change),
    "changed": Function("changed(x)", 1, 1, _changed),
    "delay": Function("delay(x, window)", 2, 2, _delay),
    "latch": Function("latch(x, when), latch(set, reset) or latch(set)", 1, 2, _latch),
    "first": Function("first(x) or first(x, phase)", 1, 2, _first),
    "time_since": Function(
        "time_since(condition)", 1, 1, lambda call: in_seconds(call, steps_since(call.condition(0)))
    ),
    "duration": Function("duration(condition)", 1, 1, _duration),
}
