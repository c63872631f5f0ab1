"""The latest samples of a file's signals, for the live plots and for an incident's evidence."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from stethos.trace.trace import Samples

AROUND = 300
"""How many samples are kept on each side of an incident's onset, and of its worst value."""


class Window(NamedTuple):
    """Consecutive samples, with their Unix times."""

    times: Samples
    signals: Mapping[str, Samples]

    def cut(self, first: int, end: int | None = None) -> "Window":
        """A copy of a part, which does not keep the whole in memory."""
        signals = {name: values[first:end].copy() for name, values in self.signals.items()}
        return Window(self.times[first:end].copy(), signals)

    def followed_by(self, later: "Window") -> "Window":
        """The last of these samples, and then all the later ones."""
        if not len(self.times):
            return later
        kept = slice(-2 * AROUND, None)
        signals = {
            name: np.concatenate([self.signals[name][kept], values])
            for name, values in later.signals.items()
        }
        return Window(np.concatenate([self.times[kept], later.times]), signals)

    def round(self, time: float, names: tuple[str, ...]) -> tuple["Window", bool]:
        """These signals' samples round a time, and whether all those after it have come."""
        at = int(np.searchsorted(self.times, time))
        named = Window(self.times, {n: self.signals[n] for n in names if n in self.signals})
        return named.cut(max(at - AROUND, 0), at + AROUND), at + AROUND <= len(self.times)

    def to_json(self) -> dict[str, Any]:
        """With null for a value that is unknown."""
        signals = {
            name: [None if _is_void(value) else value for value in values.tolist()]
            for name, values in self.signals.items()
        }
        return {"times": self.times.round(3).tolist(), "signals": signals}


def _is_void(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


NO_SAMPLES = Window(np.empty(0), {})
