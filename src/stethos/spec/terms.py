"""Typed terms: what is left of a specification once names, arrays and structs are resolved.

An op in capitals is an instruction. The others are logic that `lower` turns into instructions.
"""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from itertools import count
from typing import Literal

import numpy as np

from stethos._base.typed import Kind
from stethos.runtime import _core, image
from stethos.runtime.program import UNBOUNDED, Input, Instruction, Program

Type = Kind | Literal["duration"]
NUMERIC = ("int", "float", "duration")

_serials = count()


class Term:
    """`serial` orders terms so that each comes after its arguments."""

    __slots__ = (
        "ahead",
        "args",
        "enum",
        "op",
        "quotient",
        "serial",
        "text",
        "type",
        "value",
        "warm_up",
        "window",
    )

    def __init__(
        self,
        op: str,
        type: Type,
        *args: "Term",
        value: float | Fraction | str | Input | tuple[float, ...] | None = None,
        window: tuple[int, int] = (0, 0),
        text: str = "",
        enum: str = "",
    ) -> None:
        self.op, self.args, self.value, self.window = op, args, value, window
        self.type: Type = type
        self.text, self.enum = text, enum
        self.serial = next(_serials)
        # The text of a division of whole numbers that it comes from, which has dropped its rest.
        self.quotient: str = "" if type == "bool" or op == "FLOOR" else _quotient_in(args)
        # Steps at the start of a log on which a block's window is not yet full.
        self.warm_up: int = max((arg.warm_up for arg in args), default=0)
        if self.warm_up and op in ("O", "H", "S", "T") and window[1] != UNBOUNDED:
            self.warm_up += window[1]
        # How many later steps its verdict can depend on.
        self.ahead: int = max((arg.ahead for arg in args), default=0)
        if op in ("F", "G", "U", "R", "W", "until", "LAST"):
            self.ahead += window[1]
        elif op in ("O", "H", "S", "T", "NUMBER") and self.ahead < UNBOUNDED:
            self.ahead = max(0, self.ahead - window[0])

    @property
    def is_constant(self) -> bool:
        """Whether it is a number, a string or a truth value that never changes."""
        return self.op in ("CONST", "true", "false")

    @property
    def constant(self) -> float | Fraction | None:
        is_number = isinstance(self.value, float | int | Fraction)
        return self.value if self.op == "CONST" and is_number else None  # type: ignore[return-value]


def _quotient_in(args: tuple[Term, ...]) -> str:
    return next((arg.quotient for arg in args if arg.quotient), "")


def constant(value: float | Fraction | str, type: Type = "float", enum: str = "") -> Term:
    return Term("CONST", type, value=value, enum=enum)


def truth(value: bool) -> Term:
    return Term("true" if value else "false", "bool", text=str(value).lower())


def logic(op: str, *args: Term, text: str = "") -> Term:
    return Term(op, "bool", *args, text=text)


def as_number(condition: Term) -> Term:
    """1, 0 or unknown. One that looks h steps ahead gives its verdict for h steps ago."""
    plain = condition
    while plain.op == "atom":
        plain = plain.args[0]
    if plain.op == "LT" and plain.args[0].constant == 0 and plain.args[1].op == "KNOWN":
        return plain.args[1]  # `is_known` made the condition of this very number
    return Term("NUMBER", "int", condition, window=(condition.ahead, condition.ahead))


def is_known(term: Term) -> Term:
    """The condition that a number, a string or a condition has a value."""
    number = as_number(term) if term.type == "bool" else term
    return logic("LT", constant(0.0), Term("KNOWN", "int", number))


def select(condition: Term, a: Term, b: Term, type: Type = "float") -> Term:
    """`a` where a condition is true, and `b` where it is false."""
    return Term("SELECT", type, as_number(condition), a, b)


def compute(op: str, type: Type, *args: Term) -> Term:
    """A numeric instruction without memory. Constants are folded, by the C core itself."""
    values = [arg.constant for arg in args]
    known = [float(value) for value in values if value is not None]
    if len(known) < len(args):
        return Term(op, type, *args)
    instructions = (Instruction("TAU"), Instruction(op, (0,) * len(args)))
    machine = _core.Machine(image.encode(Program("", instructions, ()), names=False))
    out, operands = np.empty(1), np.array([*known, math.nan, math.nan])
    machine.compute(1, 0, out, operands[:1], operands[1:2], operands[2:3])
    folded = constant(float(out[0]), type)
    folded.quotient = "" if op == "FLOOR" else _quotient_in(args)
    return folded


def reachable(roots: list[Term], since: int = -1) -> list[Term]:
    """The roots and all below them that were made since a serial, each after its arguments."""
    reached, waiting = {}, list(roots)
    while waiting:
        term = waiting.pop()
        if term.serial > since and term.serial not in reached:
            reached[term.serial] = term
            waiting += term.args
    return [reached[serial] for serial in sorted(reached)]


MAX_RENAMED_LETTERS = 160


def next_serial() -> int:
    """A number below that of every term still to be made."""
    return next(_serials)


def rename_since(serial: int, root: Term, names: Mapping[str, str]) -> None:
    """In the texts of the terms made since `serial`, put each name's argument in its place."""
    if not names:
        return
    word = re.compile(rf"(?<![\w.\"])({'|'.join(map(re.escape, names))})(?![\w(\"])")

    def argument(match: re.Match[str]) -> str:
        text = names[match[1]]
        before, after = match.string[: match.start()].rstrip(), match.string[match.end() :].lstrip()
        is_alone = before[-1:] in "(,[" and after[:1] in "),]"
        return (
            text if is_alone or not re.search(r"\s", re.sub(r"\(.*\)", "", text)) else f"({text})"
        )

    for term in reachable([root], since=serial):
        if term.text and len(text := word.sub(argument, term.text)) <= MAX_RENAMED_LETTERS:
            term.text = text
