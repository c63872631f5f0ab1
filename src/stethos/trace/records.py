"""Records in a block of bytes, read as arrays."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stethos.trace.trace import Samples

MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
"""Each byte with its bits in the opposite order."""


def gather(data: Samples, starts: Samples, size: int) -> Samples:
    """A row of `size` bytes from each of these offsets."""
    return sliding_window_view(data, size)[starts] if len(starts) else np.empty((0, size), np.uint8)


def numbers_at(data: Samples, starts: Samples, code: str) -> Samples:
    """A number of this NumPy type from each of these offsets, which need not be aligned."""
    count = max(0, len(data) - np.dtype(code).itemsize + 1)
    return np.ndarray(count, code, data.data, strides=(1,))[starts]


def grouped(keys: Samples) -> Iterator[tuple[int, Samples | slice]]:
    """Each distinct whole number, with the rising positions at which it stands."""
    if len(keys) and keys.min() == keys.max():
        yield int(keys[0]), slice(None)
        return
    order = np.argsort(keys, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(positions):
            yield int(keys[positions[0]]), positions
