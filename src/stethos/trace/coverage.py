"""What a run saw of a log, and what it did not."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from stethos._base.document import listed
from stethos._base.names import loose
from stethos.runtime import _core
from stethos.trace.trace import Samples, Trace

# Finds where a signal that comes regularly does not come. core/timing.c has the rule.

LEAST_SILENT_STEPS = 2
LEAST_SILENT_SECONDS = 1.0
"""For flight logs and links, whose loggers and radios stall for less than this all the time."""

MAX_LISTED = 100

_REMEMBERED_SAMPLES = 40  # more than the core's watch keeps
_NONE_UNUSUAL = np.empty(0, np.bool_)


class Patience(NamedTuple):
    """A silence lasts longer than `least`. `step` is a step's length, in the same unit."""

    least: float
    step: float


class Silences(NamedTuple):
    """The stretches in which a signal had no sample."""

    spans: tuple[tuple[float, float], ...]  # the longest, in order of time
    number: int
    total: float
    lasts_to_the_end: bool

    def coincide_with(self, other: "Silences") -> bool:
        """Whether both are the same pauses of the logger, seen by signals of different rates."""
        if (self.number, self.lasts_to_the_end) != (other.number, other.lasts_to_the_end):
            return False
        return all(
            min(last, other_last) - max(first, other_first) > 0.8 * (last - first)
            for (first, last), (other_first, other_last) in zip(
                self.spans, other.spans, strict=True
            )
        )


class SilenceWatch:
    """Follows one signal's samples in bounded memory. Their times count from the log's start."""

    def __init__(self) -> None:
        self.latest: float | None = None
        """The time of the latest sample."""
        self._state = bytearray(_core.WATCH_BYTES)
        self._is_cut_off = False
        self._spans = np.empty((0, 2))
        self._number = 0
        self._total = 0.0

    def cut_off(self) -> None:
        """Make the latest sample stale at once, as a restart does."""
        self._is_cut_off = True

    def take(
        self, times: Samples, now: float, patience: Patience, are_unusual: Samples = _NONE_UNUSUAL
    ) -> Samples:
        """When the latest sample went stale, and then each of these. Infinity stands for never.

        The intervals before the samples that `are_unusual` do not count towards the usual one.
        """
        times = np.ascontiguousarray(times, np.float64)
        expiries = self._expiries(times, now, patience, are_unusual)
        if not len(times):
            return expiries
        ended = np.flatnonzero(expiries[:-1] < math.inf)
        ended = ended[ended > 0] if self._is_cut_off else ended  # a restart has its own note
        if len(ended):
            starts = np.where(ended > 0, times[ended - 1], self.latest or 0.0)
            self._note(np.column_stack([starts, times[ended]]))
        self.latest = float(times[-1])
        self._is_cut_off = False
        return expiries

    def take_each_row(self, first: int, end: int, patience: Patience) -> None:
        """The same for a sample in each of these rows, where a row's number is its time."""
        self.take(np.array([first]), first, patience)
        latest_rows = np.arange(max(first, end - _REMEMBERED_SAMPLES), end, dtype=np.float64)
        follows_a_skip = latest_rows == end - _REMEMBERED_SAMPLES
        self._expiries(latest_rows, end - 1, patience, follows_a_skip)
        self.latest = end - 1

    def _expiries(
        self, times: Samples, now: float, patience: Patience, are_unusual: Samples
    ) -> Samples:
        expiries = np.empty(len(times) + 1)
        least, step = patience
        state = self._state
        _core.watch_samples(state, times, are_unusual, least, step, self._is_cut_off, now, expiries)
        return expiries

    def _note(self, spans: Samples) -> None:
        self._number += len(spans)
        self._total += float((spans[:, 1] - spans[:, 0]).sum())
        spans = np.concatenate([self._spans, spans])
        longest = np.argsort(spans[:, 0] - spans[:, 1], kind="stable")[:MAX_LISTED]
        self._spans = spans[np.sort(longest)]

    def is_late(self, first_sample: float, patience: Patience) -> bool:
        """Whether the wait for the first sample was as long as a silence."""
        limit = _core.watch_limit(self._state, *patience)
        if limit == math.inf:
            limit = max(patience.least, LEAST_SILENT_STEPS * patience.step)
        return first_sample > limit

    def lapse(self, end: float, patience: Patience) -> float:
        """The length of a pause that is out of all proportion to the others, or 0.

        A silence has its unknown steps, and so is no lapse.
        """
        if self.silences(end, patience, 0.0, 1.0):
            return 0.0
        return _core.watch_lapse(self._state, *patience, end)

    def silences(
        self, end: float, patience: Patience, start: float, unit: float
    ) -> Silences | None:
        """Those up to the log's end, with their times multiplied by `unit` and `start` added."""
        spans = self._spans.tolist()
        number = self._number
        total = self._total
        is_silent = not self._is_cut_off and self.take(np.empty(0), end, patience)[0] < math.inf
        if is_silent and self.latest is not None:
            spans.append([self.latest, end])
            number += 1
            total += end - self.latest
        if not number:
            return None
        times = np.round(start + np.array(spans) * unit, 6).tolist()
        shown = tuple((first, last) for first, last in times)
        return Silences(shown, number, round(total * unit, 6), bool(is_silent))


