"""`defverify` and `defobserver`: properties in MPL's own syntax."""

from collections.abc import Iterable
from dataclasses import replace

from stethos._base.files import PathLike, read_text
from stethos._base.names import plain
from stethos.errors import InputError, Location, suggest
from stethos.model import TRUE, And, Component, Formula, Is, Mode, Model, Transition, Variable
from stethos.model.formats import lisp
from stethos.model.formats.lisp import Atom, Form, FormList, as_group, as_name
from stethos.model.formats.mpl_formula import ModelFormulas, parse_condition
from stethos.model.formula import any_of
from stethos.model.names import Names, find_value, require_value
from stethos.model.structure import MAX_FILE_BYTES
from stethos.verify import ctl
from stethos.verify.ctl import PATTERNS, RECOVERABLE, AtMost, Property, operators, temporal

_TEMPORAL = {"next": "X", "eventually": "F", "globally": "G", "until": "U"}
_SECTIONS = [":structure", ":specification", ":path", ":top-event", ":goal", ":documentation"]
_SECTIONS += [f":{name}" for name in PATTERNS]
_SOUND = "no fault"  # with a space, so that it is no mode's name


def read_declarations(path: PathLike) -> list[FormList]:
    """The forms in a file of properties."""
    forms = [
        as_group(f, "(defverify ...)")
        for f in lisp.read(read_text(path, MAX_FILE_BYTES), str(path))
    ]
    known = ["defverify", "defobserver", "in-package"]
    for form in forms:
        if form.head not in known:
            hint = suggest(form.head, known) or "; properties go in (defverify ...)"
            raise InputError(f"unknown form {form.head}{hint}", form.location)
    if not any(form.head == "defverify" for form in forms):
        raise InputError("there is no defverify here", Location(str(path)))
    return forms


