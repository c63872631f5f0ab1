"""Each single fault: whether it shows, which others look the same, and what can be done.

The twin plant proposes a run that should tell two faults apart, and a SAT solver replays it
with each. A run that does splits the whole group that they were in.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, product
from typing import Any, Literal, NamedTuple

from stethos._base.sat import Solver
from stethos.model import Formula, Is, Model
from stethos.model.encoding import Unrolling
from stethos.model.formula import any_of
from stethos.verify.checker import CtlChecker, Path
from stethos.verify.ctl import RECOVERABLE, temporal
from stethos.verify.symbolic import Fault, State, Symbolic
from stethos.verify.timing import is_on_time
from stethos.verify.traces import Counterexample, Narrator
from stethos.verify.twin import Test, Twin

How = Literal["always", "sometimes", "never", "undecided"]
_TIMINGS_TRIED = 32


def label(fault: Fault | None) -> str:
    """A fault's component and mode, as text."""
    return " ".join(fault) if fault else "no fault"


def commands_text(commands: Sequence[dict[str, str]]) -> str:
    """Each step's commands, as text."""
    steps = (", ".join(f"{name} = {value}" for name, value in step.items()) for step in commands)
    return "; then ".join(step or "wait" for step in steps)


class Separation(NamedTuple):
    """Commands after which one fault can give readings that another cannot."""

    fault: Fault | None
    other: Fault | None
    commands: Sequence[dict[str, str]]  # each step's, from the initial state
    strikes: int  # the step from which the fault is there
    readings: Sequence[tuple[int, str, str]]  # their steps, variables and values

    def to_json(self) -> dict[str, Any]:
        """One entry of `tests`."""
        return self._asdict() | {"fault": label(self.fault), "other": label(self.other)}


class Group(NamedTuple):
    """Faults that allow exactly the same commands and readings."""

    faults: list[Fault]
    is_proven: bool  # if not, no run was found that tells them apart, but there may be one
    witness: dict[str, Counterexample]  # two runs that read the same

    def to_json(self) -> dict[str, Any]:
        """One entry of `ambiguity_groups`."""
        witness = {name: trace.to_json() for name, trace in self.witness.items()}
        return {
            "faults": list(map(label, self.faults)),
            "proven": self.is_proven,
            "witness": witness,
        }


class Effects(NamedTuple):
    """Whether one fault shows, how, and whether it can be recovered from."""

    fault: Fault
    rank: int
    detected: How = "undecided"
    commands: Sequence[dict[str, str]] = ()  # of a run in which it shows
    symptom: Sequence[tuple[int, str, str]] = ()  # that run's readings that health cannot give
    readings: Sequence[tuple[str, str]] = ()
    repairable: How = "undecided"
    recoverable: Sequence[How] = ()  # for each goal
    can_happen: bool = True
    witness: dict[str, Counterexample] | None = None  # for one that never shows

    def to_json(self) -> dict[str, Any]:
        """One entry of `faults`."""
        runs = {name: trace.to_json() for name, trace in (self.witness or {}).items()}
        return self._asdict() | {"fault": label(self.fault), "witness": runs}


