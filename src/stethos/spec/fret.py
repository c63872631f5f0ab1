"""FRET's exported requirements, as the text of a specification."""

import json
import re
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from lark import UnexpectedInput

from stethos._base.files import PathLike, read_text
from stethos._base.grammar import load_grammar
from stethos.errors import InputError, Location
from stethos.runtime.program import UNREADABLE
from stethos.spec.check import Checker, Options
from stethos.spec.imports import load
from stethos.spec.syntax import MAX_NESTING, Source

# Rewrites a formula of FRET's, which is in NuSMV's syntax, in the specification language.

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


def _as_requirement(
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
            case "call", ["pre", operand]:  # its value at the first step is never used
                if "prev(" in (written := part(operand, is_condition)):
                    raise InputError("its pre stands inside another")
                return f"prev({written}, {written})"
            case "call", [name, *arguments]:
                listed = ", ".join([part(argument, name == "preBool") for argument in arguments])
                return f"{_FUNCTIONS.get(name, name)}({listed})"
            case "choice", [condition, *branches]:
                sides = [part(branch, is_condition) for branch in branches]
                return f"if({part(condition)}, {sides[0]}, {sides[1]})"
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


MAX_BYTES = 64 << 20
MAX_ASSIGNMENT_DEPTH = 20

_TYPES = {"boolean": "bool", "integer": "int", "unsigned integer": "int"}
_TYPES |= {"single": "float", "double": "float"}
_DEFINING_KEYS = {"Internal": "assignment", "Mode": "modeRequirement"}
_FORMULAS = ("ptExpanded", "ftExpanded")  # the first that a requirement has is used
_RESERVED = re.compile(r"[FGHOMXY]|TAU|warn|true|false|for(each|some|exactly|atleast|atmost)")
_SECTIONS = re.compile(r"STRUCT|ENUM|INPUT|DEFINE|(FT|PT)?SPEC|VERSION|RATE|MISSION|HEALTH")
_UNIT_SECONDS = {"microsec": Fraction(1, 10**6), "millisec": Fraction(1, 1000), "sec": Fraction(1)}
_UNIT_SECONDS |= {"minute": Fraction(60), "hour": Fraction(3600)}
_TIMING = re.compile(
    r"\b(?:within|for|after)\s+(\d{1,9})\s+(microsec|millisec|sec|minute|hour)(?:ond)?s?\b", re.I
)


class FretExport:
    """The requirements of a file. FRET's formulas count steps, and its sentences name the unit."""

    def __init__(self, path: PathLike) -> None:
        self._path = path
        self._requirements, self._variables = _read(path)
        units = [timing[1] for timing in map(_timing, self._requirements) if timing]
        self.unit = min(units, default=None)
        """The shortest unit of time that a requirement has, in seconds."""

    def text(self, period: Fraction | None) -> tuple[str, list[str]]:
        """The specification at this many seconds a step, and why any requirement cannot be read."""
        declared = _Variables(self._variables)
        formulas = []
        problems = []
        for name, requirement in zip(_names(self._requirements), self._requirements, strict=True):
            try:
                formulas.append(_translated(name, requirement, declared, period))
            except InputError as error:
                problems.append(f"{name} cannot be read: {error.cause}")
                title = f"it cannot be read: {error.cause}"
                formulas.append(f"{_quoted(name)} {_quoted(title)}: {UNREADABLE};")
        if len(problems) == len(formulas):
            cause = "; ".join(["there is no requirement to monitor", *problems[:1]])
            raise InputError(cause, Location(str(self._path)))
        # It is all one line, so that no message points to a line that the JSON does not have.
        text = " ".join([*declared.items.values(), "SPEC", *formulas])
        return text, [f"{self._path}: {problem}" for problem in problems]


def _timing(requirement: dict[str, Any]) -> tuple[int, Fraction] | None:
    """The number in its sentence's timing, and that number's unit in seconds."""
    match = _TIMING.search(str(requirement.get("fulltext") or ""))
    return (int(match[1]), _UNIT_SECONDS[match[2].lower()]) if match else None


def _in_steps(timing: tuple[int, Fraction] | None, period: Fraction | None, bound: int) -> int:
    """FRET writes a duration of n as bounds of n, and of one step more or less."""
    if timing is None or period is None or timing[1] == period:
        return bound
    count, unit = timing
    if abs(bound - count) > 1:
        raise InputError(f"its bound {bound} has no unit")
    return count * unit // period + bound - count


def _read(path: PathLike) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """An export is a list of requirements, or has them beside their variables."""
    try:
        document = json.loads(read_text(path, MAX_BYTES))
    except (ValueError, RecursionError) as error:
        where = Location(str(path), getattr(error, "lineno", None), getattr(error, "colno", None))
        cause = getattr(error, "msg", "it is nested too deeply, or a number is too long")
        raise InputError(f"this is not JSON: {cause}", where) from None
    if not isinstance(document, dict):
        document = {"requirements": document}
    requirements = document.get("requirements")
    variables = document.get("variables", [])
    for records in (requirements, variables):
        if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
            cause = "this is no export of FRET's: it has no list of requirements"
            raise InputError(cause, Location(str(path)))
    return list(requirements or ()), variables


def _names(requirements: list[dict[str, Any]]) -> list[str]:
    """Their ids. One that is missing, or that repeats, gets a number."""
    names = []
    seen = Counter[str]()
    for position, requirement in enumerate(requirements):
        name = str(requirement.get("reqid") or "").strip() or str(position)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _translated(
    name: str, requirement: dict[str, Any], declared: "_Variables", period: Fraction | None
) -> str:
    semantics = requirement.get("semantics")
    semantics = semantics if isinstance(semantics, dict) else {}
    key = next((key for key in _FORMULAS if isinstance(semantics.get(key), str)), None)
    if key is None or not semantics[key].strip():
        raise InputError("FRET gave it no formula")
    variables = declared.for_component(semantics.get("component_name"))
    steps_of = partial(_in_steps, _timing(requirement), period)
    formula = _as_requirement(semantics[key], variables.spell, key.startswith("pt"), steps_of)
    item = f"{_quoted(name)} {_quoted(str(requirement.get('fulltext') or ''))}: {formula};"
    alone = " ".join([*variables.items.values(), "SPEC", item])
    Checker(load(Source("", alone), "stx"), "stx", Options(), None)
    declared.adopt(variables)
    return item


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", " ".join(text.split())) + '"'


class _Variables:
    """The declarations of the variables that formulas use, each after those that it needs."""

    def __init__(self, records: list[dict[str, Any]], component: object = None) -> None:
        self.items: dict[str, str] = {}
        self._records = records
        self._component = component
        self._open: list[str] = []

    def for_component(self, component: object) -> "_Variables":
        return _Variables(self._records, component)

    def adopt(self, other: "_Variables") -> None:
        for name, item in other.items.items():
            if self.items.get(name, item) != item:
                raise InputError(f"an earlier requirement gives {name} another type or value")
        self.items |= other.items

    def spell(self, name: str, is_condition: bool) -> str:
        spelt = re.sub(r"\W", "_", name)
        if _RESERVED.fullmatch(spelt) or _SECTIONS.fullmatch(spelt):
            spelt += "_"
        if name not in self.items:
            self.items[name] = self._declaration(name, spelt, is_condition)
        return spelt

    def _declaration(self, name: str, spelt: str, is_condition: bool) -> str:
        named = [record for record in self._records if record.get("variable_name") == name]
        named.sort(key=lambda record: record.get("component_name") != self._component)
        record = named[0] if named else {}
        # Without a stated type, its use tells a condition from a number.
        type = _TYPES.get(str(record.get("dataType")), "bool" if is_condition else "float")
        key = _DEFINING_KEYS.get(str(record.get("idType")), "")
        assignment = str(record.get(key) or "").strip().removesuffix(";")
        if not assignment:
            return f"INPUT {spelt}: {type} from {_quoted(name)};"
        if name in self._open or len(self._open) > MAX_ASSIGNMENT_DEPTH:
            raise InputError(f"the assignment of {name} depends on itself, or on too many others")
        self._open.append(name)
        value = expression(_without_lustre_words(assignment), self.spell)
        self._open.pop()
        is_float = _TYPES.get(str(record.get("dataType"))) == "float"
        return f"DEFINE {spelt} := {'1.0 * ' if is_float else ''}{value};"


def _without_lustre_words(assignment: str) -> str:
    symbols = {"and": "&", "or": "|", "not": "!", "<>": "!="}
    text = re.sub(r"\b(and|or|not)\b|<>", lambda word: symbols[word[0]], assignment)
    # Lustre's "a -> b" is a at the first step and then b, in which "pre x" is x a step before.
    first, arrow, later = text.partition("->")
    if "->" in later or first.count("(") != first.count(")") or re.search(r"\bpre\b", first):
        raise InputError("Lustre's pre and -> are read only as in 0.0 -> pre x + 1")
    later = re.sub(r"\bpre\s+([\w.]+)", r"pre(\1)", later)
    return f"if FTP then {first} else {later}" if arrow else text
