"""How well a set of causes explains a run."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stethos.plant import tuning
from stethos.plant.description import Sensor
from stethos.plant.history import RunHistory, SensorStream, Setting
from stethos.plant.library import Array
from stethos.plant.residual.expectation import Expectation
from stethos.plant.steady import Break, Cause, Misreading, Shift

MODEL_ERROR = 0.06
"""The model's error, as a share of a fault's effect."""
ZERO_ERROR = 0.005
"""The model's error where a fault takes a reading to zero, as a share of that effect."""
MECHANICAL_ERROR = 0.25
"""The model's error for a speed or a flow, whose relation to current is known less well."""
FREE_SIZE_COST = 0.7
"""The cost of a size that is free for one second. Fitting noise gains 0.5."""
KNOT_SECONDS = 40
"""The least time between the bends of a healthy drift."""
MOST_KNOTS = 12
"""The most bends in a healthy drift."""
DRIFT_OFFSET_SECONDS = 10.0
"""The deviation of a healthy drift's level, in seconds of its described rate."""
DRIFT_SLOPE = 1.5
"""The deviation of a healthy drift's slope, as a multiple of its described rate."""
DRIFT_BEND = 0.7
"""The deviation of each bend, as a multiple of the described rate."""
MOST_DRIFT = 3.5
"""The deviations at which a healthy drift is cut off, so that a fault cannot pass for one."""
STUCK_EVIDENCE = 18.0
"""The evidence from a run of equal readings at which a sensor counts as stuck."""
MOST_CHANGES_TRUSTED = 20
"""The changes that a sensor's past counts as at most: its rate of change is not steady."""
QUIETEST_NOISE = 0.9
"""The least share of its described noise that a healthy sensor may have."""
AT_REST_DEVIATIONS = 3
"""The deviations from zero within which a sensor without power may rest."""

# The evidence that a sensor has become noisy, from how often its readings are spikes.
#
# Spikes are left out of each second's mean, so residuals alone would miss the noisiest sensors.
# No step or drift makes a spike. The numbers were chosen on simulated runs of ADAPT-Lite.

HEALTHY_SHARE = 0.02
"""The least share of spikes that a healthy sensor is allowed."""
HEALTHY_MARGIN = 2
"""How many times its described share, or that of the healthy start, it is allowed too."""
NOISY_ODDS = 10
"""How many times greater the odds of a spike are in a noisy sensor."""
NOISY_EVIDENCE = 25.0
"""The evidence, in nats, at which a sensor counts as noisy. It takes at least eleven spikes."""


class Unrest(NamedTuple):
    """A stretch of a run with too many spikes."""

    evidence: float
    onset: int  # the second


def unrest(sensor: Sensor, stream: SensorStream, healthy: int) -> Unrest | None:
    """The stretch after the healthy start that Page's test finds noisy, if there is one."""
    if sensor.is_position or len(stream.spikes) * math.log(NOISY_ODDS) < NOISY_EVIDENCE:
        return None
    seconds, positions = np.array(stream.spikes).T
    is_early = seconds < healthy
    early_share = is_early.sum() / (positions[is_early].max(initial=0) + 1)
    allowed = min(1, max(HEALTHY_SHARE, HEALTHY_MARGIN * max(sensor.spikes, early_share)))
    cost_a_reading = math.log(1 + allowed * (NOISY_ODDS - 1))
    sums = math.log(NOISY_ODDS) * np.arange(len(seconds)) - cost_a_reading * positions
    least = np.minimum.accumulate(np.where(is_early, np.inf, sums))
    last = int(np.argmax(sums - least))
    evidence = float(sums[last] - least[last]) + math.log(NOISY_ODDS)
    if evidence < NOISY_EVIDENCE:
        return None
    return Unrest(evidence, int(seconds[np.argmax(sums == least[last])]))


