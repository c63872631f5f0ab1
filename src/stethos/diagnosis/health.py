"""A health specification as a `Diagnoser`, so that a monitor can be benchmarked.

The specification says which node is which component by watching nodes that are named like the
system's components, or with `watch Node as "component";`. A state that is named like one of the
component's fault modes is that mode.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from stethos._base.names import loose
from stethos.bayes import BayesNet
from stethos.diagnosis.detector import Detector, is_detector
from stethos.errors import InputError, Location, suggest
from stethos.monitor import Monitor
from stethos.monitor.health import HEALTHY
from stethos.system import Candidate, Candidates, Catalog, Diagnosis, Observation, System
from stethos.system.registry import DiagnoserFactory
from stethos.trace.time import PER_SECOND

LEAST_WEIGHT = 1e-3
MAX_CANDIDATES = 64


class HealthDiagnoser:
    """Under a RATE, timed observations are placed on its steps. Otherwise each is a step.

    A fault is detected once a component is more likely faulty than not. Candidates combine the
    nodes' posteriors as if they were independent.
    """

    def __init__(self, monitor: Monitor, catalog: Catalog) -> None:
        self._time_unit = "ms"  # DXF's, until it is told the scenario's
        self._monitor = monitor
        self._catalog = catalog
        self._stream = monitor.stream()
        self._cached: tuple[object, Diagnosis] = (None, Diagnosis())
        self._components = _components(monitor, catalog)

    def count_time_in(self, time_unit: str) -> None:
        """Take the observations' times as "s", "ms" or "step"."""
        self._time_unit = time_unit

    def observe(self, observation: Observation) -> None:
        """Step the monitor up to this observation."""
        sensors = {k: math.nan if v is None else v for k, v in observation.sensors.items()}
        per_second = PER_SECOND.get(self._time_unit)
        time = {"timestamp_s": observation.time / per_second} if per_second else {}
        self._stream.step({**observation.commands, **sensors, **time})

    def diagnosis(self) -> Diagnosis:
        """The candidates that the present posteriors give."""
        health = self._stream.health
        if health != self._cached[0]:
            options = []
            for node, (component, modes) in self._components.items():
                weights: dict[str | None, float] = {}
                for state, probability in health[node].posteriors.items():
                    weights[modes[state]] = weights.get(modes[state], 0.0) + probability
                ranked = sorted(weights.items(), key=lambda pair: -pair[1])
                options.append((component, ranked or [(None, 1.0)]))
            self._cached = health, _diagnosis(options)
        return self._cached[1]

    def knowledge(self) -> Sequence[str]:
        """A name for each probability table."""
        return [f"{network}: {node}" for network, node in self._tables()]

    def without(self, pieces: Sequence[int]) -> Self:
        """A table that is dropped is uniform, and says nothing."""
        return self._changed(pieces, None)

    def altered(self, pieces: Sequence[int], seed: int) -> Self:
        """Each row of a table that is altered is mixed evenly with a random one."""
        return self._changed(pieces, np.random.default_rng(seed))

    def _tables(self) -> list[tuple[str, str]]:
        return [(k, node) for k, net in self._monitor.networks.items() for node in net.variables]

    def _changed(self, pieces: Sequence[int], rng: np.random.Generator | None) -> Self:
        tables = self._tables()
        networks = dict[str, BayesNet](self._monitor.networks)
        for name, node in (tables[piece] for piece in pieces):
            table = networks[name].variables[node].table
            ones = np.ones(table.shape[-1])
            changed = (
                np.full_like(table, 1 / len(ones))
                if rng is None
                else (table + rng.dirichlet(ones, table.shape[:-1])) / 2
            )
            networks[name] = networks[name].with_table(node, changed)
        return type(self)(self._monitor.with_networks(networks), self._catalog)


def _components(monitor: Monitor, catalog: Catalog) -> dict[str, tuple[str, dict[str, str | None]]]:
    """For each watched node that is a component, its name and each state's fault mode."""
    where = Location(monitor.program.source)
    by_name = {loose(k): k for k in catalog.fault_modes}
    components = {}
    for node in (variable for network in monitor.program.networks for variable in network.watched):
        component = by_name.get(loose(node.component or node.name))
        if component is None and node.component:
            hint = suggest(node.component, catalog.fault_modes)
            raise InputError(f"{catalog.name} has no component {node.component!r}{hint}", where)
        if component is None:
            continue
        known = {loose(mode): mode for mode in catalog.fault_modes[component]}
        modes = {state: known.get(loose(state)) for state in node.states}
        unclear = [s for s, mode in modes.items() if mode is None and loose(s) not in HEALTHY]
        if (
            len(known) == 1
            and len(unclear) == 1
            and len(node.states) == 2
            and not any(modes.values())
        ):
            modes[unclear.pop()] = catalog.fault_modes[component][0]
        if unclear or not any(modes.values()):
            wanted = ", ".join(catalog.fault_modes[component])
            raise InputError(f"each state of {node.name} must be ok or one of {wanted}", where)
        components[node.name] = component, modes
    if not components:
        raise InputError('no watched node is a component; write watch Node as "component";', where)
    return components


Options = list[tuple[str, list[tuple[str | None, float]]]]


def _diagnosis(options: Options) -> Diagnosis:
    if all(dict(ranked).get(None, 0.0) >= 0.5 for _, ranked in options):
        return Diagnosis()
    chosen: list[Candidate] = []
    for candidate in _best_first(options):
        if len(chosen) == MAX_CANDIDATES or (
            chosen and candidate.weight < LEAST_WEIGHT * chosen[0].weight
        ):
            break
        chosen += [candidate] if candidate.faults else []
    total = sum(candidate.weight for candidate in chosen)
    return Diagnosis(True, True, Candidates.of(c._replace(weight=c.weight / total) for c in chosen))


def _best_first(options: Options) -> Iterator[Candidate]:
    def entry(picks: tuple[int, ...], last: int) -> tuple[float, tuple[int, ...], int]:
        weight = math.prod(ranked[i][1] for (_, ranked), i in zip(options, picks, strict=True))
        return -weight, picks, last

    heap = [entry((0,) * len(options), 0)]
    while heap:
        weight, picks, last = heapq.heappop(heap)
        modes = ((name, ranked[i][0]) for (name, ranked), i in zip(options, picks, strict=True))
        yield Candidate({name: mode for name, mode in modes if mode}, -weight)
        for k in range(last, len(options)):
            if picks[k] + 1 < len(options[k][1]):
                heapq.heappush(heap, entry((*picks[:k], picks[k] + 1, *picks[k + 1 :]), k))


def from_file(path: str) -> DiagnoserFactory:
    """What makes a diagnoser from this health specification, or learned detector."""
    monitor = Monitor.from_file(path)
    if not monitor.program.networks and is_detector(monitor):
        return lambda system, /, budget=None: Detector(monitor).diagnoser()

    def factory(system: System, /, budget: float | None = None) -> HealthDiagnoser:
        return HealthDiagnoser(monitor, system.catalog)

    return factory
