"""Which spans of traced requests broke their contracts, and which property each request has.

A limit that was written by hand is broken by any span past it. One that was learned states its
healthy sample, and is broken only by a share of requests that is beyond chance.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from statistics import median_low
from typing import NamedTuple

from stethos._base.document import counted
from stethos.blame.chance import FALSE_ALARMS, FEW_REQUESTS, PAST_LIMIT, Tally
from stethos.blame.contracts import Contracts
from stethos.blame.result import Excess
from stethos.blame.terms import Deadline, SpanRule
from stethos.errors import InputError, Location
from stethos.events import EventLog
from stethos.events.calls import (
    Activity,
    Calls,
    TracedRequest,
    by_activity,
    calls_of,
    count_requests,
    fails_of_itself,
    split_requests,
)
from stethos.events.spans import START, Span

MAX_NAMED = 5

SHIFT_SHARE = 0.25
"""A shift takes more than this share of the spans past `over`, which lies above their quartile."""

PART_LEVEL = 0.05
"""Once several links are late together, the level of chance at which one of them has a part."""


class Charge(NamedTuple):
    """Who answers for a span's breach of a rule."""

    component: str
    rule: SpanRule
    calls: tuple[str, ...] = ()  # those that are missing


@dataclass(eq=False)
class JudgedRequest:
    """A request, with its property and the spans that broke their contracts."""

    request: TracedRequest
    deadline: Deadline | None
    late: dict[Span, Charge] = field(default_factory=dict)
    failed: dict[Span, Charge] = field(default_factory=dict)
    missing: dict[Span, Charge] = field(default_factory=dict)
    must_succeed: bool = True

    @property
    def faulty(self) -> set[str]:
        """The components with a breach in it."""
        charges = [*self.late.values(), *self.failed.values(), *self.missing.values()]
        return {charge.component for charge in charges}


class _Group(NamedTuple):
    """The spans of an operation, or those of one caller's link."""

    rule: SpanRule
    service: str
    spans: list[Span]
    requests: int

    def tally(self, hit: Iterable[Span], healthy_hit: int = 0) -> Tally:
        healthy_seen = self.rule.healthy.seen if self.rule.healthy else 0
        return Tally(count_requests(hit), self.requests, healthy_hit, healthy_seen)


class _Delay(NamedTuple):
    """The spans of a group that are past a time."""

    group: _Group
    limit: Fraction
    spans: list[Span]
    tally: Tally


