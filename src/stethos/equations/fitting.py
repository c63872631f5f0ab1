"""The parameters that make the residuals quiet on healthy steps.

Each residual is measured against the noise that the sensors put into it, as in total least squares.
So it gains nothing by shrinking a parameter that multiplies noise, or all of them at once.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.optimize import approx_fprime, least_squares

from stethos.equations.algebra import Expr, Values
from stethos.equations.signals import TIMING, Sampled, Signals
from stethos.learning.detector import tuning
from stethos.trace.trace import Samples

MAX_STRIDE = 20
MAX_EVALUATIONS = 40
PULL = 0.1
"""A parameter that nothing else decides stays near its guess, as if known to ten times its size."""
TIMING_PULL = 0.5  # as the commands' timing lies within a step, and may trade against a parameter
UNDETERMINED = 0.2
"""A parameter is not determined if its standard error is over this share of its size."""
RESTARTS = 3  # pairs of further fits from other starts
SCOUTED_STEPS = 2000  # with which each of them begins
RIVAL = 6.0
"""Another fit is as good as the best if its misfit is within so much of that."""


class Fit(NamedTuple):
    """Parameters from all healthy steps, and from all but each of some blocks of them."""

    parameters: dict[Expr, float]
    folds: list[dict[Expr, float]]
    undetermined: list[Expr]
    unexcited: list[Expr]  # of those, each that acts on nothing but noise


def rms(values: Samples) -> float:
    """The root of the mean square, which is never quite zero."""
    return float(np.sqrt(np.mean(values**2))) + 1e-150


def with_more_noise(signals: Signals, seed: int) -> Signals:
    """The signals with as much noise again as their second differences show."""
    draw = np.random.default_rng(seed)
    noisy = {}
    for symbol, values in signals.items():
        bends = np.abs(np.diff(values, 2))
        noise = max(0.6 * np.nanmedian(bends), tuning.ACCURACY * np.nanstd(values), 1e-12)
        noisy[symbol] = values + noise * draw.standard_normal(len(values))
    return noisy


class _Problem:
    """Least squares over each parameter's shift from its guess, in its own scale."""

    def __init__(
        self,
        residuals: Sequence[Sampled],
        guesses: Mapping[Expr, float],
        plain: Values,
        noisy: Values,
    ) -> None:
        self._residuals, self._plain, self._noisy = residuals, plain, noisy
        self._symbols = list(guesses)
        lengths = np.array([[residual.clock.smoothing] for residual in residuals])
        self._stride = min(int(lengths.min()), MAX_STRIDE)
        # Filtered values are independent about once in four time constants.
        self._overlap = np.sqrt(4 * lengths / self._stride)
        self._first = np.array(list(guesses.values()))
        self._scales = np.where(self._first == 0, 1, np.abs(self._first))
        self._pulls = np.where(self._first == 0, 1e-6, PULL)
        self._pulls[self._symbols.index(TIMING)] = TIMING_PULL
        self._weights = [residual.weights({**plain, **guesses}) for residual in residuals]
        self._uses = [[x.expression.has(symbol) for symbol in guesses] for x in residuals]
        # A step of a numerical derivative leaves most residuals as they were.
        self._filtered = lru_cache(maxsize=16 * len(residuals))(self._filtered_anew)

    def parameters(self, shift: Samples) -> dict[Expr, float]:
        return dict(zip(self._symbols, (self._first + shift * self._scales).tolist(), strict=True))

    def _filtered_anew(self, at: int, shift: tuple[float, ...], is_noisy: bool) -> Samples:
        values = {**(self._noisy if is_noisy else self._plain), **self.parameters(np.array(shift))}
        filtered = self._residuals[at].filtered(values, self._weights[at])
        return np.asarray(filtered[:: self._stride] * (self._weights[at][:: self._stride] > 0))

    def _rows(self, shift: Samples, is_noisy: bool = False) -> Samples:
        keys = (tuple((shift * uses).tolist()) for uses in self._uses)
        return np.array([self._filtered(at, key, is_noisy) for at, key in enumerate(keys)])

    def _noise(self, shift: Samples) -> Samples:
        return np.array([[rms(row)] for row in self._rows(shift, True) - self._rows(shift)])

    def spreads(self, shift: Samples) -> Samples:
        """How many times its noise each residual is. One that holds only roughly gets less say."""
        return np.array([[max(rms(row), 1)] for row in self._rows(shift) / self._noise(shift)])

    def objective(self, start: Samples, is_total: bool) -> Callable[..., Samples]:
        """The errors to minimise. Unless `is_total`, the noise stays as it is at the start."""
        spreads, noise = self.spreads(start), self._noise(start)

        def errors(shift: Samples, is_noisy: bool = False) -> Samples:
            units = self._overlap * spreads * (self._noise(shift) if is_total else noise)
            rows = self._rows(shift, is_noisy) / units
            return np.concatenate([rows.ravel(), self._pulls * shift])

        return errors

    def solved(self, rounds: Sequence[bool], shift: Samples) -> Samples:
        """The shift after rounds of ordinary or total least squares, which start from this one."""
        for is_total in rounds:
            errors = self.objective(shift, is_total)
            slopes = np.linalg.norm(_slopes(errors, shift), axis=0)
            reach = np.minimum((1 + np.linalg.norm(errors(shift))) / slopes, 0.1 / self._pulls)
            scaled = lambda step, at=shift, of=errors, by=reach: of(at + by * step)  # noqa: E731
            step = least_squares(scaled, 0 * shift, ftol=1e-3, max_nfev=MAX_EVALUATIONS).x
            shift = shift + reach * step
        return shift

    def scattered(self, shift: Samples) -> Iterator[Samples]:
        """Other places to start from, at which each parameter is a few times more or less."""
        factors = np.exp(np.random.default_rng(0).uniform(-1.5, 1.5, (RESTARTS, len(shift))))
        factors[:, self._symbols.index(TIMING)] = 1
        offset = self._first / self._scales
        for factor in factors:
            yield from ((offset + shift) * x - offset for x in (factor, 1 / factor))

    def differ(self, shift: Samples, other: Samples) -> Samples:
        """For each parameter, whether two fits give it quite different values."""
        sizes = np.abs(self._first / self._scales + [shift, other]).max(axis=0)
        return np.asarray(np.abs(shift - other) > 2 * UNDETERMINED * np.maximum(sizes, PULL))

    def misfit(self, shift: Samples) -> float:
        """About minus twice the logarithm of the likelihood, for one typical residual."""
        rows = self._rows(shift) / self._noise(shift)
        samples = np.count_nonzero(rows, axis=1) / self._overlap[:, 0] ** 2
        return float(np.mean(2 * samples * np.log([rms(row) for row in rows])))

    def sizes(self, shift: Samples) -> Samples:
        """Each parameter's size, or that of its guess if greater, in its own scale."""
        return np.asarray(np.maximum(np.abs(self._first / self._scales + shift), self._first != 0))