class _Replay:
    """A test's commands and readings, as literals of a run, to be tried with each fault."""

    def __init__(self, model: Model, run: Unrolling, test: Test) -> None:
        self.run = run
        self._model = model
        self._waits_from = len(run) - 1 - test.waits
        self._strikes = test.strikes
        self._commands: list[int] = []
        self._readings: dict[int, tuple[int, str, str]] = {}
        last = len(run) - 1
        for step, state in enumerate(test.states):
            self._commands += [run.has(step, name, state[name]) for name in model.commands]
            shown = min(step, last - test.waits + 1)
            if test.is_last_read if step == last else step < last - test.waits:
                for name in model.observables:
                    self._readings[run.has(step, name, state[name])] = shown, name, state[name]
        self._restless = [*self._commands, run.restless(self._waits_from)] if test.waits else []
        if test.waits:
            self._commands += run.at_rest()

    def _events(self, fault: Fault | None) -> list[int]:
        return [
            literal if (step, event) == (self._strikes, fault) else -literal
            for step, events in enumerate(self.run.events)
            for event, literal in events.items()
        ]

    def _given(self, fault: Fault | None) -> list[int]:
        return self._events(fault) + self._commands

    def allows(self, fault: Fault | None) -> bool:
        """Whether a run with this fault can give the readings, or may outlast the wait."""
        solve = self.run.solver.solve
        if self._restless and solve(self._events(fault) + self._restless):
            return True
        return solve([*self._given(fault), *self._readings])

    def real_run(self, fault: Fault | None, *beside: list[State]) -> list[State] | None:
        """A run with this fault that gives the readings, and that the delays allow."""
        run = self.run
        parts = self._model.components.values()
        asked = run.solver.new()
        for _ in range(_TIMINGS_TRIED):
            if not run.solver.solve([asked, *self._given(fault), *self._readings]):
                break
            states = run.states(run.solver.true_literals())
            if is_on_time(self._model, [states, *beside], self._waits_from):
                return states
            modes = product(enumerate(states), (part.variable for part in parts))
            run.solver.add([-asked, *(-run.has(n, name, s[name]) for (n, s), name in modes)])
        return None

    def is_real(self, fault: Fault | None) -> bool:
        """For a fault that is allowed, whether the delays are known to allow it too."""
        return not self._model.is_timed or bool(self.real_run(fault))

    def separates(self, fault: Fault | None, rival: Fault | None) -> bool:
        """Whether the readings of the test's own fault are real, and rule out the rival."""
        return not self.allows(rival) and self.is_real(fault)

    def telling(self, fault: Fault | None) -> list[tuple[int, str, str]]:
        """A minimal part of the readings that a run with this fault cannot give."""
        core = self.run.solver.minimal_core([*self._readings], self._given(fault))
        return [self._readings[literal] for literal in core]


