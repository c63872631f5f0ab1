"""What a run saw of a log, and what it did not."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stethos._base.document import listed
from stethos.trace.silence import Silences

MAX_NAMED = 3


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
        return f"{round(time, 3):.15g} s" if self.unit == "s" else f"step {time:.0f}"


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
    unjudged: frozenset[str] = frozenset()  # signals whose gaps no unknown step stands for
    defaults: Mapping[str, float] = field(default_factory=dict)  # that stood in for columns

    @property
    def complete(self) -> bool:
        """Whether nothing is missing of the signals in use."""
        return not self.unseen()

    def has_lost(self, signals: Collection[str]) -> bool:
        """Whether something that no verdict shows is missing of any of these signals."""
        lost = {name for omission in self.left_out for name in omission.signals}
        return bool(self.clock) or not lost.union(self.unheard, self.unjudged).isdisjoint(signals)

    def unseen(self, signals: Collection[str] | None = None) -> list[str]:
        """In words, what is missing of these signals, or of any in use."""
        wanted = set(self.signals if signals is None else signals)
        texts = [f"left out {loss}" for loss, cost in self.left_out if wanted.intersection(cost)]
        for gap in self.gaps:
            if silent := tuple(name for name in gap.signals if name in wanted):
                texts.append(str(gap._replace(signals=silent)))
        texts += dict.fromkeys(text for name, text in self.unheard.items() if name in wanted)
        texts += [text for name, text in self.late.items() if name in wanted]
        return [*texts, *self.clock]

    def summary(self) -> str:
        """One line on what is missing, or nothing."""
        texts = self.unseen()
        more = [f"and {len(texts) - MAX_NAMED:,} more"] if texts[MAX_NAMED:] else []
        return "; ".join(texts[:MAX_NAMED] + more)

    def to_json(self) -> dict[str, Any]:
        """The document under a result's `coverage`."""
        signals = {
            name: {"read": own.judged + own.left_out, **own._asdict()}
            for name, own in self.signals.items()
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
            "unheard": list(self.unheard),
            "defaults": dict(self.defaults),
        }
