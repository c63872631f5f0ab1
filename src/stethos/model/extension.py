"""A model with what it implies of a real system: slow variables, and faults that nobody listed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import NamedTuple

from stethos._base.sat import Solver
from stethos.model.builder import StructureBuilder
from stethos.model.encoding import Encoding
from stethos.model.formula import Formula, Is, Same, variables_of, with_atoms
from stethos.model.parts import DUE, NOT_DUE, Command, Component, Delay, Mode, Settling, Transition
from stethos.model.structure import Structure
from stethos.system.labels import SENSOR_SUFFIX, UNKNOWN

UNKNOWN_RANK = 7
"""The rank of a fault that the model does not state, unless its component has a rarer one."""


class Timed(NamedTuple):
    """A transition that takes time, and the reading that shows it to be over, if one does."""

    component: str
    transition: Transition
    delay: Delay
    sign: tuple[str, str] | None


class Lag(NamedTuple):
    """The variables that are added for a slow observable."""

    settled: str  # the value that it has had for long enough, or else the one that it is becoming
    felt: str  # what components downstream read in its place


class Extension:
    """The model that is tracked, planned in and simulated over time.

    Its components are the stated ones, then a lag for each slow variable, and then the sensors.
    Whether a timed transition is due is a command in it, which the engine's clock gives.
    """

    def __init__(self, stated: Structure, has_unknown_faults: bool = False) -> None:
        self.stated = stated
        self.slow: dict[str, Lag] = {}
        """The lag of each slow observable."""
        self.unknown: set[tuple[str, str]] = set()
        """Each component and sensor with a mode of it that is an unknown fault."""
        self.sensors: dict[str, str] = {}
        """The component that stands for each observable's sensor."""
        self._signs: dict[str, tuple[str, str]] = {}
        self.model = stated
        for name, settle in _slow_observables(stated).items():
            self._add_lag(name, settle)
        self.timed = [
            Timed(name, transition, transition.after, self._sign(component, transition))
            for name, component in self.model.components.items()
            for transition in component.transitions
            if transition.after
        ]
        if self.timed:
            dues = {timed.transition.due: Command((DUE,), NOT_DUE) for timed in self.timed}
            self.model = replace(self.model, commands={**stated.commands, **dues})
        if has_unknown_faults:
            self._add_unknown_faults()

    def _builder(self) -> StructureBuilder:
        builder = StructureBuilder(self.model.name)
        builder.variables = dict(self.model.variables)
        return builder

    def _join(self, builder: StructureBuilder) -> None:
        added = builder.build()
        self.model = replace(
            self.model,
            variables=added.variables,
            components={**self.model.components, **added.components},
            constraints=self.model.constraints + added.constraints,
        )

    def _add_lag(self, name: str, settle: Settling) -> None:
        """Components downstream see any value, until the variable has had one for `settle`."""
        values = self.model.variables[name].values
        starts = [value for value in values if self._allows(_initial(self.model), name, value)]
        builder = self._builder()
        felt = builder.variable(f"{name}.felt", values)
        lag = builder.component(f"{name}.lag", initial=starts[0] if len(starts) == 1 else None)
        settling = {value: f"becoming-{value}" for value in values}
        dues = {}
        for value in values:
            lag.mode(value, Is(name, value).implies(felt.eq(value)))
            lag.mode(settling[value])
            lag.transition(settling[value], value, Is(name, value), after=Delay(settle, settle))
            timed = lag.transitions[-1]
            dues[value] = Is(timed.due, DUE)
            self._signs[timed.due] = name, value
        for old, new in permutations(values, 2):
            for source in (old, settling[old]):
                lag.transition(source, settling[new], Is(name, new) & ~dues[new])
                lag.transition(source, new, Is(name, new) & dues[new])  # so one wait is enough
        self._redirect(dict.fromkeys(_readers(self.stated, name), felt.name))
        self._join(builder)
        self.slow[name] = Lag(lag.variable, felt.name)

    def _redirect(self, names: Mapping[str, str]) -> None:
        """Make the components read other variables. Their connections stay."""
        model = self.model
        renamed = partial(with_atoms, replace=partial(_renamed, names))
        constraints = tuple(
            replace(fact, body=renamed(fact.body)) if fact.owner in model.components else fact
            for fact in model.constraints
        )
        components = {}
        for name, component in model.components.items():
            moves = tuple(replace(t, guard=renamed(t.guard)) for t in component.transitions)
            components[name] = replace(component, transitions=moves)
        self.model = replace(model, constraints=constraints, components=components)

    def _allows(self, modes: Mapping[str, list[str]], name: str, value: str) -> bool:
        """Whether a variable can have a value while components are in one of these modes."""
        encoding = self.model.derived(Encoding)
        barred = [
            -literal
            for component, allowed in modes.items()
            for mode, literal in encoding.values[self.model.components[component].variable].items()
            if mode not in allowed
        ]
        return self.model.derived(_solver).solve([*barred, encoding.values[name][value]])

    def _sign(self, component: Component, transition: Transition) -> tuple[str, str] | None:
        if transition.due in self._signs:
            return self._signs[transition.due]
        sound = {name: part.sound_modes for name, part in self.model.components.items()}
        for name in self.model.observables:
            before, after = (
                [
                    value
                    for value in self.model.variables[name].values
                    if self._allows(sound | {component.name: [mode]}, name, value)
                ]
                for mode in (transition.source, transition.target)
            )
            if len(after) == 1 and after[0] not in before:
                return name, after[0]
        return None

    def _add_unknown_faults(self) -> None:
        """A component with a fault mode in which anything can happen has one already."""
        variables = dict(self.model.variables)
        components = dict(self.model.components)
        for name in self.stated.components:
            part = components[name]
            if all((name, fault) not in self.model.vague_faults for fault in part.faults):
                mode = _unused(UNKNOWN, part.modes)
                rank = max([UNKNOWN_RANK, *(rank + 1 for rank in part.faults.values())])
                modes = {**part.modes, mode: Mode(mode, rank)}
                components[name] = replace(part, modes=modes)
                variables[part.variable] = replace(variables[part.variable], values=tuple(modes))
                self.unknown.add((name, mode))
        self.model = replace(self.model, variables=variables, components=components)
        builder = self._builder()
        for name in self.model.observables:
            wanted = self.stated.column_of(name) + SENSOR_SUFFIX
            title = _unused(wanted, components | builder.components)
            sensor = builder.component(title)
            sensor.mode("ok")
            sensor.fault(UNKNOWN, probability=10.0**-UNKNOWN_RANK)
            self.sensors[name] = title
            self.unknown.add((title, UNKNOWN))
        self._join(builder)


