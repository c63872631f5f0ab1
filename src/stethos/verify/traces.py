"""A run, explained: what changed at each step, and what forced it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from stethos._base.sat import minimal
from stethos.model import Component, Model
from stethos.model.encoding import Encoding
from stethos.system import STEP, Observation, Scenario
from stethos.verify.checker import Path
from stethos.verify.ctl import is_true
from stethos.verify.symbolic import State


class Change(NamedTuple):
    """A variable's new value, and what forced it."""

    variable: str
    before: str | None  # None where it is shown because the property reads it
    after: str
    cause: str  # initial, fault, transition, constraints or free
    because: list[str]


class TraceStep(NamedTuple):
    """One state of a counterexample."""

    state: State
    commands: dict[str, str]  # issued in this state
    changes: list[Change]


class Counterexample(NamedTuple):
    """A run that breaks a property, or shows a fault."""

    steps: list[TraceStep]
    loop: int | None = None  # the step that the last one repeats

    def to_json(self) -> list[dict[str, Any]]:
        """Its steps as JSON values."""
        return [
            step._asdict() | {"changes": [change._asdict() for change in step.changes]}
            for step in self.steps
        ]

    def scenario(self, model: Model, name: str) -> Scenario:
        """Its commands and readings, for a diagnoser to replay."""
        issued = [{}, *(step.commands for step in self.steps)]
        observations = [
            Observation(
                time, {sensor: step.state[sensor] for sensor in model.observables}, issued[time]
            )
            for time, step in enumerate(self.steps)
        ]
        return Scenario(name, observations, time_unit=STEP)


def cited(text: object, location: Any) -> str:
    """A text with the line that it comes from."""
    return f"{text} (line {location.line})" if location and location.line else str(text)


