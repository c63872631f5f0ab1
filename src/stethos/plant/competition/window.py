"""What the approaches share: a run as steady windows of readings, and the form of an answer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from operator import attrgetter
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos._base.threads import one_thread
from stethos.plant import tuning
from stethos.plant.competition.modes import ModeNamer
from stethos.plant.description import Sensor
from stethos.plant.history import RunHistory, SensorStream, Setting, require_plant
from stethos.plant.library import Array, Shape
from stethos.plant.steady import SteadyModel, steady_model
from stethos.system import Candidate, Candidates, Diagnosis, Observation, System
from stethos.system.scenario import NOTHING

JUMP_VARIANCE = 4
"""The multiple of a reading's variance beyond which a second holds a jump."""
MOST_JUMPS_AWAITED = 4
"""The seconds of jumps in a row after which windows are judged all the same."""
MOVE_SECONDS = 4
"""The time over which a slow sensor's move is measured."""
ALIKE_DEVIATIONS = 3
"""The deviations within which two windows' levels are alike."""
STILL_EVIDENCE = 6.0
"""The evidence from repeats at which a sensor that is already blamed is called stuck."""
FROZEN_EVIDENCE = 22.0
"""The evidence from repeats that alone blames a sensor. The real stuck tachometer gives 56."""
FROZEN_NEAR_STEPS = 2
"""The quanta from its healthy level within which a repeated reading should flicker back to it."""
FROZEN_LEVEL_SHARE = 0.005
"""The share by which that level may have moved."""
FROZEN_QUIETEST_NOISE = 0.6
"""The least share of its described noise that a sensor has. Real runs have down to a half."""
SHARP_NOISES = 1.5
"""The multiple of its sensor's noise up to which a residual's doubt lets it be clearly normal."""
SHARP_SHARE = 0.004
"""The share of the reading by which that doubt may be larger still."""

Faults = dict[str, str]
Flags = NDArray[np.bool_]

UNKNOWN = 1e9
"""The noise of a sensor that has no reading."""
MAX_CANDIDATES = 20


class SteadyWindow(NamedTuple):
    """A few seconds in which no reading jumped. Arrays have an entry for each sensor."""

    second: float  # of the run, at its middle
    setting: Setting
    levels: Array
    noise: Array  # the standard deviation of a level, with what a slow sensor may have yet to move
    is_still: Flags  # it repeats itself more than it used to
    is_frozen: Flags  # and more than a healthy sensor can
    is_silent: Flags  # its readings have stopped, or never began

    @property
    def is_known(self) -> Flags:
        """Which sensors have a level."""
        return self.noise < UNKNOWN


class CauseSet(NamedTuple):
    """Causes, by their positions in `Causes.all`. Without any, a fault is only detected."""

    causes: tuple[int, ...] = ()
    odds: float = 1.0
    shapes: Mapping[int, Shape] = MappingProxyType({})  # the courses that the method itself found


