"""Logs of topics that each have their own stamps, some of which lie."""

import io
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from stethos.errors import InputError, Location, NoEvidenceError, StethosError, suggest
from stethos.trace.flight.vehicles import DERIVED_TOPICS, Vehicle
from stethos.trace.log import Log, ReadOptions, Request
from stethos.trace.memory import InMemory
from stethos.trace.trace import Samples, Trace

BEFORE_THE_LOG = -np.inf  # the stamp of a value that holds from the start
AT_THE_END = np.inf
MODE_NAME = "mode_name"  # a field beside the flight mode's number

_REGULAR_SAMPLES = 5
_MANY_INTERVALS = 20
_STEADY_FACTOR = 1.25  # the flight modes of the public logs pass any much looser test
_STEADY_SHARE = 0.7
_LONGEST_PAUSE = 86_400.0  # seconds; a record that is later still has a damaged stamp
_DEFAULT_PERIOD = Fraction(1, 10)


class TopicLog(Log):
    """A column is `topic.field`, or `topic[n].field` for an instance other than 0."""

    is_ordered = False
    has_many_rates = True
    ready_specification: str | None = None
    message_columns: tuple[str, ...] = ()
    topics_on_change: tuple[str, ...] = ("param",)
    mode_topic: str | None = None  # the one that has the field MODE_NAME

    def __init__(self, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self.stamps: dict[str, Samples] = {}  # each topic's, in seconds
        self.columns = []
        self._topics: list[tuple[str, str]] = []
        self._derived: dict[str, Mapping[str, Samples]] = {}
        self._vehicle: Vehicle | None = None

    @abstractmethod
    def _values(self, topic: str, field: str) -> Samples: ...

    def _add(self, topic: str, stamps: Any, fields: Sequence[str]) -> None:
        self.stamps[topic] = np.asarray(stamps, np.float64)
        self.columns += [f"{topic}.{field}" if field else topic for field in fields]
        self._topics += [(topic, field) for field in fields]

    def derive(self, topic: str, stamps: Samples, fields: Mapping[str, Samples]) -> None:
        """Add a topic that is computed from others, unless the log has one of that name."""
        if topic not in self.stamps:
            self._derived[topic] = fields
            self._add(topic, stamps, list(fields))

    def vehicle(self) -> Vehicle:
        """The vehicle that wrote the log. Working it out adds the derived topics."""
        if self._vehicle is None:
            self._vehicle = self._survey()
        return self._vehicle

    def _survey(self) -> Vehicle:
        return Vehicle()

    @contextmanager
    def _parsing(self, kind: str) -> Iterator[None]:
        """The libraries print as they read, and raise anything at all on a bad file."""
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                yield
        except StethosError:
            raise
        except Exception as error:
            raise InputError(f"this is no {kind}: {error}", Location(self.name)) from error

    @cached_property
    def span(self) -> tuple[float, float]:
        """From the first to the last stamp of the topics that come regularly."""
        finite = (stamp[np.isfinite(stamp)] for stamp in self.stamps.values())
        usable = [np.unique(_without_spikes(series)) for series in finite if len(series)]
        enough = min(_REGULAR_SAMPLES, max(map(len, usable), default=0))
        if not enough:
            raise NoEvidenceError("the log holds no data", Location(self.name))
        ends = [_without_strays(series) for series in usable if len(series) >= enough]
        return min(first for first, _ in ends), max(last for _, last in ends)

    def flaw(self, topic: str) -> str | None:
        """Why a topic cannot be placed in time, if so."""
        stamps, (start, end) = self.stamps[topic], self.span
        if len(stamps) > 2 and stamps.min() == stamps.max() < start and np.isfinite(stamps[0]):
            return f"all of its records are stamped {stamps[0]:g} s"
        if np.isfinite(stamps).all() and stamps.min() > end + self._grace:
            return f"it is stamped {stamps.min():g} s, but the log ends at {end:g} s"
        return None

    @property
    def _grace(self) -> float:
        """A rare record may follow the last regular one by this much, and counts as at the end."""
        return max(5.0, (self.span[1] - self.span[0]) / 20)

    def _position(self, name: str) -> int | None:
        if is_derived(name):
            self.vehicle()
        return super().find(plain_name(name))

    def find(self, name: str) -> int | None:
        column = self._position(name)
        return None if column is None or self.flaw(self._topics[column][0]) else column

    def lacks(self, name: str) -> str:
        if (column := self._position(name)) is not None:
            topic = self._topics[column][0]
            return f"{topic} cannot be used, since {self.flaw(topic)}"
        hint = suggest(name, self._all_columns()) or "; stethos signals lists them"
        return f"there is no signal {name!r}{hint}"

    def _all_columns(self) -> list[str]:
        return self.columns

    def may_omit(self, name: str) -> bool:
        return plain_name(name).partition(".")[0] not in self.stamps

    def samples(self, column: int) -> tuple[Samples, Samples]:
        """A column's times and values, in order and inside the span."""
        topic, field = self._topics[column]
        stamps = self.stamps[topic]
        derived = self._derived.get(topic)
        values = derived[field] if derived else self._values(topic, field)
        if len(stamps) == 1 and stamps[0] <= self.span[1]:  # as for a thousand parameters
            return np.maximum(stamps, self.span[0]), values
        past_the_end = np.where(stamps == AT_THE_END, 0, stamps - self.span[1])
        is_damaged = (past_the_end > _LONGEST_PAUSE) & (self.flaw(topic) is None)
        if is_damaged.any():
            reason = "they are stamped days after the log's end"
            self.leave_out(reason, "", int(is_damaged.sum()), topic)
        elif (past_the_end > self._grace).any() and not self.flaw(topic):
            self.warn(f"{topic} has records stamped long after the log's end; they count as at it")
        order = np.flatnonzero(~is_damaged)[np.argsort(stamps[~is_damaged], kind="stable")]
        return np.clip(stamps[order], *self.span), values[order]

    def period_of(self, column: int) -> float | None:
        """The usual time between a column's samples, unless they come only now and then."""
        stamps = self.stamps[self._topics[column][0]]
        gaps = np.diff(np.unique(stamps[np.isfinite(stamps)]))
        usual = float(np.median(gaps)) if len(gaps) else 0.0
        # A burst of messages has short gaps, and is no fast signal.
        if len(gaps) * usual <= (self.span[1] - self.span[0]) / 50:
            return None
        if usual > 1 and len(gaps) < _MANY_INTERVALS:
            return None
        is_fast = usual < 0.5 and len(gaps) >= _MANY_INTERVALS
        are_near = np.abs(np.log(gaps / usual)) < np.log(_STEADY_FACTOR)
        return usual if is_fast or are_near.mean() >= _STEADY_SHARE else None

    def is_logged_on_change(self, column: int) -> bool:
        topic = self._topics[column][0]
        return topic in self.topics_on_change or self.period_of(column) is None

    def fastest_period(self, requests: Sequence[Request]) -> Fraction:
        """The fastest signal's period, but short enough for those that change now and then."""
        periods = []
        for request in requests:
            if request.is_counted:
                continue
            if (period := self.period_of(request.column)) is not None:
                periods.append(Fraction(f"{max(period, 1e-5):.3g}"))
                continue
            values = self.samples(request.column)[1]
            if (values[1:] != values[:-1]).any():
                periods.append(_DEFAULT_PERIOD)
        return min(periods, default=_DEFAULT_PERIOD)

    def read(self, requests: Sequence[Request], needs_time: bool) -> Iterator[Trace]:
        named = {self.columns[request.column]: self.samples(request.column) for request in requests}
        trace = Trace.merge(named | {"": (self.span, [0, 0])})
        source = InMemory(trace, ReadOptions())
        source.name = self.name
        renumbered = [
            r._replace(column=source.columns.index(self.columns[r.column])) for r in requests
        ]
        return source.read(renumbered, needs_time)

    def messages(self) -> list[tuple[float, str]]:
        columns = [self.find(name) for name in self.message_columns]
        sources = [
            zip(*self.samples(column), strict=True) for column in columns if column is not None
        ]
        return sorted((float(time), str(text)) for pairs in sources for time, text in pairs)

    def modes(self) -> list[tuple[float, str]]:
        if (
            self.mode_topic is None
            or (column := self.find(f"{self.mode_topic}.{MODE_NAME}")) is None
        ):
            return []
        times, names = self.samples(column)
        changed = np.flatnonzero(names != np.concatenate([[None], names[:-1]]))
        return [(float(times[i]), names[i]) for i in changed if names[i] is not None]


def mode_names(codes: Samples, names: Mapping[int, str]) -> Samples:
    """Flight modes by name, from their numbers."""
    known = [None if code != code else int(code) for code in codes.tolist()]
    texts = [None if code is None else names.get(code, f"mode {code}") for code in known]
    return np.array(texts, dtype=object)


def is_derived(name: str) -> bool:
    """Whether this column is of a topic that the vehicle's survey adds."""
    return re.split(r"[.\[]", name)[0] in DERIVED_TOPICS


def plain_name(name: str) -> str:
    """Instance 0 goes without saying."""
    return re.sub(r"^([^.\[]*)\[0\]\.", r"\1.", name)


def _without_spikes(stamps: Samples) -> Samples:
    """A damaged stamp gives way to a neighbour's. Stamps that are in order stay as they are."""
    if len(stamps) < 3:
        return stamps
    low, high = np.minimum(stamps[:-2], stamps[2:]), np.maximum(stamps[:-2], stamps[2:])
    return np.concatenate([stamps[:1], np.clip(stamps[1:-1], low, high), stamps[-1:]])


def _without_strays(stamps: Samples) -> tuple[float, float]:
    """The first and last stamp, but for one or two at either end that lie far from the rest."""
    gaps = np.diff(stamps)
    far = np.flatnonzero(gaps > max(10.0, 100 * np.median(gaps)) if len(gaps) > 3 else gaps[:0])
    first = max((i + 1 for i in far if i < 2), default=0)
    last = min((i for i in far if i >= len(gaps) - 2), default=len(gaps))
    return float(stamps[first]), float(stamps[last])