def _solver(model: Structure) -> Solver:
    return model.derived(Encoding).solver()


def _unused(name: str, taken: Mapping[str, object]) -> str:
    return _unused(f"{name}-too", taken) if name in taken else name


def _initial(model: Structure) -> dict[str, list[str]]:
    return {name: component.initial_modes for name, component in model.components.items()}


def _renamed(names: Mapping[str, str], atom: Formula) -> Formula:
    if isinstance(atom, Same):
        return Same(names.get(atom.left, atom.left), names.get(atom.right, atom.right))
    assert isinstance(atom, Is)
    return Is(names.get(atom.variable, atom.variable), atom.value)


def _readers(model: Structure, name: str) -> list[str]:
    """The inputs of components that are connected to a variable, if a component drives it."""
    merged = model.representative
    formulas = [fact.body for fact in model.constraints if fact.owner in model.components]
    formulas += [move.guard for part in model.components.values() for move in part.transitions]
    used = {variable for formula in formulas for variable in variables_of(formula)}
    ports = [port for port in used if merged[port] == merged[name]]
    inputs = [port for port in ports if model.variables[port].is_input]
    return inputs if len(inputs) < len(ports) else []


def _slow_observables(model: Structure) -> dict[str, Settling]:
    """Those that feed a component, and settle more slowly than the quickest other one.

    Such a lag may be the quantity's own and not its sensor's, so what it feeds may lag too.
    """
    stated = {name: sensor.settle for name, sensor in model.sensors.items() if sensor.settle}
    lengths = {name: stated[name].length if name in stated else 0 for name in model.observables}
    slow = {}
    for name, settle in stated.items():
        quickest = min((lengths[other] for other in lengths if other != name), default=0)
        if settle.length > quickest and _readers(model, name):
            slow[name] = settle
    return slow