class Windows:
    """A run as it comes in, as its healthy start and its latest window."""

    def __init__(self, system: System) -> None:
        self.plant = require_plant(system)
        self.history = RunHistory(self.plant)
        model = self._model = steady_model(self.plant)
        self._is_slow = model.is_slow
        sensors = self.plant.network.sensors
        self._lags = self.plant.network.lags
        self._periods = np.array([1 / sensor.rate for sensor in sensors])
        self._sample_variance = model.errors.variance
        self._wander = model.errors.wander
        self._scatter = np.zeros(len(sensors))  # the variance that the start had, beyond the file's
        self._start: SteadyWindow | None = None
        self._seen = 0  # the seconds that `latest` has been through
        self._steady_since = 0  # the end of the last second that held a jump
        self._jumps_in_a_row = 0

    def start(self) -> SteadyWindow:
        """The last stretch of the healthy start that is free of commands.

        It has no levels if they cannot be a healthy plant's, since zeroing would hide the fault.
        """
        if self._start is None:
            self._start = self._healthy_start()
        return self._start

    def _healthy_start(self) -> SteadyWindow:
        history = self.history
        until = round(self.plant.description.healthy)
        spans = [span for span in history.settings if span[0] < until] or [(0, ())]
        stretches = [
            (first, end, setting)
            for (first, setting), (end, _) in pairwise([*spans, (until, ())])
            if np.isfinite(history.variances[first:end]).any(axis=1).sum() >= tuning.WINDOW_SECONDS
        ]
        first, end, setting = stretches[-1] if stretches else (0, 0, ())
        levels = np.zeros(len(self._lags))
        noise = np.full(len(levels), UNKNOWN)
        for i, lag in enumerate(self._lags):
            settled = first + (math.ceil(tuning.LAGS_TO_SETTLE * lag) if first else 0)
            variances = history.variances[settled:end, i]
            is_calm = variances <= JUMP_VARIANCE * self._sample_variance[i]
            rows = is_calm if is_calm.sum() >= tuning.WINDOW_SECONDS else np.isfinite(variances)
            means = history.means[settled:end, i][rows]
            if len(means) >= tuning.WINDOW_SECONDS:
                levels[i] = means.mean()
                described = self._sample_variance[i]
                self._scatter[i] = max(means.var() - described, 0)
                variance = max(means.var(), variances[rows].min()) / len(means)
                noise[i] = math.sqrt(variance + self._wander[i] ** 2)
        if (self._model.is_far_from_healthy(setting, levels) & (noise < UNKNOWN)).any():
            levels[:] = 0
            noise[:] = UNKNOWN
        nowhere = np.zeros(len(levels), bool)
        return SteadyWindow((first + end) / 2, setting, levels, noise, nowhere, nowhere, nowhere)

    def latest(self) -> SteadyWindow | None:
        """The last seconds since a reading jumped or a command settled, if there are any."""
        history = self.history
        start = self.start()
        # Where rows are seconds apart, the last ones are empty.
        read = np.flatnonzero(np.isfinite(history.variances[self._seen :]).any(axis=1))
        now = self._seen + int(read[-1]) + 1 if len(read) else 0
        self._seen = len(history)
        settled, setting = history.settings[-1]
        if now <= max(settled, self.plant.description.healthy):
            return None
        last = history.variances[now - 1]
        is_read = np.isfinite(last)
        has_jumped = is_read & (last > JUMP_VARIANCE * self._sample_variance)
        is_jump = (has_jumped & ~self._is_slow).any()
        self._jumps_in_a_row = self._jumps_in_a_row + 1 if is_jump else 0
        # A sensor that never rests must not hold up the others.
        if 0 < self._jumps_in_a_row <= MOST_JUMPS_AWAITED:
            self._steady_since = now
            return None
        seconds = min(now - max(self._steady_since, settled), tuning.WINDOW_SECONDS)
        levels, variances = history.recent(seconds + len(history) - now)
        variances += self._scatter + self._wander**2 + self._yet_to_move(levels, now) ** 2
        noise = np.where(is_read, np.minimum(np.sqrt(variances), UNKNOWN), UNKNOWN)
        usual = start.levels if setting == start.setting else levels + math.inf
        repetitions = map(_repetition, self.plant.network.sensors, history.streams.values(), usual)
        by_past, by_file = np.array(list(repetitions)).T
        is_still = is_read & (by_past > STILL_EVIDENCE)
        is_frozen = is_read & (np.minimum(by_past, by_file) > FROZEN_EVIDENCE)
        heard = np.array([stream.last_second for stream in history.streams.values()])
        is_silent = ~is_read & (now - heard > tuning.WINDOW_SECONDS + self._periods)
        return SteadyWindow(
            now - seconds / 2, setting, levels, noise, is_still, is_frozen, is_silent
        )

    def _yet_to_move(self, levels: Array, now: int) -> Array:
        """How far each slow sensor may be from where it will rest, judged by its last move."""
        history = self.history
        span = MOVE_SECONDS
        calm = now - max(self._steady_since, history.settings[-1][0])
        if calm <= span:
            return np.where(self._is_slow, UNKNOWN, 0.0)
        moved = np.abs(levels - history.means[now - 1 - span])
        lags = np.maximum(self._lags, tuning.SLOW_LAG_SECONDS)
        excess = np.maximum(moved - np.sqrt(self._sample_variance), 0)
        remaining = excess / np.expm1(np.minimum((span - 1) / lags, 30))
        remaining[np.isinf(history.variances[now - 1 - span])] = UNKNOWN
        return np.where(self._is_slow, remaining, 0.0)


