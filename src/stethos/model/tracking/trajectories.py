"""The trajectories that explain a stretch of steps.

Copying the whole model for each step would be slow. Instead one incremental solver holds only
modes, guards and fault events over time. Each trajectory that it proposes is checked a state at
a time, and a conflict found in one state is learnt for every step with the same facts. A
component whose course follows from the commands alone enters the solver only once a conflict
names it.
"""

import heapq
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from stethos._base.sat import TOP, Solver
from stethos.model.encoding import exactly_one
from stethos.model.tracking.states import Conflict, Modes, States, Step

Faults = tuple[int, ...]  # positions in `States.faults`, sorted, once for each time that it happens


class Start(NamedTuple):
    """A way for the stretch to begin."""

    modes: tuple[frozenset[int], ...]  # those that each component can be in
    past: Faults = ()


class Trajectory(NamedTuple):
    """One course of events that explains the steps: the modes at each, and the faults."""

    modes: list[Modes]
    events: list[tuple[int, int]]  # step and fault, in order of time; step 0 stands for the past


class Trajectories:
    """A solver whose solutions are the trajectories that explain `steps`."""

    def __init__(
        self, states: States, starts: Sequence[Start], steps: Sequence[Step], traced: bool = False
    ) -> None:
        self.states = states
        self.solver = Solver(deadline=states.solver.deadline)
        self.steps: list[Step] = []
        # With `traced`, each learnt clause has a selector, so that a refutation can be read.
        self.selectors: dict[int, tuple[int, Conflict]] | None = {} if traced else None
        self._starts = {self.solver.new(): start for start in starts}
        self._variables: list[dict[int, int]] = []
        self._learnt: list[set[Conflict]] = []
        self._nominal: list[list[int]] = []
        self._events: dict[int, list[int]] = {}
        self._counters: dict[tuple[int, int], list[int]] = {}
        self._active: dict[int, list[list[int]]] = {}  # each step's literal for each mode
        self._faults_of: dict[int, list[int]] = {}
        for fault, described in enumerate(states.faults):
            self._faults_of.setdefault(described.component, []).append(fault)
        for clause in exactly_one(list(self._starts)):
            self.solver.add(clause)
        self.append(steps[0])
        for position in range(len(states.machines)):
            if len(frozenset.union(*(start.modes[position] for start in starts))) > 1:
                self._activate(position)
        for start in starts:
            for fault in start.past:
                self._activate(states.faults[fault].component)
        for position, guards in states.sensed.items():
            self._activate(position)
            self._activate_owners(guard for group in guards for guard in group)
        self.extend(steps[1:])

    def at(self, step: int, literal: int) -> int:
        """A state's literal, as it is numbered at this step."""
        if abs(literal) == TOP:
            return literal
        variables = self._variables[step]
        if literal not in variables:
            variables[literal] = self.solver.new()
            variables[-literal] = -variables[literal]
        return variables[literal]

    def _guard(self, step: int, literal: int) -> int:
        if literal in self.states.commanded and abs(literal) not in self.states.owner:
            return TOP if literal in self.steps[step].fired else -TOP
        return self.at(step, literal)

    def revise(self, step: Step) -> bool:
        """Replace the last step, unless something learnt rests on a fact that it no longer has."""
        if any(not conflict.facts <= step.facts for conflict in self._learnt[-1]):
            return False
        is_new = step.facts != self.steps[-1].facts
        self.steps[-1] = step
        if is_new:
            self._recall()
        return True

    def extend(self, steps: Sequence[Step]) -> None:
        """Add steps after the last, for as long as the deadline allows."""
        for step in steps:
            self.solver.deadline.check()
            self.append(step)

    def append(self, step: Step) -> None:
        """Add a step after the last."""
        self.steps.append(step)
        self._variables.append({})
        self._learnt.append(set())
        for position in self._active:
            self._grow(position)
        if len(self.steps) == 1:
            self._nominal.append([min(mode) for mode in next(iter(self._starts.values())).modes])
        else:
            modes = self._nominal[-1][:]
            fired = self.steps[-2].fired
            self._nominal.append(modes)
            for position, mode in enumerate(modes):
                if position not in self._active:
                    following = self.states.following(position, mode, fired)
                    if following is None:
                        self._activate(position)
                    else:
                        modes[position] = following
        self._recall()

    def _recall(self) -> None:
        last = len(self.steps) - 1
        for conflict in self.states.conflicts:
            self._learn(conflict, last)

    def _learn(self, conflict: Conflict, step: int) -> None:
        if conflict.facts <= self.steps[step].facts and conflict not in self._learnt[step]:
            self._learnt[step].add(conflict)
            self._activate_owners(conflict.choices)
            clause = [-self.at(step, choice) for choice in conflict.choices]
            if self.selectors is not None:
                self.selectors[self.solver.new()] = step, conflict
                clause.append(-self.solver.top)
            self.solver.add(clause or [-TOP])

    def _activate_owners(self, literals: Iterable[int]) -> None:
        for literal in literals:
            if abs(literal) in self.states.owner:
                self._activate(self.states.owner[abs(literal)])

    def _activate(self, position: int) -> None:
        if position not in self._active:
            self._active[position] = []
            self._events |= {fault: [-TOP] for fault in self._faults_of.get(position, ())}
            for _ in self.steps:
                self._grow(position)

    def _grow(self, position: int) -> None:
        machine = self.states.machines[position]
        step = len(self._active[position])
        modes = [self.at(step, literal) for literal in machine.literals]
        self._active[position].append(modes)
        clauses = exactly_one(modes) if len(modes) > 2 else []
        if step:
            events = []
            for fault in self._faults_of.get(position, ()):
                events.append(self.solver.new())
                self._events[fault].append(events[-1])
            clauses += machine.step(partial(self._guard, step - 1), partial(self.at, step), events)
        else:
            for chosen, start in self._starts.items():
                clauses.append([-chosen, *(modes[mode] for mode in start.modes[position])])
        for clause in clauses:
            self.solver.add(clause)

    def happened(self, fault: int, times: int = 1, step: int = -1) -> int:
        """The literal for: by this step, the fault has happened at least so many times."""
        self._activate(self.states.faults[fault].component)
        for level in range(1, times + 1):
            if len(self._counters.get((fault, level), ())) < len(self.steps):
                self._count(fault, level)
        return self._counters[fault, times][step] if times else TOP

    def _count(self, fault: int, level: int) -> None:
        add = self.solver.add
        chain = self._counters.setdefault((fault, level), [])
        if not chain:
            chain.append(self.solver.new())
            for chosen, start in self._starts.items():
                add([-chosen, chain[0] if start.past.count(fault) >= level else -chain[0]])
        for step in range(len(chain), len(self.steps)):
            before = chain[-1]
            now = self.solver.new()
            event = self._events[fault][step]
            fewer = self._counters[fault, level - 1][step - 1] if level > 1 else TOP
            chain.append(now)
            add([-before, now])
            add([-event, -fewer, now])
            add([-now, before, event])
            if level > 1:
                add([-now, before, fewer])

    def limits(self, faults: Faults, free: Iterable[int] = ()) -> dict[int, tuple[int, int]]:
        """The assumptions that no more than `faults` happen, except in the `free` components.

        With each goes the fault, and the count that would break it.
        """
        counts = Counter(faults)
        free = set(free)
        return {
            -self.happened(fault, counts[fault] + 1): (fault, counts[fault] + 1)
            for fault in self._events
            if self.states.faults[fault].component not in free
        }

    def find(
        self, faults: Faults, assumed: Sequence[int] = (), free: Sequence[int] = ()
    ) -> Trajectory | None:
        """A trajectory within `limits` that explains every step."""
        while self.solver.solve([*assumed, *self.limits(faults, free), *(self.selectors or ())]):
            true = self.solver.true_literals()
            course = self._course(true)
            conflicts: dict[Conflict | None, None] = {}
            for step, modes in enumerate(course):
                guards = self._guards(step, modes, true)
                conflicts[self.states.conflict(modes, self.steps[step], guards)] = None
            relevant = [conflict for conflict in conflicts if conflict]
            if not relevant:
                past = next(start.past for chosen, start in self._starts.items() if chosen in true)
                events = [
                    (step, fault)
                    for fault, literals in self._events.items()
                    if not true.isdisjoint(literals)
                    for step, literal in enumerate(literals)
                    if literal in true
                ]
                return Trajectory(course, sorted([(0, fault) for fault in past] + events))
            for conflict in dict.fromkeys(map(self.states.remember, relevant)):
                for step in range(len(self.steps)):
                    self._learn(conflict, step)
        return None

    def find_any(self) -> Trajectory | None:
        """A trajectory with any number of faults that explains every step."""
        return self.find((), free=range(len(self.states.machines)))

    def _course(self, true: set[int]) -> list[Modes]:
        course = [modes[:] for modes in self._nominal]
        for position, steps in self._active.items():
            mode = 0
            for modes, literals in zip(course, steps, strict=True):
                if literals[mode] not in true:
                    mode = next(i for i, literal in enumerate(literals) if literal in true)
                modes[position] = mode
        return [tuple(modes) for modes in course]

    def _guards(self, step: int, modes: Modes, true: set[int]) -> tuple[int, ...]:
        if step == len(self.steps) - 1:
            return ()
        return tuple(
            guard if self.at(step, guard) in true else -guard
            for position, guards in self.states.sensed.items()
            for guard in guards[modes[position]]
        )

    def possible_modes(
        self, faults: Faults, witness: Trajectory, step: int, assumed: Sequence[int] = ()
    ) -> tuple[frozenset[int], ...]:
        """The modes that each component can have at a step, given one witness."""
        seen = [{mode} for mode in witness.modes[step]]
        while True:
            asked = self.solver.new()
            others = [
                literal
                for position, steps in self._active.items()
                for mode, literal in enumerate(steps[step])
                if mode not in seen[position]
            ]
            self.solver.add([-asked, *others])
            other = self.find(faults, [*assumed, asked])
            self.solver.add([-asked])
            if other is None:
                return tuple(map(frozenset, seen))
            for modes, mode in zip(seen, other.modes[step], strict=True):
                modes.add(mode)

    def span(self, faults: Faults, witness: Trajectory, fault: int) -> tuple[int, int]:
        """The earliest and the latest step at which a fault can first have happened."""

        def first(trajectory: Trajectory) -> int:
            return next(step for step, happened in trajectory.events if happened == fault)

        low = 0
        earliest = first(witness)
        latest = earliest
        high = len(self.steps) - 1
        probe = min(1, earliest - 1)  # most faults can have lain hidden from the start
        while low < earliest:
            trajectory = self.find(faults, [self.happened(fault, 1, probe)])
            low, earliest = (low, first(trajectory)) if trajectory else (probe + 1, earliest)
            probe = (low + earliest - 1) // 2
        while latest < high:
            probe = (latest + high) // 2
            trajectory = self.find(faults, [-self.happened(fault, 1, probe)])
            latest, high = (first(trajectory), high) if trajectory else (latest, probe)
        return earliest, latest