class SingleFaults:
    """The analyses of a model's faults, one at a time."""

    def __init__(self, model: Model, bdds: Symbolic) -> None:
        self._model = model
        self._bdds = bdds
        self._twin = Twin(bdds)
        self._timed_twin = Twin(bdds, shares_time=True) if model.is_timed else None
        self._checker = CtlChecker(bdds)
        self._runs: dict[int, Unrolling] = {}
        self._tests: dict[tuple[Fault | None, Fault | None], Test | None] = {}

    @cached_property
    def _narrator(self) -> Narrator:
        return Narrator(self._model, self._model)

    def _separating(self, one: Fault | None, other: Fault | None) -> Test | None:
        if (one, other) not in self._tests:
            test = self._twin.separating(one, other)
            if test and self._timed_twin and not self._replay(test).separates(one, other):
                # The two may have parted only because a transition ended sooner in one.
                if apart := self._timed_twin.separating(one, other):
                    tests = chain([apart], self._with_waits(apart, one))
                    test = next((t for t in tests if self._replay(t).separates(one, other)), apart)
                elif self._timed_twin.keeps_time(one, other):
                    test = None
            self._tests[one, other] = test
        return self._tests[one, other]

    def _with_waits(self, test: Test, fault: Fault | None) -> Iterator[Test]:
        """Each start of a test, read once all has come to rest."""
        waits = 1 + sum(len(part.modes) - 1 for part in self._model.components.values())
        idle = {name: declared.idle for name, declared in self._model.commands.items()}
        for end in range(test.strikes, len(test.states)):
            waiting = [*test.states[:end], *[idle] * (waits + 1)]
            replay = self._replay(Test(waiting, test.strikes, False, waits))
            if states := replay.real_run(fault):
                yield Test(states, test.strikes, True, waits)

    def _run(self, length: int) -> Unrolling:
        if length not in self._runs:
            self._runs[length] = run = Unrolling(self._model.encoding, Solver())
            while len(run) < length:
                run.extend()
            for literal in run.initial():
                run.solver.add([literal])
        self._runs[length].solver.deadline = self._bdds.deadline
        return self._runs[length]

    def _replay(self, test: Test) -> _Replay:
        return _Replay(self._model, self._run(len(test.states)), test)

    def _witness(self, test: Test, faults: Sequence[Fault | None]) -> dict[str, Counterexample]:
        traces = {}
        runs: list[list[State]] = []
        for fault in faults:
            if not (states := self._replay(test).real_run(fault, *runs)):
                return {}
            runs.append(states)
            test = test._replace(states=states, is_last_read=True)
            traces[label(fault)] = self._narrator.tell(Path(states), every=False)
        return traces

    def _any_test(self, fault: Fault) -> Test:
        """A shortest run in which the fault strikes."""
        bdds = self._bdds
        falling = bdds.falling(fault)
        ready = bdds.before(bdds.true, falling)
        rings = self._checker.approach(bdds.healthy_rings(), ready)
        before = self._checker.calmest(rings[-1] & ready, {})
        last = bdds.pick(bdds.after(bdds.of(before, bdds.order), falling), before)
        past = self._checker.back(rings[:-1], before, bdds.quiet_steps())
        return Test([*past, before, last], len(past) + 1)

    def separation(self, one: Fault | None, other: Fault | None) -> Separation | None:
        """A run that tells two faults apart, in either order, if one is found."""
        for fault, rival in ((one, other), (other, one)):
            test = self._separating(fault, rival) if fault else None
            if test and self._replay(test).separates(fault, rival):
                return self._separation(test, fault, rival)
        return None

    def are_alike(self, one: Fault | None, other: Fault | None) -> bool:
        """Whether it is proved that no run tells two faults apart."""
        return not (self._separating(one, other) or (other and self._separating(other, one)))

    def _separation(self, test: Test, fault: Fault | None, rival: Fault | None) -> Separation:
        idle = {name: declared.idle for name, declared in self._model.commands.items()}
        commands = [{k: s[k] for k in idle if s[k] != idle[k]} for s in test.states[:-1]]
        commands = commands[: len(commands) - test.waits] + [{}] * bool(test.waits)
        telling = self._replay(test).telling(rival)
        return Separation(fault, rival, commands, test.strikes, telling)

    def groups(self, faults: Sequence[Fault]) -> list[Group]:
        """The groups of these faults that cannot be told apart."""
        waiting = [[member for member in faults if self._twin.entered(member).satisfiable()]]
        groups = []
        while waiting:
            members = waiting.pop()
            is_proven = True
            for other in members[1:]:
                test = self._separating(other, members[0]) or self._separating(members[0], other)
                replay = self._replay(test) if test else None
                if replay and replay.allows(other) != replay.allows(members[0]):
                    allowed = [member for member in members if replay.allows(member)]
                    if all(map(replay.is_real, allowed)):
                        waiting += [allowed, [m for m in members if m not in allowed]]
                        break
                is_proven &= test is None
            else:
                if len(members) > 1:
                    test = self._separating(members[0], None) or self._any_test(members[0])
                    groups.append(Group(members, is_proven, self._witness(test, members[:2])))
        return sorted(groups, key=lambda group: faults.index(group.faults[0]))

    def effects(self, fault: Fault, goals: Sequence[Formula]) -> Effects:
        """How a fault shows, and whether each goal can be recovered after it."""
        part = self._model.components[fault[0]]
        twin = self._twin
        row = Effects(fault, part.faults[fault[1]])
        if not twin.entered(fault).satisfiable():
            return row._replace(detected="never", repairable="never", can_happen=False)
        test = self._separating(fault, None)
        if test is None:
            witness = self._witness(self._any_test(fault), [fault, None])
            row = row._replace(detected="never", witness=witness)
        elif self._replay(test).separates(fault, None):
            shown = self._separation(test, fault, None)
            detected = self._how_often_shown(fault)
            row = row._replace(detected=detected, commands=shown.commands, symptom=shown.readings)
        elif not twin.can_hide(fault):
            row = row._replace(detected="always")
        sound = ~any_of([Is(part.variable, mode) for mode in part.faults])
        return row._replace(
            readings=sorted(set(twin.effects(fault)) - self._healthy_effects),
            repairable=self._recovers(fault, sound),
            recoverable=[self._recovers(fault, goal) for goal in goals],
        )

    def _how_often_shown(self, fault: Fault) -> How:
        if not self._twin.can_hide(fault):
            return "always"
        twins = (self._twin, self._timed_twin) if self._timed_twin else ()
        is_sure = not twins or any(self._checker.comes_to(twin.hiding(fault)) for twin in twins)
        return "sometimes" if is_sure else "undecided"

    @cached_property
    def _healthy_effects(self) -> set[tuple[str, str]]:
        """The readings in which two healthy runs can part, where guards are left open."""
        return set(self._twin.effects(None))

    def _recovers(self, fault: Fault, goal: Formula) -> How:
        entered = self._twin.entered(fault)
        able, hopeful = (
            entered & checker.modes_of(checker.states(temporal(RECOVERABLE, goal)), True)
            for checker in (self._checker, self._checker.dual)
        )
        if able == entered:
            return "always"
        if not hopeful.satisfiable():
            return "never"
        # The delays may keep a healthy run from the states that make the difference.
        falling = self._bdds.falling(fault)
        befores = (self._bdds.into(modes, falling) for modes in (able, entered & ~hopeful))
        is_sure = not self._model.is_timed or all(map(self._checker.comes_to, befores))
        return "sometimes" if is_sure else "undecided"