class Declarations(ModelFormulas):
    """What is asked of a model. `watched` is the model with the observers that this needs."""

    def __init__(self, model: Model, forms: Iterable[FormList]) -> None:
        self.model = self.watched = model
        self.properties: list[Property] = []
        self.top_events: list[Formula] = []
        self.goals: list[Formula] = []
        self._components = Names("component", {name: name for name in model.components})
        self._roots: list[Form] = []
        forms = list(forms)
        observers = [entry for entry in forms if entry.head == "defobserver"]
        for form in observers:
            self._declare_observer(form)
        super().__init__(self.watched)
        for form in observers:
            self._define_observer(form)
        sections = [
            as_group(section, "a section, as in (:specification ...)", 1)
            for form in forms
            if form.head == "defverify"
            for section in form[1:]
            if section[:1] != '"'
        ]
        self._roots = [
            part for section in sections if section.head == ":structure" for part in section[1:]
        ]
        for section in sections:
            self._section(section)

    def formula(self, text: str) -> Formula:
        """A condition, which may also read the observers."""
        return parse_condition(self.watched, text, self)

    def _section(self, section: FormList) -> None:
        head = section.head
        rest = section[1:]
        if head not in _SECTIONS:
            hint = suggest(head, _SECTIONS) or f"; use {', '.join(_SECTIONS)}"
            raise InputError(f"unknown section {lisp.show(section[0])}{hint}", section.location)
        if head[1:] in PATTERNS:
            names = [name for word in rest for name in self._parts(word)] or self.model.components
            for name in names:
                self.properties += PATTERNS[head[1:]](self.model.components[name])
        elif head == ":specification":
            self._specification(as_group(section, "(:specification formula)", 2))
        elif head == ":path":
            self._path(section)
        elif head in (":top-event", ":goal"):
            (self.goals if head == ":goal" else self.top_events).extend(map(self.read, rest))

    def _specification(self, section: FormList) -> None:
        label = ""
        forms = section[1:]
        forms = forms[1:] if forms[0] == ":name" else forms
        if len(forms) == 2 and isinstance(forms[0], Atom):
            label = forms[0].strip('"')
            forms = forms[1:]
        for form in forms:
            number = sum(asked.kind == "specification" for asked in self.properties) + 1
            name = label or f"specification {number}"
            if any(asked.name == name for asked in self.properties):
                raise InputError(f"two properties are called {name}", section.location)
            formula = self.read(form)
            text = lisp.show(form)
            self.properties.append(
                Property(name, "specification", formula, form.location, text=text)
            )

    def _path(self, section: FormList) -> None:
        if len(section) == 3:
            source, target = map(self.read, section[1:])
            name = f"path from {source} to {target}"
        elif len(section) == 4 and len(parts := self._parts(section[1])) == 1:
            part = self.model.components[parts[0]]
            modes = [
                require_value(lisp.show(m), part.modes, part.name, m.location) for m in section[2:]
            ]
            source, target = (Is(part.variable, mode) for mode in modes)
            name = f"path {part.name} {modes[0]} to {modes[1]}"
        else:
            cause = "write (:path component from-mode to-mode) or (:path from-formula to-formula)"
            raise InputError(cause, section.location)
        self.properties.append(ctl.path(self.model, name, source, target, section.location))

    def _parts(self, term: Form) -> list[str]:
        """The components meant by a name, by (type name), or by a module that names its parts."""
        if term in self._roots:
            return list(self.model.components)
        spellings = [lisp.dotted(term)]
        spellings += [lisp.dotted(term[1])] if isinstance(term, FormList) and len(term) == 2 else []
        for spelling in spellings:
            if component := self._components.find(spelling, term.location):
                return [component]
            inside = f".{plain(spelling)}."
            if parts := [name for name in self.model.components if inside in f".{plain(name)}"]:
                return parts
        hint = suggest(spellings[-1], self.model.components)
        raise InputError(f"unknown component {lisp.show(term)}{hint}", term.location)

    def predicate(self, form: FormList) -> Formula:
        """A formula's atom, which here may be temporal."""
        head = form.head
        rest = form[1:]
        inner = rest[0] if len(rest) == 1 and isinstance(rest[0], FormList) else FormList()
        if head in ("always", "exists"):
            if inner.head not in _TEMPORAL or len(inner) != 2 + (inner.head == "until"):
                cause = f"{head} takes (globally f), (eventually f), (next f) or (until f g)"
                raise InputError(cause, form.location)
            return temporal(head[0].upper() + _TEMPORAL[inner.head], *map(self.read, inner[1:]))
        variable = self._find(rest[0]) if len(rest) == 1 else None
        if variable and find_value(head, self._values(variable)):
            owner = next(
                (c for c in self.model.components.values() if c.variable == variable), None
            )
            if (
                owner
                and head in ("broken", "failed")
                and (head, [head]) != ("broken", [*owner.faults])
            ):
                name = lisp.show(rest[0])
                cause = (
                    f"{owner.name} has a mode {head}: write (= {name} {head}) or (:{head} {name})"
                )
                raise InputError(cause, form.location)
            return super().predicate(form)
        if head in _TEMPORAL:
            raise InputError(f"{head} must come straight after always or exists", form.location)
        if head == RECOVERABLE and len(rest) == 1:
            return temporal(RECOVERABLE, self.read(rest[0]))
        if head.lstrip(":") in ("broken", "failed"):
            names = [name for word in rest for name in self._parts(word)] or self.model.components
            meaning = self._broken if head.endswith("broken") else self._failed
            parts = [self.model.components[name] for name in names]
            return any_of([meaning(part) for part in parts if part.faults])
        if head in ("multicommand", "brokenproba"):
            return self._count(form)
        return super().predicate(form)

    def _count(self, form: FormList) -> Formula:
        number = lisp.show(form[1]) if len(form) == 2 else ""
        if not (number.isascii() and number.isdigit() and len(number) < 7):
            raise InputError(f"{form.head} takes a whole number", form.location)
        if form.head == "multicommand":
            issued = tuple(
                (~Is(name, declared.idle), 1) for name, declared in self.model.commands.items()
            )
            return ~AtMost("commands", issued, int(number) - 1)
        parts = self.model.components.values()
        ranks = tuple(
            (Is(p.variable, mode), rank) for p in parts for mode, rank in p.faults.items()
        )
        return AtMost("rank of faults", ranks, int(number))

    @staticmethod
    def _broken(part: Component) -> Formula:
        return any_of([Is(part.variable, mode) for mode in part.faults])

    def _failed(self, part: Component) -> Formula:
        """It is in a fault mode that it was not in a step ago, which an observer remembers."""
        name = f"{part.name} before"
        modes = [_SOUND, *part.faults]
        guards = {mode: Is(part.variable, mode) for mode in part.faults}
        moves = [Transition("recall", m, to, guard) for m in modes for to, guard in guards.items()]
        initial = part.initial if part.initial in part.faults else _SOUND
        states = {mode: Mode(mode, otherwise=_SOUND) for mode in modes}
        self._watch(Component(name, "previous fault", name, states, tuple(moves), initial))
        return any_of([guard & ~Is(name, mode) for mode, guard in guards.items()])

    def _watch(self, observer: Component) -> None:
        variable = Variable(observer.variable, tuple(observer.modes))
        self.watched = replace(
            self.watched,
            components={**self.watched.components, observer.name: observer},
            variables={**self.watched.variables, variable.name: variable},
        )

    @staticmethod
    def _observer_modes(form: FormList) -> list[FormList]:
        sections = [as_group(entry, "a mode") for entry in form[2:] if entry[:1] != '"']
        return [section for section in sections if section and section.head[:1] != ":"]

    def _declare_observer(self, form: FormList) -> None:
        name = str(as_name(as_group(form, "(defobserver name (mode ...) ...)", 3)[1], "a name"))
        listed = [str(as_name(entry[0], "a mode")) for entry in self._observer_modes(form)]
        if {name, f"{name}.mode"} & {*self.watched.components, *self.watched.variables}:
            raise InputError(f"the name {name} is taken", form.location)
        if not 0 < len(listed) == len(set(listed)):
            raise InputError(f"{name} needs modes, all different", form.location)
        initial = listed[0]
        for section in form[2:]:
            if isinstance(section, FormList) and section.head == ":background":
                stated = lisp.options(section[1:], ["initial-mode"]).get("initial-mode")
                initial = require_value(stated or initial, listed, name, section.location)
            elif isinstance(section, FormList) and section.head[:1] == ":":
                raise InputError("an observer has only modes and a :background", section.location)
        modes = {mode: Mode(mode) for mode in listed}
        self._watch(Component(name, name, f"{name}.mode", modes, (), initial, form.location))

    def _define_observer(self, form: FormList) -> None:
        """The first transition that is enabled is taken, so an observer never blocks the model."""
        observer = self.watched.components[lisp.show(form[1])]
        transitions = []
        for mode in self._observer_modes(form):
            earlier: list[Formula] = []
            listed = lisp.options(mode[1:], ["transitions", "type"]).get("transitions", FormList())
            for transition in as_group(listed, "a list of transitions"):
                entry = as_group(transition, "(name :when formula :next mode)", 2)
                is_last = entry.head == ":otherwise"
                options = (
                    {"next": entry[-1]} if is_last else lisp.options(entry[1:], ["when", "next"])
                )
                guard = self.read(options["when"]) if "when" in options else TRUE
                if operators(guard) or "next" not in options:
                    cause = "a transition has a :when about one state, and a :next mode"
                    raise InputError(cause, entry.location)
                stated = mode.head if options["next"] == ":persist" else lisp.show(options["next"])
                target = str(require_value(stated, observer.modes, observer.name, entry.location))
                first = And((guard, *earlier)) if earlier else guard
                name = str(entry.head)
                transitions.append(
                    Transition(name, str(mode.head), target, first, None, entry.location)
                )
                earlier.append(~guard)
        self._watch(replace(observer, transitions=tuple(transitions)))