def _repetition(sensor: Sensor, stream: SensorStream, usual: float) -> tuple[float, float]:
    """The evidence against a run of equal readings, in nats: by its past, and by its noise."""
    if sensor.is_position or stream.repeats <= tuning.HARMLESS_REPEATS:
        return 0.0, 0.0
    earlier = stream.count - stream.repeats
    by_past = -stream.repeats * math.log((earlier - stream.changes + 2) / (earlier + 3))
    if abs(stream.last) < stream.leap:
        return by_past, 0.0  # without power, a sensor may rest at zero
    distance = abs(stream.last - usual)
    if distance > FROZEN_NEAR_STEPS * sensor.step:
        distance = 0  # the quantity itself has moved, perhaps to the middle of a quantum
    distance = max(distance - FROZEN_LEVEL_SHARE * abs(stream.last), 0)
    scale = FROZEN_QUIETEST_NOISE * sensor.noise * math.sqrt(2)
    near, far = ((distance + side * sensor.step / 2) / scale for side in (-1, 1))
    chance = (math.erfc(near) - math.erfc(far)) / 2
    return by_past, -stream.repeats * math.log(max(chance, 1e-9))


class WindowDiagnoser(ABC):
    """A diagnoser that is given each steady window. Its last explanations stand."""

    knows_courses = True
    """Whether the method has a notion of time, and so names drifts and intermittent faults."""
    skips_alike = True
    """Whether a window that is like the one last judged is passed over."""

    def __init__(self, system: System, /, budget: float | None = None) -> None:
        self.windows = Windows(system)
        self.plant = self.windows.plant
        self.history = self.windows.history
        self.model = steady_model(self.plant)
        self.details: Mapping[str, object] = NOTHING
        self.is_complete = True  # whether the last search ran to its end
        self._explanations: Sequence[CauseSet] = ()
        self._answer = Diagnosis(complete=False)
        self._next = max(round(self.plant.description.healthy), 0) + 1
        self._judged: SteadyWindow | None = None
        self._named_at = -math.inf

    @abstractmethod
    def judge(self, window: SteadyWindow) -> Sequence[CauseSet]:
        """What explains the run up to this window. With nothing, the last answer stands."""

    def details_of(self, faults: Faults) -> Mapping[str, object]:
        """What else the method knows of a candidate."""
        return NOTHING

    def observe(self, observation: Observation) -> None:
        """Take in readings and commands, and judge a window when one is complete."""
        history = self.history
        history.add(observation)
        if len(history) < self._next:
            return
        self._next = len(history) + 1
        history.update()
        window = self.windows.latest()
        if window is None or (self.skips_alike and self._is_like_the_last(window)):
            return
        self._judged = window
        with one_thread():
            self._answer_with(self.judge(window), window)

    def diagnosis(self) -> Diagnosis:
        """The answer so far. It is `complete` once a window has been judged in full."""
        return self._answer

    def _is_like_the_last(self, window: SteadyWindow) -> bool:
        last = self._judged
        if last is None or window.setting != last.setting:
            return False
        if window.second - last.second >= tuning.REJUDGE_SECONDS:
            return False
        noise = np.hypot(window.noise, last.noise)
        has_moved = np.abs(window.levels - last.levels) > ALIKE_DEVIATIONS * noise
        is_sharper = window.noise * ALIKE_DEVIATIONS < last.noise
        return not (has_moved | is_sharper | (window.is_frozen != last.is_frozen)).any()

    def _answer_with(self, sets: Sequence[CauseSet], window: SteadyWindow) -> None:
        is_new = bool(sets) and sets != self._explanations
        self._explanations = sets or self._explanations
        if not self._explanations:
            self._answer = Diagnosis(complete=self.is_complete)
        elif is_new or window.second - self._named_at >= tuning.REJUDGE_SECONDS / 2:
            self._named_at = window.second
            self._answer = isolating(self._with_modes_named(window), self.details_of)._replace(
                detected=True, complete=self.is_complete, details=self.details
            )

    def _with_modes_named(self, window: SteadyWindow) -> Iterator[tuple[Faults, float]]:
        """The faults and the odds of each explanation, likeliest first."""
        start = self.windows.start()
        namer = ModeNamer(self.model, self.history, start.setting, start.levels, start.is_known)
        for explanation in sorted(self._explanations, key=attrgetter("odds"), reverse=True):
            faults = {}
            for cause in explanation.causes:
                shape = explanation.shapes.get(cause, None if self.knows_courses else "step")
                name = self.model.causes.all[cause].component
                faults[name] = namer.mode(cause, shape, window.is_still)
            yield faults, explanation.odds

    def by_priors(self, diagnoses: Iterable[Iterable[int]]) -> list[CauseSet]:
        """Sets of causes as explanations, each with the product of its causes' priors."""
        distinct = sorted({tuple(sorted(causes)) for causes in diagnoses})
        return [
            CauseSet(causes, float(self.model.priors[list(causes)].prod())) for causes in distinct
        ]


