"""The third pass: terms to instructions, with equal ones shared.

All of the logic comes down to AND, IFF, two shifts (NEXT and BEFORE) and two windows that start
at the present step (UNTIL and SINCE). Negation is a bit on a reference and costs nothing.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from typing import cast

from stethos.runtime.program import (
    FALSE,
    TRUE,
    UNBOUNDED,
    Input,
    Instruction,
    Statistic,
    node_of,
    opposite,
)
from stethos.spec.terms import Term, reachable

_DUALS = {"G": "F", "H": "O", "R": "U", "T": "S"}


class Lowering:
    """The instructions for some terms. It shares its inputs and strings with one `beside` it."""

    def __init__(self, roots: list[Term], beside: "Lowering | None" = None) -> None:
        self.inputs: dict[str, Input] = beside.inputs if beside else {}
        self._places: dict[str, int] = beside._places if beside else {}
        self.strings: dict[str, int] = beside.strings if beside else {}
        self.statistics: dict[Statistic, int] = {}
        """The node of each, which is a constant that a run fills in."""
        self._known: dict[Instruction, int] = {Instruction("ALWAYS"): TRUE}
        self._references: dict[int, int] = {}
        for term in reachable(roots):
            self._references[term.serial] = self._lower(term, [self[arg] for arg in term.args])

    def __getitem__(self, term: Term) -> int:
        return self._references[term.serial]

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        return tuple(self._known)

    def _emit(
        self, op: str, *operands: int, bound: int = 0, parameters: tuple[float, ...] = ()
    ) -> int:
        instruction = Instruction(op, operands, bound, parameters)
        return self._known.setdefault(instruction, 2 * len(self._known))

    def _lower(self, term: Term, args: list[int]) -> int:
        match term.op, term.value:
            case "true" | "false", _:
                return TRUE if term.op == "true" else FALSE
            case "atom" | "named", _:
                return args[0]
            case "not", _:
                return opposite(args[0])
            case "and", _:
                return self._all(args)
            case "or" | "unless", _:
                return self._any(args)
            case "implies", _:
                return self._any([opposite(args[0]), args[1]])
            case "iff" | "xor", _:
                return self._emit("IFF", *sorted(args)) ^ (term.op == "xor")
            case "O" | "H" | "S" | "T", "whole step":
                is_universal = term.op in _DUALS
                within = self._emit("SINCE", TRUE, args[-1] ^ is_universal, bound=0)
                return self._emit("BEFORE", within, bound=term.window[0]) ^ is_universal
            case "SLOPE" | "KALMAN", _:
                parameters = cast(tuple[float, ...], term.value)
                clock = [
                    argument.value
                    for argument in term.args[1:]
                    if isinstance(argument.value, Input)
                ]
                bound = self._places[clock[0].name] + 1 if clock else 0
                return self._emit(term.op, args[0], bound=bound, parameters=parameters)
            case "F" | "G" | "O" | "H" | "U" | "R" | "S" | "T" | "W" | "until", _:
                return self._temporal(term.op, args, *term.window)
            case "in_this_step", _:
                return self._emit("SINCE", TRUE, args[0], bound=0)
            case "statistic", (float(share),):
                statistic = Statistic(term.enum, node_of(args[0]), node_of(args[1]), share)
                if statistic not in self.statistics:
                    mark = len(self.statistics) + 1  # which keeps it from being shared
                    unknown = self._emit("CONST", bound=mark, parameters=(math.nan,))
                    self.statistics[statistic] = node_of(unknown)
                return 2 * self.statistics[statistic]
            case "INPUT", Input() as signal:
                self.inputs.setdefault(signal.name, signal)
                place = self._places.setdefault(signal.name, len(self._places))
                return self._emit("INPUT", bound=place)
            case "CONST", str(text):
                code = self.strings.setdefault(text, len(self.strings))
                return self._emit("CONST", parameters=(float(code),))
            case "CONST", int() | float() | Fraction() as number:
                # 0.0 and -0.0 are equal and would be shared, so only the first is ever made.
                return self._emit("CONST", parameters=(float(number) + 0.0,))
        parameters = cast(tuple[float, ...], term.value) if isinstance(term.value, tuple) else ()
        return self._emit(term.op, *args, bound=term.window[1], parameters=parameters)

    def _all(self, references: Iterable[int]) -> int:
        distinct = [reference for reference in dict.fromkeys(references) if reference != TRUE]
        if not distinct or FALSE in distinct:
            return FALSE if distinct else TRUE
        return reduce(lambda a, b: self._emit("AND", *sorted((a, b))), distinct)

    def _any(self, references: Iterable[int]) -> int:
        return opposite(self._all(opposite(reference) for reference in references))

    def _temporal(self, op: str, args: list[int], low: int, high: int) -> int:
        if op in _DUALS:
            return opposite(self._temporal(_DUALS[op], [opposite(arg) for arg in args], low, high))
        p, q = args if len(args) == 2 else (TRUE, args[0])
        if op == "W":
            return self._temporal("R", [q, self._any([p, q])], low, high)
        if op == "until":
            lead = self._temporal("G", [p], 0, low - 1) if low else TRUE
            return self._all([lead, self._temporal("U", args, low, high)])
        window, shift = ("UNTIL", "NEXT") if op in ("F", "U") else ("SINCE", "BEFORE")
        width = high if high == UNBOUNDED else high - low
        inner = self._emit(window, p, q, bound=width) if width else q
        return self._emit(shift, inner, bound=low) if low else inner
