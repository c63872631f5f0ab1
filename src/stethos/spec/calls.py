"""A function call while it is checked, and its arguments by what they must be."""

import math
from collections.abc import Callable
from typing import NamedTuple

from stethos.spec.scope import STEPS, Scope, Value
from stethos.spec.syntax import Node
from stethos.spec.terms import Term, as_number

MAX_WINDOW = 1 << 24

ANY_NUMBER = 1000  # of arguments


class Call(NamedTuple):
    scope: Scope
    node: Node
    values: list[Value]

    @property
    def text(self) -> str:
        return self.node.text()

    def argument(self, position: int) -> tuple[Node, Value]:
        return self.node.children[1 + position], self.values[position]

    def number(self, position: int) -> Term:
        return self.scope.number(*self.argument(position))

    def numbers(self, first: int = 0) -> list[Term]:
        """Every argument from `first` on, with an array's items in its place."""
        terms = []
        for node, value in map(self.argument, range(first, len(self.values))):
            terms += [
                self.scope.number(node, v) for v in (value if isinstance(value, list) else [value])
            ]
        if not terms:
            raise self.node.error("the array is empty")
        return terms

    def condition(self, position: int) -> Term:
        """A condition whose verdict is there at once, as a number needs it to be."""
        node, value = self.argument(position)
        term = self.scope.condition(node, value)
        if self.scope.delays is not None:
            self.scope.delays.append(term.ahead)
        elif term.ahead:
            raise node.error(f"{node.text()} looks ahead, so it cannot feed a number")
        return term

    def flag(self, position: int) -> Term:
        return as_number(self.condition(position))

    def is_condition(self, position: int) -> bool:
        value = self.values[position]
        return isinstance(value, Term) and value.type == "bool"

    def is_window(self, position: int) -> bool:
        value = self.values[position]
        is_length = isinstance(value, Term) and (value.type == "duration" or value.enum == STEPS)
        return is_length and isinstance(value, Term) and value.constant is not None

    def window(self, position: int) -> int:
        """A number of samples: a duration's steps, to the nearest."""
        node, value = self.argument(position)
        steps = self.scope.steps(node, value)
        if not 0 < steps <= MAX_WINDOW:
            raise node.error(f"a window must be above 0 and at most {MAX_WINDOW:,} steps")
        return max(1, math.floor(steps + 0.5))

    def parameter(self, position: int) -> float:
        value = self.number(position).constant
        if value is None or not 0 <= value < math.inf:
            node = self.argument(position)[0]
            raise node.error(f"{node.text()} must be a constant that is not negative")
        return float(value)


class Function(NamedTuple):
    usage: str
    least: int
    most: int
    build: Callable[[Call], Value]
