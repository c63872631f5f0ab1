"""Where the time of a traced request went, and how long it would take if some of it changed.

A span's *own time* is its length, less what the spans that it waits for cover. The own time of the
caller's side of a call is spent in neither end, and belongs to the callee's *link*.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from stethos.events.spans import START, Span

Activity = tuple[str, str | None]  # an operation of a service, or without one, the link to it
Calls = frozenset[tuple[str, str]]  # the services and operations that a span calls


class Entry(NamedTuple):
    """A request's first operation, and the first one that it reaches in another service."""

    first: Activity
    via: Activity | None


class _Wait(NamedTuple):
    """The stretch of a span in which it waited for another, counted from its own start."""

    span: Span
    start: int
    end: int


class TracedRequest:
    """A tree of spans."""

    def __init__(self, root: Span) -> None:
        self.root = root
        self.spans = [root]  # each before those that it waits for
        for span in self.spans:
            if span.children:
                span.children.sort(key=START)  # removing skew may reorder them
                self.spans += span.children
            waited = span.children or _enclosed_siblings(span)
            span.own = span.length - _covered(span, waited) if waited else span.length

    @property
    def entry(self) -> Entry:
        """The kind of request. A gateway gives them all one name, so its callee counts too."""
        remote = [span for span in self.spans if span.service != self.root.service]
        reached = min(remote, key=START, default=None)
        return Entry(
            (self.root.service, self.root.name),
            (reached.service, reached.name) if reached else None,
        )

    def fails(self, mended: set[Span]) -> bool:
        """Whether the request still fails, once the spans that are `mended` do not."""
        failing = [self.root] if self.root.failed else []
        for span in failing:
            passed_on = _failed_children(span)
            if not passed_on and span not in mended:
                return True
            failing += passed_on
        return False

    def replay(self, own_times: Mapping[Span, int]) -> dict[Span, tuple[int, int]]:
        """Each span's start and end, had some spans taken less time of their `own`."""
        lengths, offsets = self._shortened(own_times)
        times: dict[Span, tuple[int, int]] = {}
        for span in self.spans:
            start = span.start
            if span is not self.root and span.parent:
                start = times[span.parent][0] + offsets.get(span, start - span.parent.start)
            times[span] = start, start + lengths.get(span, span.length)
        return times

    def length(self, own_times: Mapping[Span, int]) -> int:
        """How long the request takes in that replay."""
        return self._shortened(own_times)[0].get(self.root, self.root.length)

    def _shortened(self, own_times: Mapping[Span, int]) -> tuple[dict[Span, int], dict[Span, int]]:
        """The lengths that change, and the starts that may, counted from their parents'."""
        lengths: dict[Span, int] = {}
        offsets: dict[Span, int] = {}
        affected = set(own_times)
        for span in reversed(self.spans):
            if span not in affected and (span.children or span.parent not in affected):
                continue
            waits = _waits(span)
            if span in own_times or any(wait.span in lengths for wait in waits):
                starts, length = self._lay_out(span, waits, own_times.get(span), lengths)
                if span.children:
                    offsets.update(starts)
                if length != span.length:
                    lengths[span] = length
                    affected.add(span.parent or span)
        return lengths, offsets

    def _lay_out(
        self, span: Span, waits: list[_Wait], own_time: int | None, lengths: Mapping[Span, int]
    ) -> tuple[dict[Span, int], int]:
        """The starts of what `span` waits for, and its length. Each gap shrinks in proportion.

        A wait follows those that had ended when it began, and stays parallel to the others.
        """
        logged_own = span.own
        saved = 0 if own_time is None else logged_own - own_time
        by_end = sorted(waits, key=lambda wait: wait.end)
        ended = 0  # how many of `by_end` are over
        last_end = new_last_end = covered_until = 0
        idle = idle_at_last_end = 0
        idle_before: dict[Span, int] = {}
        starts: dict[Span, int] = {}
        for wait in [*waits, _Wait(span, span.length, span.length)]:
            while ended < len(by_end) and by_end[ended].end <= wait.start:
                over = by_end[ended]
                if over.span not in starts:
                    break
                new_end = starts[over.span] + min(
                    over.end - over.start, lengths.get(over.span, over.span.length)
                )
                new_last_end = max(new_last_end, new_end)
                last_end = over.end
                idle_at_last_end = max(idle_at_last_end, idle_before[over.span])
                ended += 1
            idle += max(0, wait.start - covered_until)
            covered_until = max(covered_until, wait.end)
            idle_before[wait.span] = idle
            cut = (idle - idle_at_last_end) * saved // logged_own if saved else 0
            starts[wait.span] = new_last_end + wait.start - last_end - cut
        length = starts.pop(span)
        return starts, length


