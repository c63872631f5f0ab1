"""FRET's exported requirements, as the text of a specification."""

import json
import re
from collections import Counter
from fractions import Fraction
from functools import partial
from typing import Any

from stethos._base.files import PathLike, read_text
from stethos.errors import InputError, Location
from stethos.runtime.program import UNREADABLE
from stethos.spec import smv
from stethos.spec.check import Checker, Options
from stethos.spec.imports import load
from stethos.spec.syntax import Source

MAX_BYTES = 64 << 20
MAX_ASSIGNMENT_DEPTH = 20

_TYPES = {"boolean": "bool", "integer": "int", "unsigned integer": "int"}
_TYPES |= {"single": "float", "double": "float"}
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
    found = _TIMING.search(str(requirement.get("fulltext") or ""))
    return (int(found[1]), _UNIT_SECONDS[found[2].lower()]) if found else None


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
        if not (isinstance(records, list) and all(isinstance(own, dict) for own in records)):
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
    own = declared.for_component(semantics.get("component_name"))
    steps_of = partial(_in_steps, _timing(requirement), period)
    formula = smv.requirement(semantics[key], own.spell, key.startswith("pt"), steps_of)
    item = f"{_quoted(name)} {_quoted(str(requirement.get('fulltext') or ''))}: {formula};"
    alone = " ".join([*own.items.values(), "SPEC", item])
    Checker(load(Source("", alone), "stx"), "stx", Options(), None)
    declared.adopt(own)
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
        assignment = str(record.get("assignment") or "").strip().removesuffix(";")
        if not (record.get("idType") == "Internal" and assignment):
            return f"INPUT {spelt}: {type} from {_quoted(name)};"
        if name in self._open or len(self._open) > MAX_ASSIGNMENT_DEPTH:
            raise InputError(f"the assignment of {name} depends on itself, or on too many others")
        if "->" in assignment:
            raise InputError(f"the assignment of {name} uses Lustre's ->, which is not supported")
        self._open.append(name)
        value = smv.expression(_without_lustre_words(assignment), self.spell)
        self._open.pop()
        is_float = _TYPES.get(str(record.get("dataType"))) == "float"
        return f"DEFINE {spelt} := {'1.0 * ' if is_float else ''}{value};"


def _without_lustre_words(assignment: str) -> str:
    symbols = {"and": "&", "or": "|", "not": "!", "<>": "!="}
    return re.sub(r"\b(and|or|not)\b|<>", lambda word: symbols[word[0]], assignment)
