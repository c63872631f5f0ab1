"""The tolerant tracker's questions: what modes predict, how well they fit, and what follows."""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from stethos._base.sat import Solver
from stethos.errors import InputError
from stethos.model.parts import Sensor
from stethos.model.structure import Structure
from stethos.model.tracking.states import Modes, States
from stethos.system import STEP

# The price of a wrong reading and of a fault, and the time for which a reading may lag.
#
# Costs are whole thousandths of a power of ten, so that the tracker and its C agree exactly.

DECADE = 1000
"""The cost of being ten times less likely."""

ONSET_RANK = 2
"""What a fault costs beyond its rank, since it has to strike at one step of many.

With it, two wild samples at a `misread` of 0.01 do not outweigh a fault of rank 2, and three do.
"""

UNEXPLAINED = 100 * DECADE
"""The cost of contradicting a reading that cannot be wrong. It is more than any few faults."""

IMPOSSIBLE = 100 * UNEXPLAINED
"""The cost of a step in modes that have no state at all."""

TICKS_A_SECOND = 10**6


def fault_cost(rank: int) -> int:
    """The cost of one fault of this rank."""
    return (rank + ONSET_RANK) * DECADE


def misread_cost(chance: float) -> int:
    """The cost of one wrong reading: the odds against it."""
    if not chance:
        return UNEXPLAINED
    return min(UNEXPLAINED, max(1, round(DECADE * math.log10((1 - chance) / chance))))


class Tolerance:
    """A model's observables, with what each one's misreading costs and how long it may lag.

    A set of readings is a mask, with a bit for each value of each observable. An observable's
    bits, in the order of its ranges or else of its values, are its field.
    Lags are in ticks: microseconds or, with `counts_steps`, steps.
    """

    def __init__(self, model: Structure) -> None:
        sensors = {name: model.sensors.get(name, Sensor()) for name in model.observables}
        self.readings = [
            (name, value)
            for name, sensor in sensors.items()
            for value in dict.fromkeys([*sensor.values, *model.variables[name].values])
        ]
        self.bits = {reading: 1 << place for place, reading in enumerate(self.readings)}
        self.fields = dict.fromkeys(model.observables, 0)
        for (name, _), bit in self.bits.items():
            self.fields[name] |= bit
        self.costs = {name: misread_cost(sensor.misread) for name, sensor in sensors.items()}
        stated = {name: sensor.settle for name, sensor in sensors.items() if sensor.settle}
        units = {settle.unit for settle in stated.values() if settle.length}
        if len(units) > 1:
            raise InputError(f"{model.name} has settling times both in steps and in seconds")
        self.counts_steps = units <= {STEP}
        scale = 1 if self.counts_steps else TICKS_A_SECOND
        self.lags = dict.fromkeys(model.observables, 0)
        self.lags |= {name: round(settle.length * scale) for name, settle in stated.items()}
        self.inputs = sum(self.fields[name] for name in model.observables if model.is_given(name))
        lagging = (name for name, lag in self.lags.items() if lag)
        self.can_flicker = sum(self.fields[n] for n in lagging if self.costs[n] < UNEXPLAINED)
        self._by_lag: dict[int, int] = {}
        for name, lag in self.lags.items():
            self._by_lag[lag] = self._by_lag.get(lag, 0) | self.fields[name]
        self._whole_fields = lru_cache(4096)(self._spread)
        self.stale = lru_cache(4096)(self._stale)

    def mask(self, readings: Mapping[str, str]) -> int:
        """The mask of these readings."""
        return sum(self.bits[reading] for reading in readings.items())

    def listed(self, mask: int) -> list[tuple[str, str]]:
        """The readings in a mask."""
        found = []
        while mask:
            lowest = mask & -mask
            found.append(self.readings[lowest.bit_length() - 1])
            mask ^= lowest
        return found

    def fields_of(self, mask: int) -> int:
        """The whole fields of the observables that have a bit in this mask."""
        return self._whole_fields(mask)

    def _spread(self, mask: int) -> int:
        return sum(field for field in self.fields.values() if field & mask)

    def _stale(self, before: int, after: int) -> int:
        """The readings that a lagging sensor gives between one prediction and the next."""
        stale = 0
        for field in self.fields.values():
            if before & ~after & field:
                ends = (before | after) & field
                stale |= (1 << ends.bit_length()) - (ends & -ends)
        return stale & ~after

    def cost_of(self, mask: int) -> int:
        """The cost of these readings all being wrong."""
        return sum(self.costs[name] for name, _ in self.listed(mask))

    def unsettled(self, age: int) -> int:
        """The fields of the observables that may still lag a change so many ticks ago."""
        return sum(fields for lag, fields in self._by_lag.items() if age < lag)


# The tolerant tracker's questions: what modes predict, how well they fit, and what follows.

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


_FITS = Misfit(0, 0, frozenset())


class StateFit:
    """Answers about single states. The latest are remembered, since telemetry repeats itself."""

    def __init__(self, states: States, tolerance: Tolerance) -> None:
        self.is_exact = True
        """False once a limit has cut an answer short."""
        self._states = states
        self._tolerance = tolerance
        self._solver = states.encoding.solver()
        values = states.encoding.values
        self._literals = {bit: values[name][value] for (name, value), bit in tolerance.bits.items()}
        self._idle = list(states.step(0, {}, {}).facts)
        self._branches = 0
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
            cost = self._tolerance.costs[name] + rest.cost
            if cost < best.cost:
                best = Misfit(cost, bit | rest.wrong, suspects)
        tried[readings] = best._replace(suspects=suspects)
        return tried[readings]

    def _outcomes(self, modes: Modes, commands: Commands) -> list[Departure]:
        """The ways to leave these modes. Where they have no state, they stay as they are."""
        states = self._states
        step = states.step(0, {}, dict(commands))
        guards = [guard for at, own in states.sensed.items() for guard in own[modes[at]]]
        if not guards:
            return [Departure(after, ()) for after in self._following(modes, step.fired)]
        solver = self._asking()
        asked = solver.new()
        found: list[Departure] = []
        while solver.solve([*states.literals(modes), *step.facts, asked]):
            if len(found) >= MAX_OUTCOMES:
                self.is_exact = False
                break
            true = solver.true_literals()
            held = [guard if guard in true else -guard for guard in guards]
            fired = step.fired | true.intersection(guards)
            found += [
                Departure(after, (*step.facts, *held)) for after in self._following(modes, fired)
            ]
            solver.add([-asked, *(-literal for literal in held)])
        solver.add([-asked])
        return found or [Departure(modes, ())]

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
        for machine, present in zip(states.machines, modes, strict=True):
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
                for fault, (component, mode, _) in enumerate(states.faults)
                if states.following(component, mode, fired) != mode
            ]
        usual = self.outcomes(modes, commands)
        found = []
        for fault, (component, mode, _) in enumerate(states.faults):
            early = self.outcomes(with_mode(modes, component, mode), commands)
            late = with_mode(usual[0].modes, component, mode)
            if len(usual) > 1 or [outcome.modes for outcome in early] != [late]:
                found.append(fault)
        return found


def with_mode(modes: Modes, component: int, mode: int) -> Modes:
    """The modes, with one component in another."""
    return (*modes[:component], mode, *modes[component + 1 :])


def named_modes(states: States, modes: Modes) -> Mapping[str, str]:
    """Each component's mode, by their names."""
    pairs = zip(states.machines, modes, strict=True)
    return {machine.name: machine.modes[mode] for machine, mode in pairs}