def _slopes(errors: Callable[[Samples], Samples], shift: Samples) -> Samples:
    return np.asarray(approx_fprime(shift, errors).reshape(-1, len(shift)))


def _best_fits(problem: _Problem, scout: _Problem, shift: Samples) -> list[Samples]:
    """The best fit, then others that are about as good, as when time constants change places."""
    fits = [shift]
    tried = [scout.solved([True], shift)]
    for start in problem.scattered(shift):
        rough = scout.solved([False, True], start)
        is_new = all(problem.differ(rough, known).any() for known in tried)
        if is_new and scout.misfit(rough) < scout.misfit(tried[0]) + 5 * RIVAL:
            tried.append(rough)
            fits.append(problem.solved([True], rough))
    # One that gains on a residual at the cost of another has only made the first one noisier.
    worst = np.maximum(1.25 * problem.spreads(shift), 2)
    fits = [x for x in fits if (problem.spreads(x) <= worst).all()]
    # At a near tie, the fit that began at the user's guesses is kept.
    fits.sort(key=lambda x: problem.misfit(x) - (x is shift) * RIVAL / 3)
    return [x for x in fits if problem.misfit(x) < problem.misfit(fits[0]) + RIVAL]


def fit(
    residuals: Sequence[Sampled], guesses: Mapping[Expr, float], signals: Signals, faults: Values
) -> Fit:
    """Fit the parameters, starting from their guesses. `faults` gives each fault as zero."""
    noisy = {**faults, **with_more_noise(signals, 0)}
    problem = _Problem(residuals, guesses, {**faults, **signals}, noisy)
    # Ordinary least squares finds its way from poor guesses, but may shrink everything to zero.
    start = np.zeros(len(guesses))
    shifts = [problem.solved(rounds, start) for rounds in ([False] * 3 + [True] * 2, [True] * 2)]
    shift = min(shifts, key=lambda shift: np.log(problem.spreads(shift)).sum())
    opening = {symbol: values[:SCOUTED_STEPS] for symbol, values in signals.items()}
    scout = _Problem(
        residuals, guesses, {**faults, **opening}, {**faults, **with_more_noise(opening, 0)}
    )
    shift, *rivals = _best_fits(problem, scout, shift)
    objective = problem.objective(shift, is_total=True)
    errors, slopes = objective(shift), _slopes(objective, shift)

    # One more Gauss-Newton step, without a block's rows, gives the parameters for that block.
    steps = (len(errors) - len(shift)) // len(residuals)
    blocks = np.tile(np.arange(steps) * tuning.FOLDS // steps, len(residuals))
    blocks = np.concatenate([blocks, np.full(len(shift), -1)])
    folds = []
    for block in range(tuning.FOLDS):
        others = blocks != block
        step = np.linalg.lstsq(slopes[others], errors[others])[0]
        folds.append(problem.parameters(shift - step))

    of_noise = _slopes(partial(objective, is_noisy=True), shift) - slopes
    is_loose = _deviations(slopes, of_noise) > UNDETERMINED * problem.sizes(shift)
    # Rows that jump about look like noise, but true noise would show in the errors too.
    true_share = min(1, rms(errors) / rms(objective(shift, is_noisy=True) - errors))
    signal, noise = (np.linalg.norm(x[blocks >= 0], axis=0) for x in (slopes, of_noise))
    is_idle = is_loose & (signal <= 2 * true_share * noise)
    for rival in rivals:
        is_loose |= problem.differ(rival, shift)
    loose, idle = (list(compress(guesses, marks)) for marks in (is_loose, is_idle))
    return Fit(problem.parameters(shift), folds, loose, idle)


def _deviations(slopes: Samples, of_noise: Samples) -> Samples:
    """Standard errors. Slopes that noise alone would give tell nothing, and are taken off."""
    norms = np.linalg.norm(slopes, axis=0)
    slopes, of_noise = slopes / norms, of_noise / norms
    sizes, directions = np.linalg.eigh(slopes.T @ slopes - 2 * of_noise.T @ of_noise)
    return np.asarray(np.sqrt(directions**2 @ (1 / np.maximum(sizes, 1e-12))) / norms)
