"""One output's verdicts over a whole run."""

import numpy as np
from numpy.typing import NDArray

from stethos.monitor import planes
from stethos.monitor.result import Counts
from stethos.runtime import _core


class Verdicts:
    """Two bits a step. They are padded with true, so the last violation has an end."""

    def __init__(self, padded: planes.Planes, steps: int) -> None:
        self.steps = steps
        self._planes = padded

    def counts(self) -> Counts:
        """How many steps have each verdict."""
        sure, possible = np.bitwise_count(self._planes).sum(axis=1).tolist()
        false = 64 * self._planes.shape[1] - possible
        return Counts(self.steps - false - (possible - sure), false, possible - sure)

    def false_ranges(self) -> NDArray[np.intp]:
        """The first and last step of each maximal false range, as two columns."""
        return _ranges(~self._planes[1])

    def unknown_ranges(self) -> NDArray[np.intp]:
        """The same for the unknown ones."""
        sure, possible = self._planes
        has_unknown = sure != possible
        skipped = int(has_unknown.argmax())  # most runs have some only in their last words
        if not has_unknown[skipped]:
            return np.empty((0, 2), np.intp)
        return _ranges(possible[skipped:] & ~sure[skipped:]) + 64 * skipped

    def codes(self, first: int = 0, steps: int | None = None) -> NDArray[np.uint8]:
        """FALSE, UNKNOWN or TRUE for each of these steps."""
        steps = self.steps if steps is None else steps
        word, skipped = divmod(first, 64)
        words = np.ascontiguousarray(self._planes[:, word : (first + steps + 63) // 64])
        return planes.unpacked(words, skipped + steps)[skipped:]

    def signed(self, margins: NDArray[np.float64]) -> NDArray[np.float64]:
        """These margins with the verdicts' signs, and NaN where a verdict is unknown."""
        out = np.require(margins, requirements=["C", "W"])
        _core.sign_margins(out, self._planes, out)
        return out

    def runs(self) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
        """The last step of each run of equal verdicts, and that verdict."""
        sure, possible = self._planes
        starts = planes.set_bits(planes.changes(sure) | planes.changes(possible))
        lasts = np.append(starts[(starts > 0) & (starts < self.steps)], self.steps) - 1
        lasts = lasts[lasts >= 0]
        bit = (lasts & 63).astype(np.uint64)
        one = np.uint64(1)
        return lasts, (sure[lasts >> 6] >> bit & one) + (possible[lasts >> 6] >> bit & one)


def _ranges(bits: NDArray[np.uint64]) -> NDArray[np.intp]:
    ranges = planes.set_bits(planes.changes(bits)).reshape(-1, 2)
    ranges[:, 1] -= 1
    return ranges
