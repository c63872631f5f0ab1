"""Why a model has no initial state, no state in some mode, or no way on from a state."""

from collections.abc import Iterator

from stethos._base.budget import Budget
from stethos.model import Component, Model
from stethos.model.encoding import Encoding
from stethos.model.formula import holds
from stethos.verify.symbolic import State
from stethos.verify.traces import cited


class Contradictions:
    """Each answer is a minimal set of constraints that cannot hold together, or empty."""

    def __init__(self, model: Model, deadline: Budget) -> None:
        self._model = model
        self._encoding = Encoding(model, selectable=True)
        self._solver = self._encoding.solver()
        self._solver.deadline = deadline
        self._constraints = {
            selector: cited(constraint, constraint.location)
            for selector, constraint in zip(
                self._encoding.selectors, model.constraints, strict=True
            )
        }

    def _one_of(self, component: Component, modes: list[str]) -> int:
        selector = self._solver.new()
        literals = self._encoding.values[component.variable]
        self._solver.add([-selector, *(literals[mode] for mode in modes)])
        return selector

    def _conflict(self, assumed: dict[int, str]) -> list[str]:
        reasons_of = assumed | self._constraints
        if self._solver.solve(list(reasons_of)):
            return []
        return [reasons_of[literal] for literal in self._solver.minimal_core(list(reasons_of))]

    def at_start(self) -> list[str]:
        """A minimal set of the constraints that rule out every initial state, if any do."""
        starts = {}
        for name, component in self._model.components.items():
            modes = component.initial_modes
            starts[self._one_of(component, modes)] = f"{name} starts {' or '.join(modes)}"
        return self._conflict(starts)

    def in_modes(self) -> Iterator[tuple[str, list[str]]]:
        """Each mode that no state has, with the constraints that rule it out."""
        for name, component in self._model.components.items():
            for mode in component.modes:
                if conflict := self._conflict({self._one_of(component, [mode]): ""}):
                    yield f"{name} {mode}", [reason for reason in conflict if reason]
                    if "" not in conflict:
                        return  # there is no state at all

    def after(self, state: State) -> list[str]:
        """A minimal set of the constraints that leave this state without a successor."""
        steps = {}
        for name, component in self._model.components.items():
            mode = state[component.variable]
            unless = ", unless it fails" if component.faults else ""
            enabled = [
                transition
                for transition in component.leaving(mode)
                if holds(transition.guard, state)
            ]
            for transition in enabled:
                text = cited(
                    f"{name} goes to {transition.target} by {transition.name}{unless}",
                    transition.location,
                )
                steps[self._one_of(component, [transition.target, *component.faults])] = text
            if not enabled:
                target = component.modes[mode].otherwise or mode
                text = f"{name} is {target} next{unless}"
                steps[self._one_of(component, [target, *component.faults])] = text
        return self._conflict(steps)
