"""Input declarations: types, sources, events and timeouts."""

import math
import re
from collections.abc import Mapping
from typing import cast, get_args

from stethos._base.typed import Kind
from stethos.errors import suggest
from stethos.runtime.program import NUMBER_TESTS, TEXT_TESTS, UNBOUNDED, Input, Source
from stethos.spec.blocks import steps_since_sample
from stethos.spec.expressions import evaluate
from stethos.spec.imports import is_ready
from stethos.spec.scope import Instances, Scope, Struct, Value
from stethos.spec.syntax import MAX_NESTING, Node, unquoted
from stethos.spec.terms import Term, as_number, constant, is_known, logic, truth

MAX_INSTANCES = 1024

_PLACEHOLDER = re.compile(r"(?<=\[)\*(?=\])|\{i(\+1)?\}")  # for an instance's number


def known_types(scope: Scope) -> list[str]:
    return [*get_args(Kind), *scope.structs, *scope.enums]


def _element(type: Node) -> Node:
    while type.kind == "array_type":
        type = type.children[0]
    return type


def check_type(scope: Scope, type: Node) -> None:
    type = _element(type)
    if type.value not in [*known_types(scope), "event"]:
        hint = suggest(type.value, known_types(scope)) or "; use bool, int, float, string or event"
        raise type.error(f"unknown type {type.value!r}{hint}")


