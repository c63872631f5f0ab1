"""The contract language, from text to `Contracts`."""

import re
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

from lark import Lark, Tree, UnexpectedInput, UnexpectedToken

from stethos._base.grammar import load_grammar, parse_within
from stethos._base.units import SECONDS, require_unit, split_unit
from stethos.blame.guards import Guard
from stethos.blame.terms import (
    VERSIONS,
    AllOf,
    AnyOf,
    Deadline,
    EventType,
    Exists,
    Forall,
    Formula,
    Negation,
    Property,
    Rule,
    Sample,
    SpanRule,
    Until,
    Window,
)
from stethos.errors import InputError, Location, suggest
from stethos.events import exact

MAX_DEPTH = 50

_GRAMMAR = Path(__file__).with_name("contracts.lark")
_DESCRIBED = {"NAME": "a name", "STRING": "a name", "TIME": "a time", "_ARROW": "'->'"}
_DESCRIBED |= {"TIME_ALONE": "a time", "PERCENT": "a percentage", "VALUE": "a value"}
_DESCRIBED |= {"COMPARATOR": "a comparison", "COUNT": "a count"}
_SPAN_CLAUSES = ("operation", "link", "request", "sample")
_VERSION = re.compile(r"(?:\s|(?:#|//)[^\n]*\n)*version\s+(\d{1,9})\b")


T = TypeVar("T")


def parse(text: str, file: str, make: Callable[..., T]) -> T:
    """The contracts in `text`, which is of version 1 unless it starts by naming another."""
    stated = _VERSION.match(text)
    version = int(stated[1]) if stated else 1
    if version not in VERSIONS:
        cause = f"the language has versions up to {VERSIONS[-1]} here, and this is {version}"
        raise InputError(cause, Location(file))
    if stated:  # blanked, so that positions stay
        text = re.sub(r"[^\n]", " ", stated[0]) + text[stated.end() :]
    grammar = _grammar(version)
    try:
        tree = parse_within(grammar, text, MAX_DEPTH, Location(file))
    except UnexpectedInput as error:
        raise _syntax_error(error, grammar, text, file) from None
    return _ContractReader(tree, file).contracts(version, make)


def _grammar(version: int) -> Lark:
    return load_grammar(_GRAMMAR, tuple(f"// version {later}" for later in VERSIONS[version:]))


def _is_of(version: int, text: str, file: str) -> bool:
    try:
        parse_within(_grammar(version), text, MAX_DEPTH, Location(file))
    except UnexpectedInput:
        return False
    return True


def _syntax_error(error: UnexpectedInput, grammar: Lark, text: str, file: str) -> InputError:
    where = Location(file, error.line, error.column)
    for version in VERSIONS[1:]:
        if _is_of(version, text, file):
            return InputError(f"this needs `version {version}` at the top of the file", where)
    if not isinstance(error, UnexpectedToken):
        character = text[error.pos_in_stream or 0]
        return InputError(
            f'unexpected {character!r}; put an odd name in straight quotes (")', where
        )
    spelt = {terminal.name: terminal.pattern.value for terminal in grammar.terminals}
    accepted = sorted(name for name in error.accepts if name in spelt and name != "SEMICOLON")
    expected = " or ".join(dict.fromkeys(_DESCRIBED.get(n) or repr(spelt[n]) for n in accepted))
    seen = "end of the file" if error.token.type == "$END" else repr(str(error.token)[:40])
    hint = suggest(error.token, [spelt[name] for name in accepted if spelt[name].isalpha()])
    return InputError(f"unexpected {seen}{hint or f'; expected {expected}'}", where)


def _name(token: Any) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token.type == "STRING" else str(token)


def _share(may_fail: Tree[Any] | None) -> Fraction:
    if may_fail is None or may_fail.data == "sample":
        return Fraction(0)
    return Fraction(exact(str(may_fail.children[0]).removesuffix("%")), 100)


