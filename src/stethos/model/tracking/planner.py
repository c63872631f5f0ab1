"""The cheapest commands that are sure to reach a goal, if no more faults happen.

For each length, MaxSAT finds the cheapest plan with one run that succeeds for each aim. A SAT
solver then looks for a run of that plan that fails. If there is one, its cause is ruled out, its
start and its open choices become a further aim, and MaxSAT goes on.

A step that waits makes one timed transition due. In the run that succeeds, no other is. In a run
that fails, any is whose time may have come, and the run goes on after the plan's end.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product, takewhile
from threading import Timer
from typing import Any, NamedTuple, cast

from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from stethos._base.budget import Budget
from stethos._base.sat import TOP, Clause, Solver
from stethos.model.encoding import Encoding, Unrolling
from stethos.model.extension import Extension, Timed
from stethos.model.formula import Formula, Is, holds, variables_of
from stethos.model.parts import DUE, NOT_DUE, Component

MAX_ROUNDS = 8
"""How many transitions in a row are followed while a plan waits, and after its end."""
COMMANDING = 8
"""The seconds in which a plan's commands are sent, or one for each step if it has more."""
_COST_UNIT = 10**6  # MaxSAT needs whole weights

Possible = Mapping[str, Sequence[str]]  # the modes that components can be in, if not as they start
Orders = dict[str, str]


class Plan(NamedTuple):
    """Commands that reach a goal, and what they cost.

    A step is its commands, or `{"wait": CONDITION, "within": SECONDS}`. An empty one lets one
    step pass.
    """

    steps: list[dict[str, Any]]
    cost: float


class Aim(NamedTuple):
    """What a plan must reach and keep, from some modes."""

    modes: Possible
    goal: Formula
    keep: Formula
    hasty: frozenset[str] = frozenset()  # the timed transitions that end as soon as they can
    stuck: tuple[tuple[str, str], ...] = ()  # outputs that a fault leaves open, and their values
    ending: tuple[frozenset[str], ...] = ()  # the timed transitions that follow the plan, in turn


class _Stage(NamedTuple):
    """One state of a run that may fail."""

    orders: Orders  # that lead on from it
    ripe: frozenset[str]  # the variables of the timed transitions that may be due
    needs_goal: bool = False


class _Problem(NamedTuple):
    """The plans of one length, for MaxSAT."""

    formula: WCNF
    runs: list[Unrolling]  # one for each aim
    issued: dict[int, tuple[int, tuple[str, str]]]  # the step and the order of each literal
    costs: list[tuple[int, float]]


def wait_step(extension: Extension, timed: Timed) -> dict[str, Any]:
    """A plan's step that waits for a reading or, where none shows the transition, for a mode."""
    name, value = timed.sign or (timed.component, timed.transition.target)
    within = timed.delay.most.length
    sensor = extension.stated.sensors.get(name)
    if sensor and sensor.settle and name not in extension.slow:
        within += sensor.settle.length
    return {"wait": f"{name}={value}", "within": within}


def rounds_of(extension: Extension) -> int:
    """How many transitions can follow each other without a command, in a model with time."""
    if not extension.timed:
        return 0
    encoding = extension.stated.derived(Encoding)
    solver = encoding.solver()
    idle = [encoding.values[name][order.idle] for name, order in extension.stated.commands.items()]
    idle += [
        encoding.values[t.transition.due][NOT_DUE]
        for t in extension.timed
        if t.transition.due in encoding.values
    ]
    unbidden = sum(
        solver.solve([machine.literals[source], move.guard, *idle])
        for machine in encoding.machines
        for source, moves in enumerate(machine.moves)
        for move in moves
        if move.target != source
    )
    return min(len(extension.timed) + unbidden, MAX_ROUNDS)


def _earlier(issued: Iterable[int], true: set[int]) -> list[Clause]:
    """The clauses that a plan has an order that this one lacks, where the two first differ."""
    lacking: Clause = []
    clauses = []
    for literal in issued:
        if literal in true:
            clauses.append([literal, *lacking])
        else:
            lacking.append(literal)
    return [*clauses, lacking]


class _Recorder(Solver):
    def __init__(self) -> None:
        super().__init__()
        self.clauses: list[Clause] = [[TOP]]
        self.add = lambda clause: self.clauses.append(list(clause))


