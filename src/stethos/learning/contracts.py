"""Contracts and latency properties, learned from healthy distributed traces.

Latencies have long tails that fit no simple law, so a limit starts from the longest time seen. It
is widened by more the fewer the samples, and then by a pause, such as a garbage collection, which
can fall in any operation.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context, Decimal
from functools import cached_property
from heapq import nlargest
from statistics import median_low
from typing import NamedTuple

from stethos._base.document import counted
from stethos._base.files import PathLike
from stethos._base.memory import without_collection
from stethos._base.notices import warn
from stethos._base.outputs import write_whole
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.events import EventLog
from stethos.events.calls import (
    Activity,
    Calls,
    Entry,
    TracedRequest,
    by_activity,
    calls_of,
    count_requests,
    fails_of_itself,
    split_requests,
)
from stethos.events.formats import is_tracing
from stethos.events.spans import Span

WIDENING = 3
"""The longest of n times is multiplied by 1 + WIDENING / √n: by 4 for one, and 1.3 for 100."""

LONGEST_SHARE = 0.999
"""Past 1,000 samples, this quantile stands for the longest, so that one freak sets no limit."""

PAUSE_SHARE = 0.02
PAUSE_COUNT = 3
"""The pause is the longest excess over the median that this share, and this many, of the operations
have shown. So one erratic operation does not loosen the limits of all the others."""

SLOW_SHARE = 0.1
"""A span is slow past twice the upper quartile, plus this share of a usual request's length."""

MAX_CALL_SETS = 20
"""An operation that makes more different sets of calls is free to make any."""

FEW_REQUESTS = 30
"""Fewer than this bring a warning."""

_HEADER = """\
# Learned from {requests} in healthy traces. Edit it freely.
# An operation's time leaves out the spans that it waits for. A link's is that of a call to the
# component, less the callee's. A repair gives a late one its usual time.
# `seen`, `late`, `slow` and `failed` count healthy requests.
# Only a share of requests that is beyond chance, given those counts, is a breach.
version 3
unit ms
"""


class ContractsText(NamedTuple):
    """Contracts as they are written, for `Contracts.from_text`."""

    text: str

    def save(self, path: PathLike) -> None:
        """Write them to a file."""
        write_whole(path, self.text)


@dataclass
class _Samples:
    """The spans of an activity or an entry point, and their times in nanoseconds."""

    spans: list[Span] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    failures: int = 0  # in requests
    slow_after: float = 0

    @cached_property
    def longest(self) -> int:
        return _quantile(self.times, LONGEST_SHARE)

    def limit(self, pause: int) -> str:
        widened = self.longest * (1 + WIDENING / math.sqrt(len(self.times)))
        return _rounded_up((widened + pause) / 1e6)

    def sample(self, pause: int) -> str:
        """How many requests were seen, and how many of them were late, slow or failed."""
        words = f"seen {count_requests(self.spans)}"
        limit = self.limit(pause)
        if late := self._past(limit):
            words += f" late {late}"
        after = _rounded_up(self.slow_after / 1e6)
        if 0 < float(after) < float(limit):
            words += f" slow {self._past(after)} over {after}"
        return f"{words} failed {self.failures}" if self.failures else words

    def _past(self, milliseconds: str) -> int:
        most = int(Decimal(milliseconds) * 10**6)
        timed = zip(self.spans, self.times, strict=True)
        return count_requests([span for span, time in timed if time > most])


@without_collection()
def learn_contracts(sources: Sequence[EventLog | PathLike]) -> tuple[ContractsText, dict[str, int]]:
    """The contracts, and the counts of requests, components, operations and properties."""
    requests = [request for source in sources for request in _requests(source)]
    if not requests:
        raise NoEvidenceError("there is no finished request to learn from")
    if len(requests) < FEW_REQUESTS:
        warn(f"with only {counted(len(requests), 'request')}, the limits are wide and unsure")
    activities = _activities(requests)
    entries = _entries(requests)
    pause = _pause(list(activities.values()))
    lines = [_HEADER.format(requests=counted(len(requests), "request"))]
    lines += _properties(entries, pause)
    lines += _components(activities, pause)
    counts = {
        "requests": len(requests),
        "components": len({service for service, _ in activities}),
        "operations": sum(operation is not None for _, operation in activities),
        "properties": len(entries),
    }
    return ContractsText("\n".join(lines)), counts