class Survey:
    """Every request of a log beside the contracts, whose unit has `per_unit` nanoseconds."""

    def __init__(self, contracts: Contracts, log: EventLog, per_unit: Fraction) -> None:
        self._log = log
        self._per_unit = per_unit
        self.excesses: list[Excess] = []  # these accuse
        self.doubts: list[Excess] = []  # these only stand in the way of an all-clear
        requests, fragments = split_requests(log.spans)
        self._gaps = {fragment.root.trace for fragment in fragments}
        self._deadlines: dict[object, Deadline] = {(d.first, d.via): d for d in contracts.deadlines}
        self.requests = [JudgedRequest(request, self._deadline(request)) for request in requests]
        self.unjudged = [judged.request for judged in self.requests if judged.deadline is None]
        # The time of a lost span would be charged to whichever span lay above it.
        self.broken = [
            judged
            for judged in self.requests
            if judged.request.root.trace in self._gaps and self._is_amiss(judged)
        ]
        for judged in self.broken:
            judged.deadline = None
        self.requests += [JudgedRequest(fragment, None) for fragment in fragments]
        self._by_root = {judged.request.root: judged for judged in self.requests}
        self._groups = self._grouped(contracts, requests, fragments)
        self.level = FALSE_ALARMS / max(1, len(self._groups))
        self._loss = Fraction(len(self._gaps), max(1, len(requests)))
        self._charge_delays(self._judge_calls(), shares_links=contracts.version > 2)
        self._charge_failures()

    def _deadline(self, request: TracedRequest) -> Deadline | None:
        first, via = request.entry
        if request.root.end is None:
            return None
        return self._deadlines.get((first, via)) or self._deadlines.get((first, None))

    def _is_amiss(self, judged: JudgedRequest) -> bool:
        root, deadline = judged.request.root, judged.deadline
        return bool(deadline and (root.failed or root.length > deadline.most * self._per_unit))

    def _grouped(
        self, contracts: Contracts, requests: list[TracedRequest], fragments: list[TracedRequest]
    ) -> list[_Group]:
        rules = {(rule.component, rule.operation): rule for rule in contracts.span_rules}
        self._unknown: Counter[Activity] = Counter()
        self._unknown_time: Counter[Activity] = Counter()
        groups = []
        for (activity, service), spans in by_activity(requests + fragments).items():
            if activity not in rules:
                self._unknown[activity] += len(spans)
                self._unknown_time[activity] += sum(span.own for span in spans)
                continue
            whole = (
                [span for span in spans if span.trace not in self._gaps] if self._gaps else spans
            )
            groups.append(_Group(rules[activity], service, whole, count_requests(whole)))
        if rules and not groups:
            cause = f"the contracts mention none of its operations: {_named(self._unknown)}"
            raise InputError(cause, Location(self._log.name))
        return groups

    def _request_of(self, span: Span) -> JudgedRequest:
        while span.parent:
            span = span.parent
        return self._by_root[span]

    def _judge_calls(self) -> set[Span]:
        """Charge the operations that stop making calls. Gives the spans whose time is unsure."""
        unusual: dict[tuple[int, Calls], list[Span]] = defaultdict(list)
        for number, group in enumerate(self._groups):
            allowed = set(group.rule.calls)
            for span in group.spans if allowed else ():
                if span.end is not None and (calls := calls_of(span)) not in allowed:
                    unusual[number, calls].append(span)
        # An operation may rightly stop short after trouble in what it called.
        troubled = [span for spans in unusual.values() for span in spans]
        excused = _ancestors(troubled + [span for span in self._log.spans if span.failed])
        level = FALSE_ALARMS / max(1, len(self._groups) + len(unusual))
        cut_short = self._hollow(troubled)
        missing = []
        for (number, calls), spans in unusual.items():
            group = self._groups[number]
            rule = group.rule
            nearest = min(rule.calls, key=lambda usual: (len(calls - usual), len(usual - calls)))
            if calls <= nearest:
                cut_short.update(spans)
                spans = [span for span in spans if not (span.failed or span in excused)]
            tally = group.tally(spans)
            if not spans or (rule.healthy and not tally.is_beyond(level)):
                continue
            names = tuple(map(".".join, sorted(calls - nearest or nearest - calls)))
            excess = Excess(rule.component, "missing", rule.subject, tally, calls=names)
            if calls <= nearest:
                missing.append((excess, Charge(rule.component, rule, names), spans))
            else:
                self.doubts.append(excess._replace(kind="spurious"))
        # New calls show that the system has changed, so the missing ones may be made elsewhere.
        has_changed = bool(self.doubts)
        for excess, charge, spans in missing:
            if has_changed or excess.tally.hit <= self._loss * excess.tally.seen:
                self.doubts.append(excess)
                continue
            self.excesses.append(excess)
            for span in spans:
                self._request_of(span).missing[span] = charge
        return cut_short

    def _hollow(self, troubled: list[Span]) -> set[Span]:
        """The spans whose own time may be that of a child which was lost, or lost its end.

        One that failed, or alone overruns its request's deadline, is amiss wherever its time went.
        """
        calls = [child for span in troubled for child in span.children if child.callee]
        hollow = {call for call in calls if not call.children}
        unended = [span for span in self._log.spans if span.end is None]
        hollow.update(span.parent for span in unended if span.parent)
        return {span for span in hollow if not (span.failed or self._overruns(span))}

    def _overruns(self, span: Span) -> bool:
        deadline = self._request_of(span).deadline
        return bool(deadline and span.own > deadline.most * self._per_unit)

    def _charge_delays(self, cut_short: set[Span], shares_links: bool) -> None:
        """A span that lacks a call is left out, since the call's span may only have been lost."""
        late, slow = [], []
        for group in self._groups:
            healthy = group.rule.healthy
            late.append(
                self._delay(group, group.rule.most, healthy.late if healthy else 0, cut_short)
            )
            if healthy:
                limit = healthy.slow_after or group.rule.most
                slow.append(self._delay(group, limit, max(healthy.slow, healthy.late), cut_short))
        breached = [delay for delay in late if delay.spans and not delay.group.rule.healthy]
        learned = [delay for delay in late if delay.group.rule.healthy]
        is_ample = any(delay.tally.healthy_seen >= FEW_REQUESTS for delay in learned)
        stalls = [_in_stalls(delay, self._per_unit) for delay in learned]
        breached += self._beyond_chance(stalls, PAST_LIMIT if is_ample else 1, 0)
        breached += self._beyond_chance(slow, 1, SHIFT_SHARE)
        delays = {id(delay.group): delay for delay in breached}  # a shift takes in the late spans
        callers = self._slow_callers([d.group for d in delays.values()]) if shares_links else {}
        for group, limit, spans, tally in delays.values():
            rule = group.rule
            charge = Charge(callers.get(id(group), rule.component), replace(rule, most=limit))
            for span in spans:
                self._request_of(span).late[span] = charge
            if rule.healthy:
                tally = group.tally(spans, tally.healthy_hit)
                self.excesses.append(self._late(charge.component, group, spans, tally))
        for group, _, spans, tally in learned:
            if id(group) not in delays and tally.is_mostly_hit:
                self.doubts.append(self._late(group.rule.component, group, spans, tally))

    def _delay(self, group: _Group, limit: Fraction, healthy: int, left_out: set[Span]) -> _Delay:
        most = math.floor(limit * self._per_unit)
        spans = [span for span in group.spans if span.own > most and span not in left_out]
        return _Delay(group, limit, spans, group.tally(spans, healthy))

    def _late(self, component: str, group: _Group, spans: list[Span], tally: Tally) -> Excess:
        rule = group.rule
        subject = rule.subject if rule.operation else f"{rule.subject} from {group.service}"
        took = median_low([span.own for span in spans]) / self._per_unit
        return Excess(component, "late", subject, tally, took, rule.usual)

    def _beyond_chance(self, delays: list[_Delay], rate: float, share: float) -> list[_Delay]:
        """A link is tested alone, with the others to its callee, and with all those of an end."""
        pools: dict[object, list[_Delay]] = defaultdict(list)
        for number, delay in enumerate(delays):
            rule = delay.group.rule
            pools[number].append(delay)
            if rule.operation is None:
                for shared in (rule, rule.component, delay.group.service):
                    pools[shared].append(delay)
        breached = []
        for pool in pools.values():
            hit = sum(len(delay.spans) for delay in pool)
            is_common = hit > share * sum(len(delay.group.spans) for delay in pool)
            if is_common and _pooled(pool).is_beyond(self.level, rate):
                breached += [delay for delay in pool if delay.tally.is_beyond(PART_LEVEL, rate)]
        return breached

    def _slow_callers(self, late: list[_Group]) -> dict[int, str]:
        """A caller answers for its late links if they are half of its own, and outnumber the
        callee's.
        """
        late_ends = _link_ends(late)
        ends = _link_ends(self._groups)
        return {
            id(group): group.service
            for group in late
            if late_ends[group.service] > late_ends[group.rule.component]
            and 2 * late_ends[group.service] >= ends[group.service]
        }

    def _charge_failures(self) -> None:
        """Failures count only where there are more than the contract allows."""
        by_rule: dict[SpanRule, list[Span]] = defaultdict(list)
        for group in self._groups:
            by_rule[group.rule] += group.spans
        for rule, spans in by_rule.items():
            failed = [span for span in spans if span.failed and fails_of_itself(span)]
            is_breach = len(failed) > math.ceil(rule.failures * len(spans))
            if failed and rule.healthy:
                seen, healthy = count_requests(spans), rule.healthy
                tally = Tally(count_requests(failed), seen, healthy.failed, healthy.seen)
                excess = Excess(rule.component, "error", rule.subject, tally)
                if is_breach := tally.is_beyond(self.level):
                    self.excesses.append(excess)
                elif tally.is_mostly_hit:
                    self.doubts.append(excess)
            for span in failed if is_breach else ():
                self._request_of(span).failed[span] = Charge(rule.component, rule)
        for deadline, requests in self.by_deadline().items():
            failures = sum(judged.request.root.failed for judged in requests)
            for judged in requests:
                judged.must_succeed = failures > math.ceil(deadline.failures * len(requests))

    def by_deadline(self) -> dict[Deadline, list[JudgedRequest]]:
        """The requests that each property judges."""
        requests = defaultdict(list)
        for judged in self.requests:
            if judged.deadline:
                requests[judged.deadline].append(judged)
        return requests

    @property
    def ignored(self) -> dict[str, int]:
        """The operations and links that no contract mentions, with their counts of spans."""
        return {_words(name): count for name, count in self._unknown.most_common()}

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
        if self._gaps:
            warnings.append(
                f"traces in which a span's parent is missing accuse nobody ({len(self._gaps):,}), "
                f"and the slow or failed requests among them are undecided ({len(self.broken):,})"
            )
        return warnings


