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
from heapq import nlargest
from statistics import median_low
from typing import NamedTuple

from stethos._base.document import counted
from stethos._base.files import PathLike
from stethos._base.notices import warn
from stethos._base.outputs import write_whole
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.events import EventLog
from stethos.events.calls import Activity, Entry, TracedRequest, activity, split_requests
from stethos.events.formats import is_tracing

WIDENING = 3
"""The longest of n times is multiplied by 1 + WIDENING / √n: by 4 for one, and 1.3 for 100."""

LONGEST_SHARE = 0.999
"""Past 1,000 samples, this quantile stands for the longest, so that one freak sets no limit."""

PAUSE_SHARE = 0.02
PAUSE_COUNT = 3
"""The pause is the longest excess over the median that this share, and this many, of the operations
have shown. So one erratic operation does not loosen the limits of all the others."""

FEW_REQUESTS = 30
"""Fewer than this bring a warning."""

_HEADER = """\
# Learned from {requests} in healthy traces. Edit it freely.
# An operation's time leaves out the spans that it waits for. A link's is that of a call to the
# component, less the callee's. A repair gives a late one its usual time.
version 2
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
    """The times of an activity or an entry point, in nanoseconds, and how often it failed."""

    times: list[int] = field(default_factory=list)
    failures: int = 0

    @property
    def longest(self) -> int:
        return _quantile(self.times, LONGEST_SHARE)

    def limit(self, pause: int) -> str:
        widened = self.longest * (1 + WIDENING / math.sqrt(len(self.times)))
        return _rounded_up((widened + pause) / 1e6)

    def ending(self) -> str:
        """The share that may fail, with three standard errors to spare, and the count."""
        comment = f"  # {len(self.times):,} seen"
        if not self.failures:
            return comment
        share = min(1, (self.failures + 3 * math.sqrt(self.failures)) / len(self.times))
        return f" may fail {_rounded_up(100 * share)}%{comment}"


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
    found: dict[Activity, _Samples] = defaultdict(_Samples)
    for request in requests:
        failures = set(request.failures())
        for span, own in request.own.items():
            if span.end is not None:
                samples = found[activity(span)]
                samples.times.append(own)
                samples.failures += span in failures
    return found


def _pause(activities: list[_Samples]) -> int:
    excesses = [samples.longest - median_low(samples.times) for samples in activities]
    count = max(PAUSE_COUNT, math.ceil(PAUSE_SHARE * len(excesses)))
    return min(nlargest(count, excesses), default=0)


def _entries(requests: list[TracedRequest]) -> dict[Entry, _Samples]:
    """Each first operation, and where its requests go on to different ones, each of those."""
    kinds = [request.entry for request in requests]
    routes = Counter(entry.first for entry in set(kinds))
    found: dict[Entry, _Samples] = defaultdict(_Samples)
    for request, entry in zip(requests, kinds, strict=True):
        general = Entry(entry.first, None)
        for kind in {general, entry if routes[entry.first] > 1 else general}:
            found[kind].times.append(request.root.length)
            found[kind].failures += request.root.failed
    return found


def _properties(entries: dict[Entry, _Samples], pause: int) -> list[str]:
    lines = []
    taken: set[str] = set()
    for entry in sorted(entries, key=lambda entry: (entry.first, entry.via or ())):
        first, via = entry
        name = plain = (via or first).operation or first.service
        number = 1
        while name in taken:
            number += 1
            name = f"{plain} ({number})"
        taken.add(name)
        route = _operation(first) + (f" via {_operation(via)}" if via else "")
        samples = entries[entry]
        lines.append(f"property {_quoted(name)}:")
        lines.append(f"  request {route}")
        lines.append(f"  within {samples.limit(pause)}{samples.ending()}\n")
    return lines


def _components(activities: dict[Activity, _Samples], pause: int) -> list[str]:
    clauses: dict[str, list[str]] = defaultdict(list)
    for service, operation in sorted(activities, key=lambda key: (key[0], key[1] or "")):
        samples = activities[Activity(service, operation)]
        subject = "link" if operation is None else f"operation {_quoted(operation)}"
        usual = _rounded_up(median_low(samples.times) / 1e6)
        limits = f"within {samples.limit(pause)} usually {usual}"
        clauses[service].append(f"  {subject} {limits}{samples.ending()}")
    lines = []
    for service, own in clauses.items():
        lines += [f"component {_quoted(service)} {{", *own, "}\n"]
    return lines


def _operation(named: Activity) -> str:
    return f"{_quoted(named.service)}.{_quoted(named.operation or '')}"


def _quoted(name: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def _quantile(values: Sequence[int], share: float) -> int:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def _rounded_up(number: float) -> str:
    """With two significant digits, and no exponent."""
    rounded = Context(prec=2, rounding=ROUND_CEILING).plus(Decimal(f"{number:.9f}"))
    return f"{rounded.normalize():f}"