def isolating(
    options: Iterable[tuple[Faults, float]],
    details_of: Callable[[Faults], Mapping[str, object]] = lambda faults: NOTHING,
) -> Diagnosis:
    """A diagnosis from sets of faults and their odds. With no fault, it is healthy."""
    summed: dict[tuple[tuple[str, str], ...], float] = {}
    for faults, odds in options:
        if faults:
            key = tuple(sorted(faults.items()))
            summed[key] = summed.get(key, 0) + float(odds)
    ranked = sorted(summed.items(), key=lambda pair: -pair[1])[:MAX_CANDIDATES]
    listed = [pair for pair in ranked if pair[1] > tuning.LEAST_WEIGHT * ranked[0][1]]
    total = sum(odds for _, odds in listed)
    candidates = Candidates.of(
        Candidate(dict(faults), odds / total, details_of(dict(faults))) for faults, odds in listed
    )
    return Diagnosis(bool(listed), bool(listed), candidates)


# Readings against the file's model, with each sensor zeroed on the run's healthy start.


class Tared(NamedTuple):
    """A window as a plant with the described parameters and true sensors would have given it."""

    levels: Array
    nominal: Array  # what such a plant reads while it is healthy
    noise: Array  # the standard deviation of a level
    spread: Array  # and of its residual, without the drifts
    drifts: Array  # a row for each healthy drift: what a deviation of it has added by now
    is_sharp: Flags  # a level is about as certain as its sensor allows

    @property
    def residuals(self) -> Array:
        """How far each level is from the nominal one."""
        return self.levels - self.nominal

    @property
    def whole_spread(self) -> Array:
        """The standard deviation of each residual, with the drifts taken as its own."""
        return np.asarray(np.sqrt(self.spread**2 + (self.drifts**2).sum(axis=0)))


def tared(model: SteadyModel, start: SteadyWindow, window: SteadyWindow) -> Tared:
    """A sensor that was live at the start is scaled to its nominal reading, and others are moved.

    No parameter is estimated. So what a later command changes is only as certain as the file says.
    """
    errors = model.errors
    then = model.response(start.setting)
    now = model.response(window.setting)
    is_zeroed = start.is_known & ~model.is_position
    is_live = np.abs(then.readings) > tuning.LIVE_NOISES * errors.zero
    divisor = np.where(is_live & is_zeroed, then.readings, np.inf)
    is_scaled = np.abs(start.levels / divisor - 1) < tuning.MOST_SCALING
    gains = np.where(is_scaled, start.levels / divisor, 1)
    offsets = np.where(is_zeroed & ~is_scaled, start.levels - then.readings, 0)
    # How much of the start's error is cancelled in the present reading.
    carried = np.where(is_scaled, now.readings / divisor, is_zeroed)
    variance = ((now.tolerances - carried * then.tolerances) ** 2).sum(axis=0)
    variance += (errors.gain * (now.readings - carried * then.readings)) ** 2
    variance += (errors.zero / 2 * (1 - carried)) ** 2 + (carried * start.noise) ** 2
    variance += window.noise**2 + (tuning.LEVEL_ERROR * now.readings) ** 2
    variance += now.swings + carried**2 * then.swings
    drifts = tuning.DRIFT_SHARE * now.drifts * (window.second - start.second)
    spread = np.sqrt(variance)
    noises = errors.resolution + errors.wander
    is_sharp = spread < SHARP_NOISES * noises + SHARP_SHARE * np.abs(now.readings)
    levels = (window.levels - offsets) / gains
    return Tared(levels, now.readings, window.noise, spread, drifts, is_sharp)
