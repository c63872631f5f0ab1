"""Mode recovery: the cheapest commands that are sure to reach a goal, if no more faults happen.

For each length, MaxSAT finds the cheapest plan with one run that succeeds. A SAT solver then
looks for a run of that plan that fails. If there is one, its cause is ruled out and MaxSAT goes on.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from threading import Timer
from typing import Any, NamedTuple, cast

from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from stethos._base.budget import Budget
from stethos._base.sat import TOP, Clause, Solver
from stethos.errors import BudgetError, InputError
from stethos.model.encoding import Encoding, Unrolling
from stethos.model.formats.mpl_formula import parse_condition
from stethos.model.formula import And, Formula, Is, variables_of
from stethos.model.structure import Structure
from stethos.system import Diagnosis

STEPS = 8
MAX_STEPS = 200
_COST_UNIT = 10**6  # MaxSAT needs whole weights

Conditions = Mapping[str, str] | Iterable[str | Formula] | str | Formula


class Plan(NamedTuple):
    """Commands that reach a goal, and what they cost."""

    steps: list[dict[str, str]]  # the commands of each; a step without any only waits
    cost: float


def condition(model: Structure, conditions: Conditions) -> Formula:
    """One formula for conditions in any form that `plan_recovery` takes."""
    if isinstance(conditions, Mapping):
        return And(tuple(Is(*model.assignment(*each)) for each in conditions.items()))
    listed = [conditions] if isinstance(conditions, str | Formula) else conditions
    return And(
        tuple(parse_condition(model, each) if isinstance(each, str) else each for each in listed)
    )


def surroundings(model: Structure, readings: Mapping[str, str]) -> list[Formula]:
    """The readings of inputs that nothing in the model drives. A plan takes them to last."""
    return [Is(name, value) for name, value in readings.items() if model.is_given(name)]


def plan_recovery(
    model: Structure,
    goal: Conditions,
    modes: Mapping[str, str | Sequence[str]] | None = None,
    *,
    keep: Conditions = (),
    assume: Conditions = (),
    steps: int = STEPS,
    optimistic: bool = False,
    budget: float | None = None,
) -> Plan | None:
    """The cheapest plan of at most `steps` steps, and the shortest among those, or None.

    `modes` gives components their present mode, or several where it is uncertain; the others are
    as they start. `keep` must hold in every state, and `assume` is taken to. An `optimistic` plan
    only needs one run that succeeds.
    """
    if not 0 <= steps <= MAX_STEPS:
        raise InputError(f"a plan has from 0 to {MAX_STEPS} steps")
    present = {each.variable: each.initial_modes for each in model.components.values()}
    for component, mode in (modes or {}).items():
        listed = [mode] if isinstance(mode, str) else mode
        # A circuit's gate may have the name of its net.
        name = model.components[component].variable if component in model.components else component
        present[model.names.require(name)] = [model.assignment(name, m)[1] for m in listed]
    formulas = [condition(model, each) for each in (goal, keep, assume)]
    planner = _Planner(model, present, formulas, Budget(budget))
    best = None
    for length in range(steps + 1):
        best = planner.cheapest(length, best.cost if best else None, optimistic) or best
    return best


class Recovering(ABC):
    """A tracker, which can plan from the state that it has diagnosed."""

    model: Structure
    budget: float | None

    @abstractmethod
    def diagnosis(self) -> Diagnosis:
        """The answer so far."""

    @abstractmethod
    def _lasting_readings(self) -> Mapping[str, str]:
        """The present readings that the first candidate believes."""

    def recover(
        self,
        goal: Conditions,
        *,
        keep: Conditions = (),
        assume: Conditions = (),
        steps: int = STEPS,
        optimistic: bool = False,
    ) -> Plan | None:
        """`plan_recovery` from the modes that the first candidate allows."""
        diagnosis = self.diagnosis()
        details: Mapping[str, Any] = diagnosis.details
        if not details["modes"]:
            error = InputError if diagnosis.complete else BudgetError
            raise error("no state was found to plan from")
        lasting = surroundings(self.model, self._lasting_readings())
        return plan_recovery(
            self.model,
            goal,
            {**details["modes"], **details["uncertain_modes"]},
            keep=keep,
            assume=[condition(self.model, assume), *lasting],
            steps=steps,
            optimistic=optimistic,
            budget=self.budget,
        )


class _Recorder(Solver):
    def __init__(self) -> None:
        super().__init__()
        self.clauses: list[Clause] = [[TOP]]
        self.add = lambda clause: self.clauses.append(list(clause))


class _Planner:
    def __init__(
        self,
        model: Structure,
        present: Mapping[str, Sequence[str]],
        formulas: Sequence[Formula],
        deadline: Budget,
    ) -> None:
        self._model = model
        self._present = present
        self._deadline = deadline
        self._encoding = encoding = Encoding(model)
        self._goal, self._keep, assumed = (encoding.literal(each) for each in formulas)
        self._priced = [
            (encoding.literal(Is(component.variable, each.source) & each.guard), each)
            for component in model.components.values()
            for each in component.transitions
            if each.cost is not None
        ]
        encoding.clauses.append([assumed])
        self._orders = [(k, value) for k, each in model.commands.items() for value in each.values]
        self._idle = [encoding.values[name][each.idle] for name, each in model.commands.items()]
        fixed = [*present, *model.commands]
        self._fixed = {abs(each) for name in fixed for each in encoding.values[name].values()}
        self._fixed.discard(TOP)
        # Modes and commands under which the goal, or the invariant, is known not to be sure.
        self._unsure: dict[int, list[Clause]] = {self._goal: [], self._keep: []}
        self._doubters: list[Unrolling] = []  # one for each length

    def _run(self, solver: Solver, length: int) -> Unrolling:
        solver.deadline = self._deadline
        run = Unrolling(self._encoding, solver, faults=False)
        for variable, modes in self._present.items():
            solver.add([run.has(0, variable, mode) for mode in modes])
        for _ in range(length):
            run.extend()
        return run

    def cheapest(self, length: int, below: float | None, optimistic: bool) -> Plan | None:
        recorder = _Recorder()
        run = self._run(recorder, length)
        required = [(step, self._keep) for step in range(length + 1)] + [(length, self._goal)]
        for step, literal in required:
            recorder.add([run.at(step, literal)])
            for cube in self._unsure[literal]:
                recorder.add([-run.at(step, each) for each in cube] or [-TOP])
        for literal in self._idle:
            recorder.add([run.at(length, literal)])
        costs = [each for step in range(length) for each in self._costs(run, step)]
        issued = {
            run.has(step, *order): (step, order) for step in range(length) for order in self._orders
        }
        problem = WCNF()
        problem.hard = recorder.clauses
        problem.nv = recorder.top
        # A command that is free still counts a little, so that none is issued for nothing.
        weights = dict.fromkeys(issued, 1) if any(not cost for _, cost in costs) else {}
        for literal, cost in costs:
            weights[literal] = weights.get(literal, 0) + round(cost * _COST_UNIT)
        for literal, weight in weights.items():
            if weight:
                problem.append([-literal], weight=weight)
        with RC2(problem, solver="m22") as maxsat:
            while (solution := self._solve(maxsat)) is not None:
                true = set(solution)
                total = round(sum(cost for literal, cost in costs if literal in true), 6)
                if below is not None and total >= below:
                    break
                steps: list[dict[str, str]] = [{} for _ in range(length)]
                for literal, (step, (name, value)) in issued.items():
                    if literal in true:
                        steps[step][name] = value
                if optimistic or self._is_sure(steps, required):
                    return Plan(steps, int(total) if total == int(total) else total)
                maxsat.add_clause([-each if each in true else each for each in issued] or [-TOP])
                for step, literal in required:
                    for cube in self._unsure[literal][-1:]:
                        maxsat.add_clause([-run.at(step, each) for each in cube] or [-TOP])
        return None

    def _solve(self, maxsat: RC2) -> list[int] | None:
        self._deadline.check()
        if math.isinf(self._deadline.remaining):
            return cast("list[int] | None", maxsat.compute())
        alarm = Timer(self._deadline.remaining, maxsat.interrupt)
        alarm.start()
        try:
            solution = maxsat.compute(expect_interrupt=True)
        finally:
            alarm.cancel()
        self._deadline.check()
        return cast("list[int] | None", solution)

    def _costs(self, run: Unrolling, step: int) -> Iterable[tuple[int, float]]:
        """A transition costs what the model says. A command costs 1, unless such a one reads it."""
        readers: dict[str, list[int]] = {}
        for taken, transition in self._priced:
            yield run.at(step, taken), transition.cost or 0
            for name in variables_of(transition.guard):
                readers.setdefault(self._model.representative[name], []).append(run.at(step, taken))
        for name, value in self._orders:
            paid = run.has(step, name, value)
            if name in readers:
                issued = paid
                paid = run.solver.new()
                run.solver.add([-issued, paid, *readers[name]])
            yield paid, 1

    def _is_sure(self, steps: list[dict[str, str]], required: list[tuple[int, int]]) -> bool:
        while len(self._doubters) <= len(steps):
            self._doubters.append(self._run(Solver(), len(self._doubters)))
        for step, literal in required:
            run = self._doubters[step]
            commands = [
                run.has(at, name, issued.get(name, each.idle))
                for at, issued in enumerate([*steps, {}][: step + 1])
                for name, each in self._model.commands.items()
            ]
            if run.solver.solve([*commands, -run.at(step, literal)]):
                true = run.solver.true_literals()
                self._unsure[literal].append(self._cause(run, step, true, -literal))
                return False
        return True

    def _cause(self, run: Unrolling, step: int, true: set[int], broken: int) -> Clause:
        """The modes and commands that this state needs. It is possible wherever they hold."""
        needed = {broken} if abs(broken) in self._fixed else set()
        for clause in self._encoding.clauses:
            support = [each for each in clause if run.at(step, each) in true]
            is_choice = all(abs(each) in self._fixed for each in clause)
            if not is_choice and all(abs(each) in self._fixed for each in support):
                needed.add(next((each for each in support if each in needed), support[0]))
        return sorted(needed)