# The evidence that a sensor is stuck, from readings that repeat.
#
# A coarse sensor repeats itself when it is healthy. So a run of equal readings counts only as far
# as it surprises both the sensor's own past and its described noise.


def repetition_surprise(
    sensor: Sensor, stream: SensorStream, expected: float, doubt: float
) -> float:
    """The evidence, in nats, that a run of equal readings means a stuck sensor."""
    if sensor.is_position or not stream.repeats:
        return 0.0
    if max(abs(expected), abs(stream.last)) < stream.leap + AT_REST_DEVIATIONS * doubt:
        return 0.0  # without power, a sensor may rest at zero
    return min(surprise_by_past(stream), _by_model(sensor, stream, expected, doubt))


def surprise_by_past(stream: SensorStream) -> float:
    """That evidence by the sensor's own past alone, from the beta-geometric distribution."""
    share = min(1.0, MOST_CHANGES_TRUSTED / max(stream.changes, 1))
    changed = 1 + share * stream.changes
    stayed = 1 + share * (stream.count - stream.repeats - stream.changes)

    def log_rising(start: float) -> float:
        return math.lgamma(start + stream.repeats) - math.lgamma(start)

    return log_rising(changed + stayed) - log_rising(stayed)


def _by_model(sensor: Sensor, stream: SensorStream, expected: float, doubt: float) -> float:
    distance = max(abs(stream.last - expected) - doubt, 0)
    scale = QUIETEST_NOISE * sensor.noise * math.sqrt(2)
    near, far = ((distance + side * sensor.step / 2) / scale for side in (-1, 1))
    chance = (math.erfc(near) - math.erfc(far)) / 2
    return -stream.repeats * math.log(max(chance, 1e-9))


LINEAR_DRIFT = 0.02
"""The share of its parameter up to which a healthy drift's effect is taken to be linear."""
CLEARING_COST = 100.0
"""The cost, in nats, of supposing that a break has cleared, as when a relay drops out briefly."""


class Suspect(NamedTuple):
    """A cause, and when it began."""

    cause: Cause
    onset: int  # the second
    end: int | None = None  # the second at which a break cleared

    def is_present(self, second: int) -> bool:
        """Whether it had begun by then, and had not cleared."""
        return self.onset <= second and (self.end is None or second < self.end)


class Spans(NamedTuple):
    """The stretches of a run in which nothing switches."""

    starts: list[int]
    commanded: list[Setting]
    actual: list[Setting]


def spans_of(history: RunHistory, suspects: Sequence[Suspect]) -> Spans:
    """A run's stretches, which each command and each suspected break divide."""
    breaks = [(suspect, suspect.cause) for suspect in suspects if isinstance(suspect.cause, Break)]
    starts = {start for start, _ in history.settings}
    starts.update(suspect.onset for suspect, _ in breaks)
    starts.update(suspect.end for suspect, _ in breaks if suspect.end is not None)
    spans = Spans(sorted(starts), [], [])
    for start in spans.starts:
        commanded = next(setting for since, setting in reversed(history.settings) if since <= start)
        broken = {cause.row: cause.value for suspect, cause in breaks if suspect.is_present(start)}
        spans.commanded.append(commanded)
        spans.actual.append(tuple(sorted((dict(commanded) | broken).items())))
    return spans