class Narrator:
    """`watched` is `model` with its observers."""

    def __init__(self, model: Model, watched: Model) -> None:
        self._model = model
        self._watched = watched
        self._encoding = Encoding(model, selectable=True)
        self._solver = self._encoding.solver()
        pairs = list(zip(self._encoding.selectors, model.constraints, strict=True))
        self._constraints = {
            selector: constraint
            for selector, constraint in pairs
            if not model.is_merged(constraint)
        }
        for selector, _ in pairs:
            if selector not in self._constraints:
                self._solver.add([selector])
        # An observer that only serves `failed` has no place in a file.
        self._parts = [
            component
            for component in watched.components.values()
            if component.name in model.components or component.location
        ]
        self._fixed = [
            *model.commands,
            *(component.variable for component in model.components.values()),
        ]

    def tell(self, path: Path, focus: Sequence[str] = (), every: bool = True) -> Counterexample:
        """The `focus` is explained at the last step. Without `every`, only observables are."""
        model = self._model
        merged = self._model.representative
        focus = [name for name in focus if name in model.variables]
        shown: dict[str, str] = {}
        for name in [*focus, *model.observables, *(model.variables if every else ())]:
            if merged[name] not in self._fixed:
                shown.setdefault(merged[name], name)
        names = [*model.variables, *(component.variable for component in self._parts)]
        steps = []
        for number, state in enumerate(path.states):
            before = path.states[number - 1] if number else state
            wanted = focus if number == len(path.states) - 1 else []
            changes = [
                self._mode_change(part, before, state)
                for part in self._parts
                if before[part.variable] != state[part.variable]
            ]
            changes += [
                Change(part.variable, None, state[part.variable], "initial", [])
                for part in self._parts
                if not number and (wanted[:1] == [part.variable] or len(part.initial_modes) > 1)
            ]
            changed = [n for n in shown.values() if before[n] != state[n] or n in wanted]
            changes += self._value_changes(changed, before, state)
            commands = {
                k: state[k] for k, declared in model.commands.items() if state[k] != declared.idle
            }
            steps.append(TraceStep({name: state[name] for name in names}, commands, changes))
        return Counterexample(steps, path.loop)

    @staticmethod
    def _mode_change(part: Component, before: State, state: State) -> Change:
        source = before[part.variable]
        target = state[part.variable]
        enabled = [
            transition for transition in part.leaving(source) if is_true(transition.guard, before)
        ]
        guards = [
            cited(f"{transition.name}, when {transition.guard}", transition.location)
            for transition in enabled
        ]
        targets = {transition.target for transition in enabled} or {
            part.modes[source].otherwise or source
        }
        if targets == {target}:
            return Change(part.variable, source, target, "transition", guards or ["otherwise"])
        return Change(part.variable, source, target, "fault", guards if len(targets) > 1 else [])

    def _value_changes(self, names: Iterable[str], before: State, state: State) -> list[Change]:
        """Nearer effects come first, and then serve as causes of the further ones."""
        values = self._encoding.values
        solver = self._solver
        given = [values[name][state[name]] for name in self._fixed]
        known: dict[int, str] = {}
        cores: dict[str, list[int] | None] = {}
        for name in names:
            fixed = [*given, -values[name][state[name]]]
            reasons = [*self._constraints]
            if solver.solve(fixed + reasons):
                reasons += known  # it may follow from a free choice that was told already
            if solver.solve(fixed + reasons):
                cores[name] = None
                known[-fixed[-1]] = f"{name} = {state[name]}"
            else:
                used = set(solver.core())
                cores[name] = [reason for reason in reasons if reason in used]
        changes = []
        for name, core in sorted(cores.items(), key=lambda pair: len(pair[1] or ())):
            literal = values[name][state[name]]
            was = before[name]
            because = [] if core is None else self._causes(core, known, [*given, -literal])
            cause = "free" if core is None else "constraints"
            changes.append(
                Change(name, None if was == state[name] else was, state[name], cause, because)
            )
            known[literal] = f"{name} = {state[name]}"
        return changes

    def _causes(self, core: list[int], known: dict[int, str], fixed: list[int]) -> list[str]:
        refutations: list[set[int]] = []

        def refute(part: list[int]) -> list[int] | None:
            # All of the part is returned, so that the order alone decides what is dropped.
            if not (refutations and refutations[-1].issubset(part)):
                if self._solver.solve(fixed + part):
                    return None
                refutations.append(set(self._solver.core()).intersection(part))
            return part

        constraints = {
            literal: self._constraints[literal] for literal in core if literal in self._constraints
        }
        facts = [literal for literal in known if literal != -fixed[-1]]
        reasons_of = known | {
            k: cited(constraint, constraint.location) for k, constraint in constraints.items()
        }
        return [reasons_of[reason] for reason in minimal([*constraints, *facts], refute)]


# A counterexample in words.

MAX_LINE = 90
"""The length past which a change's reasons go on lines of their own."""


class Happening(NamedTuple):
    """One line of a counterexample."""

    step: str  # empty, unless this is the step's first line
    what: str
    why: list[str]


def happenings(trace: Counterexample) -> Iterator[Happening]:
    """Each change and command of a run, in order."""
    for number, step in enumerate(trace.steps):
        lines = [_change(change) for change in step.changes]
        lines += [(f"command {name} = {value}", []) for name, value in step.commands.items()]
        quiet = "nothing changes" if number else "the initial state"
        for i, (what, why) in enumerate(lines or [(quiet, [])]):
            yield Happening("" if i else f"step {number}", what, why)
    if trace.loop is not None:
        yield Happening("", f"and so on from step {trace.loop}, for ever", [])


def trace_lines(trace: Counterexample) -> Iterator[str]:
    """A run as plain text."""
    for step, what, why in happenings(trace):
        if len(why) == 1 and len(what + why[0]) < MAX_LINE:
            yield f"{step:<8}{what}, {why[0]}"
        else:
            yield f"{step:<8}{what}"
            yield from (f"{'':<12}{reason}" for reason in why)


def _change(change: Change) -> tuple[str, list[str]]:
    variable, before, after, cause, because = change
    text = f"{variable} = {after}" if before is None else f"{variable}: {before} -> {after}"
    lead = {
        "initial": "at the start",
        "free": "a free choice",
        "fault": "a fault, as these overlap:" if because else "a fault",
        "transition": "by",
        "constraints": "from" if because else "its only value",
    }[cause]
    return text, [" ".join([lead, *because[:1]]), *(f"and {reason}" for reason in because[1:])]
