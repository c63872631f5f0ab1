"""The spans of distributed traces, whichever system exported them, and their trees."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from statistics import median_low
from typing import Any, NamedTuple

from stethos.errors import InputError
from stethos.events.rows import exact

UNKNOWN_SERVICE = "unknown_service"
UNKNOWN_NAME = "unknown"
KINDS = ("internal", "server", "client", "producer", "consumer")
START = attrgetter("start")

_HEX = re.compile(r"[0-9a-fA-F]*")
_PLAIN_ID = re.compile(r"0*[1-9a-f][0-9a-f]*").fullmatch
_BASE64 = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)
_HTTP_STATUSES = ("http.response.status_code", "http.status_code")
_PEERS = ("service.peer.name", "peer.service")
_HOSTS = ("server.address", "net.peer.name")
_FIRST_LABEL = re.compile(r"[a-zA-Z][\w-]*(?=\.|$)")
_SERVER_ERROR = re.compile(r"5\d\d")


@dataclass(eq=False, slots=True)
class Span:
    """One operation of one service. Times are nanoseconds, and an unfinished span has no end."""

    trace: str
    id: str
    parent_id: str
    service: str
    name: str
    start: int
    end: int | None
    kind: str | None = None  # one of KINDS
    failed: bool = False
    attributes: Mapping[str, Any] = field(default_factory=dict)
    events: Sequence[tuple[int, str]] = ()
    is_detached: bool = False  # its parent is known not to wait for it
    length: int = field(init=False)  # 0 if it never finished
    # `link_spans` fills these in.
    parent: "Span | None" = field(default=None, repr=False)
    children: "list[Span]" = field(default_factory=list, repr=False)
    depth: int = 0
    is_awaited: bool = True  # its parent may have waited for it
    callee: str | None = None  # the other service, if this is the caller's side of a call
    own: int = 0  # its own time, which `TracedRequest` works out

    def __post_init__(self) -> None:
        # A name must fit on a line of a contract, and SQL statements make names of several.
        if not (self.service.isprintable() and self.name.isprintable()):
            self.service = _one_line(self.service) or UNKNOWN_SERVICE
            self.name = _one_line(self.name) or UNKNOWN_NAME
        self.length = self.end - self.start if self.end and self.end > self.start else 0

    def all_events(self) -> Iterator[tuple[int, str]]:
        """A span `checkout` gives `checkout.start`, its span events, and `checkout.end`."""
        yield self.start, f"{self.name}.start"
        yield from self.events
        if self.end is not None:
            yield self.end, f"{self.name}.end"

    def find_callee(self) -> str | None:
        """Where the export has no kinds, a call is an inner span whose children are all remote."""
        is_inner = self.parent is not None and self.parent.service == self.service
        if not (self.kind == "client" or (self.kind is None and is_inner)):
            return None
        callee = self.children[0].service if self.children else self._named_peer
        is_remote = callee != self.service
        return callee if is_remote and all(c.service == callee for c in self.children) else None

    @property
    def _named_peer(self) -> str | None:
        for name in _PEERS:
            if peer := self.attributes.get(name):
                return _one_line(str(peer))
        # A service that is down leaves no span, and only its host's name says who was called.
        if self.failed and not any(name.startswith("db.") for name in self.attributes):
            for name in _HOSTS:
                if label := _FIRST_LABEL.match(str(self.attributes.get(name) or "")):
                    return label[0]
        return None


def _one_line(name: str) -> str:
    return name if name.isprintable() else " ".join(name.split())


def hex_id(written: str | None) -> str:
    """An id in lower-case hex, or "" for none. Protobuf's JSON writes ids in base64.

    >>> hex_id("gMEgDJS+EXg="), hex_id("80C1"), hex_id("0000000000000000")
    ('80c1200c94be1178', '80c1', '')
    """
    if written and _PLAIN_ID(written):
        return written
    text = (written or "").strip()
    if _BASE64.fullmatch(text):
        text = base64.urlsafe_b64decode(text).hex()
    if not _HEX.fullmatch(text):
        return text
    return "" if len(text) >= 16 and not text.strip("0") else text.lower()


def nanoseconds(value: Any, per_unit: int = 1) -> int:
    """A time that is written as a count of units, each of `per_unit` nanoseconds."""
    if per_unit == 1 and type(value) is str and len(value) < 20 and value.isdecimal():
        return int(value)
    time = exact(value) * per_unit
    if time.denominator != 1 or not 0 <= time < 2**64:
        unit = "nanoseconds" if per_unit == 1 else "microseconds"
        raise InputError(f"{str(value)[:60]!r} is not a count of {unit} since 1970")
    return int(time)


def has_server_error(attributes: Mapping[str, Any]) -> bool:
    """Whether a span's attributes hold an HTTP status of 500 to 599."""
    return any(_SERVER_ERROR.fullmatch(str(attributes.get(name))) for name in _HTTP_STATUSES)


