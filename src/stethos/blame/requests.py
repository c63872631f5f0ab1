"""Blame on traced requests, by contracts on their spans.

A span may wait for several others, where an event has one trigger. So a repair is replayed on the
request's tree, not unfolded from rules. Less time in one span never lengthens a request, so the
longest and the shortest repair stand for all the others.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from operator import or_

from stethos._base.budget import Budget
from stethos._base.document import counted
from stethos._base.units import SECONDS
from stethos.blame.contracts import Contracts
from stethos.blame.result import Blame, Evidence, Names, PropertyViolation, Repair, Run, SpanBreach
from stethos.blame.search import SETS_FOR_ALL, SETS_FOR_ONE, Cause, Found, minimal_sets
from stethos.blame.terms import Deadline, SpanRule
from stethos.blame.wording import statement
from stethos.errors import InputError, Location, NoEvidenceError, suggest
from stethos.events import Event, EventLog
from stethos.events.calls import Activity, TracedRequest, activity, split_requests
from stethos.events.spans import Span

# Which spans of traced requests broke their contracts, and which property each request has.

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


# Blame on traced requests, by contracts on their spans.

MAX_REPAIRED_RUNS = 5


def blame_requests(
    contracts: Contracts, log: EventLog, cause: Cause, limit: int | None, budget: Budget
) -> Blame:
    """Judge each request of `log` by contracts that have span rules and deadlines."""
    if not (log.spans or log.rows):
        raise NoEvidenceError("the log has no events", Location(log.name))
    if not log.spans:
        problem = "these contracts are on spans, so they need traces of OTLP, Jaeger or Zipkin"
        raise InputError(problem, Location(log.name))
    return _RequestInquiry(contracts, log, cause).blame(limit, budget)


class _RequestInquiry:
    def __init__(self, contracts: Contracts, log: EventLog, cause: Cause) -> None:
        self._contracts = contracts
        self._log = log
        self._cause = cause
        self._per_unit = SECONDS[contracts.unit or "ns"] / SECONDS["ns"]
        self._survey = Survey(contracts, log, self._per_unit)
        self._all = self._survey.requests
        faulty = {name for judged in self._all for name in judged.faulty}
        names = [name for name in contracts.components if name in faulty]
        self._bits = {name: 1 << i for i, name in enumerate(names)}

    def blame(self, limit: int | None, budget: Budget) -> Blame:
        failing = [judged for judged in self._all if not self._holds(judged, 0)]
        curable = [judged for judged in failing if self._holds(judged, self._everyone)]
        overall = self._causes(curable, limit or SETS_FOR_ALL, budget)
        violations = [self._violation(judged, limit or SETS_FOR_ONE, budget) for judged in failing]
        breaches = [breach for judged in self._all for breach in self._breaches(judged)]
        requests = sum(judged.deadline is not None for judged in self._all)
        return Blame(
            faulty=list(self._bits),
            culprits=self._named_sets(overall),
            complete=overall.is_complete and all(found.complete for found in violations),
            violations=violations,
            breaches=breaches,
            design=[],
            cause=self._cause,
            level="cone",
            unit=self._contracts.unit,
            origin=self._log.origin,
            events=len(self._log),
            ignored=self._survey.ignored,
            pending=sum(span.end is None for span in self._log.spans),
            undecided=len(self._survey.unjudged),
            warnings=self._survey.warnings(),
            _rerun=self._rerun,
            checks=requests,
            repairs=self._repairs(failing, violations, breaches),
            requests=requests,
            skew={name: skew.ahead / self._per_unit for name, skew in self._log.skews.items()},
        )

    @property
    def _everyone(self) -> int:
        return (1 << len(self._bits)) - 1

    def _replay(self, judged: JudgedRequest, suspects: int) -> dict[Span, tuple[int, int]]:
        own = {}
        for span, rule in judged.late.items():
            if self._bits[rule.component] & suspects:
                # A necessary cause must remove the failure on the slowest repair.
                unstated = rule.most if self._cause == "necessary" else 0
                own[span] = int((unstated if rule.usual is None else rule.usual) * self._per_unit)
        return judged.request.replay(own)

    def _holds(self, judged: JudgedRequest, suspects: int) -> bool:
        if judged.deadline is None:
            return True
        root = judged.request.root
        mended = {s for s, rule in judged.failed.items() if self._bits[rule.component] & suspects}
        if judged.must_succeed and judged.request.fails(mended):
            return False
        most = judged.deadline.most * self._per_unit
        if root.length <= most:
            return True
        start, end = self._replay(judged, suspects)[root]
        return end - start <= most

    def _causes(self, failing: list[JudgedRequest], limit: int, budget: Budget) -> Found:
        """The minimal causes of these violations, which a repair of everyone removes."""
        if not failing:
            return Found([], True)
        masks = {judged: self._mask(judged.faulty) for judged in failing}
        answers: dict[tuple[JudgedRequest, int], bool] = {}

        def holds(judged: JudgedRequest, suspects: int) -> bool:
            question = judged, suspects & masks[judged]
            if question not in answers:
                answers[question] = self._holds(*question)
            return answers[question]

        def is_cause(chosen: int) -> bool:
            if self._cause == "sufficient":
                return not all(holds(judged, ~chosen) for judged in failing)
            return all(holds(judged, chosen) for judged in failing)

        involved = reduce(or_, masks.values())
        among = [bit for bit in self._bits.values() if bit & involved]
        return minimal_sets(among, is_cause, lambda a, b: not is_cause(a | b), limit, budget)

    def _violation(self, judged: JudgedRequest, limit: int, budget: Budget) -> PropertyViolation:
        assert judged.deadline
        by_design = not self._holds(judged, self._everyone)
        found = self._causes([] if by_design else [judged], limit, budget)
        root = judged.request.root
        at = self._event(root, "start", root.start)
        return PropertyViolation(
            judged.deadline.name,
            at,
            self._named_sets(found),
            found.is_complete,
            by_design,
            partial(self._explain, judged),
            statement(judged.deadline, self._contracts.unit),
            (at.time + judged.deadline.most,),
        )

    def _repairs(
        self,
        failing: list[JudgedRequest],
        violations: list[PropertyViolation],
        breaches: list[SpanBreach],
    ) -> list[Repair]:
        """Ties go to the component with more errors, and then to more time past its limits."""
        removes = Counter(
            name
            for judged in failing
            for name in judged.faulty
            if self._holds(judged, self._bits[name])
        )
        blamed = Counter(name for violation in violations for name in violation.blamed)
        errors = Counter(breach.component for breach in breaches if breach.kind == "error")
        excess: dict[str, Fraction] = defaultdict(Fraction)
        for breach in breaches:
            excess[breach.component] += max(Fraction(0), breach.took - breach.rule.most)
        order = sorted(self._bits, key=lambda n: (-removes[n], -blamed[n], -errors[n], -excess[n]))
        return [Repair(name, removes[name], blamed[name]) for name in order]

    def _breaches(self, judged: JudgedRequest) -> list[SpanBreach]:
        found = []
        for span in sorted(judged.late | judged.failed, key=lambda span: span.start):
            start = self._charged_event(span, "start", span.start)
            end = self._charged_event(span, "end", span.start + span.length)
            caller = span.service if span.callee else None
            took = judged.request.own[span] / self._per_unit
            if rule := judged.late.get(span):
                found.append(SpanBreach(rule.component, "late", rule, start, end, took, caller))
            if rule := judged.failed.get(span):
                found.append(SpanBreach(rule.component, "error", rule, start, end, took, caller))
        return found

    def _explain(self, judged: JudgedRequest, violation: PropertyViolation) -> Evidence:
        """The runs hold the request's own span, and those that broke a contract."""
        shown = {judged.request.root: None} | judged.late | judged.failed

        def run(names: Iterable[str]) -> Run:
            suspects = self._mask(names)
            events = _in_order(shown, self._replay(judged, suspects), self._charged_event)
            return Run(self._names(suspects), self._holds(judged, suspects), events, ())

        repaired = violation.culprits[:MAX_REPAIRED_RUNS]
        if self._cause == "sufficient" and repaired:
            repaired = [self._names(self._mask(violation.blamed))]
        cleared = sorted(judged.faulty - violation.blamed)
        is_settled = violation.complete and not violation.by_design
        return Evidence(
            run([]).events,
            self._breaches(judged),
            [run(names) for names in repaired],
            [run([name]) for name in cleared if is_settled],
            run(judged.faulty) if violation.by_design else None,
        )

    def _rerun(self, names: Iterable[str], holds: bool) -> Run | None:
        suspects = self._mask(names)
        curable = [judged for judged in self._all if self._holds(judged, self._everyone)]
        if all(self._holds(judged, suspects) for judged in curable) != holds:
            return None
        times = {s: ends for j in self._all for s, ends in self._replay(j, suspects).items()}
        return Run(self._names(suspects), holds, _in_order(times, times, self._event), ())

    def _event(self, span: Span, edge: str, time: int) -> Event:
        elapsed = (time - self._log.epoch) / self._per_unit
        return Event(elapsed, span.service, f"{span.name}.{edge}", span.trace)

    def _charged_event(self, span: Span, edge: str, time: int) -> Event:
        """The same, but a link's events are its callee's."""
        event = self._event(span, edge, time)
        if span.callee is None or span.parent is None:
            return event
        return event._replace(component=span.callee, event=f"link from {span.service}.{edge}")

    def _mask(self, names: Iterable[str]) -> int:
        mask = 0
        for name in names:
            if name not in self._bits:
                raise InputError(f"{name!r} is no faulty component{suggest(name, self._bits)}")
            mask |= self._bits[name]
        return mask

    def _names(self, mask: int) -> Names:
        return tuple(name for name, bit in self._bits.items() if bit & mask)

    def _named_sets(self, found: Found) -> list[Names]:
        return [self._names(mask) for mask in sorted(found.sets, key=lambda m: (m.bit_count(), m))]


def _in_order(
    spans: Iterable[Span],
    times: dict[Span, tuple[int, int]],
    event: Callable[[Span, str, int], Event],
) -> tuple[Event, ...]:
    events = []
    for span in spans:
        start, end = times[span]
        events.append(event(span, "start", start))
        if span.end is not None:
            events.append(event(span, "end", end))
    return tuple(sorted(events, key=lambda found: found.time))
