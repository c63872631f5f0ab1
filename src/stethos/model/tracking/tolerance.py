"""The price of a wrong reading and of a fault, and the time for which a reading may lag."""

import math
from collections.abc import Mapping
from functools import lru_cache

from stethos.errors import InputError
from stethos.model.extension import Extension
from stethos.model.parts import Sensor
from stethos.model.tracking.states import DECADE, FaultMode
from stethos.system import STEP

ONSET_RANK = 2
"""What a fault costs beyond its rank, since it has to strike at one step of many.

With it, two wild samples at a `misread` of 0.01 do not outweigh a fault of rank 2, and three do.
"""

UNEXPLAINED = 100 * DECADE
"""The cost of contradicting a reading that cannot be wrong. It is more than any few faults."""

IMPOSSIBLE = 100 * UNEXPLAINED
"""The cost of a step in modes that have no state at all."""

GUESS = round(DECADE * math.log10(2))
"""What an unknown fault pays for each sample. It predicts nothing, so it is right by chance."""

TICKS_A_SECOND = 10**6


def fault_cost(fault: FaultMode) -> int:
    """The cost of one fault."""
    return fault.cost + ONSET_RANK * DECADE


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

    def __init__(self, extension: Extension) -> None:
        model = extension.model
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
        delays = [timed.delay for timed in extension.timed]
        times = [*stated.values(), *(end for delay in delays for end in delay)]
        units = {time.unit for time in times if time.length}
        if len(units) > 1:
            raise InputError(f"{model.name} has times both in steps and in seconds")
        self.counts_steps = units <= {STEP}
        scale = 1 if self.counts_steps else TICKS_A_SECOND
        self.lags = dict.fromkeys(model.observables, 0)
        self.lags |= {name: round(settle.length * scale) for name, settle in stated.items()}
        self.delays = [[round(end.length * scale) for end in delay] for delay in delays]
        # A lasting contradiction must cost more than the unknown fault that explains it.
        self.guess = min([GUESS, *(cost // 2 for cost in self.costs.values())])
        self.inputs = sum(self.fields[name] for name in model.observables if model.is_given(name))
        self.fallible = sum(self.fields[name] for name in sensors if self.costs[name] < UNEXPLAINED)
        self.can_flicker = self.fallible & sum(self.fields[n] for n in sensors if self.lags[n])
        self._by_lag: dict[int, int] = {}
        for name, lag in self.lags.items():
            self._by_lag[lag] = self._by_lag.get(lag, 0) | self.fields[name]
        self._whole_fields = lru_cache(4096)(self._spread)
        self.span = lru_cache(4096)(self._span)

    def mask(self, readings: Mapping[str, str]) -> int:
        """The mask of these readings."""
        return sum(self.bits[reading] for reading in readings.items())

    def listed(self, mask: int) -> list[tuple[str, str]]:
        """The readings in a mask."""
        items = []
        while mask:
            lowest = mask & -mask
            items.append(self.readings[lowest.bit_length() - 1])
            mask ^= lowest
        return items

    def fields_of(self, mask: int) -> int:
        """The whole fields of the observables that have a bit in this mask."""
        return self._whole_fields(mask)

    def _spread(self, mask: int) -> int:
        return sum(field for field in self.fields.values() if field & mask)

    def _span(self, mask: int) -> int:
        """These readings, and those that lie between two of one observable."""
        ends = (mask & field for field in self.fields.values())
        return sum((1 << end.bit_length()) - (end & -end) for end in ends if end)

    def stale(self, before: int, after: int) -> int:
        """The readings that a lagging sensor gives between one prediction and the next."""
        return self.span(before | after) & self.fields_of(before & ~after) & ~after

    def cost_of(self, mask: int) -> int:
        """The cost of these readings all being wrong."""
        return sum(self.costs[name] for name, _ in self.listed(mask))

    def unsettled(self, age: int) -> int:
        """The fields of the observables that may still lag a change so many ticks ago."""
        return sum(fields for lag, fields in self._by_lag.items() if age < lag)