MAX_NAMED = 3
DATE_SECONDS = 1e8
"""A clock that is past this counts from 1970, and not from a boot."""


def clock_zero(start: float, has_many_rates: bool) -> float:
    """The stamp from which reports count a log's times."""
    return start if has_many_rates and DATE_SECONDS < start < 1000 * DATE_SECONDS else 0.0


class Loss(NamedTuple):
    """Data that a log or a live source held, or should have held, and that was not judged."""

    reason: str  # a clause, as in "its messages cannot be decoded"
    place: str = ""  # as in "line 7", "bytes 4,096 to 5,000" or "12.5 to 14 s"
    samples: int | None = None  # rows, records or messages, where that is known
    topic: str | None = None  # the topic or column that lost it; None if it may be any

    def __str__(self) -> str:
        amount = "data" if self.samples is None else f"{self.samples:,} sample"
        amount += "s" if self.samples not in (None, 1) else ""
        of_topic = f" of {self.topic}" if self.topic else ""
        at_place = f" ({self.place})" if self.place else ""
        return f"{amount}{of_topic}{at_place}: {self.reason}"


class LinkLoss(Loss):
    """Messages that a radio dropped, as every radio does now and then."""

    __slots__ = ()


class Omission(NamedTuple):
    """A loss, and the signals in use that it may have cost samples."""

    loss: Loss
    signals: tuple[str, ...]


class Gap(NamedTuple):
    """Signals that fell silent together."""

    signals: tuple[str, ...]
    silences: Silences
    unit: str  # "s", or "steps" in a log without times
    is_whole_log: bool  # no row came at all
    zero: float = 0.0  # from which its words count

    def __str__(self) -> str:
        first, last = max(self.silences.spans, key=lambda span: span[1] - span[0])
        is_to_the_end = self.silences.lasts_to_the_end and last == self.silences.spans[-1][1]
        end = "the end" if is_to_the_end else self._moment(last)
        span = f"from {self._moment(first)} to {end}"
        subject = "the log has no rows"
        if not self.is_whole_log:
            subject = f"{listed(self.signals)} {'are' if self.signals[1:] else 'is'} silent"
        if self.silences.number == 1:
            return f"{subject} {span}"
        total = f"{self.silences.total:.4g} {self.unit}"
        return f"{subject} {self.silences.number:,} times, for {total} in all and longest {span}"

    def _moment(self, time: float) -> str:
        return f"{round(time - self.zero, 3):.15g} s" if self.unit == "s" else f"step {time:.0f}"


def lapse_text(name: str, length: float, unit: str) -> str:
    """In words, a pause of a signal that has no rhythm to judge it by."""
    advice = "if it is logged only when it changes, declare it `on change`"
    return f"{name} has no sample for {length:.10g} {unit} ({advice})"


class SignalCoverage(NamedTuple):
    """How many of a signal's samples were judged, and how many are known to be left out."""

    column: str
    judged: int
    left_out: int


