"""Logs of topics, parts of which may be unreadable."""

from collections.abc import Sequence

from stethos._base.names import loose
from stethos.trace.coverage import Loss
from stethos.trace.flight.topics import TopicLog, plain_name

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
    for group in [[each] for each in ranges] if is_few else [list(ranges)]:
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
