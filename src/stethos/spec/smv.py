"""Rewrites a formula of FRET's, which is in NuSMV's syntax, in the specification language."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from lark import UnexpectedInput

from stethos._base.grammar import load_grammar
from stethos.errors import InputError
from stethos.spec.syntax import MAX_NESTING

_OPERATORS = {"&": "&&", "|": "||", "=": "==", "=>": "->", "<=>": "<->", "mod": "%", "^": "pow"}
_CONNECTIVES = ("&", "|", "xor", "->", "=>", "<->", "<=>")
_FIRST_STEP = "(!Y(true))"
_WORDS = {"TRUE": "true", "FALSE": "false", "true": "true", "false": "false", "LAST": "LAST"}
_FUNCTIONS = {
    f"{theirs}{type}": ours
    for theirs, ours in (("abs", "abs"), ("min", "min"), ("max", "max"), ("pre", "prev"))
    for type in ("Real", "Int", "Bool")
}

_Window = tuple[int, int] | None

Spelling = Callable[[str, bool], str]
"""Takes a variable's name, and whether it stands as a condition. Gives its name in the language."""


def expression(formula: str, spell: Spelling) -> str:
    """A formula or a number, as the language writes it."""
    return _Writer(spell).write(_parsed(formula), is_condition=False)


def requirement(
    formula: str, spell: Spelling, is_past: bool, steps_of: Callable[[int], int]
) -> str:
    """A requirement with a verdict for each step.

    FRET judges a past-time formula at the last step, and a future-time one at the first.
    `steps_of` turns a bound into steps.
    """
    tree = _parsed(formula)
    writer = _Writer(spell, steps_of)
    if is_past and tree.data == "temporal_unary" and tree.children[:2] == ["H", None]:
        return writer.write(tree.children[2], is_condition=True)
    return f"{'LAST' if is_past else _FIRST_STEP} -> {writer.write(tree, is_condition=True)}"


def _parsed(formula: str) -> Any:
    try:
        return load_grammar(Path(__file__).with_name("smv.lark"), positions=False).parse(formula)
    except UnexpectedInput as error:
        rest = formula[error.pos_in_stream or 0 :]
        raise InputError(f"its formula cannot be read from {rest[:30]!r} on") from None


class _Writer:
    """Brackets every operator, since the two languages bind them differently."""

    def __init__(self, spell: Spelling, steps_of: Callable[[int], int] = int) -> None:
        self._steps_of = steps_of
        self._spell = spell

    def write(self, tree: Any, is_condition: bool, depth: int = 0) -> str:
        if depth > MAX_NESTING:
            raise InputError(f"its formula is nested more than {MAX_NESTING} deep")

        def part(child: Any, is_condition: bool = True) -> str:
            return self.write(child, is_condition, depth + 1)

        match tree.data, tree.children:
            case "name", [name]:
                word = _FIRST_STEP if name == "FTP" else _WORDS.get(name)
                return word or self._spell(str(name), is_condition)
            case "call", [name, *arguments]:
                listed = ", ".join([part(own, name == "preBool") for own in arguments])
                return f"{_FUNCTIONS.get(name, name)}({listed})"
            case "negation", [op, operand]:
                return f"({op}{part(operand, op == '!')})"
            case "binary", [left, op, right]:
                sides = [part(side, op in _CONNECTIVES) for side in (left, right)]
                return f"({sides[0]} {_OPERATORS.get(op, op)} {sides[1]})"
            case "temporal_unary", ["Z", _, operand]:
                return f"(!Y(!{part(operand)}))"
            case "temporal_unary", [op, interval, operand]:
                written = part(operand)
                window = self._window(interval)
                return _over_nothing(op, window) or f"({op}{_interval(window)} {written})"
            case "temporal_binary", [left, op, interval, right]:
                window = self._window(interval)
                written = _temporal(part(left), op, window, part(right))
                return _over_nothing(op, window) or written
        return str(tree.children[0])

    def _window(self, interval: Any) -> _Window:
        if not interval:
            return None
        low, high = map(int, interval.children)
        return (low and self._steps_of(low)), self._steps_of(high)


def _over_nothing(op: str, window: _Window) -> str | None:
    """An operator's value, if its window is shorter than a step."""
    if window is None or window[1] >= 0:
        return None
    return "true" if op in ("G", "H", "V", "T") else "false"


def _temporal(left: str, op: str, interval: _Window, right: str) -> str:
    if interval and interval[0]:
        # NuSMV's left side must hold from the present step on, and the language's need not.
        if op in ("V", "T"):
            dual = _temporal(f"(!{left})", "U" if op == "V" else "S", interval, f"(!{right})")
            return f"(!{dual})"
        if op == "U":
            return f"({left} until{_interval(interval)} {right})"
        lately = f"H[0,{interval[0] - 1}] {left}"
        return f"(({lately}) && ({left} S{_interval(interval)} {right}))"
    return f"({left} {'R' if op == 'V' else op}{_interval(interval)} {right})"


def _interval(interval: _Window) -> str:
    return f"[{interval[0]},{interval[1]}]" if interval else ""
