"""Logs of topics that are read a message at a time, and parts of which may be unreadable."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from stethos._base.names import loose
from stethos.trace.coverage import Loss
from stethos.trace.flight.topics import TopicLog, plain_name
from stethos.trace.log import ReadOptions
from stethos.trace.trace import Samples, as_samples

MAX_LISTED_RANGES = 5

ByteRange = tuple[int, int]


class Recorded(TopicLog):
    """A log that knows a topic which it could not read from one that it never held."""

    def _lost_topic(self, name: str) -> Loss | None:
        """The loss of the whole topic that this signal would belong to."""
        wanted = loose(plain_name(name)) + "_"
        for loss in self.losses:
            is_whole = loss.topic is not None and loss.topic not in self.stamps
            if is_whole and wanted.startswith(loose(loss.topic or "") + "_"):
                return loss
        return None

    def may_omit(self, name: str) -> bool:
        return super().may_omit(name) and not self._lost_topic(name)

    def lacks(self, name: str) -> str:
        if loss := self._lost_topic(name):
            return f"{loss.topic} cannot be used, since {loss.reason}"
        return super().lacks(name)

    def _leave_out_bytes(self, ranges: Sequence[ByteRange]) -> None:
        for loss in damaged_bytes(ranges):
            self.leave_out(*loss)


def damaged_bytes(ranges: Sequence[ByteRange], file: str = "") -> list[Loss]:
    """Where a file is damaged, and how much. Many ranges are summed up as one."""
    is_few = len(ranges) <= MAX_LISTED_RANGES
    losses = []
    for group in [[span] for span in ranges] if is_few else [list(ranges)]:
        size = sum(end - start for start, end in group)
        reason = "1 byte is damaged" if size == 1 else f"{size:,} bytes are damaged"
        if len(group) > 1:
            reason += f", in {len(group):,} places"
        place = f"bytes {group[0][0]:,} to {group[-1][1]:,}"
        losses.append(Loss(reason, f"{place} of {file}" if file else place))
    return losses


def is_padding(data: bytes) -> bool:
    """Whether these bytes are what erased flash or a file made in advance holds."""
    return not data.strip(b"\0\xff")


class Collected(Recorded):
    """A log whose library gives a message at a time. Only the expected fields' values are kept.

    A field may first appear in any message, and a message that lacks it has no sample of it.
    """

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options)
        self._wanted = {loose(plain_name(wanted)) for wanted in expected}
        self._times: dict[str, Any] = {}
        self._kept: dict[str, dict[str, Any]] = {}
        self._fields: dict[str, dict[str, None]] = {}  # in order of appearance
        self._is_wanted: dict[str, bool] = {}

    def _needs(self, topic: str) -> bool:
        """Whether a message must be decoded: for its values, or as the first, for its names."""
        return self._is_wanted.get(topic, True)

    def _take(self, topic: str, time: float, fields: dict[str, Any]) -> None:
        if topic not in self._times:
            self._begin(topic)
        times = self._times[topic]
        kept = self._kept[topic]
        if not fields.keys() <= self._fields[topic].keys():
            for field in fields:
                if field not in kept and self._keeps(f"{topic}.{field}"):
                    kept[field] = [None] * len(times)
            self._fields[topic] |= dict.fromkeys(fields)
        times.append(time)
        for field, values in kept.items():
            values.append(fields.get(field))

    def _take_all(self, topic: str, times: Samples, fields: Mapping[str, Samples]) -> None:
        """A whole topic at once."""
        self._times[topic] = times
        self._kept[topic] = dict(fields)
        self._fields[topic] = dict.fromkeys(fields)

    def _begin(self, topic: str) -> None:
        self._times[topic] = []
        self._kept[topic] = {}
        self._fields[topic] = {}
        prefix = loose(topic)
        is_named = any(wanted.startswith(prefix) for wanted in self._wanted)
        self._is_wanted[topic] = is_named or not self._wanted

    def _keeps(self, name: str) -> bool:
        return not self._wanted or loose(name) in self._wanted

    def _sort(self) -> None:
        """Put each topic's messages in the order of their stamps."""
        for topic, times in self._times.items():
            if (np.diff(times) < 0).any():
                order = np.argsort(times, kind="stable")
                self._times[topic] = np.asarray(times)[order]
                kept = self._kept[topic].items()
                self._kept[topic] = {
                    field: as_samples(field, samples)[order] for field, samples in kept
                }

    def _finish(self) -> None:
        for topic, times in self._times.items():
            self._add(topic, times, list(self._fields[topic]))
        self._times.clear()

    def _values(self, topic: str, field: str) -> Samples:
        values = as_samples(field, self._kept[topic][field])
        # Narrow numbers would overflow in what is computed from them.
        return values if values.dtype == bool else values.astype(np.result_type(values, np.int64))

    def samples(self, column: int) -> tuple[Samples, Samples]:
        times, values = super().samples(column)
        if values.dtype != object:
            return times, values
        is_present = np.not_equal(values, np.array(None))
        return times[is_present], as_samples(self.columns[column], values[is_present].tolist())
