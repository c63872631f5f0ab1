"""Verdicts as two planes of bits, 64 steps a word: sure (true), and possible (not false).

Strong Kleene logic is then plain logic on each plane, and negation swaps and inverts them.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from stethos.runtime import _core

Planes = NDArray[np.uint64]
FALSE, UNKNOWN, TRUE = 0, 1, 2
AS_NUMBER = np.array([0, np.nan, 1])
"""Each of those verdicts as a number."""


def blank(steps: int) -> Planes:
    return np.empty((2, (steps + 63) // 64), np.uint64)


def filled(steps: int, verdict: int) -> Planes:
    planes = blank(steps)
    _core.fill(planes, verdict)
    return planes


def negated(planes: Planes) -> Planes:
    return np.invert(planes[::-1], order="C")


def packed(flags: NDArray[np.bool_]) -> Planes:
    planes, octets = blank(len(flags)), np.packbits(flags, bitorder="little")
    planes.view(np.uint8)[:, : len(octets)] = octets
    return planes


def unpacked(planes: Planes, steps: int) -> NDArray[np.uint8]:
    """FALSE, UNKNOWN or TRUE for each step."""
    bits = np.unpackbits(planes.view(np.uint8), axis=1, count=steps, bitorder="little")
    return np.asarray(bits[0] + bits[1])


def set_bits(words: NDArray[np.uint64]) -> NDArray[np.intp]:
    busy = np.flatnonzero(words)
    bits = np.flatnonzero(np.unpackbits(words[busy].view(np.uint8), bitorder="little").view(bool))
    return np.asarray(busy[bits >> 6] * 64 + (bits & 63))


def changes(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The bits that differ from the one before, which for the first is 0."""
    previous = words << np.uint64(1)
    previous[1:] |= words[:-1] >> np.uint64(63)
    return words ^ previous


class Tape:
    """One instruction's verdicts, in the pieces in which they were decided."""

    def __init__(self) -> None:
        self.end = 0
        self._pieces: list[tuple[int, int, Planes]] = []

    def append(self, planes: Planes, steps: int) -> None:
        self._pieces.append((self.end, self.end + steps, planes))
        self.end += steps

    def keep(self, is_needed: Callable[[int, int], bool]) -> None:
        self._pieces = [piece for piece in self._pieces if is_needed(piece[0], piece[1])]

    def forget(self, step: int) -> None:
        """Drop the pieces that end before this step."""
        while self._pieces and self._pieces[0][1] <= step:
            del self._pieces[0]

    def read(self, first: int, steps: int, negate: int, outside: int = UNKNOWN) -> Planes:
        """Verdicts from step `first` on. Steps that the tape lacks are `outside`."""
        end = first + steps
        planes = filled(steps, outside)
        for start, stop, piece in self._pieces:
            if stop <= first or start >= end:
                continue
            if start == first and stop == end and not negate:
                return piece
            low = start if start > first else first
            high = stop if stop < end else end
            _core.copy_bits(planes, low - first, piece, low - start, high - low, negate)
        return planes
