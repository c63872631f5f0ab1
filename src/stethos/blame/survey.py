"""Which spans of traced requests broke their contracts, and which property each request has."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction

from stethos._base.document import counted
from stethos.blame.contracts import Contracts, Deadline, SpanRule
from stethos.errors import InputError, Location
from stethos.trace.calls import Activity, TracedRequest, activity, split_requests
from stethos.trace.events import EventLog
from stethos.trace.spans import Span

MAX_NAMED = 5


@dataclass(eq=False)
class JudgedRequest:
    """A request, with its property and the spans that broke their contracts."""

    request: TracedRequest
    deadline: Deadline | None
    late: dict[Span, SpanRule]
    failed: dict[Span, SpanRule]
    must_succeed: bool = True

    @property
    def faulty(self) -> set[str]:
        """The components with a breach in it."""
        return {rule.component for rule in [*self.late.values(), *self.failed.values()]}


class Survey:
    """Every request of a log beside the contracts, whose unit has `per_unit` nanoseconds."""

    def __init__(self, contracts: Contracts, log: EventLog, per_unit: Fraction) -> None:
        self._log = log
        self._per_unit = per_unit
        self._rules = {Activity(r.component, r.operation): r for r in contracts.span_rules}
        self._deadlines: dict[object, Deadline] = {
            (found.first, found.via): found for found in contracts.deadlines
        }
        self._unknown: Counter[Activity] = Counter()
        self._unknown_time: Counter[Activity] = Counter()
        self._seen: Counter[SpanRule] = Counter()
        requests, fragments = split_requests(log.spans)
        self._fragments = len(fragments)
        self.requests = [self._judge(request, self._deadline(request)) for request in requests]
        self.unjudged = [judged.request for judged in self.requests if judged.deadline is None]
        self.requests += [self._judge(fragment, None) for fragment in fragments]
        self._allow_failures()
        if self._rules and not self._seen:
            cause = f"the contracts mention none of its operations: {_named(self._unknown)}"
            raise InputError(cause, Location(self._log.name))

    @property
    def ignored(self) -> dict[str, int]:
        """The operations and links that no contract mentions, with their counts of spans."""
        return {_words(name): count for name, count in self._unknown.most_common()}

    def _deadline(self, request: TracedRequest) -> Deadline | None:
        first, via = request.entry
        if request.root.end is None:
            return None
        return self._deadlines.get((first, via)) or self._deadlines.get((first, None))

    def _judge(self, request: TracedRequest, deadline: Deadline | None) -> JudgedRequest:
        judged = JudgedRequest(request, deadline, {}, {})
        failures = set(request.failures())
        for span, own in request.own.items():
            charged = activity(span)
            rule = self._rules.get(charged)
            if rule is None:
                self._unknown[charged] += 1
                self._unknown_time[charged] += own
                continue
            self._seen[rule] += 1
            if own > rule.most * self._per_unit:
                judged.late[span] = rule
            if span in failures:
                judged.failed[span] = rule
        return judged

    def _allow_failures(self) -> None:
        """Failures count only where there are more than the share that is allowed."""
        failed = Counter(rule for judged in self.requests for rule in judged.failed.values())
        allowed = {r for r in failed if failed[r] <= math.ceil(r.failures * self._seen[r])}
        by_deadline: dict[Deadline, list[JudgedRequest]] = defaultdict(list)
        for judged in self.requests:
            judged.failed = {s: rule for s, rule in judged.failed.items() if rule not in allowed}
            if judged.deadline:
                by_deadline[judged.deadline].append(judged)
        for deadline, own in by_deadline.items():
            failures = sum(judged.request.root.failed for judged in own)
            for judged in own:
                judged.must_succeed = failures > math.ceil(deadline.failures * len(own))

    def warnings(self) -> list[str]:
        """The log's own, and what could not be judged."""
        warnings = list(self._log.warnings)
        if self._unknown:
            warnings.append(
                "operations that no contract mentions keep their time, and are not blamed "
                f"({counted(self._unknown.total(), 'span')}), longest first: "
                f"{_named(self._unknown_time)}"
            )
        if self.unjudged:
            entries = Counter(request.entry.first for request in self.unjudged)
            warnings.append(
                "requests that have no property or no end are undecided "
                f"({len(self.unjudged):,}): {_named(entries)}"
            )
        if self._fragments:
            warnings.append(
                f"spans whose parent is missing count in no request ({self._fragments:,})"
            )
        return warnings


def _words(charged: Activity) -> str:
    service, operation = charged
    return f"the link to {service}" if operation is None else f"{service}.{operation}"


def _named(counts: Counter[Activity]) -> str:
    names = [_words(name) for name, _ in counts.most_common(MAX_NAMED)]
    return ", ".join([*names, "…"] if len(counts) > MAX_NAMED else names)
