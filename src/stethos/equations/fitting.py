"""The parameters that make the residuals quiet on healthy steps.

Each residual is measured against the noise that the sensors put into it, as in total least squares.
So it gains nothing by shrinking a parameter that multiplies noise, or all of them at once.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import approx_fprime, least_squares

from stethos.equations.algebra import Expr, Values
from stethos.equations.signals import Sampled, Signals
from stethos.learning.detector import tuning
from stethos.trace.trace import Samples

ROUNDS = 3
MAX_EVALUATIONS = 40
PULL = 0.1
"""A parameter that nothing else decides stays near its guess, as if known to ten times its size."""
UNDETERMINED = 0.2
"""A parameter is not determined if its standard error is over this share of its size."""


class Fit(NamedTuple):
    """Parameters from all healthy steps, and from all but each of some blocks of them."""

    parameters: dict[Expr, float]
    folds: list[dict[Expr, float]]
    undetermined: list[Expr]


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


class _Errors:
    """The residuals in units of their noise, at every so many steps, for scaled parameters."""

    def __init__(
        self,
        residuals: Sequence[Sampled],
        values: Values,
        start: Values,
        signals: Signals,
        at: slice,
    ) -> None:
        self._values = {**values, **signals}
        self._noisy = {**values, **with_more_noise(signals, 0)}
        self._residuals, self._at, self._symbols = residuals, at, list(start)
        self._weights = [residual.weights({**self._values, **start}) for residual in residuals]
        self._uses = [[x.expression.has(symbol) for symbol in start] for x in residuals]
        # A step of a numerical derivative leaves most residuals as they were.
        self._one = lru_cache(maxsize=8 * len(residuals))(self._one_anew)

    def _one_anew(self, at: int, numbers: tuple[float, ...]) -> Samples:
        parameters = dict(zip(self._symbols, numbers, strict=True))
        residual, weights = self._residuals[at], self._weights[at]
        plain = residual.filtered(self._values | parameters, weights)
        noisy = residual.filtered(self._noisy | parameters, weights)
        return np.stack([plain[self._at], noisy[self._at]]) / rms(noisy - plain)

    def __call__(self, numbers: Samples, is_noisy: bool = False) -> Samples:
        """A row for each residual."""
        keys = (tuple((numbers * uses).tolist()) for uses in self._uses)
        return np.array([self._one(at, key)[int(is_noisy)] for at, key in enumerate(keys)])


def fit(
    residuals: Sequence[Sampled],
    guesses: Mapping[Expr, float],
    signals: Signals,
    faults: Values,
    smoothing: int,
) -> Fit:
    """Fit the parameters, starting from their guesses. `faults` gives each fault as zero."""
    if not guesses:
        return Fit({}, [{}] * tuning.FOLDS, [])
    first = np.array(list(guesses.values()))
    scales = np.where(first == 0, 1, np.abs(first))
    pulls = np.where(first == 0, 1e-6, PULL)
    shift = np.zeros(len(first))

    def parameters(shift: Samples) -> dict[Expr, float]:
        return dict(zip(guesses, (first + shift * scales).tolist(), strict=True))

    def misfit(spreads: Samples, shift: Samples, is_noisy: bool = False) -> Samples:
        weighed = errors(first + shift * scales, is_noisy) / spreads[:, None]
        return np.concatenate([weighed.ravel(), pulls * shift])

    for _ in range(ROUNDS):
        # Equations that hold only roughly get less say, in each round by their latest error.
        errors = _Errors(residuals, faults, parameters(shift), signals, slice(0, None, smoothing))
        spreads = np.array([max(rms(row), 1) for row in errors(first + shift * scales)])
        objective = partial(misfit, spreads)
        result = least_squares(objective, shift, x_scale="jac", ftol=1e-4, max_nfev=MAX_EVALUATIONS)
        shift = result.x

    # One more Gauss-Newton step, without a block's rows, gives the parameters for that block.
    steps = (len(result.fun) - len(first)) // len(residuals)
    blocks = np.tile(np.arange(steps) * tuning.FOLDS // steps, len(residuals))
    blocks = np.concatenate([blocks, np.full(len(first), -1)])
    folds = []
    for block in range(tuning.FOLDS):
        others = blocks != block
        pull = np.where(blocks < 0, 0, result.fun)[others]
        folds.append(parameters(shift - np.linalg.lstsq(result.jac[others], pull)[0]))

    noisy = approx_fprime(shift, partial(objective, is_noisy=True)).reshape(result.jac.shape)
    deviations = _deviations(result.jac, noisy - result.jac)
    is_loose = deviations > UNDETERMINED * np.maximum(1, np.abs(first / scales + shift))
    return Fit(parameters(shift), folds, [x for x, y in zip(guesses, is_loose, strict=True) if y])


def _deviations(slopes: Samples, of_noise: Samples) -> Samples:
    """Standard errors. Slopes that noise alone would give tell nothing, and are taken off."""
    norms = np.linalg.norm(slopes, axis=0)
    slopes, of_noise = slopes / norms, of_noise / norms
    sizes, directions = np.linalg.eigh(slopes.T @ slopes - 2 * of_noise.T @ of_noise)
    # About four filtered values in a row are one independent one.
    return np.asarray(np.sqrt(4 * directions**2 @ (1 / np.maximum(sizes, 1e-12))) / norms)