class _ContractReader:
    def __init__(self, tree: Tree[Any], file: str) -> None:
        self._tree, self._file = tree, file
        declared = [self._unit(node.children[0], node) for node in tree.find_data("unit")]
        if len(set(declared)) > 1:
            raise InputError("there are two units", self._where([*tree.find_data("unit")][-1]))
        written = [
            self._unit(word, window)
            for window in tree.find_data("window")
            for time in window.children[1:4:2]
            if (word := split_unit(str(time))[1])
        ]
        written += [
            self._unit(word, clause)
            for clause in tree.find_pred(lambda node: node.data in _SPAN_CLAUSES)
            for time in clause.children
            if getattr(time, "type", None) == "TIME_ALONE" and (word := split_unit(str(time))[1])
        ]
        self._components = {_name(node.children[0]) for node in tree.find_data("component")}
        self._is_declared = bool(declared)
        self.unit = min(declared or written, key=SECONDS.__getitem__, default=None)

    def _where(self, tree: Tree[Any]) -> Location:
        return Location(self._file, tree.meta.line)

    def _unit(self, text: Any, tree: Tree[Any]) -> str:
        return require_unit(str(text), self._where(tree))

    def contracts(self, version: int, make: Callable[..., T]) -> T:
        inputs = []
        rules = []
        properties = []
        span_rules = []
        deadlines = []
        for item in self._tree.children:
            if item.data == "input":
                inputs += self._events(item)
            elif item.data == "component":
                name, *clauses = item.children
                for clause in clauses:
                    if clause.data == "rule":
                        rules += self._rules(_name(name), clause)
                    else:
                        span_rules.append(self._span_rule(_name(name), clause))
            elif item.data == "request":
                deadlines.append(self._deadline(item))
            elif item.data == "property":
                name, at, body = item.children
                formula = self._formula(body, 0)
                properties.append(Property(_name(name), self._events(at), formula, self._where(at)))
        if not (rules or properties or span_rules or deadlines):
            raise InputError("there is no component and no property", Location(self._file))
        return make(
            inputs,
            rules,
            properties,
            self.unit,
            shares_unit=self._is_declared,
            version=version,
            span_rules=span_rules,
            deadlines=deadlines,
        )

    def _rules(self, owner: str, tree: Tree[Any]) -> list[Rule]:
        trigger, *responses, window = tree.children
        event, *comparisons = trigger.children
        rules = []
        for response in responses:
            first, *others = (
                self._own_event(owner, child)
                for child in response.children
                if child.data == "event"
            )
            rule = Rule(
                self._event(event, owner),
                first,
                self._window(window),
                self._where(tree),
                otherwise=others,
                times=self._count(response.children[-1]),
                guards=[self._guard(comparison) for comparison in comparisons],
            )
            rules.append(rule)
        return rules

    def _own_event(self, owner: str, tree: Tree[Any]) -> EventType:
        parts = [_name(part) for part in tree.children]
        if len(parts) > 1 and parts[0] != owner and parts[0] in self._components:
            cause = f"{owner} cannot give an event of {parts[0]}; quote it if it is one name"
            raise InputError(cause, self._where(tree))
        return owner, ".".join(parts[1:] if len(parts) > 1 and parts[0] == owner else parts)

    def _count(self, tree: Tree[Any]) -> tuple[int, int]:
        if tree.data != "count":
            return 1, 1
        least, most = map(str, tree.children or "01")
        if not re.fullmatch(r"\d{1,9} \d{1,9}", f"{least} {most}"):
            raise InputError("a count is two whole numbers, as in {0, 6}", self._where(tree))
        return int(least), int(most)

    def _guard(self, tree: Tree[Any]) -> Guard:
        *name, comparator, value = map(_name, tree.children)
        try:
            return Guard(".".join(name), comparator, value)
        except InputError as error:
            raise InputError(error.cause, self._where(tree)) from None

    def _span_rule(self, owner: str, tree: Tree[Any]) -> SpanRule:
        calls = [part for part in tree.children if getattr(part, "data", None) == "calls"]
        *name, most, usual, failures = tree.children[: len(tree.children) - len(calls)]
        return SpanRule(
            owner,
            _name(name[0]) if name else None,
            self._limit(most, tree),
            None if usual is None else self._limit(usual, tree),
            _share(failures),
            self._where(tree),
            self._sample(failures),
            [frozenset(self._events(called)) for called in calls],
        )

    def _sample(self, tree: Tree[Any] | None) -> Sample | None:
        if tree is None or tree.data != "sample":
            return None
        parts: list[Any] = tree.children
        seen, late, slow, after, failed = parts
        slow_after = None if after is None else self._limit(after, tree)
        sample = Sample(int(seen), int(late or 0), int(slow or 0), slow_after, int(failed or 0))
        if sample.seen < max(1, sample.late, sample.slow, sample.failed):
            cause = "`seen` must be at least 1, and no less than the counts after it"
            raise InputError(cause, self._where(tree))
        return sample

    def _deadline(self, tree: Tree[Any]) -> Deadline:
        name, first, via, most, failures = tree.children
        return Deadline(
            _name(name),
            self._event(first),
            None if via is None else self._event(via),
            self._limit(most, tree),
            _share(failures),
            self._where(tree),
            self._sample(failures),
        )

    def _limit(self, token: Any, tree: Tree[Any]) -> Fraction:
        try:
            return Fraction(self._time(str(token), tree) or 0)
        except InputError as error:
            raise InputError(error.cause, self._where(tree)) from None

    def _event(self, tree: Tree[Any], owner: str | None = None) -> EventType:
        first, *rest = map(_name, tree.children)
        if rest:
            return first, ".".join(rest)
        if owner is None:
            cause = f"{first!r} lacks its component, as in Pump.{first}"
            raise InputError(cause, self._where(tree))
        return owner, first

    def _events(self, tree: Tree[Any]) -> list[EventType]:
        return [self._event(child) for child in tree.children]

    def _window(self, tree: Tree[Any]) -> Window:
        opening, low, _, high, closing = map(str, tree.children)
        try:
            if low.lstrip("+") in ("inf", "∞") or high in ("-inf", "-∞"):
                raise InputError(f"the window {opening}{low}, {high}{closing} is empty")
            return Window(self._time(low, tree), self._time(high, tree), opening + closing)
        except InputError as error:
            raise InputError(error.cause, self._where(tree)) from None

    def _time(self, text: str, tree: Tree[Any]) -> int | Fraction | None:
        if text.lstrip("+-") in ("inf", "∞"):
            return None
        digits, word = split_unit(text)
        number = exact(digits)
        if word and self.unit:
            return number * SECONDS[self._unit(word, tree)] / SECONDS[self.unit]
        if number and self.unit and not self._is_declared:
            raise InputError(f"{text} has no unit; give it one, or declare `unit {self.unit}`")
        return number

    def _formula(self, tree: Tree[Any] | None, depth: int) -> Formula:
        if tree is None or tree.data in ("true", "false"):
            return tree is None or tree.data == "true"
        if depth > MAX_DEPTH:
            raise InputError(f"the formula is nested over {MAX_DEPTH} deep", self._where(tree))
        if tree.data in ("exists", "forall"):
            events, window, same_key, body = tree.children
            return (Exists if tree.data == "exists" else Forall)(
                self._events(events),
                self._window(window),
                self._formula(body, depth + 1),
                same_key is not None,
                self._where(events),
            )
        if tree.data in ("until", "no_until"):
            meanwhile, events, window, same_key, *rest = tree.children
            return Until(
                self._events(events),
                self._window(window),
                self._formula(rest[0], depth + 1) if rest else False,
                same_key is not None,
                self._where(events),
                meanwhile=self._events(meanwhile),
            )
        parts = [self._formula(child, depth + 1) for child in tree.children]
        if tree.data == "implies":
            return AnyOf(Negation(parts[0]), parts[1])
        if tree.data == "negation":
            return Negation(parts[0])
        return AllOf(*parts) if tree.data == "both" else AnyOf(*parts)
