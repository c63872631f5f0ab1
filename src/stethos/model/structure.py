"""What a model states. Its readers and engines work on this, and `Model` joins them to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

from stethos._base.partition import Partition
from stethos.errors import Location
from stethos.model.formats.lisp import FormList
from stethos.model.formula import Is, Same, variables_of
from stethos.model.names import Names, require_value
from stethos.model.parts import (
    Command,
    Component,
    Constraint,
    Sensor,
    Variable,
    parse_misread,
    parse_settling,
)
from stethos.system import Catalog, Port

MAX_FILE_BYTES = 64 * 2**20

T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class Structure:
    """Components with modes, constraints and transitions, over finite variables."""

    name: str
    variables: Mapping[str, Variable]  # with those that hold modes
    components: Mapping[str, Component]
    constraints: tuple[Constraint, ...]
    commands: Mapping[str, Command]
    observables: tuple[str, ...]
    declarations: tuple[FormList, ...] = field(default=(), compare=False)  # for `stethos.verify`
    sensors: Mapping[str, Sensor] = field(default_factory=dict)  # by observable, where stated
    run_unit: str | None = None  # of a run's times, once `for_run` has found that tolerances apply

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.components)} components>"

    @cached_property
    def names(self) -> Names:
        """The variables. A component's name stands for its mode."""
        modes = {name: component.variable for name, component in self.components.items()}
        return Names("variable", modes | {name: name for name in self.variables})

    def assignment(
        self, name: str, value: object, location: Location | None = None
    ) -> tuple[str, str]:
        """A variable and one of its values, in the model's spelling."""
        name = self.names.require(name, location)
        return name, require_value(value, self.variables[name].values, name, location)

    @cached_property
    def representative(self) -> dict[str, str]:
        """For each variable, the one that stands for all that connections make equal to it.

        A command or a mode stands for its class, and no class has two of those.
        """
        fixed = {*self.commands, *(component.variable for component in self.components.values())}
        equal = Partition[str]()
        for constraint in self.constraints:
            if constraint.mode is None and isinstance(constraint.body, Same):
                ends = [equal.root(constraint.body.left), equal.root(constraint.body.right)]
                kept, other = reversed(ends) if ends[1] in fixed else ends
                is_alike = set(self.variables[kept].values) == set(self.variables[other].values)
                if is_alike and other not in fixed:
                    equal.join(kept, other)
        return {name: equal.root(name) for name in self.variables}

    @cached_property
    def _driven(self) -> set[str]:
        merged = self.representative
        return {merged[name] for name, variable in self.variables.items() if not variable.is_input}

    def is_given(self, name: str) -> bool:
        """Whether a variable is an input that nothing in the model drives."""
        return self.representative[name] not in self._driven

    @property
    def loose_inputs(self) -> list[str]:
        """The inputs that nothing drives, commands or observes, so that they take any value."""
        facts = (fact for fact in self.constraints if fact.owner not in self.components)
        tied = [name for f in facts if not self.is_merged(f) for name in variables_of(f.body)]
        known = {self.representative[name] for name in [*self.commands, *self.observables, *tied]}
        known |= self._driven
        return [name for name in self.variables if self.representative[name] not in known]

    @cached_property
    def vague_faults(self) -> set[tuple[str, str]]:
        """The components and fault modes in which anything can happen."""
        constrained = {constraint.mode for constraint in self.constraints}
        parts = self.components.values()
        faults = ((part, mode) for part in parts for mode in part.faults)
        return {
            (part.name, mode) for part, mode in faults if Is(part.variable, mode) not in constrained
        }

    def column_of(self, name: str) -> str:
        """The title that a command's or an observable's column is expected to have."""
        return (self.sensors[name].column if name in self.sensors else None) or name

    @property
    def is_timed(self) -> bool:
        """Whether any transition takes time."""
        return any(move.after for part in self.components.values() for move in part.transitions)

    @property
    def is_tolerant(self) -> bool:
        """Whether any observable's readings may be wrong or late, or any transition takes time."""
        return self.is_timed or any(sensor.is_tolerant for sensor in self.sensors.values())

    def tolerating(self, settle: str | float | None, misread: float | None) -> Self:
        """The model, with this settling time and chance of a misreading for every observable.

        Where one is None, the observables keep their own.
        """
        changes: dict[str, Any] = {}
        if settle is not None:
            changes["settle"] = parse_settling(settle)
        if misread is not None:
            changes["misread"] = parse_misread(misread)
        if not changes:
            return self
        sensors = {name: self.sensors.get(name, Sensor()) for name in self.observables}
        return replace(self, sensors={name: replace(sensors[name], **changes) for name in sensors})

    def for_run(self, time_unit: str | None) -> Self:
        """The model of a run with real sensors, whose diagnoser heeds its tolerances."""
        return replace(self, run_unit=time_unit or "s") if self.is_tolerant else self

    def is_merged(self, constraint: Constraint) -> bool:
        """Whether `representative` already makes it true."""
        body = constraint.body
        merged = self.representative
        return isinstance(body, Same) and merged[body.left] == merged[body.right]

    def derived(self, derive: Callable[["Structure"], T]) -> T:
        """What `derive` makes of the model, such as its clauses. It is made only once."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        made: T = self._derived[derive]
        return made

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    @cached_property
    def catalog(self) -> Catalog:
        """Its fault modes and interface. Components that share a variable are connected."""
        users: dict[str, dict[str, None]] = {}
        for constraint in self.constraints:
            if constraint.owner in self.components:
                for name in variables_of(constraint.body):
                    users.setdefault(self.representative[name], {})[constraint.owner] = None
        for component in self.components.values():
            for transition in component.transitions:
                for name in variables_of(transition.guard):
                    users.setdefault(self.representative[name], {})[component.name] = None
        links = {(first, other): None for first, *others in users.values() for other in others}
        return Catalog(
            self.name,
            {
                name: tuple(component.faults)
                for name, component in self.components.items()
                if component.faults
            },
            {name: Port("string", self.variables[name].values) for name in self.observables},
            {name: Port("string", self.variables[name].values) for name in self.commands},
            {name: component.type for name, component in self.components.items()},
            tuple(links),
        )