def link_spans(spans: Iterable[Span]) -> tuple[list[Span], int]:
    """The spans as trees, parents first, and the count of those that were exported twice."""
    by_trace: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_trace[span.trace].append(span)
    _join_shortened(by_trace)
    distinct = [span for trace in by_trace.values() for span in _link_trace(trace)]
    ordered = [span for span in distinct if span.parent is None]
    for span in ordered:
        if span.children or span.attributes:
            span.callee = span.find_callee()
        for child in span.children:
            child.depth = span.depth + 1
            is_message = child.kind == "consumer" or span.kind == "producer"
            child.is_awaited = not (child.is_detached or is_message or child.end is None)
            ordered.append(child)
    if len(ordered) < len(distinct):
        lost = next(span for span in distinct if span.parent and not span.depth)
        raise InputError(f"the parents of the spans in trace {lost.trace} form a circle")
    return ordered, sum(map(len, by_trace.values())) - len(distinct)


def _join_shortened(by_trace: dict[str, list[Span]]) -> None:
    """Some tracers keep only the low 64 bits of a trace's id, with or without zeros before them."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for trace in by_trace:
        spellings[trace[-16:].lstrip("0")].append(trace)
    for traces in spellings.values():
        whole = [trace for trace in traces if trace[:-16].strip("0")] or traces[:1]
        for short in traces if len(whole) == 1 else ():
            if short != whole[0]:
                for span in by_trace.pop(short):
                    span.trace = whole[0]
                    by_trace[span.trace].append(span)


def _link_trace(spans: list[Span]) -> list[Span]:
    """Give each span of one trace its parent. Gives the spans without their repeats."""
    by_id = {span.id: span for span in spans}
    clients: dict[str, Span] = {}
    if len(by_id) < len(spans):
        distinct: dict[object, Span] = {}
        # Of a span that was exported while open and again when done, the finished one counts.
        for span in sorted(spans, key=lambda span: span.end is None):
            distinct.setdefault((span.id or span, span.service, span.name, span.kind), span)
        spans = list(distinct.values())
        # Both ends of a call may share an id. Its children are then the server's.
        by_id = {span.id: span for span in reversed(spans)}
        by_id |= {span.id: span for span in spans if span.kind == "server"}
        clients = {span.id: span for span in spans if span.id and span.kind == "client"}
    by_id.pop("", None)
    for span in sorted(spans, key=START):
        parent = by_id.get(span.parent_id)
        if span.kind == "server":
            parent = clients.get(span.id, parent)
        if parent is not None and parent is not span:
            span.parent = parent
            parent.children.append(span)
    return spans


# Differences between the clocks of services, estimated from their calls and removed.
#
# A span starts after its parent does, and a callee ends before its caller hears the answer. So each
# call bounds the difference of two clocks, as in NTP. A clock is moved only if the calls show it to
# be wrong. A server often closes its span just after it has answered, so ending late shows that
# only if every call does.

MIN_LATE_ENDS = 3
"""The fewest calls that, by all ending after their callers, show a clock to be ahead."""


class Skew(NamedTuple):
    """How far a service's clock is ahead of its callers', give or take `error`, in nanoseconds."""

    ahead: int
    error: int
    room: int = 0  # how much further behind it may be, where no call bounds that


class _Bounds(NamedTuple):
    """The least and the most that may be added to a span's times. Some have no most."""

    least: int
    most: int | None
    length: int  # of the span
    ending: int  # what would make it end with its parent

    def nearest(self, shift: int) -> int:
        """`shift`, unless the span would then start before its caller, or after it has ended."""
        if self.most is not None and shift > self.most + self.length:
            return self.most
        return max(self.least, shift)