class Planner:
    """Plans in one model. Goals and invariants are single values, or among the `formulas`."""

    def __init__(
        self, extension: Extension, formulas: Sequence[Formula], assumed: Formula, deadline: Budget
    ) -> None:
        self._model = model = extension.model
        self.is_mending = False
        """Whether an invariant may be false at first, so long as the first step restores it."""
        self.is_hopeful = False
        """Whether the timed transitions that are under way are taken to have only just begun."""
        self._extension = extension
        self._deadline = deadline
        self._encoding = encoding = Encoding(model)
        for formula in formulas:
            encoding.literal(formula)
        self._priced = [
            (
                encoding.literal(Is(component.variable, transition.source) & transition.guard),
                transition,
            )
            for component in model.components.values()
            for transition in component.transitions
            if transition.cost is not None
        ]
        self._timed = {timed.transition.due: timed for timed in extension.timed}
        self._rounds = rounds_of(extension)
        self._assumed = encoding.literal(assumed)
        encoding.clauses.append([self._assumed])
        self._orders = [
            (k, value) for k, command in model.commands.items() for value in command.values
        ]
        fixed = [*(part.variable for part in model.components.values()), *model.commands]
        self._fixed = {abs(literal) for name in fixed for literal in encoding.values[name].values()}
        self._fixed.discard(TOP)
        # Modes and commands under which a goal, or an invariant, is known not to be sure.
        self._unsure: dict[int, list[Clause]] = {}
        self._doubter = cache(lambda length: self._run(Solver(), length))

    def _run(self, solver: Solver, length: int) -> Unrolling:
        solver.deadline = self._deadline
        run = Unrolling(self._encoding, solver, faults=False)
        for _ in range(length):
            run.extend()
        return run

    def _start(self, run: Unrolling, modes: Possible) -> list[int]:
        """The literals that begin a run in these modes."""
        return [
            -run.has(0, part.variable, mode)
            for name, part in self._model.components.items()
            for mode in part.modes
            if mode not in self._possible(modes, name)
        ]

    def _possible(self, modes: Possible, name: str) -> Sequence[str]:
        part = self._model.components[name]
        # The modes of a lag are given only by a tracker that has a clock.
        is_stated = name in self._extension.stated.components
        return modes.get(name) or (
            part.initial_modes if is_stated or not modes else part.sound_modes
        )

    def _given(self, run: Unrolling, step: int, stage: _Stage) -> list[int]:
        return [
            run.has(step, name, stage.orders.get(name, command.idle))
            for name, command in self._model.commands.items()
            if name in stage.orders or name not in stage.ripe
        ]

    def allows(self, modes: Possible, formula: Formula) -> bool:
        """Whether some state in these modes has the formula true."""
        run = self._doubter(0)
        literal = run.at(0, self._encoding.literal(formula))
        return run.solver.solve([*self._start(run, modes), literal])

    def ever(self, modes: Possible) -> Possible:
        """The modes to which any transitions lead from these, whatever their guards."""
        reached = {name: list(self._possible(modes, name)) for name in self._model.components}
        for name, known in reached.items():
            for mode in known:
                known += self._model.components[name].moves(mode).keys() - set(known)
        return reached

    def cheapest(self, aims: Sequence[Aim], steps: int, optimistic: bool) -> Plan | None:
        """The cheapest plan for all aims, then the shortest, and then the one that acts first."""
        if not all(self.allows(self.ever(aim.modes), aim.goal) for aim in aims):
            return None
        best = None
        examples = list(aims)
        for length in range(steps + 1):
            known = 0
            while known < len(examples):
                known = len(examples)
                plan = self._of_length(aims, examples, length, best, optimistic)
            best = plan or best
            if best and not best.cost:
                break
        return best

    def under_way(self, modes: Possible) -> frozenset[str]:
        """The variables of the timed transitions whose time may be running already."""
        return frozenset(
            due
            for due, (name, transition, *_) in self._timed.items()
            if not self.is_hopeful
            and transition.source in self._possible(modes, name)
            and self.allows({**modes, name: [transition.source]}, transition.guard)
        )

    def _succeeding(self, recorder: Solver, aim: Aim, length: int) -> Unrolling:
        """A run that meets the aim, and still does once the transitions under way are taken."""
        pending = self.under_way(aim.modes)
        rounds = aim.ending or (pending,) * bool(pending)
        run = self._run(recorder, length + len(rounds))
        units = self._start(run, aim.modes)
        units += [run.has(step, *output) for step in range(len(run)) for output in aim.stuck]
        for step, dues in enumerate([*rounds, ()], length):
            units += self._given(run, step, _Stage(dict.fromkeys(dues, DUE), frozenset()))
        soon = pending | self._ripe(COMMANDING)
        reached = range(length, length + 1 + len(list(takewhile(soon.issuperset, rounds))))
        units += [
            run.at(step, self._encoding.literal(aim.goal)) for step in reached[: self._rounds + 1]
        ]
        kept = range(min(self.is_mending, length), len(run))
        units += [run.at(step, self._encoding.literal(aim.keep)) for step in kept]
        for literal in units:
            recorder.add([literal])
        # What a slow variable feeds is taken to follow it as late as it can.
        for step, (name, (lag, felt)) in product(range(1, len(run)), self._extension.slow.items()):
            for value in self._model.variables[name].values:
                is_early = [run.has(step, variable, value) for variable in (name, felt)]
                recorder.add([run.has(step, lag, value), *(-literal for literal in is_early)])
        return run

    def _avoiding(self, run: Unrolling, aim: Aim, length: int, causes: slice) -> Iterator[Clause]:
        """The clauses that a run passes through no state that is known to be unsure."""
        kept = range(bool(self._timed) or self.is_mending, length + 1)
        for step, formula in [*((step, aim.keep) for step in kept), (length, aim.goal)]:
            for cube in self._unsure.get(self._encoding.literal(formula), [])[causes]:
                yield [-run.at(step, literal) for literal in cube] or [-TOP]

    def _problem(self, aims: Sequence[Aim], length: int, optimistic: bool) -> "_Problem":
        recorder = _Recorder()
        runs = [self._succeeding(recorder, aim, length) for aim in aims]
        for run, aim in zip(runs, [] if optimistic else aims, strict=False):
            recorder.clauses += self._avoiding(run, aim, length, slice(None))
        issued = {}
        for step, order in product(range(length), self._orders):
            literal = runs[0].has(step, *order)
            issued[literal] = step, order
            for run, aim in zip(runs[1:], aims[1:], strict=True):
                causes = [literal]
                if order[0] in aim.hasty:
                    causes += self._ripening(runs[0], step, order[0], aim.modes)
                recorder.add([*causes, -run.has(step, *order)])
                recorder.clauses += ([-cause, run.has(step, *order)] for cause in causes)
            if order[0] in self._timed:  # a step that waits does nothing else
                others = (other for other in self._orders if other != order)
                recorder.clauses += ([-literal, -runs[0].has(step, *other)] for other in others)
        costs = [cost for step in range(length) for cost in self._costs(runs[0], step)]
        formula = WCNF()
        formula.hard = recorder.clauses
        formula.nv = recorder.top
        # A command that is free still counts a little, so that none is issued for nothing.
        weights = dict.fromkeys(issued, 1) if any(not cost for _, cost in costs) else {}
        for literal, cost in costs:
            weights[literal] = weights.get(literal, 0) + round(cost * _COST_UNIT)
        for literal, weight in weights.items():
            if weight:
                formula.append([-literal], weight=weight)
        return _Problem(formula, runs, issued, costs)

    def _ripening(self, plan: Unrolling, step: int, due: str, modes: Possible) -> list[int]:
        """The literals of which each lets a timed transition be due at this step of a plan."""
        if due in self._ripe(COMMANDING) or due in self.under_way(modes):
            return [TOP]
        return [
            plan.has(earlier, name, DUE)
            for earlier, (name, timed) in product(range(step + 1), self._timed.items())
            if due in self._ripe(COMMANDING + timed.delay.most.length)
        ]

    def _of_length(
        self,
        aims: Sequence[Aim],
        examples: list[Aim],
        length: int,
        dearer: Plan | None,
        optimistic: bool,
    ) -> Plan | None:
        """The best plan of this length. The search stops short if it adds to the `examples`."""
        formula, runs, issued, costs = self._problem(examples, length, optimistic)
        best = None
        least = math.inf
        with RC2(formula, solver="m22") as maxsat:
            while (solution := self._solve(maxsat)) is not None and maxsat.cost <= least:
                true = set(solution)
                total = round(sum(cost for literal, cost in costs if literal in true), 6)
                if dearer and total >= dearer.cost:
                    break
                steps: list[Orders] = [{} for _ in range(length)]
                for literal, (step, (name, value)) in issued.items():
                    if literal in true:
                        steps[step][name] = value
                failures = (self._failure(steps, aim) for aim in aims if not optimistic)
                failure = next(filter(None, failures), None)
                if failure and (self._timed or failure.stuck) and failure not in examples:
                    examples.append(failure)
                    return None
                if failure is None:
                    cost = int(total) if total == int(total) else total
                    best = Plan([self._worded(orders) for orders in steps], cost)
                    least = maxsat.cost
                    clauses = _earlier(issued, true)
                else:
                    clauses = [[-literal if literal in true else literal for literal in issued]]
                    for run, aim in zip(runs, examples, strict=True):
                        clauses += self._avoiding(run, aim, length, slice(-1, None))
                for clause in clauses:
                    maxsat.add_clause(clause or [-TOP])
        return best

    def _worded(self, orders: Orders) -> dict[str, Any]:
        waits = [self._timed[name] for name in orders if name in self._timed]
        return wait_step(self._extension, waits[0]) if waits else orders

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
            yield paid, 0 if name in self._timed else 1

    def _ripe(self, elapsed: float) -> set[str]:
        return {due for due, timed in self._timed.items() if timed.delay.least.length <= elapsed}

    def _stages(self, steps: list[Orders], modes: Possible) -> Iterator[_Stage]:
        """The states that a plan passes through."""
        pending = self.under_way(modes)

        def ripe(elapsed: float) -> frozenset[str]:
            return pending | self._ripe(elapsed)

        elapsed = float(max(len(steps), COMMANDING))
        for orders in steps:
            for due in orders.keys() & self._timed.keys():
                elapsed += self._timed[due].delay.most.length
                yield from [_Stage({}, ripe(elapsed))] * self._rounds
            yield _Stage(orders, ripe(elapsed))
        yield from [_Stage({}, ripe(elapsed), needs_goal=True)] * self._rounds
        yield _Stage({}, ripe(math.inf), needs_goal=True)
        yield from [_Stage({}, ripe(math.inf))] * self._rounds

    def _failure(self, steps: list[Orders], aim: Aim) -> Aim | None:
        """The aim, narrowed to the start and the timing of a run in which the plan misses it."""
        stages = list(self._stages(steps, aim.modes))
        goal = self._encoding.literal(aim.goal)
        keep = self._encoding.literal(aim.keep)
        for last, stage in enumerate(stages):
            required = [
                literal for literal in (keep, goal)[: 1 + stage.needs_goal] if literal != TOP
            ]
            if not required or (self.is_mending and steps and not last):
                continue
            run = self._doubter(last)
            given = self._start(run, aim.modes)
            for step in range(last + 1):
                given += self._given(run, step, stages[step])
            # A transition that would have broken the invariant has not been taken yet.
            if self._timed and not self.is_mending:
                given.append(run.at(0, keep))
            for literal in required:
                if run.solver.solve([*given, -run.at(last, literal)]):
                    true = run.solver.true_literals()
                    cause = self._cause(run, last, true, -literal)
                    self._unsure.setdefault(literal, []).append(cause)
                    end = len(stages) - 2 * self._rounds - 1
                    return self._narrowed(aim, run.states(true), end)
        return None

    def _narrowed(self, aim: Aim, states: list[dict[str, str]], end: int) -> Aim:
        """The aim in the case of this run, whose plan is over at `end`."""
        parts = self._model.components
        taken = [
            frozenset(
                due
                for due, (name, transition, *_) in self._timed.items()
                if state[parts[name].variable] == transition.source
                and holds(transition.guard, state)
            )
            for state in states[:-1]
        ]
        hasty = (self.under_way(aim.modes) & frozenset().union(*taken)).union(*taken[:end])
        passed = [{name: (state[p.variable],) for name, p in parts.items()} for state in states]
        ending = tuple(taken[n] for n in range(end, len(taken)) if passed[n] != passed[n + 1])
        modes = passed[0]
        outputs = (self._open_outputs(parts[name], mode) for name, (mode,) in modes.items())
        stuck = tuple((name, states[-1][name]) for names in outputs for name in names)
        return aim._replace(modes=modes, hasty=hasty, stuck=stuck, ending=ending)

    def _open_outputs(self, part: Component, mode: str) -> list[str]:
        """The variables that only a component drives, and that a lasting fault leaves free."""
        if mode not in part.faults or part.leaving(mode):
            return []
        free: set[str] = set()
        bound: set[str] = set()
        for fact in self._model.constraints:
            is_lifted = (
                fact.owner == part.name and fact.mode is not None and fact.mode.value != mode
            )
            if not self._model.is_merged(fact):
                (free if is_lifted else bound).update(variables_of(fact.body))
        return sorted(name for name in free - bound if not self._model.variables[name].is_input)

    def _cause(self, run: Unrolling, step: int, true: set[int], broken: int) -> Clause:
        """The modes and commands that this state needs. It is possible wherever they hold."""
        needed = {broken} if abs(broken) in self._fixed else set()
        for clause in self._encoding.bearing_on([broken, self._assumed]):
            support = [literal for literal in clause if run.at(step, literal) in true]
            is_choice = all(abs(literal) in self._fixed for literal in clause)
            if not is_choice and all(abs(literal) in self._fixed for literal in support):
                needed.add(next((literal for literal in support if literal in needed), support[0]))
        return sorted(needed)
