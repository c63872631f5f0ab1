"""Building a model in Python. The file readers build theirs the same way."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from stethos._base.names import plain
from stethos.errors import InputError, Location, suggest
from stethos.model.formats.lisp import FormList
from stethos.model.formula import TRUE, Formula, Is, Same, any_of, atoms, conjuncts, variables_of
from stethos.model.names import require_value
from stethos.model.parts import (
    DUE,
    NOT_DUE,
    Command,
    Component,
    Constraint,
    Mode,
    Sensor,
    Transition,
    Variable,
    parse_delay,
    probability_of,
    rank_of,
)
from stethos.model.structure import Structure

MAX_VARIABLES = 100_000
MAX_VALUES = 256
_IDLE_WORDS = ("nocommand", "nocmd", "none", "idle", "noop")


def idle_value(values: Sequence[str]) -> str | None:
    """The value whose name says that no command is given, if there is one."""
    return next((value for word in _IDLE_WORDS for value in values if plain(value) == word), None)


class ComponentBuilder:
    """A component that is being given its modes and transitions."""

    def __init__(self, model: "StructureBuilder", blank: Component) -> None:
        self._model = model
        self._blank = blank
        self.name = blank.name
        self.variable = blank.variable
        self.initial = blank.initial
        self.modes: dict[str, Mode] = {}
        self.transitions: list[Transition] = []

    def mode(
        self,
        name: str,
        holds: Formula = TRUE,
        *,
        probability: float | str | None = None,
        otherwise: str | None = None,
        location: Location | None = None,
    ) -> None:
        """A mode, and what holds in it. With a probability it is a fault mode."""
        if name in self.modes:
            raise InputError(f"{self.name} has two modes called {name!r}", location)
        rank = None if probability is None else rank_of(probability, location)
        chance = None if probability is None else probability_of(probability)
        self.modes[name] = Mode(name, rank, otherwise, location, chance)
        self._model.constrain(holds, self.name, Is(self.variable, name), location)

    def fault(
        self, name: str, holds: Formula = TRUE, probability: float | str = "unknownFaultRank"
    ) -> None:
        """Add a fault mode, which the component may enter at any step."""
        self.mode(name, holds, probability=probability)

    def transition(
        self,
        source: str,
        target: str,
        when: Formula = TRUE,
        *,
        name: str = "",
        cost: float | None = None,
        after: str | float | Sequence[Any] | None = None,
        location: Location | None = None,
    ) -> None:
        """Add a move from one mode to another, taken at the step after `when` holds.

        With `after`, `when` must first hold for that long: "60s", or a span as in ("40s", "60s").
        """
        if cost is not None and not 0 <= cost < math.inf:
            raise InputError("a cost is a number from 0 up", location)
        name = name or f"{source}-to-{target}"
        transition = Transition(name, source, target, when, cost, location)
        if after is not None:
            due = self._model.variable(f"{self.name}.{source}-{name}-due", (NOT_DUE, DUE))
            delay = parse_delay(after, location)
            transition = replace(transition, guard=when & due.eq(DUE), after=delay, due=due.name)
        self.transitions.append(transition)

    def _yielding(self, position: int) -> Transition:
        """A timed transition gives way to one that takes no time, and to those listed before it."""
        transition = self.transitions[position]
        first = [
            other.guard
            for place, other in enumerate(self.transitions)
            if other.source == transition.source and (place < position or not other.after)
        ]
        if not (transition.after and first):
            return transition
        return replace(transition, guard=transition.guard & ~any_of(first))

    def is_in(self, mode: str) -> Formula:
        """The formula that the component is in this mode."""
        return Is(self.variable, mode)

    def _finish(self) -> Component:
        named = [(self.initial, self._blank.location)]
        named += [(mode.otherwise, mode.location) for mode in self.modes.values()]
        named += [
            (m, transition.location)
            for transition in self.transitions
            for m in (transition.source, transition.target)
        ]
        for mode, location in named:
            if mode is not None and mode not in self.modes:
                cause = f"{self.name} has no mode {mode!r}{suggest(mode, self.modes)}"
                raise InputError(cause, location)
        transitions = tuple(map(self._yielding, range(len(self.transitions))))
        return replace(
            self._blank, modes=dict(self.modes), transitions=transitions, initial=self.initial
        )


class StructureBuilder:
    """A model that is being put together. `build` checks it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.variables: dict[str, Variable] = {}
        self.components: dict[str, ComponentBuilder] = {}
        self.commands: dict[str, Command] = {}
        self.observables: dict[str, None] = {}
        self.sensors: dict[str, Sensor] = {}
        self.constraints: list[Constraint] = []

    def variable(
        self,
        name: str,
        values: Iterable[str],
        *,
        is_input: bool = False,
        location: Location | None = None,
    ) -> Variable:
        """Declare a variable with these values."""
        values = tuple(values)
        if name in self.variables:
            raise InputError(f"the variable {name} is declared twice", location)
        if not 0 < len(set(values)) == len(values) <= MAX_VALUES:
            raise InputError(f"{name} needs from 1 to {MAX_VALUES} values, all different", location)
        if len(self.variables) >= MAX_VARIABLES:
            raise InputError(
                f"the model is over the limit of {MAX_VARIABLES:,} variables", location
            )
        self.variables[name] = Variable(name, values, is_input, location)
        return self.variables[name]

    def observable(
        self,
        name: str,
        values: Iterable[str],
        *,
        is_input: bool = False,
        sensor: Sensor | None = None,
    ) -> Variable:
        """Declare a variable that a sensor reads, and perhaps how."""
        self.observables[name] = None
        if sensor:
            self.sensors[name] = sensor
        return self.variable(name, values, is_input=is_input)

    def command(self, name: str, values: Iterable[str], idle: str | None = None) -> Variable:
        """Declare a command. By default its `idle` value is no-command, no-cmd, none or idle."""
        variable = self.variable(name, values, is_input=True)
        self.make_command(name, idle=idle)
        return variable

    def make_command(
        self,
        name: str,
        issued: Iterable[str] | None = None,
        idle: str | None = None,
        location: Location | None = None,
    ) -> None:
        """Make a declared variable a command, of which `issued` values can be given."""
        values = self.variables[name].values
        idle = idle or idle_value(values)
        if idle is None:
            cause = f"the command {name} needs an idle value, such as no-command"
            raise InputError(f"{cause}; its values are {', '.join(values)}", location)
        idle = require_value(idle, values, name, location)
        allowed = {
            idle,
            *(require_value(value, values, name, location) for value in issued or values),
        }
        self.commands[name] = Command(tuple(v for v in values if v in allowed - {idle}), idle)
        if len(allowed) < len(values):
            one_of = any_of([Is(name, value) for value in values if value in allowed])
            self.constrain(one_of, location=location)

    def component(
        self,
        name: str,
        *,
        type: str = "",
        initial: str | None = None,
        variable: str = "",
        location: Location | None = None,
    ) -> ComponentBuilder:
        """Declare a component. Without `initial`, it starts in any mode that is no fault."""
        if name in self.components:
            raise InputError(f"there are two components called {name}", location)
        blank = Component(name, type or name, variable or f"{name}.mode", {}, (), initial, location)
        self.components[name] = ComponentBuilder(self, blank)
        return self.components[name]

    def constrain(
        self,
        formula: Formula,
        owner: str = "",
        mode: Is | None = None,
        location: Location | None = None,
    ) -> None:
        """A connection, or any other fact that holds in every state."""
        self.constraints += [Constraint(part, owner, mode, location) for part in conjuncts(formula)]

    def build(self, declarations: Iterable[FormList] = ()) -> Structure:
        """The finished model, or an `InputError` for the first name that does not fit."""
        components = {name: component._finish() for name, component in self.components.items()}
        variables = dict(self.variables)
        for each in components.values():
            if not 0 < len(each.modes) <= MAX_VALUES:
                raise InputError(f"{each.name} needs from 1 to {MAX_VALUES} modes", each.location)
            modes = Variable(each.variable, tuple(each.modes), location=each.location)
            if (
                variables.setdefault(each.variable, modes) != modes
                or each.variable in self.commands
            ):
                cause = f"{each.variable} holds the mode of {each.name}, and can be nothing else"
                raise InputError(cause, variables[each.variable].location)
        for constraint in self.constraints:
            _check(constraint.body, variables, constraint.location)
        for each in components.values():
            for transition in each.transitions:
                _check(transition.guard, variables, transition.location)
        observables = tuple(name for name in self.observables if name not in self.commands)
        sensors = {name: self.sensors[name] for name in observables if name in self.sensors}
        for name, sensor in sensors.items():
            for value in sensor.values:
                _check(Is(name, value), variables, variables[name].location)
        structure = Structure(
            self.name,
            variables,
            components,
            tuple(self.constraints),
            dict(self.commands),
            observables,
            tuple(declarations),
            sensors,
        )
        for component in self.components.values():
            for transition in component.transitions:
                _check_can_last(transition, structure)
        return structure


def _check_can_last(transition: Transition, model: Structure) -> None:
    read = variables_of(transition.guard) if transition.after else []
    if any(model.representative[name] in model.commands for name in read):
        raise InputError(
            f"{transition.name} waits on a command, which lasts only one step; let the command "
            "lead to a mode of its own, and give the time to the transition out of that",
            transition.location,
        )


def _check(formula: Formula, variables: dict[str, Variable], location: Location | None) -> None:
    def values(name: str) -> tuple[str, ...]:
        if name not in variables:
            raise InputError(f"unknown variable {name!r}{suggest(name, variables)}", location)
        return variables[name].values

    for atom in atoms(formula):
        if isinstance(atom, Is) and atom.value not in values(atom.variable):
            hint = suggest(atom.value, values(atom.variable))
            raise InputError(f"{atom.variable} has no value {atom.value!r}{hint}", location)
        if isinstance(atom, Same) and not set(values(atom.left)) & set(values(atom.right)):
            raise InputError(f"{atom.left} and {atom.right} have no value in common", location)
