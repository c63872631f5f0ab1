"""A monitor on a live source: the sampler's steps go to the streaming engine as they come."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from stethos.monitor.binding import Binding, Block
from stethos.monitor.engine.batch import End
from stethos.monitor.engine.folding import Folding
from stethos.monitor.engine.moments import Frame, Moments, operand_value
from stethos.monitor.evidence import Tap, times_of
from stethos.monitor.evidence.measures import LiveMeasures
from stethos.monitor.evidence.series import Worst
from stethos.monitor.health import Health, health_of, likeliest
from stethos.monitor.intake import MAX_NAMED_LOSSES, Intake
from stethos.monitor.result import Blindness, Evidence, Totals, skip_unlogged
from stethos.monitor.stream import KEPT_VIOLATIONS, Stream, StreamOutcome, Verdict, require_bounded
from stethos.runtime.program import Program, node_of
from stethos.trace import Log
from stethos.trace.steps import Steps
from stethos.trace.steps.sampler import Sampler
from stethos.trace.time.calendar import Calendar
from stethos.trace.trace import Samples

BACKLOG_STEPS = 1000
"""Where more steps than this arrive at once, a requirement's equal verdicts are reported as one."""

_CHUNK_STEPS = 1 << 14
_REMEMBERED_STEPS = 10_000  # at most, for the time and values behind a verdict that looks ahead


class HealthChange(NamedTuple):
    """A health node has another most likely state from this step on."""

    node: str
    step: int
    health: Health


class Silence(str):
    """A warning that the source has fallen silent, or is back."""

    is_silent: bool
    step: int
    """The first that is still to be judged."""


News = Verdict | HealthChange | str
"""What a live run reports as it goes. A string is a warning."""


class Judged(NamedTuple):
    """Steps that have been taken, with some nodes' values at each of their moments."""

    steps: Steps
    seconds: Samples  # of each step: the log's own, or else its number
    values: dict[int, Samples]

    def moments(self, first: int, last: int) -> slice:
        """The moments of those of the steps `first` to `last` that are here."""
        low = max(first - self.steps.first, 0)
        high = max(last + 1 - self.steps.first, 0)
        if self.steps.moments is None:
            return slice(low, high)
        return slice(*np.searchsorted(self.steps.moments, [low, high]).tolist())


def excess(reading: Worst) -> float:
    """How far a value is past its limit, as a share of the limit. Within it, that is negative."""
    over = (reading.value - reading.limit) / (abs(reading.limit) or 1)
    return over if reading.relation[0] == "<" else -over


