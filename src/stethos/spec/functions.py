"""The functions that a specification can call. docs/reference/language.md says what each means."""

import math
from collections.abc import Callable
from functools import reduce

from stethos.spec import arrays, blocks, events, tables, trend
from stethos.spec.calls import ANY_NUMBER, Call, Function
from stethos.spec.scope import describe
from stethos.spec.terms import NUMERIC, Term, compute, constant, is_known, logic, truth


def _plain(name: str, op: str, arguments: str = "x") -> Function:
    count = len(arguments.split(","))
    return Function(f"{name}({arguments})", count, count, lambda c: _float(op, *c.numbers()))


def _of_one(name: str, build: Callable[[Term], Term]) -> Function:
    return Function(f"{name}(x)", 1, 1, lambda call: build(call.number(0)))


def _float(op: str, *args: Term | float) -> Term:
    return compute(op, "float", *(a if isinstance(a, Term) else constant(a) for a in args))


def _common_type(call: Call, a: Term, b: Term) -> Term:
    """A term with the type that suits both."""
    if a.type == b.type != "duration":
        return b
    if a.type in NUMERIC and b.type in NUMERIC:
        return constant(0.0)
    raise call.node.error(f"{describe(a)} and {describe(b)} are not of one type")


def _prev(call: Call) -> Term:
    value = call.scope.term(*call.argument(1))
    initial = call.scope.term(*call.argument(0), enum=value.enum)
    like = _common_type(call, initial, value)
    if like.type != "bool":
        return Term("PREV", like.type, initial, value, text=call.text, enum=like.enum)
    is_first = logic("not", Term("O", "bool", truth(True), window=(1, 1)))
    before = Term("O", "bool", value, window=(1, 1))
    return logic("atom", logic("or", before, logic("and", is_first, initial)), text=call.text)


def _if(call: Call) -> Term:
    a, b = (call.scope.term(*call.argument(i)) for i in (1, 2))
    like = _common_type(call, a, b)
    if like.type != "bool":
        flag = call.flag(0)
        chosen = Term("SELECT", like.type, flag, a, b, enum=like.enum)
        if flag.op == "KNOWN" and a.warm_up <= flag.warm_up:
            chosen.warm_up = b.warm_up  # which stands in while the windows of `a` fill
        return chosen
    c = call.scope.condition(*call.argument(0))
    either = logic("or", logic("and", c, a), logic("and", logic("not", c), b))
    return logic("atom", either, text=call.text)


def _known(call: Call) -> Term:
    x = call.condition(0) if call.is_condition(0) else call.scope.term(*call.argument(0))
    return logic("atom", is_known(x), text=call.text)


def _extreme(op: str) -> Function:
    def build(call: Call) -> Term:
        if len(call.values) == 2 and (call.is_window(1) or call.is_condition(1)):
            return blocks.statistic(call, op)
        return arrays.combined(call, op)

    name = op.lower()
    return Function(f"{name}(x, y, …), {name}(x, window) or {name}(x, phase)", 1, ANY_NUMBER, build)


def _total(name: str, of_array: Callable[[Call], Term]) -> Function:
    def build(call: Call) -> Term:
        if len(call.values) == 2:
            return blocks.statistic(call, name.upper())
        if not isinstance(call.values[0], list):
            raise call.node.error(f"write {usage}; under MEASURE, {name}(x) is that of the run")
        return of_array(call)

    usage = f"{name}(x, window), {name}(x, phase) or {name}(array)"
    return Function(usage, 1, 2, build)


def _norm(call: Call) -> Term:
    squares = (_float("MUL", x, x) for x in call.numbers())
    return _float("SQRT", reduce(lambda a, b: _float("ADD", a, b), squares))


def _wrap(x: Term, turn: float) -> Term:
    turns = _float("FLOOR", _float("ADD", _float("DIV", x, turn), 0.5))
    return _float("SUB", x, _float("MUL", turns, turn))


def _levels(call: Call) -> Term:
    if call.scope.level is None:
        raise call.node.error("levels(warn, fail) can only stand in a requirement itself")
    call.scope.has_levels = True
    position = int(call.scope.level == "fail")
    call.scope.chosen_levels[call.text] = call.node.children[1 + position].text()
    return call.numbers()[position]


FUNCTIONS = {
    **{op.lower(): _plain(op.lower(), op) for op in ("SQRT", "SIN", "COS", "EXP", "LOG", "FLOOR")},
    "atan2": _plain("atan2", "ATAN2", "y, x"),
    "atan": _of_one("atan", lambda x: _float("ATAN2", x, 1)),
    "asin": _plain("asin", "ASIN"),
    "acos": _of_one("acos", lambda x: _float("SUB", math.pi / 2, _float("ASIN", x))),
    "tan": _of_one("tan", lambda x: _float("DIV", _float("SIN", x), _float("COS", x))),
    "abs": _of_one("abs", lambda x: compute("ABS", "int" if x.type == "int" else "float", x)),
    "degrees": _of_one("degrees", lambda x: _float("MUL", x, 180 / math.pi)),
    "radians": _of_one("radians", lambda x: _float("MUL", x, math.pi / 180)),
    "wrap": _of_one("wrap", lambda x: _wrap(x, math.tau)),
    "wrap180": _of_one("wrap180", lambda x: _wrap(x, 360)),
    "norm": Function("norm(x, y, …)", 1, ANY_NUMBER, _norm),
    "min": _extreme("MIN"),
    "max": _extreme("MAX"),
    "sum": _total("sum", lambda call: arrays.combined(call, "ADD")),
    "mean": _total("mean", arrays.mean),
    "prev": Function("prev(initial, x)", 2, 2, _prev),
    "if": Function("if(condition, a, b)", 3, 3, _if),
    "known": Function("known(x)", 1, 1, _known),
    "levels": Function("levels(warn, fail)", 2, 2, _levels),
    **arrays.FUNCTIONS,
    **blocks.FUNCTIONS,
    **events.FUNCTIONS,
    **tables.FUNCTIONS,
    **trend.FUNCTIONS,
}