# The most likely minimal sets of faults, by conflict-directed A*.
#
# A set of faults that explains nothing yields a core: counts of faults, one of which every
# explanation must reach. Sets grow only by reaching those, cheapest first. Cores stay true as steps
# are added, so a later search starts from all that earlier ones found.
#
# Sets and cores are bit masks. With n fault modes, bit f + k n is fault f happening over k times.

_RANK = 1 << 16  # a fault costs a little more than its rank, so that fewer faults come first


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Search:
    """The search for minimal sets of faults, with the cores that it has found so far."""

    def __init__(self, trajectories: Trajectories) -> None:
        self.trajectories = trajectories
        self.cores: list[int] = []
        self._costs = [fault.cost * _RANK + 1 for fault in trajectories.states.faults]
        self._modes = len(self._costs)

    def best_first(self, known: Container[Faults]) -> Iterator[tuple[Faults, Trajectory | None]]:
        """Each minimal set with a witness, or with None where it is `known` to have one."""
        conflicts: list[int] = []
        cheapest = lru_cache(4096)(lambda mask: min(map(self._cost, _bits(mask))))
        # A lower bound, the negated cost so far, the set, and what its siblings cover.
        queue = [(0, 0, 0, 0)]
        while queue:
            self.trajectories.solver.deadline.check()
            bound, saved, chosen, barred = heapq.heappop(queue)
            lacking = [conflict & ~chosen for conflict in conflicts]
            if not all(lacking):
                continue
            for conflict in lacking:
                if conflict.bit_count() == 1:
                    barred |= conflict
            allowed = ~barred
            missed = [core & allowed for core in self.cores if not core & chosen]
            if not missed:
                faults = tuple(sorted(bit % self._modes for bit in _bits(chosen)))
                witness = None if faults in known else self.trajectories.find(faults)
                if witness or faults in known:
                    conflicts.append(chosen)
                    yield faults, witness
                    continue
                self.cores.append(self._core(faults))
                missed = [self.cores[-1] & allowed]
            missed.sort(key=int.bit_count)
            if not missed[0]:
                continue
            least = -saved
            used = 0
            for core in missed:  # cores that share nothing each cost at least their cheapest
                if not core & used:
                    least = least + cheapest(core)
                    used = used | core
            if least > bound:
                heapq.heappush(queue, (least, saved, chosen, barred))
                continue
            for bit in sorted(_bits(missed[0]), key=self._cost):
                added = sum(1 << position for position in range(bit, -1, -self._modes)) & ~chosen
                paid = added.bit_count() * self._cost(bit) - saved
                if not added & barred:
                    heapq.heappush(queue, (max(bound, paid), -paid, chosen | added, barred))
                barred |= 1 << bit

    def _cost(self, bit: int) -> int:
        return self._costs[bit % self._modes]

    def _core(self, faults: Faults) -> int:
        solver = self.trajectories.solver
        used = solver.core()
        limits = self.trajectories.limits(faults)
        # A needless repeat in a core would have the search try that fault ever more often.
        repeats = [literal for literal in used if limits[literal][1] > 1]
        firsts = [literal for literal in used if limits[literal][1] == 1]
        repeats = solver.minimal_core(repeats, firsts) if repeats else []
        reached = (limits[literal] for literal in firsts + repeats)
        return sum(1 << fault + (times - 1) * self._modes for fault, times in reached)