def remove_skew(spans: Sequence[Span]) -> dict[str, Skew]:
    """Move `spans`, which come parents first, onto one clock. Gives the clocks that were wrong."""
    offsets = _service_offsets(spans)
    shifts: dict[Span, int] = {}
    moved: dict[str, list[int]] = defaultdict(list)
    for span in spans:
        parent = span.parent
        if parent is None:
            shift = -offsets[span.service].ahead
        elif parent.service == span.service:
            shift = shifts.get(parent, 0)
        else:
            # Replicas and drift leave single calls out of place, whatever the service's offset.
            shift = -offsets[span.service].ahead
            if shift or parent in shifts or not _starts_within(span, parent):
                shift = _bounds(span, parent, shifts.get(parent, 0)).nearest(shift)
        if shift:
            shifts[span] = shift
            moved[span.service].append(-shift)
    for span, shift in shifts.items():
        _move(span, shift)
    return {
        service: offsets[service] if offsets[service].ahead else Skew(median_low(ahead), 0)
        for service, ahead in moved.items()
    }


def _service_offsets(spans: Sequence[Span]) -> dict[str, Skew]:
    """Each service is set by the callers that come before it, starting from the entry points."""
    entered: dict[str, list[Span]] = {}
    for span in spans:
        if span.parent is None or span.parent.service != span.service:
            entered.setdefault(span.service, []).append(span)
    offsets: dict[str, Skew] = {}
    waiting = list(entered)
    # A service that starts some traces may be called in others, so those never called go first.
    waiting.sort(key=lambda service: any(span.parent for span in entered[service]))
    for service in waiting:
        calls = [(span, span.parent) for span in entered[service] if span.parent]
        calls = [(span, caller) for span, caller in calls if caller.service in offsets]
        is_sound = all(
            _starts_within(span, caller) and not offsets[caller.service].ahead
            for span, caller in calls
        ) and any(
            span.start + span.length <= caller.start + caller.length for span, caller in calls
        )
        bounds = (_bounds(span, caller, -offsets[caller.service].ahead) for span, caller in calls)
        offsets[service] = Skew(0, 0) if is_sound else _estimate(list(bounds))
    return offsets


def _starts_within(span: Span, parent: Span) -> bool:
    return 0 <= span.start - parent.start <= parent.length


def _bounds(span: Span, parent: Span, parent_shift: int) -> _Bounds:
    least = parent.start + parent_shift - span.start
    # A caller that failed may have given up before the callee ended.
    is_inside = parent.callee is not None and span.is_awaited and not parent.failed
    ending = least + parent.length - span.length
    return _Bounds(least, ending if is_inside and least <= ending else None, span.length, ending)


def _estimate(bounds: list[_Bounds]) -> Skew:
    misplaced = [call for call in bounds if call.nearest(0)]
    ends_late = [call.most is not None and call.most < 0 for call in bounds]
    if not misplaced and not (len(bounds) >= MIN_LATE_ENDS and all(ends_late)):
        return Skew(0, 0)
    least = max(call.least for call in bounds)
    if all(call.most is None for call in bounds):
        return Skew(-least, 0, max(0, min(call.ending - least for call in bounds)))
    most = min(call.most for call in bounds if call.most is not None)
    if least <= most:
        return Skew(-((least + most) // 2), (most - least + 1) // 2)
    if 2 * len(misplaced) <= len(bounds):
        return Skew(0, 0)
    return Skew(-median_low(call.nearest(0) for call in misplaced), (least - most + 1) // 2)


def _move(span: Span, shift: int) -> None:
    span.start += shift
    if span.end is not None:
        span.end += shift
    span.events = span.events and [(time + shift, name) for time, name in span.events]