def _requests(source: EventLog | PathLike) -> list[TracedRequest]:
    if not isinstance(source, EventLog) and not is_tracing(source):
        cause = "contracts are learned from traces, in the JSON of OTLP, Jaeger or Zipkin"
        raise InputError(cause, Location(str(source)))
    log = source if isinstance(source, EventLog) else EventLog.from_file(source)
    if not log.spans:
        raise NoEvidenceError("there are no spans to learn from", Location(log.name))
    warn(*(f"{log.name}: {warning}" for warning in log.warnings))
    requests, fragments = split_requests(log.spans)
    if fragments:
        warn(f"{log.name}: spans whose parent is missing are left out ({len(fragments):,})")
    return [request for request in requests if request.root.end is not None]


def _activities(requests: list[TracedRequest]) -> dict[Activity, _Samples]:
    lengths = {request.root.trace: request.root.length for request in requests}
    activities: dict[Activity, _Samples] = defaultdict(_Samples)
    for (activity, _), spans in by_activity(requests).items():
        spans = [span for span in spans if span.end is not None]
        if not spans:
            continue
        times = [span.own for span in spans]
        traces = {span.trace for span in spans}
        request_time = median_low([lengths[trace] for trace in traces])
        samples = activities[activity]
        samples.spans += spans
        samples.times += times
        # A link has a group for each caller, and the furthest of them must not look slow.
        slow_after = 2 * _quantile(times, 0.75) + SLOW_SHARE * request_time
        samples.slow_after = max(samples.slow_after, slow_after)
    for samples in activities.values():
        samples.failures = count_requests(filter(fails_of_itself, samples.spans))
    return activities


def _pause(activities: list[_Samples]) -> int:
    excesses = [samples.longest - median_low(samples.times) for samples in activities]
    count = max(PAUSE_COUNT, math.ceil(PAUSE_SHARE * len(excesses)))
    return min(nlargest(count, excesses), default=0)


def _entries(requests: list[TracedRequest]) -> dict[Entry, _Samples]:
    """Each first operation, and where its requests go on to different ones, each of those."""
    kinds = [request.entry for request in requests]
    routes = Counter(entry.first for entry in set(kinds))
    entries: dict[Entry, _Samples] = defaultdict(_Samples)
    for request, entry in zip(requests, kinds, strict=True):
        general = Entry(entry.first, None)
        for kind in {general, entry if routes[entry.first] > 1 else general}:
            entries[kind].spans.append(request.root)
            entries[kind].times.append(request.root.length)
            entries[kind].failures += request.root.failed
    return entries


def _properties(entries: dict[Entry, _Samples], pause: int) -> list[str]:
    lines = []
    taken: set[str] = set()
    for entry in sorted(entries, key=lambda entry: (entry.first, entry.via or ())):
        first, via = entry
        name = plain = (via or first)[1] or first[0]
        number = 1
        while name in taken:
            number += 1
            name = f"{plain} ({number})"
        taken.add(name)
        route = _operation(first) + (f" via {_operation(via)}" if via else "")
        samples = entries[entry]
        lines.append(f"property {_quoted(name)}:")
        lines.append(f"  request {route}")
        lines.append(f"  within {samples.limit(pause)} {samples.sample(pause)}\n")
    return lines


def _components(activities: dict[Activity, _Samples], pause: int) -> list[str]:
    clauses: dict[str, list[str]] = defaultdict(list)
    for service, operation in sorted(activities, key=lambda key: (key[0], key[1] or "")):
        samples = activities[service, operation]
        subject = "link" if operation is None else f"operation {_quoted(operation)}"
        usual = _rounded_up(median_low(samples.times) / 1e6)
        limits = f"within {samples.limit(pause)} usually {usual}"
        clauses[service].append(f"  {subject} {limits} {samples.sample(pause)}")
        if operation is not None:
            clauses[service] += _calls(set(map(calls_of, samples.spans)))
    lines = []
    for service, statements in clauses.items():
        lines += [f"component {_quoted(service)} {{", *statements, "}\n"]
    return lines


def _calls(sets: set[Calls]) -> list[str]:
    if not any(sets) or len(sets) > MAX_CALL_SETS:
        return []
    listed = (", ".join(map(_operation, sorted(calls))) or "nothing" for calls in sets)
    return [f"    calls {calls}" for calls in sorted(listed)]


def _operation(named: Activity) -> str:
    return ".".join(_quoted(part or "") for part in named)


def _quoted(name: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def _quantile(values: Sequence[int], share: float) -> int:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def _rounded_up(number: float) -> str:
    """With two significant digits, and no exponent."""
    rounded = Context(prec=2, rounding=ROUND_CEILING).plus(Decimal(f"{number:.9f}"))
    return f"{rounded.normalize():f}"