class Fit:
    """Suspects fitted to a run. `cost` is a negative log-likelihood, and a row is a second."""

    def __init__(
        self, history: RunHistory, expectation: Expectation, suspects: Sequence[Suspect]
    ) -> None:
        self.history = history
        self.expectation = expectation
        self.suspects = tuple(suspects)
        self.spans = spans = spans_of(history, suspects)
        length = len(history.means)
        self._span_of = span_of = np.repeat(
            range(len(spans.starts)), np.diff([*spans.starts, length])
        )
        self.responses = expectation.responses(spans.actual)
        steady = np.array([response.readings for response in self.responses])
        healthy = np.array(
            [response.readings for response in expectation.responses(spans.commanded)]
        )
        effect = np.abs(steady - healthy)
        error = MODEL_ERROR * np.minimum(effect, np.abs(steady)) + ZERO_ERROR * effect
        doubts = np.array(expectation.doubts(spans.commanded)) + error**2
        self.variances = history.variances + doubts[span_of]
        self.variances += expectation.transients(spans.starts, steady, length) ** 2
        for cause, onset, end in suspects:
            if end is not None:
                # What had lost its power starts again, some of it late.
                settling = math.ceil(history.settling[cause.component])
                change = steady[span_of[end]] - steady[span_of[end - 1]]
                self.variances[max(onset, end - settling) : end + settling] += change**2
        self._misfit = history.means - steady[span_of]
        self._drifts = np.array([response.drifts for response in self.responses])[span_of]
        self._shifted = [suspect for suspect in suspects if isinstance(suspect.cause, Shift)]
        self._free = np.zeros((length, len(self._shifted), len(steady[0])))
        for i, (cause, onset, _) in enumerate(self._shifted):
            self._free[onset:, i] = self.slopes(cause)[onset:]
        self._loads = np.array([response.loads for response in self.responses])[span_of]
        self._solve()
        shares = expectation.drift_shares(self._drifted)
        if np.abs(shares).max(initial=0) > LINEAR_DRIFT:
            # Over hours a battery sags so far that the term of second order shows.
            bend = np.abs(shares * self._drifted)[:, None] @ np.abs(self._drifts)
            self.variances += bend[:, 0] ** 2
            self._solve()
        if self._shifted:
            errors = np.where(expectation.is_slow, MECHANICAL_ERROR, MODEL_ERROR)
            for i, (_, onset, _) in enumerate(self._shifted):
                share = errors + expectation.fading(length - onset)
                self.variances[onset:] += (share * self._effects[onset:, i]) ** 2
            self._solve()
        streams = zip(expectation.network.sensors, history.streams.values(), strict=True)
        self.noisy: dict[int, Unrest] = {
            i: seen
            for i, (sensor, stream) in enumerate(streams)
            if (seen := unrest(sensor, stream, expectation.healthy))
        }
        self.surprises = self._surprises(np.sqrt(doubts[-1]))
        self.cost = float((self.weights * self.residuals**2).sum()) / 2 + self._healthy_cost
        self.cost += tuning.TEMPERING * self.surprises.sum() + sum(
            map(self._freedom_cost, suspects)
        )

    def slopes(self, cause: Cause) -> Array:
        """For each second, how a unit of a shift moves the readings."""
        position = [shift is cause for shift in self.expectation.causes.shifts].index(True)
        return np.take(
            [response.shifts[position] for response in self.responses], self._span_of, axis=0
        )

    def _solve(self) -> None:
        """Least squares for smooth healthy drifts, with each shift's size free at each second.

        So is each load's variation, within its deviation. It moves several sensors together, so
        that one which departs from the others still shows.
        """
        self.weights = 1 / self.variances
        for cause, onset, _ in self.suspects:
            if isinstance(cause, Misreading):
                self.weights[onset:, cause.sensor] = 0
        count = self._drifts.shape[1]
        columns = np.concatenate([self._drifts, self._misfit[:, None]], axis=1)
        shifts = len(self._shifted)
        free = np.concatenate([self._free, self._loads], axis=1)
        priors = np.repeat([tuning.SIZE_PRECISION, 1], [shifts, self._loads.shape[1]])
        weighted = free * self.weights[:, None]
        sizes = np.linalg.solve(weighted @ free.mT + np.diag(priors), weighted @ columns.mT)
        columns = columns - sizes.mT @ free
        gram = (columns[:, :count] * self.weights[:, None]) @ columns.mT
        gram += sizes[:, shifts:, :count].mT @ sizes[:, shifts:]
        drifted, drift_cost = _smooth_drifts(gram / tuning.TEMPERING, self.expectation.centre)
        self._drifted = drifted
        mixture = np.concatenate([-drifted, np.ones((len(drifted), 1))], axis=1)
        self.residuals = (mixture[:, None] @ columns)[:, 0]
        fitted, varied = np.split(sizes @ mixture[..., None], [shifts], axis=1)
        self._effects = fitted * self._free
        self.varied = (varied.mT @ self._loads)[:, 0]
        """How much of each reading is put down to loads that vary."""
        self._healthy_cost = drift_cost + float((varied**2).sum()) / 2

    def _surprises(self, doubts: Array) -> Array:
        """For each sensor that is believed, the evidence of its being stuck or noisy, if strong."""
        history = self.history
        sensors = self.expectation.network.sensors
        expected = history.means[-1] - self.residuals[-1]
        surprises = np.zeros(len(sensors))
        for i, stream in enumerate(history.streams.values()):
            if stream.repeats > tuning.HARMLESS_REPEATS:
                surprises[i] = repetition_surprise(sensors[i], stream, expected[i], doubts[i])
        for i, noise in self.noisy.items():
            surprises[i] += noise.evidence
        surprises[[c.sensor for c, *_ in self.suspects if isinstance(c, Misreading)]] = 0
        return np.where(surprises > STUCK_EVIDENCE, surprises, 0)

    def _freedom_cost(self, suspect: Suspect) -> float:
        cause, onset, cleared = suspect
        if cleared is not None:
            return CLEARING_COST
        end = len(self.residuals)
        if isinstance(cause, Break) or (isinstance(cause, Misreading) and not cause.modes):
            return 0.0
        if isinstance(cause, Misreading):
            end = min(end, self.history.streams[cause.component].repeating_since)
        # A shift also widens the variances of the several sensors that it moves.
        return FREE_SIZE_COST * max(end - onset, 0) * (2 if isinstance(cause, Shift) else 1)

    def sizes(self, suspect: Suspect) -> tuple[Array, Array]:
        """A suspect's size at each second, before its onset too, and the precision of that."""
        cause = suspect.cause
        if isinstance(cause, Misreading):
            return self.residuals[:, cause.sensor], 1 / self.variances[:, cause.sensor]
        slopes = self.slopes(cause)
        unexplained = self.residuals + self.varied + self._effects[:, self._shifted.index(suspect)]
        precision = (self.weights * slopes**2).sum(axis=1)
        return (self.weights * slopes * unexplained).sum(axis=1) / (precision + 1e-9), precision


