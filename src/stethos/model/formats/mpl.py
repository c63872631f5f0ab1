"""MPL, Livingstone's modelling language: definitions, and the instances that they expand to."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from stethos._base.files import PathLike, read_text
from stethos.errors import InputError, Location, suggest
from stethos.model.builder import ComponentBuilder, StructureBuilder
from stethos.model.formats import lisp
from stethos.model.formats.lisp import Form, FormList, as_group, as_name
from stethos.model.formats.mpl_formula import Formulas
from stethos.model.formats.mpl_harness import Harness, infer_interface, read_sensor
from stethos.model.formula import TRUE, Is
from stethos.model.structure import MAX_FILE_BYTES, Structure

MAX_INSTANCES = 20_000
_PORTS = (":inputs", ":outputs", ":attributes")
_SECTIONS = {
    "defcomponent": (*_PORTS, ":background", ":documentation"),
    "defmodule": (*_PORTS, ":structure", ":connections", ":facts", ":documentation"),
}
_FORMS = ("defvalues", *_SECTIONS, "defsystem", "defverify", "defobserver")


class Definition(NamedTuple):
    """A defcomponent or defmodule, before it is instantiated."""

    form: FormList
    parameters: list[str]
    sections: list[FormList]

    def parts(self) -> list[FormList]:
        """The instances in its :structure sections."""
        listed = [
            part
            for section in self.sections
            if section.head == ":structure"
            for part in section[1:]
        ]
        return [as_group(part, "a part, as in (valve valve-1)", 1) for part in listed]


def read_mpl(path: PathLike) -> Structure:
    """The model in an MPL file."""
    return parse_mpl(read_text(path, MAX_FILE_BYTES), str(path))


def parse_mpl(text: str, file: str) -> Structure:
    """The model in an MPL text. Errors name `file`."""
    forms = [form for form in lisp.read(text, file) if isinstance(form, FormList)]
    reader = _MplReader(Path(file).stem.strip("<>"))
    for form in forms:
        reader.define(form)
    reader.check_structure()
    harness = Harness(forms)
    for root in harness.roots or [reader.only_root(file)]:
        reader.instantiate(root)
    reader.finish(harness)
    return reader.builder.build(form for form in forms if form.head in ("defverify", "defobserver"))


class _MplReader:
    def __init__(self, name: str) -> None:
        self.builder = StructureBuilder(name)
        self._types: dict[str, list[str]] = {}
        self._definitions: dict[str, Definition] = {}
        self._later: list[tuple[str, Callable[[], None]]] = []  # once all variables are known
        self._mode_values: dict[str, list[str]] = {}
        self._outputs: list[str] = []
        self._instances = 0
        self._scope = ""
        self._formulas = Formulas(
            self._find,
            lambda name: self._mode_values.get(name) or self.builder.variables[name].values,
            lambda: [*self.builder.variables, *self.builder.components],
        )

    def define(self, form: FormList) -> None:
        # Other Lisp is skipped, but a misspelt form would silently take its properties with it.
        if form.head not in _FORMS and (near := suggest(form.head, _FORMS, likeness=0.8)):
            raise InputError(f"unknown form {form.head}{near}", form.location)
        if form.head not in ("defvalues", *_SECTIONS):
            return
        as_group(form, f"({form.head} name (...) ...)", 3)
        name = as_name(form[1], "a name")
        if name in (self._types if form.head == "defvalues" else self._definitions):
            raise InputError(f"{name} is defined twice", form.location)
        listed = [str(as_name(item, "a name")) for item in as_group(form[2], "a list of names")]
        if form.head == "defvalues":
            self._types[name] = listed
            return
        sections = [as_group(item, "a section", 1) for item in form[3:] if item[:1] != '"']
        for section in sections:
            known = _SECTIONS[form.head]
            is_mode = form.head == "defcomponent" and section.head[:1] not in (":", "")
            if section.head not in known and not is_mode:
                hint = suggest(section.head, known) or f"; use {', '.join(known)}"
                raise InputError(f"unknown section {lisp.show(section[0])}{hint}", section.location)
        self._definitions[name] = Definition(form, listed, sections)

    def _definition(self, part: FormList) -> Definition:
        if part.head not in self._definitions:
            hint = suggest(part.head, self._definitions)
            cause = f"unknown component or module {lisp.show(part[0])}{hint}"
            raise InputError(cause, part.location)
        return self._definitions[part.head]

    def check_structure(self) -> None:
        done: set[str] = set()

        def visit(path: list[str]) -> None:
            for part in self._definitions[path[-1]].parts():
                self._definition(part)
                if part.head in path:
                    circle = " > ".join([*path[path.index(part.head) :], part.head])
                    cause = f"the module {part.head} is circular: {circle}"
                    raise InputError(cause, part.location)
                if len(path) > lisp.MAX_DEPTH:
                    raise InputError(f"modules nest deeper than {lisp.MAX_DEPTH}", part.location)
                if part.head not in done:
                    visit([*path, part.head])
            done.add(path[-1])

        for name in self._definitions:
            visit([name])

    def only_root(self, file: str) -> FormList:
        used = {
            part.head for definition in self._definitions.values() for part in definition.parts()
        }
        unused = [definition for name, definition in self._definitions.items() if name not in used]
        roots = [
            definition for definition in unused if definition.form.head == "defmodule"
        ] or unused
        if not roots:
            raise InputError("there is no defcomponent or defmodule here", Location(file))
        if len(roots) > 1:
            names = [lisp.show(root.form[1]) for root in roots]
            raise InputError(
                f"the root could be {' or '.join(names)}; name it, as in "
                f"(defsystem (:structure ({names[0]} ...)))",
                roots[1].form.location,
            )
        form = roots[0].form
        return lisp.group([form[1]] * (1 + len(roots[0].parameters)), form.location)

    def instantiate(self, part: FormList) -> None:
        definition = self._definition(part)
        if len(part) - 1 != len(definition.parameters):
            cause = f"{part.head} takes {len(definition.parameters)} arguments, not {len(part) - 1}"
            raise InputError(cause, part.location)
        self._instances += 1
        if self._instances > MAX_INSTANCES:
            raise InputError(
                f"the model is over the limit of {MAX_INSTANCES:,} parts", part.location
            )
        name = lisp.dotted(part[min(1, len(part) - 1)])
        bindings = dict(zip(definition.parameters, part[1:], strict=True))
        sections = [
            as_group(lisp.substitute(section, bindings), "") for section in definition.sections
        ]
        component = None
        if definition.form.head == "defcomponent":
            component = self.builder.component(name, type=str(part.head), location=part.location)
            modes = [str(section.head) for section in sections if section.head[:1] != ":"]
            self._mode_values[component.variable] = modes
        for section in sections:
            if section.head in _PORTS:
                for port in section[1:]:
                    self._declare(as_group(port, "(name :type type)", 1), section.head, name)
            elif section.head in (":connections", ":facts"):
                for form in section[1:]:
                    self._later.append((name, partial(self._constrain, form, name)))
            elif component and section.head == ":background":
                self._later.append((name, partial(self._background, component, section)))
            elif component and section.head[:1] != ":":
                self._later.append((name, partial(self._mode, component, section, sections)))
        for inner in definition._replace(sections=sections).parts():
            self.instantiate(inner)

    def _declare(self, port: FormList, section: str, owner: str) -> None:
        kind = lisp.options(port[1:], ["type"]).get("type")
        if kind is None:
            raise InputError(f"{lisp.show(port[0])} needs a :type", port.location)
        if kind not in self._types:
            hint = suggest(lisp.show(kind), self._types)
            raise InputError(f"unknown type {lisp.show(kind)}{hint}", kind.location)
        name = lisp.dotted(port[0]) if isinstance(port[0], FormList) else f"{owner}.{port[0]}"
        values = self._types[lisp.show(kind)]
        known = self.builder.variables.get(name)
        # A module can declare a port of one of its parts as its own.
        if known is None or list(known.values) != values:
            is_input = section == ":inputs"
            self.builder.variable(name, values, is_input=is_input, location=port.location)
        if section == ":outputs":
            self._outputs.append(name)

    def _find(self, term: Form) -> str | None:
        name = lisp.dotted(term)
        for spelling in [name] if isinstance(term, FormList) else [f"{self._scope}.{name}", name]:
            if spelling in self.builder.variables or spelling in self._mode_values:
                return spelling
        return f"{name}.mode" if name in self.builder.components else None

    def _constrain(self, form: Form, owner: str, mode: Is | None = None) -> None:
        if isinstance(form, FormList) and form.head == "and":
            for item in form[1:]:  # so that each keeps its own line
                self._constrain(item, owner, mode)
        elif form not in ("nil", ()):
            self.builder.constrain(self._formulas.read(form), owner, mode, form.location)

    def _background(self, component: ComponentBuilder, section: FormList) -> None:
        options = lisp.options(section[1:], ["initial-mode", "model"])
        if "initial-mode" in options:
            component.initial = self._mode_name(component, options["initial-mode"])
        if "model" in options:
            self._constrain(options["model"], component.name)

    def _mode_name(self, component: ComponentBuilder, form: Form) -> str:
        name = as_name(form, "a mode")
        modes = self._mode_values[component.variable]
        if name not in modes:
            cause = f"{component.name} has no mode {name}{suggest(name, modes)}"
            raise InputError(cause, form.location)
        return str(name)

    def _mode(self, component: ComponentBuilder, mode: FormList, sections: list[FormList]) -> None:
        name = str(mode.head)
        options = _mode_options(mode)
        kind = lisp.show(options.get("type", lisp.Atom("ok-mode"))).lstrip(":")
        if kind not in ("ok-mode", "fault-mode", "failure-mode"):
            cause = f"a mode's type is :ok-mode or :fault-mode, not {kind}"
            raise InputError(cause, options["type"].location)
        otherwise = None
        for entry in as_group(options.get("transitions", FormList()), "a list of transitions"):
            transition = as_group(entry, "(name :when formula :next mode)", 2)
            if transition.head == ":otherwise":
                target = transition[-1]
                otherwise = name if target == ":persist" else self._mode_name(component, target)
            else:
                self._transition(component, name, transition, sections)
        stated = options.get("probability", lisp.Atom("unknownFaultRank"))
        component.mode(
            name,
            probability=None if kind == "ok-mode" else lisp.show(stated),
            otherwise=otherwise,
            location=mode.location,
        )
        if "model" in options:
            self._constrain(options["model"], component.name, Is(component.variable, name))

    def _transition(
        self, component: ComponentBuilder, source: str, form: FormList, sections: list[FormList]
    ) -> None:
        options = lisp.options(form[1:], ["when", "next", "cost", "after"])
        if "next" not in options:
            raise InputError("a transition needs its :next mode", form.location)
        persists = options["next"] == ":persist"
        target = source if persists else self._mode_name(component, options["next"])
        entered = _mode_options(next(section for section in sections if section.head == target))
        stated = options.get("cost", entered.get("cost") if target != source else None)
        try:
            cost = None if stated is None else float(lisp.show(stated))
        except ValueError:
            raise InputError("a cost is a number from 0 up", form.location) from None
        guard = self._formulas.read(options["when"]) if "when" in options else TRUE
        name = lisp.show(form[0])
        after = None
        if (time := options.get("after")) is not None:
            ends = time if isinstance(time, FormList) else [time]
            after = [lisp.show(end).strip('"') for end in ends]
        component.transition(
            source, target, guard, name=str(name), cost=cost, after=after, location=form.location
        )

    def finish(self, harness: Harness) -> None:
        for scope, step in self._later:
            self._scope = scope
            step()
        self._scope = ""
        for term, values, idle in harness.commands:
            self.builder.make_command(self._formulas.variable(term), values, idle, term.location)
        for term in harness.observables:
            self.builder.observables[self._formulas.variable(term)] = None
        infer_interface(self.builder, self._outputs)
        stated = {self._formulas.variable(term): sensor for term, sensor in harness.sensors.items()}
        for name in self.builder.observables:
            if options := harness.tolerance | stated.get(name, {}):
                known = self._mode_values.get(name) or self.builder.variables[name].values
                self.builder.sensors[name] = read_sensor(options, name, known)


def _mode_options(mode: FormList) -> dict[str, Form]:
    return lisp.options(mode[1:], ["type", "model", "transitions", "probability", "cost"])