class Live:
    """One live run. Iterate it for the `News` until the source ends, and then read `totals`.

    A source that has been quiet for `silence` seconds is named.
    """

    totals: Totals[StreamOutcome]

    def __init__(
        self,
        program: Program,
        blocks: Mapping[str, Block],
        log: Log,
        end: End,
        silence: float,
    ) -> None:
        require_bounded(program)
        self.log = log
        self.health: dict[str, Health] = {}
        """Each watched node at the latest step."""
        self.has_ended = False
        self.is_ready = False
        """Whether its checks are ready ones, so that a message which never comes is no fault."""
        self.has_more = False
        """Whether another verdict follows the latest at once, so that output can wait."""
        self._program = program
        self._recent: deque[Judged] = deque()
        self._measures_of = {checked.name: checked.measures for checked in program.requirements}
        self._remembered_steps = min(program.reach + 1, _REMEMBERED_STEPS)
        self._blocks = blocks
        self._moments = Moments(program)
        self._folding = Folding(program)
        self._measures = LiveMeasures(program)
        self.stream = Stream(self._folding.program, {}, end, KEPT_VIOLATIONS)
        self._blindness = Blindness()
        self._is_open_ended = end == "open"
        self._watched = [node for network in program.networks for node in network.watched]
        self._silence = silence
        self._opened = time.monotonic()
        self.is_silent = False
        self.levels = {checked.name: checked.level for checked in program.requirements}
        self.backlog_steps = BACKLOG_STEPS
        self.calendar = Calendar(log)
        self.texts: dict[str, float] = {}
        """The number that stands for each string."""
        self.overdue: Callable[[], set[str]] = set
        self._notices = 0  # how many of the log's have been passed on
        self._losses = 0
        self.taps: list[Tap] = []
        self.outlets: list[Callable[[Live, Verdict | HealthChange | Silence], None]] = []
        self.has_times = program.period is not None

    def __iter__(self) -> Iterator[News]:
        for news in self.ticks():
            if isinstance(news, Verdict | HealthChange | Silence):
                for send in self.outlets:
                    send(self, news)
            if not isinstance(news, Judged | None):
                yield news

    def ticks(self) -> Iterator[News | Judged | None]:
        """The news, with each `Judged` after its verdicts, and None before each wait for more."""
        for _ in self.log.wait_for_columns():
            yield from self._silence_news()
            yield None
        binding = Binding(self._program, self.log)
        binding.is_ready = self.is_ready
        intake = Intake(self._program, self.log, binding, self._blocks, _CHUNK_STEPS)
        sampler = intake.sampler
        self.overdue = sampler.overdue
        self.texts = intake.vocabulary.codes
        for piece in sampler.pieces():
            yield from self._silence_news()
            yield from self._new_warnings()
            yield from self._judge(intake, sampler.push(piece))
            yield from self._judge(intake, self._passing_time(sampler, self._silence))
            yield None
        yield from self._judge(intake, self._passing_time(sampler, 0))
        yield from self._judge(intake, sampler.close())
        self.has_ended = True
        outcomes = self.stream.outcomes()
        for outcome in outcomes:
            # A violation has been announced already, and stands.
            if (lacks := binding.lacks(outcome.requirement)) and not outcome.counts.false:
                outcome.skip(lacks, sampler.steps)
        yield from self.stream.final_verdicts
        if self.log.has_open_columns:
            for column in dict.fromkeys(signal.column for signal in binding.never_came()):
                self.log.warnings.append(f"no sample of {column!r} ever came")
        runs = self.stream.unknown_runs
        evidence = Evidence(
            self._program,
            sampler.steps,
            self._is_open_ended,
            runs,
            self._blindness,
            intake.late,
        )
        coverage = intake.finish()
        self.totals = Totals(sampler.steps, outcomes, intake.warnings, coverage, evidence.covers)
        skip_unlogged(self.totals.values(), self._program, binding.sources)
        self.totals.measures, self.totals.missed_steps = self._measures.measured()
        yield from self._new_warnings()
        yield from intake.doubts

    def _passing_time(self, sampler: Sampler, grace: float) -> Iterable[Steps]:
        """The steps that the wall clock has ended.

        A source that stamps its rows has its own clock. Once the source is silent, that clock is
        taken to run on, `grace` seconds behind for a row that is still on its way.
        """
        if self.log.now is not None:
            return sampler.advance(self.log.now)
        if not self.is_silent or self.log.heard_at is None:
            return ()
        return sampler.run_on(time.monotonic() - self.log.heard_at - grace)

    @property
    def warnings(self) -> list[str]:
        """Those of a run that has ended."""
        return self.totals.warnings

    @property
    def exit_status(self) -> int:
        """That of a run that has ended."""
        return self.totals.exit_status

    def to_json(self) -> dict[str, Any]:
        """The summary of a run that has ended."""
        summary = self.totals.to_json() | {"malformed": self.log.malformed}
        if self.health:
            summary["health"] = {name: health._asdict() for name, health in self.health.items()}
        return summary

    def readings(self, name: str, first: int, last: int | None = None) -> list[Worst]:
        """What a requirement compares with its limits, each at its worst in these recent steps."""
        last = first if last is None else last
        worst: dict[int, Worst] = {}
        for judged in self._since(first):
            moments = judged.moments(first, last)
            for number, measure in enumerate(self._measures_of[name]):
                values = judged.values[measure.value][moments]
                limits = judged.values[measure.limit][moments]
                if not len(values):
                    break
                at = _furthest(values, limits, measure.relation)
                value, limit = float(values[at]), float(limits[at])
                place = moments.start + at
                step = place if judged.steps.moments is None else int(judged.steps.moments[place])
                reading = Worst(
                    measure.text, value, measure.relation, limit, judged.steps.first + step
                )
                if math.isnan(value) or math.isnan(limit):
                    continue
                if number not in worst or excess(reading) > excess(worst[number]):
                    worst[number] = reading
        return list(worst.values())

    def seconds(self, step: int) -> float:
        """A step's time in the log's seconds. Without a RATE, it is exact only for recent steps."""
        if self._program.period:
            return round(self.stream.start + step * float(self._program.period), 6)
        *_, judged = self._since(step)
        return float(judged.seconds[max(step - judged.steps.first, 0)])

    def sample(self, name: str, step: int) -> float:
        """An input's last value in a recent step."""
        *_, judged = self._since(step)
        step = max(step, judged.steps.first)
        return float(judged.steps.signals[name][judged.moments(step, step)][-1])

    def utc(self, step: int) -> float:
        """The same as Unix time."""
        return float(self.calendar.utc(self.seconds(step)))

    def _since(self, step: int) -> Iterator[Judged]:
        """What is remembered from this step on, the latest first."""
        for judged in reversed(self._recent):
            yield judged
            if judged.steps.first <= step:
                return

    def _remember(self, judged: Judged) -> None:
        self._recent.append(judged)
        oldest = judged.steps.first - self._remembered_steps
        while self._recent[0].steps.first + self._recent[0].steps.length < oldest:
            self._recent.popleft()

    def _silence_news(self) -> Iterator[News]:
        was_silent = self.is_silent
        self.is_silent = time.monotonic() - (self.log.heard_at or self._opened) > self._silence
        if self.is_silent == was_silent:
            return
        state = f"has been silent for {self._silence:g} s" if self.is_silent else "is back"
        news = Silence(f"the source {state}")
        news.is_silent = self.is_silent
        news.step = self.stream.steps
        yield news

    def _new_warnings(self) -> Iterator[str]:
        """The log's notices, and its first few losses, since the last time."""
        notices = self.log.warnings[self._notices :]
        losses = self.log.losses[self._losses : MAX_NAMED_LOSSES]
        self._notices += len(notices)
        self._losses += len(losses)
        yield from notices
        yield from (f"{self.log.name}: left out {loss}" for loss in losses)

    def _judge(self, intake: Intake, chunks: Iterable[Steps]) -> Iterator[News | Judged]:
        posteriors = {node for watched in self._watched for node in watched.nodes}
        measures = [
            measure for checked in self._program.requirements for measure in checked.measures
        ]
        compared = {node for measure in measures for node in (measure.value, measure.limit)}
        for tap in self.taps:
            compared |= {node_of(self._program.outputs[tap.requirement]), *tap.nodes}
        for steps in map(intake.complete, chunks):
            self.stream.start = intake.sampler.start
            self._measures.feed(steps)
            self._blindness.take(steps, intake.sampler.staleness.first_known)
            frame = Frame(steps)
            values = self._moments.feed(steps, self._folding.nodes | posteriors | compared)
            self._feed_taps(steps, values, frame, intake.sampler.start)
            seconds = times_of(steps, intake.sampler.start, self._program.period)
            self.calendar.follow(seconds, bool(self._program.period) or steps.times is not None)
            judged = Judged(steps, seconds, values)
            self._remember(judged)
            positions = range(len(self._folding.program.inputs))
            columns = [self._folding.input(values, frame, position) for position in positions]
            inputs = np.array(columns).reshape(len(columns), steps.length)
            tables = [
                np.array([values[node][frame.ends] for node in watched.nodes])
                for watched in self._watched
            ]
            first = 0
            for end in _report_points(steps.length, tables, self.backlog_steps):
                verdicts = list(self.stream.take_rows(inputs.T[first:end]))
                for place, verdict in enumerate(verdicts, 1):
                    self.has_more = place < len(verdicts)
                    yield verdict
                yield from self._health_changes(tables, end - 1, steps.first)
                first = end
            yield judged

    def _feed_taps(
        self, steps: Steps, values: dict[int, Samples], frame: Frame, start: float
    ) -> None:
        self.has_times |= steps.times is not None
        for requirement, _, take in self.taps:
            at_moments = operand_value(values, self._program.outputs[requirement])
            times = times_of(steps, start, self._program.period)
            take(times, frame.least(at_moments), values, steps.moments)

    def _health_changes(self, tables: list[Samples], step: int, offset: int) -> Iterator[News]:
        for watched, table in zip(self._watched, tables, strict=True):
            health = health_of(watched.states, table[:, step].tolist())
            before = self.health.get(watched.name)
            self.health[watched.name] = health
            if before is None or before.state != health.state:
                yield HealthChange(watched.name, offset + step, health)


def _furthest(values: Samples, limits: Samples, relation: str) -> int:
    """The place of the value that is furthest past its limit, or else nearest to it."""
    if len(values) == 1:
        return 0
    with np.errstate(invalid="ignore"):
        over = values - limits if relation[0] == "<" else limits - values
    return int(np.fmax(over, -np.inf).argmax())


def _report_points(steps: int, posteriors: list[Samples], backlog: int) -> Iterable[int]:
    """The steps before which to report: each, or in a backlog only where health may change."""
    if steps <= backlog:
        return range(1, steps + 1)
    points = {steps}
    for table in posteriors:
        changes = np.flatnonzero(np.diff(likeliest(table), prepend=-1))
        points.update((changes + 1).tolist())
    return sorted(points)
