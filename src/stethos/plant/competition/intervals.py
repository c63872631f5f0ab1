"""Interval constraint propagation through a plant, with the assumptions that each bound rests on.

Each part that is assumed healthy, or in some fault mode, adds its laws. Bounds are narrowed until
they rest, or until one interval is empty: the assumptions behind its two ends are then a conflict.
A set of parts is a mask, with a bit for each component and sensor.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from stethos._base.partition import Partition
from stethos.plant import tuning
from stethos.plant.competition.laws import GIVEN, TAKEN, VOLTAGE, Behaviour, Law, Laws, Variable
from stethos.plant.history import Setting
from stethos.plant.steady import SteadyModel
from stethos.plant.wiring import Wiring

WIDEST_VOLTAGE = 2
"""The bound on any voltage, as a multiple of the highest healthy one."""
WIDEST_CURRENT = 10
"""The bound on any current, as a multiple of the highest healthy one."""
POWERED_SHARE = 0.6
"""The share of its working voltage above which a component surely has power."""
UNPOWERED_SHARE = 0.3
"""The share below which it surely has none."""

_ROUNDING = 1e-5
_BOUNDLESS = 1e9
_LEAST_NARROWING = 0.02  # the share of an interval that must go, for its constraints to run again
_VISITS_A_CONSTRAINT = 40


class IntervalConstraint(NamedTuple):
    """A sum of slopes times distances from points, which lies between `low` and `high`."""

    terms: tuple[tuple[int, float, float, float], ...]  # variable, point, least and greatest slope
    low: float
    high: float
    part: int = 0  # the mask of what it assumes
    drift: float = 0.0  # how much wider it gets in a second
    guard: tuple[int, float, float] | None = None  # it holds while this variable is in this range


class IntervalNetwork:
    """A plant's constraints in one setting."""

    def __init__(self, model: SteadyModel, setting: Setting) -> None:
        description = model.plant.description
        self._laws = laws = Laws(model, setting)
        self._wiring = wiring = Wiring(model.plant)
        parts = [*description.components, *description.sensors]
        self.bits = {name: 1 << place for place, name in enumerate(parts)}
        self._nodes = model.plant.network.terminals
        self._numbers: dict[Variable, int] = {}
        self._same = Partition[Variable]()
        self._lows: list[float] = []
        self._highs: list[float] = []
        # Whatever its mode, a switch passes on the current that it takes.
        for name in filter(wiring.is_switch, description.components):
            self._same.join((GIVEN, name), (TAKEN, name))
        junctions = []
        for node, feeders in wiring.into.items():
            ends = [((GIVEN, name), 1.0) for name in feeders]
            ends += [((TAKEN, name), -1.0) for name in wiring.out_of[node]]
            if len(feeders) == len(wiring.out_of[node]) == 1:
                self._same.join(ends[1][0], ends[0][0])
            else:
                junctions.append(ends)
        # One junction at a time cannot show that what enters parallel paths also leaves them.
        for mesh in wiring.meshes():
            feeders = [name for node in mesh for name in wiring.into[node]]
            fed = [name for node in mesh for name in wiring.out_of[node]]
            inner = set(filter(wiring.is_switch, feeders)).intersection(fed)
            ends = [((GIVEN, name), 1.0) for name in feeders if name not in inner]
            junctions.append(ends + [((TAKEN, name), -1.0) for name in fed if name not in inner])
        self._kirchhoff = [self._sum(ends) for ends in junctions]
        self._readers = [
            self._sum([(variable, 1.0) for variable in laws.read_by(sensor)])._replace(
                part=self.bits[name]
            )
            for name, sensor in description.sensors.items()
        ]
        self._healthy = [
            constraint
            for name, behaviour in laws.healthy.items()
            for constraint in self._constraints(name, behaviour)
        ]
        self.fault = lru_cache(None)(self._fault)

    def _fault(self, name: str, row: int, ends: tuple[float, ...]) -> list[IntervalConstraint]:
        """A component's constraints while the parameter in `row` is between these ends."""
        return self._constraints(name, self._laws.behaviour(name, row, ends))

    def readings(self, lows: Iterable[float], highs: Iterable[float]) -> list[IntervalConstraint]:
        """The sensors' constraints, if their true values are within these bounds."""
        bounds = zip(self._readers, lows, highs, strict=True)
        return [
            IntervalConstraint(reader.terms, low, high, reader.part) for reader, low, high in bounds
        ]

    def conflict(
        self,
        readings: Sequence[IntervalConstraint],
        seconds: float,
        suspended: int = 0,
        faults: Sequence[IntervalConstraint] = (),
    ) -> int | None:
        """Parts that cannot all be as assumed, or None. The `suspended` obey only `faults`."""
        assumed = (
            interval for interval in (*readings, *self._healthy) if not interval.part & suspended
        )
        constraints = [*assumed, *faults, *self._kirchhoff]
        return propagate(constraints, self._lows.copy(), self._highs.copy(), seconds)

    def _number(self, variable: Variable) -> int:
        variable = self._same.root(variable)
        if variable not in self._numbers:
            self._numbers[variable] = len(self._lows)
            volts = WIDEST_VOLTAGE * self._laws.most_volts
            amperes = WIDEST_CURRENT * self._laws.most_amperes
            most = {VOLTAGE: volts, TAKEN: amperes, GIVEN: amperes}.get(variable[0], _BOUNDLESS)
            self._lows.append(-_ROUNDING if variable[0] == VOLTAGE else -most)
            self._highs.append(most)
        return self._numbers[variable]

    def _sum(self, signed: Iterable[tuple[Variable, float]]) -> IntervalConstraint:
        terms = tuple((self._number(variable), 0.0, sign, sign) for variable, sign in signed)
        return IntervalConstraint(terms, -_ROUNDING, _ROUNDING)

    def _constraints(self, name: str, behaviour: Behaviour) -> list[IntervalConstraint]:
        supply = self._number((VOLTAGE, self._nodes[name][0]))
        powered = (supply, POWERED_SHARE * behaviour.working_volts, _BOUNDLESS)
        unpowered = (supply, -_BOUNDLESS, UNPOWERED_SHARE * behaviour.working_volts)
        guarded: Mapping[tuple[int, float, float] | None, Sequence[Law]] = {
            None: behaviour.laws,
            powered: behaviour.powered,
            unpowered: behaviour.unpowered,
        }
        constraints = []
        for guard, laws in guarded.items():
            for law in laws:
                terms = [(self._number(law.output), 0.0, 1.0, 1.0)]
                terms += [(self._number(t.variable), t.point, -t.high, -t.low) for t in law.terms]
                if len({term[0] for term in terms}) == len(terms):  # else a merge has said it
                    ends = law.low - _ROUNDING, law.high + _ROUNDING
                    drift = tuning.ALARM_DEVIATIONS * tuning.DRIFT_SHARE * law.drift
                    constraints.append(
                        IntervalConstraint((*terms,), *ends, self.bits[name], drift, guard)
                    )
        return constraints