class Inputs:
    def __init__(self, scope: Scope, positions: Mapping[str, int]) -> None:
        self.count = 0
        self._sampled: list[Term] = []  # for each input so far, whether it has a value
        self._scope, self._positions = scope, positions

    def declare_atom(self, atom: Node) -> None:
        name = atom.value
        column = self._positions.get(name, int(name[1:]))
        signal = Input(name, "bool", (Source(name),), atom.line, column, column)
        self._scope.declare(atom, self._term(signal, "", None))

    def declare(self, declaration: Node) -> None:
        scope, (names, type, origin, timeout) = self._scope, declaration.children
        check_type(scope, type)
        if origin and len(names.children) > 1:
            raise origin.error("only one input can come from a column; declare the others apart")
        sources, default = self._sources(origin, type) if origin else ((), None)
        if timeout.kind == "on_change" and _element(type).value == "event":
            raise timeout.error("an event holds no value, so it cannot be logged on change")
        limit = timeout.children[0] if timeout.kind == "timeout" else None
        steps = math.floor(scope.steps(limit, evaluate(scope, limit))) if limit else None
        for name in names.children:
            origins = sources or (Source(name.value),)
            signal = Input(name.value, "float", origins, scope.line_of(name), 0, default=default)
            if timeout and _element(type).value != "event":
                signal = signal._replace(is_kept=True)
            if scope.import_line is not None and is_ready(declaration.source):
                signal = signal._replace(is_optional=True)
            if type.kind == "array_type" and any(_PLACEHOLDER.search(s.column) for s in origins):
                scope.declare(name, self._instances(name, signal, type, steps))
            else:
                scope.declare(name, self._parts(name, signal, type, steps, 0))

    def _instances(self, at: Node, signal: Input, type: Node, timeout: int | None) -> Instances:
        """An input for each instance of a topic."""
        items = []
        seen = []
        length = self._length(at, type)
        if length > MAX_INSTANCES:
            raise type.error(f"an array of instances has at most {MAX_INSTANCES:,}")
        for i in range(length):
            instance = signal._replace(
                name=f"{signal.name}[{i}]",
                sources=_sources_of_instance(signal.sources, i, length),
                group=signal.name,
            )
            first = len(self._sampled)
            items.append(self._parts(at, instance, type.children[0], timeout, 1))
            has_sample = logic("or", *self._sampled[first:])
            seen.append(Term("O", "bool", has_sample, window=(0, UNBOUNDED)))
        unknown = logic("EQ", constant(math.nan), constant(math.nan))
        is_any_seen = logic("or", *seen, unknown)
        return Instances(
            items, [logic("and", logic("not", is_seen), is_any_seen) for is_seen in seen]
        )

    def _length(self, at: Node, type: Node) -> int:
        size = type.children[1] if type.children[1:] else None
        if not size or (length := self._scope.integer(size, evaluate(self._scope, size))) < 1:
            raise type.error("an input array needs a size of 1 or more, as in int[3]")
        self._scope.spend(at, length)
        return length

    def _sources(self, origin: Node, type: Node) -> tuple[tuple[Source, ...], float | None]:
        sources, default = [], None
        is_event = _element(type).value == "event" and "event" not in known_types(self._scope)
        for child in origin.children:
            if default is not None:
                raise child.error("a default value comes last")
            if child.kind != "source":
                default = self._constant(child)
                continue
            column, *rest = child.children
            source = Source(unquoted(column))
            op = rest[0].value if rest else ""
            if op in ("*", "/"):
                scale = self._constant(rest[1])
                if type.text().split("[")[0] != "float" or not 0 < abs(scale) < math.inf:
                    raise child.error("only a float has a scale, which is finite and not zero")
                source = source._replace(times=scale) if op == "*" else source._replace(over=scale)
            elif op and not is_event:
                raise child.error("only an event has a test")
            elif op:
                is_text = rest[1].kind == "string"
                if op not in (TEXT_TESTS if is_text else NUMBER_TESTS):
                    raise child.error(f"{op} cannot take {rest[1].text()}")
                operand = unquoted(rest[1]) if is_text else self._constant(rest[1])
                source = source._replace(test=op, operand=operand)
            sources.append(source)
        if not sources or (default is not None and type.value in ("string", "event")):
            raise origin.error("name a column; only a number or a bool can have a default after it")
        return tuple(sources), default

    def _constant(self, node: Node) -> float:
        term = self._scope.term(node, evaluate(self._scope, node))
        if term.op in ("true", "false"):
            return float(term.op == "true")
        if term.constant is None:
            raise node.error(f"{node.text()} must be a constant number")
        return float(term.constant)

    def _parts(self, at: Node, signal: Input, type: Node, timeout: int | None, depth: int) -> Value:
        """An input, or for an array or struct, one for each of its parts."""
        scope = self._scope
        if depth > MAX_NESTING:
            raise at.error(f"its type is nested more than {MAX_NESTING} deep, which is the limit")

        def part(suffix: str, type: Node) -> Value:
            sources = tuple(
                s._replace(column=s.column + suffix, beyond=s.beyond and s.beyond + suffix)
                for s in signal.sources
            )
            inner = signal._replace(name=signal.name + suffix, sources=sources)
            if signal.group:
                inner = inner._replace(group=signal.group + suffix)
            return self._parts(at, inner, type, timeout, depth + 1)

        if type.kind == "array_type":
            return [part(f"[{i}]", type.children[0]) for i in range(self._length(at, type))]
        if type.value in scope.structs:
            fields = scope.structs[type.value].items()
            scope.spend(at, len(fields))
            return Struct(
                type.value, {field: part(f".{field}", field_type) for field, field_type in fields}
            )
        members = tuple(scope.enums.get(type.value, {}).items())
        is_event = type.value == "event" and not members
        signal = signal._replace(
            kind="int" if members or is_event else cast(Kind, type.value),
            role="event" if is_event else "level",
            order=self.count,
            position=self._positions.get(signal.name),
            members=members,
        )
        self.count += 1
        return self._term(signal, type.value if members else "", timeout)

    def _term(self, signal: Input, enum: str, timeout: int | None) -> Term:
        text = signal.name if timeout is None else ""
        term = number = Term("INPUT", signal.kind, value=signal, text=text, enum=enum)
        self._sampled.append(truth(True) if signal.role == "event" else is_known(number))
        if timeout is not None:
            is_recent = as_number(logic("LE", steps_since_sample(signal), constant(timeout)))
            parts = is_recent, number, constant(math.nan)
            term = Term("SELECT", signal.kind, *parts, text=signal.name, enum=enum)
        if signal.kind == "bool" or signal.role == "event":
            term = logic("atom", logic("not", logic("EQ", term, constant(0.0))), text=signal.name)
        if signal.role == "event":
            self._scope.arrivals[term.serial] = number
        self._scope.inputs[term.serial] = signal
        return term


def _sources_of_instance(
    sources: tuple[Source, ...], instance: int, length: int
) -> tuple[Source, ...]:
    """The columns with the instance's number filled in. One with no place for it is the first's."""
    numbered = []
    for source in sources:
        has_number = _PLACEHOLDER.search(source.column)
        if has_number or instance == 0:
            beyond = (
                _numbered(source.column, length) if has_number and instance == length - 1 else ""
            )
            numbered.append(
                source._replace(column=_numbered(source.column, instance), beyond=beyond)
            )
    return tuple(numbered)


def _numbered(column: str, instance: int) -> str:
    return _PLACEHOLDER.sub(lambda match: str(instance + 1 if match[1] else instance), column)
