"""Blame on traced requests, by contracts on their spans.

A span may wait for several others, where an event has one trigger. So a repair is replayed on the
request's tree, not unfolded from rules. Less time in one span never lengthens a request, so the
longest and the shortest repair stand for all the others.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache, partial, reduce
from operator import itemgetter, or_

from stethos._base.budget import Budget
from stethos._base.units import SECONDS
from stethos.blame.chance import Tally
from stethos.blame.contracts import Contracts
from stethos.blame.result import (
    Blame,
    Evidence,
    Names,
    PropertyViolation,
    Repair,
    Run,
    SpanBreach,
    SpanKind,
)
from stethos.blame.search import SETS_FOR_ALL, SETS_FOR_ONE, Cause, Found, minimal_sets
from stethos.blame.survey import Charge, JudgedRequest, Survey
from stethos.blame.wording import statement
from stethos.errors import InputError, Location, NoEvidenceError, suggest
from stethos.events import Event, EventLog
from stethos.events.spans import Span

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
        names += sorted(faulty.difference(names))  # callers that have no contract of their own
        self._bits = {name: 1 << i for i, name in enumerate(names)}
        self._masks = {judged: self._mask(judged.faulty) for judged in self._all}
        self._answers: dict[tuple[JudgedRequest, int], bool] = {}

    def blame(self, limit: int | None, budget: Budget) -> Blame:
        failing = [judged for judged in self._all if not self._holds(judged, 0)]
        curable = [judged for judged in failing if self._holds(judged, self._everyone)]
        by_chance, is_doubtful = self._by_chance(set(failing).difference(curable))
        failing = [judged for judged in failing if judged not in by_chance]
        overall = self._causes(curable, limit or SETS_FOR_ALL, budget)
        violations = [self._violation(judged, limit or SETS_FOR_ONE, budget) for judged in failing]
        breaches = [breach for judged in self._all for breach in self._breaches(judged)]
        requests = sum(judged.deadline is not None for judged in self._all)
        survey = self._survey
        repairs = self._repairs(failing, violations, breaches)
        places = {repair.component: place for place, repair in enumerate(repairs)}
        return Blame(
            faulty=list(self._bits),
            culprits=self._named_sets(overall),
            complete=overall.is_complete and all(violation.complete for violation in violations),
            violations=violations,
            breaches=breaches,
            design=[],
            cause=self._cause,
            level="cone",
            unit=self._contracts.unit,
            origin=self._log.origin,
            events=len(self._log),
            ignored=survey.ignored,
            pending=sum(span.end is None for span in self._log.spans),
            undecided=len(survey.unjudged) + len(survey.broken),
            warnings=survey.warnings(),
            _rerun=self._rerun,
            checks=requests,
            repairs=repairs,
            excesses=sorted(
                survey.excesses, key=lambda e: (places[e.component], -e.tally.hit * (e.took or 1))
            ),
            doubts=survey.doubts,
            by_chance=len(by_chance),
            has_gaps=is_doubtful or bool(survey.broken) or len(survey.unjudged) > requests,
            requests=requests,
            skew={name: skew.ahead / self._per_unit for name, skew in self._log.skews.items()},
        )

    def _by_chance(self, unexplained: set[JudgedRequest]) -> tuple[set[JudgedRequest], bool]:
        """Of the slow or failed requests that no breach explains, those that chance may.

        With them comes whether they are most of one property's requests, but too few to tell.
        """
        by_chance = set()
        is_doubtful = False
        for deadline, requests in self._survey.by_deadline().items():
            if healthy := deadline.healthy:
                amiss = unexplained.intersection(requests)
                usual = min(healthy.seen, healthy.late + healthy.failed)
                tally = Tally(len(amiss), len(requests), usual, healthy.seen)
                if not tally.is_beyond(self._survey.level):
                    by_chance |= amiss
                    is_doubtful |= tally.is_mostly_hit
        return by_chance, is_doubtful

    @property
    def _everyone(self) -> int:
        return (1 << len(self._bits)) - 1

    def _replay(self, judged: JudgedRequest, suspects: int) -> dict[Span, tuple[int, int]]:
        return judged.request.replay(self._repaired(judged, suspects))

    def _repaired(self, judged: JudgedRequest, suspects: int) -> dict[Span, int]:
        own_times = {}
        for span, (component, rule, _) in judged.late.items():
            if self._bits[component] & suspects:
                # A necessary cause must remove the failure on the slowest repair.
                unstated = rule.most if self._cause == "necessary" else 0
                own_times[span] = int(
                    (unstated if rule.usual is None else rule.usual) * self._per_unit
                )
        return own_times

    def _holds(self, judged: JudgedRequest, suspects: int) -> bool:
        question = judged, suspects & self._masks[judged]
        if question not in self._answers:
            self._answers[question] = self._judge(*question)
        return self._answers[question]

    def _judge(self, judged: JudgedRequest, suspects: int) -> bool:
        if judged.deadline is None:
            return True
        root = judged.request.root
        mended = {
            s for s, charge in judged.failed.items() if self._bits[charge.component] & suspects
        }
        if any(not self._bits[charge.component] & suspects for charge in judged.missing.values()):
            return False
        if judged.must_succeed and judged.request.fails(mended):
            return False
        most = judged.deadline.most * self._per_unit
        if root.length <= most or not suspects:
            return root.length <= most
        return judged.request.length(self._repaired(judged, suspects)) <= most

    def _causes(self, failing: list[JudgedRequest], limit: int, budget: Budget) -> Found:
        """The minimal causes of these violations, which a repair of everyone removes."""
        if not failing:
            return Found([], True)

        def is_cause(chosen: int) -> bool:
            if self._cause == "sufficient":
                return not all(self._holds(judged, ~chosen) for judged in failing)
            return all(self._holds(judged, chosen) for judged in failing)

        involved = reduce(or_, (self._masks[judged] for judged in failing))
        among = [bit for bit in self._bits.values() if bit & involved]
        return minimal_sets(among, is_cause, lambda a, b: not is_cause(a | b), limit, budget)

    def _violation(self, judged: JudgedRequest, limit: int, budget: Budget) -> PropertyViolation:
        assert judged.deadline
        by_design = not self._holds(judged, self._everyone)
        causes = self._causes([] if by_design else [judged], limit, budget)
        root = judged.request.root
        at = self._event(root, "start", root.start)
        return PropertyViolation(
            judged.deadline.name,
            at,
            self._named_sets(causes),
            causes.is_complete,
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
        errors = Counter(breach.component for breach in breaches if breach.kind != "late")
        excess: dict[str, Fraction] = defaultdict(Fraction)
        for breach in breaches:
            excess[breach.component] += max(Fraction(0), breach.took - breach.rule.most)
        order = sorted(self._bits, key=lambda n: (-removes[n], -blamed[n], -errors[n], -excess[n]))
        return [Repair(name, removes[name], blamed[name]) for name in order]

    def _breaches(self, judged: JudgedRequest) -> list[SpanBreach]:
        kinds: dict[SpanKind, dict[Span, Charge]]
        kinds = {"late": judged.late, "error": judged.failed, "missing": judged.missing}
        breaches = []
        for kind, charges in kinds.items():
            for span, (component, rule, calls) in charges.items():
                start = self._charged_event(span, "start", span.start)
                end = self._charged_event(span, "end", span.start + span.length)
                caller = span.service if span.callee else None
                took = self._in_unit(span.own)
                breaches.append(SpanBreach(component, kind, rule, start, end, took, caller, calls))
        return sorted(breaches, key=lambda breach: breach.trigger.time)

    def _in_unit(self, nanoseconds: int) -> Fraction:
        return Fraction(nanoseconds * self._per_unit.denominator, self._per_unit.numerator)

    def _explain(self, judged: JudgedRequest, violation: PropertyViolation) -> Evidence:
        """The runs hold the request's own span, and those that broke a contract."""
        shown = {judged.request.root: None} | judged.late | judged.failed | judged.missing
        event = cache(self._charged_event)  # each run has most of the others' events

        def run(names: Iterable[str]) -> Run:
            suspects = self._mask(names)
            events = _in_order(shown, self._replay(judged, suspects), event)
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
        elapsed = self._in_unit(time - self._log.epoch)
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

    def _named_sets(self, causes: Found) -> list[Names]:
        return [self._names(mask) for mask in sorted(causes.sets, key=lambda m: (m.bit_count(), m))]


def _in_order(
    spans: Iterable[Span],
    times: dict[Span, tuple[int, int]],
    event: Callable[[Span, str, int], Event],
) -> tuple[Event, ...]:
    edges = []
    for span in spans:
        start, end = times[span]
        edges.append((span, "start", start))
        if span.end is not None:
            edges.append((span, "end", end))
    edges.sort(key=itemgetter(2))  # whole nanoseconds sort much faster than events' fractions
    return tuple(event(*edge) for edge in edges)
