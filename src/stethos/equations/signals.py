"""Logs as arrays, and residuals over them, computed as the detector will compute them."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.signal import lfilter

from stethos._base.names import loose
from stethos._base.notices import warn
from stethos.equations.algebra import Expr, Values, call, called, compiled
from stethos.equations.reading import Equations
from stethos.equations.residuals import Residual, has_inner_derivative, order_of
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.learning.writing import quoted
from stethos.monitor.binding import Binding, converted
from stethos.runtime.program import Program
from stethos.spec import Options, Specification
from stethos.system.labels import COLUMNS, fault_named
from stethos.trace import Log, ReadOptions, Request, open_log
from stethos.trace.steps.matrix import are_spaced_alike, opening_intervals, read_matrix, row_period
from stethos.trace.trace import Samples

MAX_STEPS = 200_000
LARGEST = 1e100
RARE_STEPS = 300  # a gap is rare if it comes less than once in so many
TIMING = sympy.Symbol("command timing")
"""The share of the step before a command's new value in which that value already acted."""

Signals = dict[Expr, Samples]
Logs = dict[str | None, Signals]  # by their fault


class Clock(NamedTuple):
    """The length of a step, and the filters' time constant in steps."""

    period: Fraction
    smoothing: int

    @property
    def presmoothing(self) -> int:
        """The time constant for signals whose derivatives pass through a function."""
        return max(2, self.smoothing // 3)


def declaration(model: Equations, symbol: Expr, name: str) -> str:
    """An input's line, as the user wrote it but for its name."""
    _, kind, origin, timeout = model.inputs[symbol].children
    source = f"from {quoted(symbol.name)}" if name != symbol.name else ""
    parts = [kind.text(), origin.text() if origin else source, timeout.text() if timeout else ""]
    return f"  {name}: {' '.join(filter(None, parts))};"


def program_of(model: Equations, inputs: Sequence[Expr]) -> Program:
    """One that only reads these inputs, which tells their columns and scales."""
    lines = " ".join(declaration(model, symbol, symbol.name) for symbol in inputs)
    needs = " && ".join(f"known({symbol.name})" for symbol in inputs)
    try:
        return Specification(f"RATE 1Hz; INPUT {lines} SPEC {needs};", "stx", Options(), "").program
    except InputError as error:
        raise InputError(f"among the inputs: {error.cause}", Location(model.file)) from None


def read_signals(
    model: Equations,
    inputs: Sequence[Expr],
    sources: Sequence[tuple[Any, str | None]],
    reading: ReadOptions | None,
) -> tuple[Logs, Fraction]:
    """The steps with each fault, or None, with an unknown step before each stretch. And a step."""
    program = program_of(model, inputs)
    wanted = [source.column for signal in program.inputs for source in signal.sources]
    period = model.period
    stretches: dict[str | None, list[Samples]] = {}
    for source, fault in sources:
        log = open_log(source, wanted, reading)
        binding = Binding(program, log, skip_missing=True)
        for signal in binding.missing:
            cause = f"{signal.name} is missing from {log.name}: {log.lacks(signal.column)}"
            raise model.inputs[sympy.Symbol(signal.name)].error(cause)
        requests = [request for request in binding.requests if not request.is_counted]
        period = period or _usual_period(log, requests)
        if not log.has_many_rates and len(intervals := opening_intervals(log, requests)):
            _check_no_slower(log, float(np.median(intervals)), float(period))
        values, names = _labelled_steps(program, binding, log, inputs, period, fault)
        edges = [0, *(np.flatnonzero(names[1:] != names[:-1]) + 1), len(names)]
        for first, end in pairwise(edges):
            gap = np.full((1, len(inputs)), np.nan)
            stretches.setdefault(names[first], []).extend([gap, values[first:end]])
    assert period
    joined = {name: np.concatenate(parts) for name, parts in stretches.items()}
    if any(len(rows) > MAX_STEPS for rows in joined.values()):
        warn(f"only the first {MAX_STEPS:,} steps are learned from")
    return {
        name: dict(zip(inputs, rows[:MAX_STEPS].T.copy(), strict=True))
        for name, rows in joined.items()
    }, period


def _labelled_steps(
    program: Program,
    binding: Binding,
    log: Log,
    inputs: Sequence[Expr],
    period: Fraction,
    fault: str | None,
) -> tuple[Samples, Samples]:
    """The inputs' values at each step, and its fault: the given one, or else that of its label."""
    requests = [request for request in binding.requests if not request.is_counted]
    read = [request.column for request in requests]
    labels = [at for at, name in enumerate(log.columns) if loose(name) in COLUMNS]
    label = [Request("", at, "string") for at in labels if at not in read and not fault][:1]
    pieces = list(read_matrix(log, [*requests, *label], period))
    if not pieces:
        raise NoEvidenceError("the log has no rows", Location(log.name))
    numbers = np.concatenate([piece.numbers for piece in pieces])
    columns = dict(zip((request.name for request in requests), numbers.T, strict=True))
    values = np.empty((len(numbers), len(inputs)))
    for signal in (signal for signal in program.inputs if signal.role == "level"):
        at = inputs.index(sympy.Symbol(signal.name))
        values[:, at] = signal.default
        if signal.name in columns:
            values[:, at] = converted(signal, binding.sources[signal.name], columns[signal.name])
    names = np.full(len(values), fault, object)
    if label:
        names[:] = [fault_named(cell) for piece in pieces for cell in piece.texts[""].tolist()]
    return values, names


def _check_no_slower(log: Log, seconds: float, step: float) -> None:
    """Refuse rows that are held over steps, as a derivative would take the stairs for a fault."""
    if seconds > step and not are_spaced_alike(seconds, step):
        cause = f"its rows are {seconds:.4g} s apart, and the equations' steps {step:.4g} s; "
        raise InputError(
            cause + "learn with a RATE that is no faster than the rows", Location(log.name)
        )


def _usual_period(log: Log, requests: Sequence[Request]) -> Fraction:
    """The round period of regular rows, and otherwise about their median interval."""
    if not len(intervals := opening_intervals(log, requests)):
        raise InputError("there is no clock, so the equations need a RATE", Location(log.name))
    usual, regular = np.median(intervals), row_period(log, requests, Fraction(1))
    return regular if regular and abs(regular / usual - 1) < 0.1 else Fraction(f"{usual:.2g}")


def moves_of(signals: Signals) -> Samples:
    """For each step, whether any signal changed in it."""
    return np.asarray(np.diff(list(signals.values())).any(axis=0))


def longest_standstill(moves: Samples) -> int:
    """The most steps from one change to the next."""
    return int(np.diff(np.flatnonzero(moves)).max(initial=1))


def moves_in_jumps(values: Samples) -> bool:
    """Whether, as with a command, nearly all of its change comes in lone steps."""
    changes = np.nan_to_num(np.diff(values)) ** 2
    return bool(np.minimum(changes[1:], changes[:-1]).sum() <= 0.05 * changes.sum())


def usual_gap(moves: Samples) -> int:
    """The most rows in a row that get lost, leaving aside a rare longer gap."""
    gaps = np.sort(np.diff(np.flatnonzero(moves)) - 1)[::-1]
    return int(max(gaps[len(moves) // RARE_STEPS :].max(initial=0), gaps.any()))


def _lowpass(values: Samples, steps: int, start: float = 0.0) -> Samples:
    kept = math.exp(-1 / steps)
    return np.asarray(lfilter([1 - kept], [1, -kept], values - start) + start)


def _before(values: Any) -> Any:
    return np.concatenate([[np.nan], values[:-1]]) if np.ndim(values) else values


class Sampled:
    """A residual over steps. A derivative is a difference, so the rest is taken between steps."""

    def __init__(
        self, residual: Residual, clock: Clock, is_command: Values, may_smooth: bool = True
    ) -> None:
        self.residual, self.clock, self._is_command = residual, clock, is_command
        self._is_rough = may_smooth and has_inner_derivative(residual.expression)
        self.order = order_of(residual.expression)
        self.expression = self._aligned(residual.expression, self.order)
        if residual.condition is not None:
            self.expression = call("if", residual.condition, self.expression, sympy.nan)
        # A filter cancels the noise of differences only if it sees both ends, so they fade in.
        self.fade = clock.smoothing * max(self.order, 3 * self._is_rough) or 1
        # Each derivative undoes one filter, and one more must be left to take the noise away.
        self.stages = max(2, self.order + 1)
        operators: dict[str, Any] = {
            "der": lambda x: (x - _before(x)) / float(clock.period),
            "between": lambda x, share: share * x + (1 - share) * _before(x),
            "smoothed": self._smoothed,
        }
        self._compute = compiled(self.expression, operators)

    def _aligned(self, expression: Expr, order: int) -> Expr:
        if expression not in self._is_command:
            inner = order - (called(expression) == "der")
            parts = [self._aligned(part, inner) for part in expression.args]
            return expression.func(*parts) if parts else expression
        signal = call("smoothed", expression) if self._is_rough else expression
        for level in range(order):
            is_timed = self._is_command[expression] and not level
            signal = call("between", signal, TIMING if is_timed else sympy.S.Half)
        return signal

    def _smoothed(self, values: Samples) -> Samples:
        smooth = values.copy()
        if (is_known := np.isfinite(values)).any():
            known = values[is_known]
            smooth[is_known] = _lowpass(known, self.clock.presmoothing, known[0])
        return smooth

    def weights(self, values: Values) -> Samples:
        """For each step, 0 where the residual does not hold, and up to 1 where it does."""
        is_valid = np.abs(self._compute(values)) < LARGEST
        steps = np.arange(len(is_valid))
        last_invalid = np.maximum.accumulate(np.where(is_valid, -1, steps))
        share = np.clip((steps - last_invalid - 1) / self.fade, 0, 1)
        return np.asarray(share**3 * (10 - 15 * share + 6 * share**2))  # a ramp with no corners

    def filtered(self, values: Values, weights: Samples) -> Samples:
        """Its running mean, which pauses where it does not hold, or with a derivative restarts."""
        return self.running_mean(self._compute(values), weights)

    def running_mean(self, raw: Samples, weights: Samples) -> Samples:
        """What its filters make of any values."""
        counts = weights > 0
        means = np.where(np.abs(raw) < LARGEST, raw * weights, 0.0)[counts]
        taken = np.cumsum(counts)
        before = np.maximum.accumulate(np.where(counts | (not self.order), 0, taken))[counts]
        decay = np.exp((before - taken[counts]) / self.clock.smoothing)
        for _ in range(self.stages):
            means = _lowpass(means, self.clock.smoothing)
            means -= decay * np.append(0.0, means)[before]  # what is left from before the pause
        return np.append(0.0, means)[taken]