def sums_from_each(values: Array) -> Array:
    """For each second, the sum of the values from it to the end."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def _smooth_drifts(gram: Array, centre: float) -> tuple[Array, float]:
    """Each drift as a line that bends a little at each knot, and the cost of that.

    `gram` has, for each second, the drifts' products with each other and last with the misfit.
    """
    length, count, _ = gram.shape
    seconds = np.arange(length)[:, None]
    spacing = max(KNOT_SECONDS, length / MOST_KNOTS)
    bends = np.maximum(seconds - np.arange(spacing, length, spacing), 0)
    level = np.full((length, 1), DRIFT_OFFSET_SECONDS)
    basis = np.hstack([level, DRIFT_SLOPE * (seconds - centre), DRIFT_BEND * bends])
    size = basis.shape[1]
    products = (basis[:, :, None] * basis[:, None]).reshape(length, -1)
    normal = (gram[:, :, :count].reshape(length, -1).T @ products).reshape(count, count, size, size)
    normal = normal.transpose(0, 2, 1, 3).reshape(count * size, count * size)
    amounts = np.linalg.solve(normal + np.eye(len(normal)), (gram[:, :, count].T @ basis).ravel())
    amounts = amounts.clip(-MOST_DRIFT, MOST_DRIFT)
    return basis @ amounts.reshape(count, size).T, tuning.TEMPERING * float(amounts @ amounts) / 2
