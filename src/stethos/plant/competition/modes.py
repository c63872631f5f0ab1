"""The fault mode of a part that is already blamed, from the reading that it moves most."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stethos._base.document import Document
from stethos.plant import tuning
from stethos.plant.description import STUCK
from stethos.plant.history import RunHistory, Setting
from stethos.plant.library import Array, Shape
from stethos.plant.steady import Break, Misreading, SteadyModel
from stethos.system.describer import Describer

ON_SHARE = 0.6
"""The share of its peak above which a fault is on."""
OFF_SHARE = 0.2
"""The share of its peak below which it has let up."""
LEAST_SECONDS_OFF = 3
"""The seconds for which it must have let up to be intermittent."""


class ModeNamer:
    """Names modes in a run so far, whose healthy start had these `levels` in this `setting`."""

    def __init__(
        self,
        model: SteadyModel,
        history: RunHistory,
        setting: Setting,
        levels: Array,
        is_known: NDArray[np.bool_],
    ) -> None:
        self._model = model
        self._history = history
        self._offsets = np.where(is_known, levels - model.response(setting).readings, 0)
        self._named: dict[tuple[int, Shape | None], str] = {}

    def mode(self, position: int, shape: Shape | None, is_still: NDArray[np.bool_]) -> str:
        """The mode of the cause at this position. Without a `shape`, the readings give it."""
        cause = self._model.causes.all[position]
        if isinstance(cause, Break):
            return next(iter(cause.priors))
        if isinstance(cause, Misreading) and (is_still[cause.sensor] or not cause.modes):
            return STUCK
        if (position, shape) not in self._named:
            if isinstance(cause, Misreading):
                sizes, noise = self._deviations(cause.sensor, self._history.settings)
            else:
                sizes, noise = self._shift_sizes(position)
            wanted = shape or shape_of(sizes, noise)
            sign = np.sign(sizes[np.abs(sizes) >= np.abs(sizes).max(initial=0) / 2].sum())
            fits = {
                label: (mode.shape == wanted, sign in mode.signs, cause.priors[label])
                for label, mode in cause.modes.items()
            }
            self._named[position, shape] = max(fits, key=fits.__getitem__)
        return self._named[position, shape]

    def _shift_sizes(self, position: int) -> tuple[Array, float]:
        """The deviations of the sensor that a shift moves most, signed as its parameter's are."""
        model = self._model
        nominal = model.plant.network.nominal[model.physical[position].row]
        spans = self._history.settings
        slopes = []
        for _, setting in spans:
            effects = model.effects(setting)
            row = np.flatnonzero(effects.causes == position)[tuning.SIZES_A_SIGN // 2]
            readings = model.response(setting).readings
            noise = model.errors.resolution + tuning.LEVEL_ERROR * np.abs(readings)
            slopes.append(effects.changes[row] / noise * np.sign(effects.values[row] - nominal))
        strengths = np.abs(slopes)
        span, sensor = np.unravel_index(strengths.argmax(), strengths.shape)
        is_shown = strengths[:, sensor] >= strengths.max() / 2
        shown = list(compress(spans, is_shown))
        deviations, spread = self._deviations(int(sensor), shown)
        return deviations * np.sign(slopes[span][sensor]), spread

    def _deviations(self, sensor: int, spans: list[tuple[int, Setting]]) -> tuple[Array, float]:
        """A sensor's seconds against its healthy level, in these spans, and their noise."""
        history = self._history
        starts = [start for start, _ in history.settings]
        healthy = round(self._model.plant.description.healthy)
        parts = [np.zeros(0)]
        for start, setting in spans:
            end = next((later for later in starts if later > start), len(history.means))
            lag = tuning.LAGS_TO_SETTLE * self._model.plant.network.lags[sensor]
            rows = slice(max(start + round(lag), healthy), end)
            level = self._model.response(setting).readings[sensor] + self._offsets[sensor]
            is_read = np.isfinite(history.variances[rows, sensor])
            parts.append(history.means[rows, sensor][is_read] - level)
        described = self._model.plant.network.sensors[sensor]
        return np.concatenate(parts), described.noise + described.wander


def shape_of(sizes: Array, noise: float) -> Shape:
    """The course of a fault, from its size in each second.

    >>> [shape_of(np.array(sizes), 0.1) for sizes in ([0, 0, 4, 4, 4], [0, 1, 2, 3, 4])]
    ['step', 'drift']
    >>> shape_of(np.array([0, 4, 4, 0, 0, 0, 4]), 0.1)
    'intermittent'
    """
    if len(sizes) < tuning.WINDOW_SECONDS:
        return "step"
    lasting = np.minimum(np.abs(sizes[1:]), np.abs(sizes[:-1]))  # a spike is no fault
    peak = lasting.max()
    since_on = np.abs(sizes[int((lasting >= ON_SHARE * peak).argmax()) :])
    seconds_off = (since_on < OFF_SHARE * peak).sum()
    if peak > tuning.ALARM_DEVIATIONS * noise and seconds_off >= LEAST_SECONDS_OFF:
        return "intermittent"
    # For each onset, the squares that a step and a ramp from there explain, by least squares.
    counts = np.arange(1.0, len(sizes) + 1)
    sums = np.cumsum(sizes[::-1])
    step = (sums**2 / counts).max()
    ramp = (np.cumsum(sums) ** 2 / np.cumsum(counts**2)).max()
    return "drift" if ramp > step else "step"


# The symptoms that `goalart` and `fact` reason from, as tables.


class SymptomDescriber(Describer):
    """The describer of a flow model's alarms, and of an observer's deviant residuals."""

    known = frozenset(["alarms", "consequences", "symbols"])

    def describe(
        self, document: Document, details: Mapping[str, Any], time_unit: str | None
    ) -> None:
        """Add a row for each sensor that was abnormal when the fault was last seen."""
        if alarms := details.get("alarms"):
            follows = set(details["consequences"])
            rows = [
                [sensor, state, "a root cause" if sensor in follows else "the sensor itself"]
                for sensor, state in alarms.items()
            ]
            document.heading("Alarms")
            document.table(["sensor", "state", "explained by"], rows)
        if symbols := details.get("symbols"):
            rows = [[name, "above" if sign == "+" else "below"] for name, sign in symbols.items()]
            document.heading("Residuals")
            document.table(["sensor", "against the observer"], rows)
