"""A temporal causal graph, and the qualitative signatures of faults that it gives.

Its vertices are the voltages, currents and measured quantities, and its edges are the signs of the
components' laws. An edge into a quantity with inertia integrates, so a deviation that crosses it
shows as a slope and not as a jump (Mosterman and Biswas, "Diagnosis of continuous valued systems in
transient operating regions", 1999).
"""

from collections import defaultdict, deque
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.plant.causes import Break, Shift
from stethos.plant.diagnosers.laws import GIVEN, TAKEN, VOLTAGE, Behaviour, Laws, Variable
from stethos.plant.history import Setting
from stethos.plant.steady import SteadyModel
from stethos.plant.wiring import Wiring

Signs = dict[Variable, int]


class Signatures(NamedTuple):
    """A row for each cause in each direction, and a column for each sensor."""

    causes: NDArray[np.intp]
    signs: NDArray[np.int_]  # of the first deviation, or 0 where there is none
    can_jump: NDArray[np.bool_]


@lru_cache(maxsize=32)
def signatures_of(model: SteadyModel, setting: Setting) -> Signatures:
    """What each fault would first do to the readings, in this setting."""
    graph = CausalGraph(model, setting)
    sensors = model.plant.network.sensors
    read = [graph.laws.read_by(sensor) for sensor in sensors]
    causes = []
    signs = []
    for position, cause in enumerate(model.physical):
        for entry in [graph.broken(cause)] if isinstance(cause, Break) else graph.shifted(cause):
            reached = graph.propagated(entry)
            causes.append(position)
            totals = [sum(reached.get(variable, 0) for variable in own) for own in read]
            signs.append(list(np.sign(totals)))
    can_jump = [~model.is_slow] * len(signs)
    for sensor, own in enumerate(np.eye(len(sensors), dtype=int)):
        causes += [model.misreading(sensor)] * 2
        signs += [list(own), list(-own)]
        can_jump += [own > 0] * 2
    return Signatures(np.array(causes), np.array(signs), np.array(can_jump))


class CausalGraph:
    """A plant's graph in one setting."""

    def __init__(self, model: SteadyModel, setting: Setting) -> None:
        self.laws = Laws(model, setting)
        self._model = model
        self._wiring = wiring = Wiring(model.plant)
        self._open = wiring.open_switches(setting)
        self._running = wiring.running(self._open)
        self._edges: defaultdict[Variable, list[tuple[Variable, int]]] = defaultdict(list)
        for name, behaviour in self.laws.healthy.items():
            for feeder in self._running.intersection(wiring.feeders(name)):
                self._edges[TAKEN, name].append(((GIVEN, feeder), 1))
            for law in (*behaviour.laws, *behaviour.powered) if name in self._running else ():
                for term in law.terms:
                    self._edges[term.variable].append((law.output, _sign(term.low + term.high)))
        for edges in self._edges.values():
            edges.sort(key=repr)  # so that ties between paths fall the same way in every run

    def propagated(self, entry: Signs) -> Signs:
        """Each variable's sign by the shortest path to it. Feedback comes later, and only damps."""
        signs = dict(entry)
        waiting = deque(entry)
        while waiting:
            variable = waiting.popleft()
            for follower, sign in self._edges[variable]:
                if follower not in signs:
                    signs[follower] = sign * signs[variable]
                    waiting.append(follower)
        return signs

    def broken(self, cause: Break) -> Signs:
        """A change of mode is no small deviation: all that loses or gains power moves with it."""
        name = cause.component
        if bool(cause.value) != (name in self._open):
            return {}
        sign = 1 if cause.value else -1
        components = self._model.plant.description.components
        entry: Signs = {("position", name): sign}
        for changed in sorted(self._running ^ self._wiring.running(self._open ^ {name})):
            type = components[changed].type
            kinds = [TAKEN, GIVEN, *(kind for kind in type.measures if kind != "position")]
            entry |= {(kind, changed): sign for kind in kinds}
            if type.has_output:
                entry[VOLTAGE, self._model.plant.network.terminals[changed][1]] = sign
        return entry

    def shifted(self, cause: Shift) -> list[Signs]:
        """For each direction of a parameter, how its component's own outputs move."""
        name = cause.component
        if name not in self._running:
            return []
        usual = _outputs(self.laws.healthy[name])
        entries = []
        for values in self._model.sizes(cause):
            moved = _outputs(self.laws.behaviour(name, cause.row, [values[len(values) // 2]]))
            changes = {output: moved.get(output, value) - value for output, value in usual.items()}
            entries.append({key: _sign(own) for key, own in changes.items() if abs(own) > 1e-9})
        return entries


def _outputs(behaviour: Behaviour) -> dict[Variable, float]:
    return {law.output: law.low for law in (*behaviour.laws, *behaviour.powered)}


def _sign(value: float) -> int:
    return 1 if value > 0 else -1
