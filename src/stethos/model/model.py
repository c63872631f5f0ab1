"""An immutable model, which is also a `System`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stethos._base.files import PathLike, extension
from stethos.errors import InputError, Location
from stethos.model.formula import Formula, Same, variables_of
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
from stethos.system import Catalog, Diagnoser, Port, Scenario

if TYPE_CHECKING:
    from stethos.model.encoding import Encoding
    from stethos.model.formats.lisp import FormList
    from stethos.trace import ReadOptions

MAX_FILE_BYTES = 64 * 2**20


@dataclass(frozen=True, repr=False)
class Model:
    """Components with modes, constraints and transitions, over finite variables."""

    name: str
    variables: Mapping[str, Variable]  # with those that hold modes
    components: Mapping[str, Component]
    constraints: tuple[Constraint, ...]
    commands: Mapping[str, Command]
    observables: tuple[str, ...]
    declarations: tuple["FormList", ...] = field(default=(), compare=False)  # for `stethos.verify`
    sensors: Mapping[str, Sensor] = field(default_factory=dict)  # by observable, where stated
    run_unit: str | None = None  # of a run's times, once `for_run` has found that tolerances apply

    @classmethod
    def from_file(cls, path: PathLike) -> "Model":
        """MPL (.mpl, .lisp), or XMPL (.xmpl) with the .hrn and .ini files of the same name."""
        if extension(path) in (".mpl", ".lisp"):
            from stethos.model.formats.mpl import read_mpl

            return read_mpl(path)
        if extension(path) == ".xmpl":
            from stethos.model.formats.xmpl import read_xmpl

            return read_xmpl(path)
        raise InputError("a model's name ends in .mpl, .lisp or .xmpl", Location(str(path)))

    @classmethod
    def from_text(cls, mpl: str) -> "Model":
        """A model from MPL text."""
        from stethos.model.formats.mpl import parse_mpl

        return parse_mpl(mpl, "<text>")

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.components)} components>"

    @cached_property
    def names(self) -> Names:
        """The variables. A component's name stands for its mode."""
        modes = {name: each.variable for name, each in self.components.items()}
        return Names("variable", modes | {name: name for name in self.variables})

    def assignment(
        self, name: str, value: object, location: Location | None = None
    ) -> tuple[str, str]:
        """A variable and one of its values, in the model's spelling."""
        name = self.names.require(name, location)
        return name, require_value(value, self.variables[name].values, name, location)

    def formula(self, text: str) -> Formula:
        """`variable=value`, `variable!=value`, or a formula in MPL."""
        from stethos.model.formats.mpl_formula import parse_condition

        return parse_condition(self, text)

    @cached_property
    def representative(self) -> dict[str, str]:
        """For each variable, the one that stands for all that connections make equal to it.

        A command or a mode stands for its class, and no class has two of those.
        """
        fixed = {*self.commands, *(each.variable for each in self.components.values())}
        parent = {name: name for name in self.variables}

        def root(name: str) -> str:
            while parent[name] != name:
                parent[name] = parent[parent[name]]
                name = parent[name]
            return name

        for constraint in self.constraints:
            if constraint.mode is None and isinstance(constraint.body, Same):
                ends = [root(constraint.body.left), root(constraint.body.right)]
                kept, other = reversed(ends) if ends[1] in fixed else ends
                is_alike = set(self.variables[kept].values) == set(self.variables[other].values)
                if is_alike and other not in fixed:
                    parent[other] = kept
        return {name: root(name) for name in self.variables}

    @cached_property
    def _driven(self) -> set[str]:
        merged = self.representative
        return {merged[name] for name, variable in self.variables.items() if not variable.is_input}

    def is_given(self, name: str) -> bool:
        """Whether a variable is an input that nothing in the model drives."""
        return self.representative[name] not in self._driven

    @property
    def is_tolerant(self) -> bool:
        """Whether any observable's readings may be wrong or late."""
        return any(sensor.is_tolerant for sensor in self.sensors.values())

    def tolerating(self, settle: str | float | None, misread: float | None) -> "Model":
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
        own = {name: self.sensors.get(name, Sensor()) for name in self.observables}
        return replace(self, sensors={name: replace(own[name], **changes) for name in own})

    def for_run(self, time_unit: str | None) -> "Model":
        """The model of a run with real sensors, whose diagnoser heeds its tolerances."""
        return replace(self, run_unit=time_unit or "s") if self.is_tolerant else self

    def is_merged(self, constraint: Constraint) -> bool:
        """Whether `representative` already makes it true."""
        body = constraint.body
        merged = self.representative
        return isinstance(body, Same) and merged[body.left] == merged[body.right]

    @cached_property
    def encoding(self) -> "Encoding":
        """One state of it, as clauses."""
        from stethos.model.encoding import Encoding

        return Encoding(self)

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
            {name: tuple(each.faults) for name, each in self.components.items() if each.faults},
            {name: Port("string", self.variables[name].values) for name in self.observables},
            {name: Port("string", self.variables[name].values) for name in self.commands},
            {name: each.type for name, each in self.components.items()},
            tuple(links),
        )

    def scenarios(self, count: int, seed: int, *, steps: int = 20) -> Iterator[Scenario]:
        """Runs under random commands. About three in four have a fault, and some of those two."""
        from stethos.model.simulate import Simulator

        simulator = Simulator(self)
        return (simulator.scenario(f"{self.name}-{i + 1}", seed, steps) for i in range(count))

    def read_scenario(self, path: PathLike, reading: "ReadOptions | None" = None) -> Scenario:
        """A Livingstone script (.scr), a DXF scenario (.scn), or a table."""
        from stethos.model.scenarios import read_scenario

        return read_scenario(self, path, reading)

    def diagnoser(self, budget: float | None = None) -> Diagnoser:
        """A fresh tracker of exact readings, such as `scenarios` gives, unless after `for_run`."""
        from stethos.model.tracking import tracker_for

        return tracker_for(self, budget)

    def to_model(self) -> "Model":
        """Itself, so that a model is a `ConvertsToModel` like any other."""
        return self
