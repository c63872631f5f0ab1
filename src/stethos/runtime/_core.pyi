"""The C core. Planes are two rows of 64-bit words: the steps that are sure, and possible."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

_Planes = NDArray[np.uint64]
_Numbers = NDArray[np.float64]
_Steps = NDArray[np.int64]
_Codes = NDArray[np.uint8]
_Flags = NDArray[np.bool_]
_Verdict = TypeVar("_Verdict")

IMAGE_VERSION: int
GRID_BYTES: int
WATCH_BYTES: int
OPS: dict[str, tuple[int, str]]

def measure(image: bytes, /) -> int:
    """Check an image, and give the bytes of memory that it needs."""

def measure_feed(image: bytes, rows: int, /) -> int:
    """The same for a feed that holds this many rows in a step."""

def place_rows(
    grid: bytearray,
    places: _Numbers,
    slack: float,
    is_final: bool,
    open_step: int,
    steps: _Steps,
    are_on_beat: _Flags,
    /,
) -> int:
    """Give rows their steps, none before `open_step`, and say how many need not wait."""

def watch_samples(
    watch: bytearray,
    times: _Numbers,
    are_unusual: _Flags,
    least: float,
    step: float,
    is_cut_off: bool,
    now: float,
    expiries: _Numbers,
    /,
) -> None:
    """When the latest sample went stale, and then each of these. Infinity stands for never."""

def watch_lapse(watch: bytearray, least: float, step: float, now: float, /) -> float:
    """The length of a pause that is out of proportion to the signal's others, or 0."""

def watch_limit(watch: bytearray, least: float, step: float, /) -> float:
    """How long a sample stays good."""

def compare(op: int, a: _Numbers, b: _Numbers, n: int, out: _Planes, /) -> None:
    """Compare n samples. An operand of length 1 stands for all of them."""

def read_numbers(
    lines: bytes, separator: bytes, columns: _Numbers, is_numeric: NDArray[np.bool_], /
) -> bool:
    """Fill the columns whose cells are all numbers, and flag them. False for another shape."""

def fill(planes: _Planes, verdict: int, /) -> None:
    """Give every step this verdict."""

def copy_bits(
    target: _Planes, to: int, source: _Planes, start: int, n: int, negate: int = 0, /
) -> None:
    """Copy n verdicts, or their negations, between any two steps."""

def since(
    p: _Planes, q: _Planes, n: int, window: int, left: NDArray[np.int64], out: _Planes, /
) -> None:
    """p S[0,window] q for n steps. `left` carries each plane's state from call to call."""

def until(p: _Planes, q: _Planes, window: int, out: _Planes, /) -> None:
    """p U[0,window] q over whole words, with q false after them."""

def highest(
    q: _Numbers, sign: float, window: int, backwards: bool, outside: float, out: _Numbers, /
) -> None:
    """The highest of sign * q over each step and the `window` before it, or backwards after it."""

def since_margins(
    p: _Numbers, q: _Numbers, backwards: bool, outside: float, out: _Numbers, /
) -> None:
    """The margins of p S q, or backwards of p U q, without a bound."""

def sign_margins(margins: _Numbers, verdicts: _Planes, out: _Numbers, /) -> None:
    """Give each margin its verdict's sign, or NaN where that is unknown."""

def multiply(weights: _Numbers, signals: tuple[_Numbers, ...], out: _Numbers, /) -> None:
    """A matrix, whose rows end with a constant term, times signals. `out` has a row for each."""

_Doubles = _Numbers | array[float] | bytes
Kernel = Callable[[_Numbers, NDArray[np.uint64], _Doubles, _Doubles, _Doubles], None]
"""Takes constants, gates and a row of likelihoods a case. Fills a row and a logarithm a case."""

marginals: Kernel
most_probable: Kernel

def distributions(
    states: dict[str, tuple[str, ...]], values: _Doubles, /
) -> dict[str, dict[str, float]]:
    """For each node, its states with their values, which come in that order."""

class Machine:
    def layout(self, node: int, /) -> tuple[int, int, int, int, int]:
        """Its observer, its first two operands, its bound and its capacity, as they are loaded."""

    def __new__(cls, image: bytes, /) -> Machine: ...
    def mark_events(self, roles: bytes, /) -> None:
        """Tell it each input's role, before it runs on moments."""
    def hold(self, input: int, /) -> None:
        """Say that an input has no new sample at a stream's next step."""
    def block(
        self, node: int, steps: _Steps, leads: _Numbers, x: _Numbers, y: _Numbers, out: _Numbers, /
    ) -> None:
        """A signal block at each moment of some whole steps."""
    def delay(
        self,
        node: int,
        steps: _Steps,
        leads: _Numbers,
        x: _Numbers,
        ring: _Numbers,
        out: _Numbers,
        /,
    ) -> None:
        """The same for a delay, whose ring has four numbers for each step."""
    def since(
        self,
        node: int,
        steps: _Steps,
        leads: _Numbers,
        p: _Codes,
        q: _Codes,
        state: _Numbers,
        out: _Codes,
        courses: _Numbers,
        /,
    ) -> None:
        """The same for a since, with four numbers for its course in each step."""
    def before(
        self,
        node: int,
        steps: _Steps,
        leads: _Numbers,
        p: _Codes,
        courses: _Numbers,
        ring: _Numbers,
        out: _Codes,
        /,
    ) -> None:
        """The same for a shift into the past. `courses` are empty unless it shifts a since."""
    def compute(
        self, node: int, first: int, out: _Numbers, a: _Numbers, b: _Numbers, c: _Numbers, /
    ) -> None:
        """Run one numeric instruction over the steps from `first` on."""

class Stepper(Generic[_Verdict]):
    def __init__(
        self,
        machine: Machine,
        keys: tuple[str, ...],
        kinds: bytes,
        codes: tuple[dict[str, float], ...],
        convert: Callable[[Any], list[float | None]],
        describe: Callable[[int, int, int, int], _Verdict],
        reported_outputs: int,
        kept_violations: int,
        begin: Callable[[Any], None],
        /,
    ) -> None: ...
    @property
    def steps(self) -> int: ...
    def step(self, sample: Mapping[str, Any], /) -> Sequence[_Verdict]: ...
    def run(self, rows: _Numbers, steps: int, /) -> Sequence[_Verdict]:
        """Take a row of numbers for each step. An output's equal verdicts come as one."""

    def follow(
        self,
        image: bytes,
        roles: bytes,
        period: float,
        restart_steps: int,
        rows: int,
        time_key: str | None,
        clock: Callable[[Any], float],
        is_eager: bool,
        /,
    ) -> None:
        """Take samples by their times from here on, through a feed."""
    def covers(self, output: int, settled: int, /) -> bool:
        """After a feed has closed, whether the evidence covers a requirement."""
    def now(self, output: int, /) -> int:
        """Its synchronous verdict."""
    def number(self, node: int, /) -> float:
        """Its value at the latest step."""
    def held(self, input: int, /) -> float:
        """Its latest value."""
    def unknown(self, output: int, /) -> bytes:
        """The first and last step of its first few unknown runs, as 64-bit numbers."""
    def hold(self, input: int, value: float, /) -> None: ...
    def finish(self, finite: bool, /) -> Sequence[_Verdict]: ...
    def totals(self, output: int, /) -> tuple[int, int, int, int, list[tuple[int, int]]]:
        """True, false and unknown counts, and the violations counted and kept."""