def by_activity(requests: Iterable[TracedRequest]) -> dict[tuple[Activity, str], list[Span]]:
    """The spans, by what their own time is charged to and by their service: a link's caller."""
    groups = defaultdict(list)
    for request in requests:
        for span in request.spans:
            groups[span.service, span.callee or span.name, span.callee is None].append(span)
    return {
        ((service, name) if is_operation else (name, None), service): spans
        for (service, name, is_operation), spans in groups.items()
    }


def calls_of(span: Span) -> Calls:
    """What a span calls, however often. The caller's side of a call stands for the callee's."""
    called = [
        child.children[0] if child.callee and child.children else child for child in span.children
    ]
    return frozenset([(other.callee or other.service, other.name) for other in called])


def fails_of_itself(span: Span) -> bool:
    """Whether a span failed, and not because a child did."""
    return span.failed and not _failed_children(span)


def count_requests(spans: Iterable[Span]) -> int:
    """In how many traces these spans lie. One stall can hold up many spans of a trace."""
    return len({span.trace for span in spans})


def split_requests(spans: Sequence[Span]) -> tuple[list[TracedRequest], list[TracedRequest]]:
    """The requests in order of time, and the trees that lost their parent within one."""
    roots = sorted((span for span in spans if span.parent is None), key=START)
    traces = {root.trace for root in roots if not root.parent_id}
    whole = []
    fragments = []
    for root in roots:
        # An entry point that an untraced client calls has a parent, which no export holds.
        if root.parent_id and root.trace in traces:
            fragments.append(TracedRequest(root))
        else:
            whole.append(TracedRequest(root))
        traces.add(root.trace)
    return whole, fragments


def _failed_children(span: Span) -> list[Span]:
    return [child for child in span.children if child.failed and child.is_awaited]


def _waits(span: Span) -> list[_Wait]:
    """In order of their starts."""
    waits = []
    for other in span.children or _enclosed_siblings(span):
        start = max(0, other.start - span.start)
        end = min(span.length, other.start - span.start + other.length)
        if other.is_awaited and start < end:
            waits.append(_Wait(other, start, end))
    return waits


def _enclosed_siblings(span: Span) -> list[Span]:
    """The calls that a childless span is open around, though its parent is named as theirs.

    Asynchronous frameworks record a handler so. It is no slower for their being slow.
    """
    if span.parent is None or span.parent.service != span.service or span.end is None:
        return []
    if span.kind not in (None, "internal") or span.parent.children[-1] is span:
        return []
    siblings = span.parent.children
    first = bisect_right(siblings, span.start, key=START)
    last = bisect_left(siblings, span.end, key=START)
    return [sibling for sibling in siblings[first:last] if sibling.children]


def _covered(span: Span, waited: list[Span]) -> int:
    """How much of a span the others cover. They are in order of their starts."""
    total, until, last = 0, span.start, span.start + span.length
    for other in waited:
        start = other.start if other.start > until else until
        end = other.start + other.length
        if end > last:
            end = last
        if other.is_awaited and start < end:
            total += end - start
            until = end
    return total