def _in_stalls(delay: _Delay, per_unit: Fraction) -> _Delay:
    """One stall holds up every request that is under way, so spans that overlap count once."""
    if not delay.spans:
        return delay
    most = math.floor(delay.limit * per_unit)
    timely = sorted((span for span in delay.group.spans if span.own <= most), key=START)
    stalls = until = 0
    for span in sorted(delay.spans, key=lambda span: span.start + span.length):
        if _is_overtaken(span, timely, span.own - most):
            stalls += 1
        elif span.start >= until:
            stalls += 1
            until = span.start + span.length
    return delay._replace(tally=delay.tally._replace(hit=min(stalls, delay.tally.hit)))


def _is_overtaken(span: Span, timely: list[Span], excess: int) -> bool:
    """Whether a timely span came and went while a stall of `excess` would have held this one."""
    slack = span.length - excess
    place = bisect_left(timely, span.start + slack, key=START)
    if place == len(timely):
        return False
    return timely[place].start + timely[place].length <= span.start + excess


def _pooled(delays: Sequence[_Delay]) -> Tally:
    """Several callers of one service share its link's healthy sample."""
    healthy = {delay.group.rule: delay.tally for delay in delays}.values()
    return Tally(
        sum(delay.tally.hit for delay in delays),
        sum(delay.tally.seen for delay in delays),
        sum(tally.healthy_hit for tally in healthy),
        sum(tally.healthy_seen for tally in healthy),
    )


def _link_ends(groups: Iterable[_Group]) -> Counter[str]:
    links = [group for group in groups if group.rule.operation is None]
    return Counter(end for link in links for end in (link.service, link.rule.component))


def _ancestors(spans: Iterable[Span]) -> set[Span]:
    above = set()
    for span in spans:
        while span.parent and span.parent not in above:
            span = span.parent
            above.add(span)
    return above


def _words(charged: Activity) -> str:
    service, operation = charged
    return f"the link to {service}" if operation is None else f"{service}.{operation}"


def _named(counts: Counter[Activity]) -> str:
    names = [_words(name) for name, _ in counts.most_common(MAX_NAMED)]
    return ", ".join([*names, "…"] if len(counts) > MAX_NAMED else names)
