"""Detection by an observer, isolation by qualitative signatures, then identification, as in FACT.

A Z-test on the observer's residuals detects a fault, and the observer then runs free. Each deviant
residual becomes symbols: its sign, and whether it jumped. They prune the signatures of the temporal
causal graph. The size of each fault that is left is estimated by least squares, and the best fits
remain (Roychoudhury, Biswas and Koutsoukos, 2009). Like FACT, it looks for one fault.
"""

import math
from collections import defaultdict, deque
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.plant import tuning
from stethos.plant.competition.laws import GIVEN, TAKEN, VOLTAGE, Behaviour, Laws, Variable
from stethos.plant.competition.modes import SymptomDescriber
from stethos.plant.competition.window import CauseSet, Faults, Flags, SteadyWindow, WindowDiagnoser
from stethos.plant.history import Setting
from stethos.plant.library import SIZE_NAMES, Array
from stethos.plant.steady import Break, Misreading, Shift, SteadyModel
from stethos.plant.wiring import Wiring
from stethos.system import System
from stethos.system.scenario import NOTHING

OBSERVER_ERROR = 0.0015
"""The deviation of a healthy level from the observer's, as a share of it."""
COMMANDED_ERROR = 0.005
"""The error of its linear model, as a share of what commands have changed."""
OBSERVER_DRIFT = 0.5
"""The deviation of a healthy drift's rate, as a share of its described rate."""
RATE_MEMORY_SECONDS = 400
"""The time in which that rate changes by a deviation."""
OBSERVER_GATE = 2.5
"""The deviations beyond which a residual is not learned from, since a fault may be growing."""
JUMP_SHARE = 0.9
"""The share of a residual that comes within a second, if it is a jump."""
LEAST_SIZED_WINDOWS = 3
"""The windows that must show a fault before its size is given."""
FIT_TEMPERING = 1.5
"""How many times a difference between two fits' squares is discounted."""

# A temporal causal graph, and the qualitative signatures of faults that it gives.
#
# Its vertices are the voltages, currents and measured quantities, and its edges are the signs of
# the components' laws. An edge into a quantity with inertia integrates, so a deviation that crosses
# it shows as a slope and not as a jump (Mosterman and Biswas, "Diagnosis of continuous valued
# systems in transient operating regions", 1999).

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
            totals = [sum(reached.get(variable, 0) for variable in variables) for variables in read]
            signs.append(list(np.sign(totals)))
    can_jump = [~model.is_slow] * len(signs)
    for sensor, unit_row in enumerate(np.eye(len(sensors), dtype=int)):
        causes += [model.misreading(sensor)] * 2
        signs += [list(unit_row), list(-unit_row)]
        can_jump += [unit_row > 0] * 2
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
            entries.append(
                {key: _sign(change) for key, change in changes.items() if abs(change) > 1e-9}
            )
        return entries


def _outputs(behaviour: Behaviour) -> dict[Variable, float]:
    return {law.output: law.low for law in (*behaviour.laws, *behaviour.powered)}


def _sign(value: float) -> int:
    return 1 if value > 0 else -1


# A Kalman filter that tracks a healthy plant from its raw readings.
#
# Its state is each uncertain parameter, each sensor's scale and zero, and each healthy drift's
# level and rate, all in standard deviations from what the file describes.


class Observer:
    """The filter, begun on a run's healthy start."""

    def __init__(self, model: SteadyModel, start: SteadyWindow) -> None:
        self._model = model
        self._start = start
        self._design = self._linearised(start.setting)
        self._setting = start.setting
        self._second = start.second
        size = self._design.shape[1]
        drifts = len(model.drift_rates)
        self._levels = np.arange(size - 2 * drifts, size - drifts)
        self._rates = self._levels + drifts
        self._state = np.zeros(size)
        self._covariance = np.eye(size)
        self._covariance[self._levels, self._levels] = 0
        self.update(start, start.is_known)

    def predict(self, window: SteadyWindow) -> tuple[Array, Array]:
        """Move on to a window. Gives its residuals and their covariance."""
        seconds = window.second - self._second
        self._second = window.second
        levels, rates = self._levels, self._rates
        self._state[levels] += seconds * self._state[rates]
        self._covariance[levels] += seconds * self._covariance[rates]
        self._covariance[:, levels] += seconds * self._covariance[:, rates]
        self._covariance[rates, rates] += abs(seconds) / RATE_MEMORY_SECONDS
        if window.setting != self._setting:
            self._setting = window.setting
            self._design = self._linearised(window.setting)
            self._covariance[rates, rates] += 1  # another load, so another sag
        response = self._model.response(window.setting)
        nominal = response.readings
        commanded = nominal - self._model.response(self._start.setting).readings
        noise = window.noise**2 + (OBSERVER_ERROR * nominal) ** 2
        noise += (COMMANDED_ERROR * commanded) ** 2 + response.swings
        residuals = window.levels - nominal - self._design @ self._state
        return residuals, self._design @ self._covariance @ self._design.T + np.diag(noise)

    def update(self, window: SteadyWindow, trusted: Flags) -> None:
        """Learn from these sensors in the window."""
        residuals, covariance = self.predict(window)
        shared = self._design[trusted] @ self._covariance
        gain = np.linalg.solve(covariance[np.ix_(trusted, trusted)], shared).T
        self._state += gain @ residuals[trusted]
        self._covariance -= gain @ shared
        self._covariance = (self._covariance + self._covariance.T) / 2

    def _linearised(self, setting: Setting) -> Array:
        """How the readings depend on the state."""
        response = self._model.response(setting)
        scales = np.diag(response.readings * self._model.errors.gain)
        zeros = np.diag(self._model.errors.zero)
        drifts = OBSERVER_DRIFT * response.drifts.T
        return np.hstack([response.tolerances.T, scales, zeros, drifts, 0 * drifts])