network_of = lru_cache(maxsize=32)(IntervalNetwork)


def propagate(
    constraints: Sequence[IntervalConstraint],
    lows: list[float],
    highs: list[float],
    seconds: float = 0,
) -> int | None:
    """Narrow the bounds in place. Gives the parts behind a contradiction, or else None.

    >>> double = IntervalConstraint(((0, 0, 2, 2), (1, 0, -1, -1)), 0, 0, part=0b01)
    >>> reading = IntervalConstraint(((0, 0, 1, 1),), 3, 4, part=0b10)
    >>> propagate([double, reading], [0, 0], [10, 10]), propagate([double, reading], [0, 0], [9, 5])
    (None, 3)
    """
    low_supports = [0] * len(lows)
    high_supports = [0] * len(lows)
    users: list[list[int]] = [[] for _ in lows]
    for number, constraint in enumerate(constraints):
        if len(constraint.terms) > 1:
            for term in constraint.terms:
                users[term[0]].append(number)
        if constraint.guard:
            users[constraint.guard[0]].append(number)
    waiting = deque(range(len(constraints)))
    is_waiting = [True] * len(constraints)
    for _ in range(_VISITS_A_CONSTRAINT * len(constraints)):
        if not waiting:
            break
        number = waiting.popleft()
        is_waiting[number] = False
        terms, low, high, part, drift, guard = constraints[number]
        if guard:
            variable, least, most = guard
            if lows[variable] < least or highs[variable] > most:
                continue
            part |= low_supports[variable] if most == _BOUNDLESS else high_supports[variable]
        products = []  # each term's least and greatest value, with the support of each
        for variable, point, flat, steep in terms:
            below = lows[variable] - point
            above = highs[variable] - point
            from_low, from_high = low_supports[variable], high_supports[variable]
            if flat >= 0:
                least = below * (flat if below > 0 else steep)
                most = above * (steep if above > 0 else flat)
                products.append((least, most, from_low, from_high))
            elif steep <= 0:
                least = above * (flat if above > 0 else steep)
                most = below * (steep if below > 0 else flat)
                products.append((least, most, from_high, from_low))
            else:
                corners = (below * flat, below * steep, above * flat, above * steep)
                both = from_low | from_high
                products.append((min(corners), max(corners), both, both))
        for product, (variable, point, flat, steep) in zip(products, terms, strict=True):
            if flat <= 0 <= steep:
                continue
            least = low - drift * seconds
            most = high + drift * seconds
            from_low = from_high = part
            for other in products:
                if other is not product:
                    least -= other[1]
                    most -= other[0]
                    from_low |= other[3]
                    from_high |= other[2]
            if flat < 0:
                least, most, flat, steep = -most, -least, -steep, -flat
                from_low, from_high = from_high, from_low
            least = point + least / (steep if least > 0 else flat)
            most = point + most / (flat if most > 0 else steep)
            if least > highs[variable]:
                return from_low | high_supports[variable]
            if most < lows[variable]:
                return from_high | low_supports[variable]
            enough = _LEAST_NARROWING * (highs[variable] - lows[variable]) + _ROUNDING
            has_narrowed = False
            if least > lows[variable] + enough:
                lows[variable], low_supports[variable], has_narrowed = least, from_low, True
            if most < highs[variable] - enough:
                highs[variable], high_supports[variable], has_narrowed = most, from_high, True
            for user in users[variable] if has_narrowed else ():
                if not is_waiting[user] and user != number:
                    is_waiting[user] = True
                    waiting.append(user)
    return None
