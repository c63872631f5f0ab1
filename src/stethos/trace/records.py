"""Records in a block of bytes, read as arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stethos.trace.trace import Samples


def gather(data: Samples, starts: Samples, size: int) -> Samples:
    """A row of `size` bytes from each of these offsets."""
    if not (len(starts) and size):
        return np.empty((len(starts), size), np.uint8)
    return numbers_at(data, starts, f"V{size}").view(np.uint8).reshape(-1, size)


def numbers_at(data: Samples, starts: Samples, code: str) -> Samples:
    """A number of this NumPy type from each of these offsets, which need not be aligned."""
    count = max(0, len(data) - np.dtype(code).itemsize + 1)
    return np.ndarray(count, code, data.data, strides=(1,))[starts]


def grouped(keys: Samples) -> Iterator[tuple[int, Samples | slice]]:
    """Each distinct whole number, with the rising positions at which it stands."""
    if len(keys) and keys.min() == keys.max():
        yield int(keys[0]), slice(None)
        return
    is_small = len(keys) and keys.min() >= 0 and keys.max() < 1 << 16  # which sort by radix
    order = np.argsort(keys.astype(np.uint16) if is_small else keys, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(positions):
            yield int(keys[positions[0]]), positions


def by_instance(labels: Samples | None) -> Iterator[tuple[Any, Samples | slice]]:
    """The same for labels of any type. Without labels, all records are of instance 0."""
    if labels is None:
        return iter([(0, slice(None))])
    distinct, places = np.unique(labels, return_inverse=True)
    return ((distinct[place], rows) for place, rows in grouped(places))
