"""Fits the `battery` block's model to one recorded discharge."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stethos.errors import InputError

CURVE_POINTS = 41


class BatteryModel(NamedTuple):
    """A cell as the `battery` block models it: a discharge curve behind a resistance."""

    capacity: float  # Ah
    resistance: float  # ohms
    cutoff: float  # V
    curve: tuple[float, ...]  # open-circuit volts, from full to empty

    @classmethod
    def fit(cls, seconds: ArrayLike, volts: ArrayLike, amps: ArrayLike) -> "BatteryModel":
        """From a discharge that starts full and at rest, and ends at the cutoff.

        The current is positive while the battery discharges.
        """
        t, v, i = (np.asarray(values, np.float64) for values in (seconds, volts, amps))
        if not (t.shape == v.shape == i.shape and len(t) > 9 and np.isfinite([t, v, i]).all()):
            raise InputError("a fit needs at least 10 rows of finite times, volts and amps")
        loaded = np.flatnonzero(i > i.max() / 2)
        if i.sum() <= 0 or loaded[0] == 0 or np.any(np.diff(t) < 0):
            raise InputError("the discharge must start at rest, and then draw a positive current")
        on, end = loaded[0], loaded[-1] + 1
        resistance = (v[on - 1] - v[on]) / (i[on] - i[on - 1])
        if resistance <= 0:
            raise InputError("the voltage does not drop when the load comes on")
        charge = np.cumsum(np.diff(t, prepend=t[0]) * i)[:end]
        used = np.r_[on - 1, loaded]
        depths = np.linspace(0, charge[-1], CURVE_POINTS)
        curve = np.minimum.accumulate(np.interp(depths, charge[used], (v + resistance * i)[used]))
        capacity, cutoff = float(charge[-1] / 3600), float(v[end - 1])
        return cls(capacity, float(resistance), cutoff, tuple(curve.tolist()))

    def call(self, volts: str = "volts", amps: str = "amps") -> str:
        """The block with this model, as it is written in a specification."""
        numbers = ", ".join(f"{number:.5g}" for number in self[:3])
        return (
            f"battery({volts}, {amps}, {numbers}, {{{', '.join(f'{v:.5g}' for v in self.curve)}}})"
        )