class _Fit(NamedTuple):
    squares: float  # of the residuals that are left
    size: float  # what the cause adds to its parameter or reading


class ObserverDiagnoser(WindowDiagnoser):
    """The diagnoser that matches an observer's residuals to a causal graph's signatures."""

    describer = SymptomDescriber()

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        super().__init__(system)
        self._observer: Observer | None = None
        self._has_detected = False
        self._sizes: dict[int, dict[float, float]] = {}  # of each cause, by the window's second
        self._jumped = np.zeros(len(self.model.is_slow), bool)

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        if self._observer is None:
            self._observer = Observer(self.model, self.windows.start())
        residuals, covariance = self._observer.predict(window)
        deviations = residuals / np.sqrt(np.diag(covariance))
        symbols = np.sign(deviations) * (np.abs(deviations) > tuning.ALARM_DEVIATIONS)
        if window.is_frozen.any():
            self._has_detected = True
            return self.by_priors([self.model.misreadings(window.is_frozen)[:1]])
        if not symbols.any():
            if not self._has_detected:
                is_usual = np.abs(deviations) < OBSERVER_GATE
                self._observer.update(window, window.is_known & is_usual)
            return []
        self._has_detected = True
        self._jumped |= (symbols != 0) & self._has_jumped(residuals)
        names = list(self.plant.description.sensors)
        signs = {names[i]: "+" if symbols[i] > 0 else "-" for i in np.flatnonzero(symbols)}
        self.details = {"symbols": signs}
        causes = self._matching(symbols, window)
        return self._identified(causes, residuals, covariance, window)

    def _has_jumped(self, residuals: Array) -> Flags:
        """Whether nearly all of a slow sensor's residual came from one second to the next."""
        recent = slice(-tuning.REJUDGE_SECONDS, None)
        means = np.where(
            self.history.variances[recent] < np.inf, self.history.means[recent], np.nan
        )
        moves = np.fmax.reduce(np.abs(np.diff(means, axis=0)), initial=0)
        return np.asarray(self.model.is_slow & (moves > JUMP_SHARE * np.abs(residuals)))

    def _matching(self, symbols: Array, window: SteadyWindow) -> list[int]:
        """The causes whose signatures contradict the fewest symbols. Calm readings have none."""
        causes, signs, can_jump = signatures_of(self.model, window.setting)
        is_contradicted = (symbols != 0) & ((signs != symbols) | (self._jumped & ~can_jump))
        counts = is_contradicted.sum(axis=1)
        return sorted(set(causes[counts == counts.min()].tolist()))

    def _identified(
        self, causes: list[int], residuals: Array, covariance: Array, window: SteadyWindow
    ) -> list[CauseSet]:
        """Each cause at its best size, with odds by how well it then fits."""
        levels = self.model.response(window.setting).readings + residuals
        error = self.model.error(residuals, levels) / tuning.TOLERANCE_DEVIATIONS
        # As correlations, since a silent sensor's variance is huge.
        scale = np.sqrt(np.diag(covariance) + error**2)
        correlations = (covariance + np.diag(error**2)) / scale / scale[:, None]
        whitener = np.linalg.inv(np.linalg.cholesky(correlations)) / scale
        seen = whitener @ residuals
        fits = {cause: self._fit(cause, whitener, seen, window) for cause in causes}
        best = min(fit.squares for fit in fits.values())
        explanations = []
        for cause, fit in fits.items():
            odds = math.exp((best - fit.squares) / 2 / FIT_TEMPERING)
            if odds > tuning.LEAST_WEIGHT**2:
                explanations.append(CauseSet((cause,), odds * self.model.priors[cause]))
                self._sizes.setdefault(cause, {})[window.second] = fit.size
        return explanations

    def _fit(self, cause: int, whitener: Array, seen: Array, window: SteadyWindow) -> _Fit:
        """The size of a cause that leaves the least of the whitened residuals."""
        described = self.model.causes.all[cause]
        if isinstance(described, Misreading):
            column = whitener[:, described.sensor]
            offset = float(seen @ column / (column @ column))
            return _Fit(((seen - offset * column) ** 2).sum(), offset)
        # The best point on the line between each size and the next smaller one.
        effects = self.model.effects(window.setting)
        rows = np.flatnonzero(effects.causes == cause)
        smaller = effects.smaller[rows]
        ends = effects.changes[rows] @ whitener.T
        steps = effects.changes[smaller] @ whitener.T - ends
        shares = ((seen - ends) * steps).sum(axis=1) / ((steps**2).sum(axis=1) + 1e-12)
        shares = shares.clip(0, 1)
        squares = ((seen - ends - shares[:, None] * steps) ** 2).sum(axis=1)
        values = effects.values[rows] + shares * (effects.values[smaller] - effects.values[rows])
        size = values[squares.argmin()] - self.plant.network.nominal[described.row]
        return _Fit(squares.min(), size)

    def details_of(self, faults: Faults) -> Mapping[str, object]:
        """The fault's size over the windows that showed it: their median, or a drift's slope."""
        [(name, label)] = faults.items()
        for cause in self.model.causes_of[name]:
            described = self.model.causes.all[cause]
            if isinstance(described, Break) or label not in described.modes:
                continue
            shape = described.modes[label].shape
            sizes = self._sizes.get(cause, {})
            if len(sizes) >= LEAST_SIZED_WINDOWS:
                seconds, values = np.array(list(sizes.items())).T
                size = np.polyfit(seconds, values, 1)[0] if shape == "drift" else np.median(values)
                return {"parameters": {name: {SIZE_NAMES[shape]: float(f"{size:.3g}")}}}
        return NOTHING
