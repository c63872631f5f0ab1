"""The tolerant tracker's questions: what modes predict, how well they fit, and what follows."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from stethos._base.sat import Solver
from stethos.model.extension import Extension
from stethos.model.parts import DUE
from stethos.model.tracking.states import Modes, States
from stethos.model.tracking.tolerance import IMPOSSIBLE, Tolerance

Commands = frozenset[tuple[str, str]]
IDLE: Commands = frozenset()

MAX_OUTCOMES = 64
"""How many ways to leave one state are followed, where guards are left open."""
MAX_BRANCHES = 200
"""How many sets of readings are tried in one fit, before the rest is chosen greedily."""
_REMEMBERED = 1 << 15
_SPARE_VARIABLES = 2000  # each question leaves one in the solver, which is then made anew


class Misfit(NamedTuple):
    """The cheapest readings to disbelieve, so that the others fit some modes."""

    cost: int
    wrong: int  # their mask
    suspects: frozenset[int]  # the components whose other modes might fit better


class Departure(NamedTuple):
    """One way to leave a state without a fault."""

    modes: Modes
    conditions: tuple[int, ...]  # the literals of the commands and guards that lead there


class Unknowns(NamedTuple):
    """The unknown faults that some modes have."""

    faults: tuple[int, ...]
    deaf: int  # the readings of the sensors among them
    parts: int  # how many are no sensor


_FITS = Misfit(0, 0, frozenset())


class StateFit:
    """Answers about single states. The latest are remembered, since telemetry repeats itself."""

    def __init__(self, extension: Extension, states: States, tolerance: Tolerance) -> None:
        self.is_exact = True
        """False once a limit has cut an answer short."""
        self._states = states
        self._tolerance = tolerance
        self._solver = states.encoding.solver()
        values = states.encoding.values
        self._literals = {bit: values[name][value] for (name, value), bit in tolerance.bits.items()}
        self._idle = list(states.step(0, {}, {}).facts)
        self._branches = 0
        self._stated = len(extension.stated.components)
        self._lags = range(self._stated, self._stated + len(extension.slow))
        self._timed = extension.timed
        places = {machine.name: place for place, machine in enumerate(states.machines)}
        self._sensors = {name: places[sensor] for name, sensor in extension.sensors.items()}
        self.timed_moves = [
            (place, modes.index(timed.transition.source), modes.index(timed.transition.target))
            for timed in extension.timed
            for place in [places[timed.component]]
            for modes in [states.machines[place].modes]
        ]
        """The component, source and target of each timed transition."""
        names = list(map(states.fault_names, range(len(states.faults))))
        self.unknown_faults = {names.index(fault) for fault in extension.unknown}
        self.stated_faults = sorted(set(range(len(names))) - self.unknown_faults)
        self.unknowns = lru_cache(_REMEMBERED)(self._unknowns)
        self.disturbing = lru_cache(_REMEMBERED)(self._disturbing)
        self.running = lru_cache(_REMEMBERED)(self._running)
        self.predicted = lru_cache(_REMEMBERED)(self._predicted)
        self.misfit = lru_cache(_REMEMBERED)(self._misfit)
        self.outcomes = lru_cache(_REMEMBERED)(self._outcomes)
        self.can_move = lru_cache(_REMEMBERED)(self._can_move)
        self.diverting = lru_cache(_REMEMBERED)(self._diverting)

    def _asking(self) -> Solver:
        if self._solver.top > self._states.encoding.top + _SPARE_VARIABLES:
            self._solver = self._states.encoding.solver()
        return self._solver

    def _facts(self, mask: int) -> dict[int, int]:
        """The literal of each reading in a mask, by its bit."""
        return {bit: literal for bit, literal in self._literals.items() if bit & mask}

    def _unknowns(self, modes: Modes) -> Unknowns:
        every = self._states.faults
        faults = [
            f for f in sorted(self.unknown_faults) if modes[every[f].component] == every[f].mode
        ]
        failed = [name for name, place in self._sensors.items() if modes[place]]
        deaf = sum(self._tolerance.fields[name] for name in failed)
        return Unknowns(tuple(faults), deaf, len(faults) - len(failed))

    def settled(self, modes: Modes) -> Modes:
        """The modes once the lags are over. Each mode of a lag is followed by the way to it."""
        settled = list(modes)
        for place in self._lags:
            settled[place] -= settled[place] % 2
        return tuple(settled)

    def due(self, numbers: Iterable[int]) -> Commands:
        """The commands by which the clock says that these timed transitions are due."""
        return frozenset((self._timed[number].transition.due, DUE) for number in numbers)

    def _running(self, modes: Modes, inputs: int) -> dict[int, bool]:
        """The timed transitions whose guards can hold, each with whether it must."""
        states = self._states
        running = {}
        for number, (place, source, _) in enumerate(self.timed_moves):
            if modes[place] == source:
                values = states.encoding.values
                given = [*states.literals(modes), *self._facts(inputs).values()]
                given += [
                    values[name][DUE if name == self._timed[number].transition.due else order.idle]
                    for name, order in states.model.commands.items()
                ]
                guard = states.encoding.literal(self._timed[number].transition.guard)
                if self._solver.solve([*given, guard]):
                    running[number] = not self._solver.solve([*given, -guard])
        return running

    def _disturbing(self, modes: Modes, inputs: int) -> list[int]:
        """The stated faults that start or stop a timed transition."""
        usual = self.running(modes, inputs)
        return [
            fault
            for fault in self.stated_faults
            if self.running(with_mode(modes, *self._states.faults[fault][:2]), inputs) != usual
        ]

    def _predicted(self, modes: Modes, inputs: int) -> int:
        """The mask of the readings that these modes allow, given the readings of the inputs."""
        solver = self._asking()
        given = [*self._states.literals(modes), *self._idle, *self._facts(inputs).values()]
        unseen = dict(self._literals)
        while unseen:
            asked = solver.new()
            solver.add([-asked, *unseen.values()])
            solver.prefer(list(unseen.values()))
            true = solver.true_literals() if solver.solve([*given, asked]) else None
            solver.add([-asked])
            if true is None:
                break
            unseen = {bit: literal for bit, literal in unseen.items() if literal not in true}
        return sum(self._literals) - sum(unseen)

    def _misfit(self, modes: Modes, readings: int, conditions: tuple[int, ...] = ()) -> Misfit:
        """How well modes fit the readings, at rest or under an outcome's conditions."""
        self._branches = 0
        given = [*self._states.literals(modes), *(conditions or self._idle)]
        return self._cheapest(given, readings, {})

    def _cheapest(self, given: list[int], readings: int, tried: dict[int, Misfit]) -> Misfit:
        """One reading of each conflict is wrong, so try each in turn."""
        if readings in tried:
            return tried[readings]
        self._branches += 1
        facts = self._facts(readings)
        if self._solver.solve([*given, *facts.values()]):
            return _FITS
        core = set(self._solver.core())
        owner = self._states.owner
        suspects = frozenset(owner[abs(literal)] for literal in core if abs(literal) in owner)
        best = Misfit(IMPOSSIBLE, 0, suspects)
        for bit in (bit for bit, literal in facts.items() if literal in core):
            if best.wrong and self._branches > MAX_BRANCHES:
                self.is_exact = False
                break
            rest = self._cheapest(given, readings ^ bit, tried)
            suspects |= rest.suspects
            name, _ = self._tolerance.readings[bit.bit_length() - 1]
            if name in self._sensors:
                suspects |= {self._sensors[name]}
            cost = self._tolerance.costs[name] + rest.cost
            if cost < best.cost:
                best = Misfit(cost, bit | rest.wrong, suspects)
        tried[readings] = best._replace(suspects=suspects)
        return tried[readings]

    def _outcomes(self, modes: Modes, commands: Commands) -> list[Departure]:
        """The ways to leave these modes. Where they have no state, they stay as they are."""
        states = self._states
        step = states.step(0, {}, dict(commands))
        guards = [guard for at, guards in states.sensed.items() for guard in guards[modes[at]]]
        if not guards:
            return [Departure(after, ()) for after in self._following(modes, step.fired)]
        solver = self._asking()
        asked = solver.new()
        departures: list[Departure] = []
        while solver.solve([*states.literals(modes), *step.facts, asked]):
            if len(departures) >= MAX_OUTCOMES:
                self.is_exact = False
                break
            true = solver.true_literals()
            held = [guard if guard in true else -guard for guard in guards]
            fired = step.fired | true.intersection(guards)
            departures += [
                Departure(after, (*step.facts, *held)) for after in self._following(modes, fired)
            ]
            solver.add([-asked, *(-literal for literal in held)])
        solver.add([-asked])
        return departures or [Departure(modes, ())]

    def _following(self, modes: Modes, fired: frozenset[int]) -> list[Modes]:
        """The next modes. Where two transitions are enabled, either may be taken."""
        targets = [
            [move.target for move in machine.moves[mode] if move.guard in fired]
            for machine, mode in zip(self._states.machines, modes, strict=True)
        ]
        return [after for after, _ in zip(product(*targets), range(MAX_OUTCOMES), strict=False)]

    def _can_move(self, modes: Modes, commands: Commands) -> bool:
        """Whether the step can change a mode, from these modes or after any further faults."""
        states = self._states
        step = states.step(0, {}, dict(commands))
        given = list(step.facts)
        exits = []
        for machine, present in zip(states.machines[: self._stated], modes, strict=False):
            for mode, literal in enumerate(machine.literals):
                if mode == present or mode in machine.faults:
                    leaving = (move for move in machine.moves[mode] if move.target != mode)
                    exits += [(literal, move.guard) for move in leaving]
                else:
                    given.append(-literal)
        return any(
            guard in step.fired
            if guard in states.commanded
            else self._solver.solve([*given, literal, guard])
            for literal, guard in exits
        )

    def _diverting(self, modes: Modes, commands: Commands) -> list[int]:
        """The faults that lead elsewhere if they strike before this step than after it."""
        states = self._states
        if not states.sensed:
            fired = states.step(0, {}, dict(commands)).fired
            return [
                fault
                for fault in self.stated_faults
                for component, mode, *_ in [states.faults[fault]]
                if states.following(component, mode, fired) != mode
            ]

        def ends(start: Modes) -> list[Modes]:
            return sorted({way.modes[: self._stated] for way in self.outcomes(start, commands)})

        usual = ends(modes)
        diverting = []
        for fault in self.stated_faults:
            component, mode, *_ = states.faults[fault]
            late = with_mode(usual[0], component, mode)
            if len(usual) > 1 or ends(with_mode(modes, component, mode)) != [late]:
                diverting.append(fault)
        return diverting


def with_mode(modes: Modes, component: int, mode: int) -> Modes:
    """The modes, with one component in another."""
    return (*modes[:component], mode, *modes[component + 1 :])
