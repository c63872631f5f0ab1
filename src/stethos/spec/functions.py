"""The functions that a specification can call."""

from collections.abc import Callable
from typing import NamedTuple

from stethos.spec.scope import Scope, Value, describe
from stethos.spec.syntax import Node
from stethos.spec.terms import NUMERIC, Term, compute, logic, truth


class Call(NamedTuple):
    scope: Scope
    node: Node
    values: list[Value]

    def argument(self, position: int) -> tuple[Node, Value]:
        return self.node.children[1 + position], self.values[position]

    def number(self, position: int) -> Term:
        return self.scope.number(*self.argument(position))


class Function(NamedTuple):
    usage: str
    arity: range
    build: Callable[[Call], Term]


def _abs(call: Call) -> Term:
    x = call.number(0)
    return compute("ABS", "int" if x.type == "int" else "float", x)


def _prev(call: Call) -> Term:
    value = call.scope.term(*call.argument(1))
    initial = call.scope.term(*call.argument(0), enum=value.enum)
    text = call.node.text()
    if initial.type == value.type == "bool":
        is_first = logic("not", Term("O", "bool", truth(True), window=(1, 1)))
        before = Term("O", "bool", value, window=(1, 1))
        return logic("atom", logic("or", before, logic("and", is_first, initial)), text=text)
    if initial.type == value.type != "duration":
        return Term("PREV", value.type, initial, value, text=text, enum=value.enum)
    if initial.type in NUMERIC and value.type in NUMERIC:
        return Term("PREV", "float", initial, value, text=text)
    raise call.node.error(f"prev starts from {describe(initial)} but follows {describe(value)}")


FUNCTIONS = {
    "abs": Function("abs(x)", range(1, 2), _abs),
    "sqrt": Function("sqrt(x)", range(1, 2), lambda call: compute("SQRT", "float", call.number(0))),
    "prev": Function("prev(initial, x)", range(2, 3), _prev),
}