@dataclass(frozen=True)
class Coverage:
    """A run's ledger: each sample of a signal in use is judged, or left out with its reason."""

    rows: int = 0
    shared_steps: int = 0  # those in which a signal has several samples
    signals: Mapping[str, SignalCoverage] = field(default_factory=dict)
    left_out: tuple[Omission, ...] = ()
    gaps: tuple[Gap, ...] = ()
    clock: tuple[str, ...] = ()  # restarts and stray stamps, round which the timing is unknown
    late: Mapping[str, str] = field(default_factory=dict)  # each with when its first sample came
    unheard: Mapping[str, str] = field(default_factory=dict)  # each with why it has no sample
    lapsed: Mapping[str, str] = field(default_factory=dict)  # each with the pause that is in doubt
    unjudged: frozenset[str] = frozenset()  # signals whose gaps no unknown step stands for
    defaults: Mapping[str, float] = field(default_factory=dict)  # that stood in for columns

    @property
    def complete(self) -> bool:
        """Whether nothing is missing of the signals in use."""
        return not self.unseen()

    def has_lost(self, signals: Collection[str]) -> bool:
        """Whether something that no verdict shows is missing of any of these signals."""
        lost = {name for omission in self.left_out for name in omission.signals}
        lost.update(self.unheard, self.lapsed, self.unjudged)
        return bool(self.clock) or not lost.isdisjoint(signals)

    def unseen(self, signals: Collection[str] | None = None) -> list[str]:
        """In words, what is missing of these signals, or of any in use."""
        wanted = set(self.signals if signals is None else signals)
        texts = [f"left out {loss}" for loss, cost in self.left_out if wanted.intersection(cost)]
        for gap in self.gaps:
            if silent := tuple(name for name in gap.signals if name in wanted):
                texts.append(str(gap._replace(signals=silent)))
        texts += dict.fromkeys(text for name, text in self.unheard.items() if name in wanted)
        texts += [text for name, text in self.late.items() if name in wanted]
        texts += [text for name, text in self.lapsed.items() if name in wanted]
        return [*texts, *self.clock]

    def summary(self) -> str:
        """One line on what is missing, or nothing."""
        texts = self.unseen()
        more = [f"and {len(texts) - MAX_NAMED:,} more"] if texts[MAX_NAMED:] else []
        return "; ".join(texts[:MAX_NAMED] + more)

    def to_json(self) -> dict[str, Any]:
        """The document under a result's `coverage`."""
        signals = {
            name: {"read": counts.judged + counts.left_out, **counts._asdict()}
            for name, counts in self.signals.items()
        }
        gaps = [
            {
                "signals": list(gap.signals),
                "unit": gap.unit,
                "count": gap.silences.number,
                "total": gap.silences.total,
                "spans": [list(span) for span in gap.silences.spans],
                "to_the_end": gap.silences.lasts_to_the_end,
            }
            for gap in self.gaps
        ]
        return {
            "complete": self.complete,
            "summary": self.summary(),
            "rows": self.rows,
            "shared_steps": self.shared_steps,
            "signals": signals,
            "left_out": [{**loss._asdict(), "signals": list(cost)} for loss, cost in self.left_out],
            "gaps": gaps,
            "clock": list(self.clock),
            "late": list(self.late),
            "lapsed": list(self.lapsed),
            "unheard": list(self.unheard),
            "defaults": dict(self.defaults),
        }


# The ledger, which counts a log's samples as they pass through the sampler.

MAX_CLOCK_NOTES = 10


def shown_time(seconds: float) -> str:
    """A stamp with all of its digits."""
    return f"{seconds:.15g} s"


class Ledger:
    """Counts rows and samples, and notes where the clock went wrong, in bounded memory."""

    def __init__(self, losses: list[Loss]) -> None:
        self.rows = 0
        self.shared_steps = 0
        self.samples: Counter[str] = Counter()
        self._losses = losses  # the reader's, which grow as it reads
        self._clock_notes: list[str] = []
        self._unlisted_notes = 0

    def enter(self, rows: Trace) -> None:
        """Count the next rows."""
        self.rows += len(rows)
        for name, signal in rows.signals.items():
            self.samples[name] += len(signal.values)

    def note_restart(self, verb: str, before: float, after: float) -> None:
        """Enter that the clock was set anew."""
        change = f"from {shown_time(before)} to {shown_time(after)}"
        self._note(f"the clock {verb} {change}, and later times are counted on from the first")

    def note_stray(self, cause: str) -> None:
        """Enter that a row was judged at another time than its stamp's."""
        self._note(f"{cause}, so that row is judged with the one before")

    def note_pause(self, time: float) -> None:
        """Enter that a live source's clock did not run while the source was silent."""
        self._note(f"the clock stood at {shown_time(time)} through a silence, and is counted on")

    def note_standstill(self, time: float) -> None:
        """Enter that the log's clock never reached a second step."""
        self._note(f"the clock stands at {shown_time(time)}, so {self.rows:,} rows are one step")

    def _note(self, text: str) -> None:
        if len(self._clock_notes) < MAX_CLOCK_NOTES:
            self._clock_notes.append(text)
        else:
            self._unlisted_notes += 1

    def coverage(self, columns: Mapping[str, Sequence[str]]) -> Coverage:
        """Close the ledger. `columns` gives, for each signal in use, those that it may come from.

        The last of them is the one that it did come from.
        """
        left_out = tuple(
            Omission(
                loss, tuple(name for name, sources in columns.items() if _costs(loss, sources))
            )
            for loss in self._losses
        )
        signals = {}
        for name, sources in columns.items():
            lost = sum(loss.samples or 0 for loss, cost in left_out if name in cost)
            signals[name] = SignalCoverage(sources[-1], self.samples[name], lost)
        notes = list(self._clock_notes)
        if self._unlisted_notes:
            notes.append(f"the clock goes wrong {self._unlisted_notes:,} more times")
        return Coverage(self.rows, self.shared_steps, signals, left_out, clock=tuple(notes))


def _costs(loss: Loss, columns: Sequence[str]) -> bool:
    """Whether a loss may have held samples of these columns."""
    if loss.topic is None:
        return True
    for column in columns:
        ends = [at for at, character in enumerate(column) if character in ".["] + [len(column)]
        if any(loose(column[:end]) == loose(loss.topic) for end in ends):
            return True
    return False
