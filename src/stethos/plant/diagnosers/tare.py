"""Readings against the file's model, with each sensor zeroed on the run's healthy start."""

from typing import NamedTuple

import numpy as np

from stethos.plant import tuning
from stethos.plant.component import Array
from stethos.plant.diagnosers.window import Flags, SteadyWindow
from stethos.plant.steady import SteadyModel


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
    is_sharp = spread < tuning.SHARP_NOISES * noises + tuning.SHARP_SHARE * np.abs(now.readings)
    levels = (window.levels - offsets) / gains
    return Tared(levels, now.readings, window.noise, spread, drifts, is_sharp)
