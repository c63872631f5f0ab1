"""An MPL model's root, commands and observables: as declared, or else as its wiring implies."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from stethos.errors import InputError, suggest
from stethos.model.builder import MAX_VARIABLES, StructureBuilder, idle_value
from stethos.model.formats import lisp
from stethos.model.formats.lisp import Form, FormList, as_group
from stethos.model.formula import Same, variables_of
from stethos.model.names import require_value
from stethos.model.parts import Sensor, parse_misread, parse_settling

_CALLS = ("instantiate-module", "new-command", "new-monitor")
_SECTIONS = (":structure", ":commands", ":observables", ":settle", ":misread")
_SENSOR_KEYS = ("column", "ranges", "settle", "misread")


class Harness:
    """The roots, commands and observables that a file's forms declare."""

    def __init__(self, forms: Sequence[FormList]) -> None:
        self.roots: list[FormList] = []
        self.commands: list[tuple[Form, list[str] | None, str | None]] = []
        self.observables: list[Form] = []
        self.sensors: dict[Form, dict[str, Form]] = {}  # the options of those that have any
        self.tolerance: dict[str, Form] = {}  # for every observable that states none
        self._visited = 0
        for form in forms:
            if form.head == "defsystem":
                self._declare(form)
        declared = self.roots[:]
        for form in forms:
            if form.head not in ("defcomponent", "defmodule", "defvalues", "defmacro"):
                self._pick_up(form)
        verified = [
            as_group(part, "a part, as in (rig r1)", 1)
            for form in forms
            if form.head == "defverify"
            for section in form[1:]
            if isinstance(section, FormList) and section.head == ":structure"
            for part in section[1:]
        ]
        # Several functions may each build the same root.
        self.roots = list(dict.fromkeys(declared or self.roots[:1] or verified))

    def _declare(self, form: FormList) -> None:
        for section in (item for item in form[1:] if isinstance(item, FormList)):
            if section.head not in _SECTIONS:
                hint = suggest(section.head, _SECTIONS) or f"; use {', '.join(_SECTIONS)}"
                raise InputError(f"unknown section {section.head}{hint}", section.location)
            if section.head in (":settle", ":misread"):
                self.tolerance |= lisp.options(section, _SENSOR_KEYS)
                continue
            for entry in section[1:]:
                if section.head == ":structure":
                    self.roots.append(as_group(entry, "a part, as in (rig r1)", 1))
                elif section.head == ":observables":
                    self._observable(entry)
                elif isinstance(entry, FormList) and entry[1:2] in [(":values",), (":idle",)]:
                    options = lisp.options(entry[1:], ["values", "idle"])
                    self._command(entry[0], options.get("values"), options.get("idle"))
                else:
                    self._command(entry)

    def _observable(self, entry: Form) -> None:
        if isinstance(entry, FormList) and len(entry) > 2 and entry[1][:1] == ":":
            self.observables.append(entry[0])
            self.sensors[entry[0]] = lisp.options(entry[1:], _SENSOR_KEYS)
        else:
            self.observables.append(entry)

    def _command(self, term: Form, values: Form | None = None, idle: Form | None = None) -> None:
        listed = [lisp.show(item) for item in as_group(values or FormList(), "a list of values")]
        self.commands.append((term, listed or None, lisp.show(idle) if idle else None))

    def _pick_up(self, form: FormList) -> None:
        self._visited += 1
        if self._visited > 10 * MAX_VARIABLES:
            raise InputError("these loops expand past the limit", form.location)
        if form.head in _CALLS and len(form) > 1:
            arguments = [_unquoted(item) for item in form[1:]]
            if form.head == "instantiate-module":
                self.roots.append(as_group(arguments[0], "a quoted part, as in '(rig r1)", 1))
            elif form.head == "new-monitor":
                self.observables.append(arguments[0])
            else:
                self._command(*arguments[:3])
            return
        bodies = [form]
        if (
            form.head == "dolist"
            and len(form) > 2
            and isinstance(form[1], FormList)
            and form[1][1:]
        ):
            name = form[1].head
            members = _unquoted(form[1][1])
            if isinstance(members, FormList):
                body = lisp.group(form[2:], form.location)
                bodies = [as_group(lisp.substitute(body, {name: member}), "") for member in members]
        for body in bodies:
            for item in body:
                if isinstance(item, FormList):
                    self._pick_up(item)


def read_sensor(options: Mapping[str, Form], name: str, values: Sequence[str]) -> Sensor:
    """The sensor of the observable `name`, from its :column, :ranges, :settle and :misread."""
    stated: dict[str, Any] = {}
    if "column" in options:
        stated["column"] = _text(options["column"])
    if form := options.get("settle"):
        stated["settle"] = parse_settling(_text(form), form.location)
    if form := options.get("misread"):
        stated["misread"] = parse_misread(_text(form), form.location)
    if "ranges" not in options:
        return Sensor(**stated)
    ranges = as_group(options["ranges"], "values and thresholds, as in (low 2.5 high)", 3)
    words = [lisp.show(form) for form in ranges]
    try:
        thresholds = tuple(float(word) for word in words[1::2])
        named = tuple(require_value(word, values, name) for word in words[::2])
        return Sensor(values=named, thresholds=thresholds, **stated)
    except InputError as error:
        raise InputError(error.cause, ranges.location) from None
    except ValueError:
        cause = "ranges have a number between each two values, as in (low 2.5 high)"
        raise InputError(cause, ranges.location) from None


def _text(form: Form) -> str:
    """A symbol, or a string without its quotes."""
    text = lisp.show(form)
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text.startswith('"') else str(text)


def _unquoted(form: Form) -> Form:
    if isinstance(form, FormList) and form.head == "quote" and len(form) == 2:
        return form[1]
    if isinstance(form, FormList) and form.head == "list":
        return lisp.group(map(_unquoted, form[1:]), form.location)
    return form


def infer_interface(builder: StructureBuilder, outputs: Sequence[str]) -> None:
    """Where none are declared, loose inputs are the commands and loose outputs the observables."""
    joined = {name: {name} for name in builder.variables}
    constrained: set[str] = set()
    for constraint in builder.constraints:
        body = constraint.body
        if constraint.mode is not None or constraint.owner in builder.components:
            continue
        if isinstance(body, Same) and body.left in joined and body.right in joined:
            small, large = sorted((joined[body.left], joined[body.right]), key=len)
            large |= small
            joined.update(dict.fromkeys(small, large))
        else:
            constrained.update(variables_of(body))
    infers_commands = not builder.commands
    infers_observables = not builder.observables
    seen: set[int] = set()
    is_output = set(outputs)
    for name, variable in builder.variables.items():  # a module's ports come before its parts'
        wire = joined[name]
        if id(wire) in seen:
            continue
        seen.add(id(wire))
        inputs = [name for name in wire if builder.variables[name].is_input]
        if len(inputs) == len(wire) and not wire & constrained:
            if idle_value(variable.values) is None:
                if infers_observables:
                    builder.observables[name] = None
            elif infers_commands and not wire & builder.observables.keys():
                builder.make_command(name)
        elif infers_observables and not inputs and wire & is_output:
            builder.observables[name] = None
