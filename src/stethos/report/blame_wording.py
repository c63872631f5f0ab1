"""A `Blame` in words, the same on the terminal and in the report."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from fractions import Fraction

from stethos._base.document import counted
from stethos._base.options import option
from stethos.blame import Blame, Breach, DesignCheck, Excess, PropertyViolation, Run, SpanBreach
from stethos.blame.result import Evidence, Names
from stethos.events import Event, decimal_text

MAX_EXCESSES = 6

_KINDS = ("late", "early", "missing", "spurious", "error")


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


class Wording:
    """The sentences of one result, with times in its unit."""

    def __init__(self, result: Blame) -> None:
        self._result = result

    def time(self, time: Fraction) -> str:
        """A time with its unit."""
        return f"{decimal_text(time)} {self._result.unit or ''}".rstrip()

    def event(self, event: Event) -> str:
        """An event with its time."""
        return f"{event.component}.{event.event} at {self.time(event.time)}"

    def _culprits(self, sets: list[Names], is_complete: bool) -> str:
        if sets == [()]:
            return "Nobody is blamed: other timing, with no repair, can remove the failure."
        if not sets and is_complete and self._result.cause == "sufficient":
            return "No set of components forces the failure: other timing can remove it."
        if not sets:
            return "No one set of repairs removes it all." if is_complete else "No cause was found."
        shown = "; or ".join(
            _listed(names) + (" together" if len(names) > 1 else "") for names in sets[:5]
        )
        more = f"; or {counted(len(sets) - 5, 'other set')}" if len(sets) > 5 else ""
        return f"{self._result.cause.capitalize()} cause: {shown}{more}."

    def summary(self) -> str:
        """The answer: how many violations there are, and their cause."""
        result = self._result
        extent = counted(result.events, "event")
        if result.requests is not None:
            extent = counted(result.requests, "request")
        if result.excesses:
            lead = self.excess(result.excesses[0])
            if result.repairs[0].removes:
                return f"{self._best_repair()} {lead}"
            return f"{result.ranking[0]} is most to blame. {lead}"
        if not result.violated:
            return self._without_violation(extent)
        headline = f"{counted(len(result.violations), 'violation')} in {extent}."
        if all(violation.by_design for violation in result.violations):
            if result.requests is not None:
                return f"{headline} No breach of contract explains them, and nobody is blamed."
            return f"{headline} The design is at fault, and nobody is blamed."
        causes = self._culprits(result.culprits, result.complete)
        if not result.repairs or not result.repairs[0].removes:
            return f"{headline} {causes}"
        lead = self._best_repair()
        return (
            f"{lead} {headline}" if result.requests is not None else f"{lead} {headline} {causes}"
        )

    def _without_violation(self, extent: str) -> str:
        result = self._result
        if any(check.holds is False for check in result.design):
            return f"The design is at fault, though no property is violated in {extent}."
        if not result.checks:
            return f"Not decided: no property could be judged in {counted(result.events, 'event')}."
        if result.doubts:
            return f"Not decided. {self._doubt(result.doubts[0])}"
        if result.has_gaps:
            unsure = result.undecided + result.by_chance
            return f"Not decided: {counted(unsure, 'request')} could not be judged."
        if result.by_chance:
            return f"Nothing is beyond chance in {extent}."
        return f"No property is violated in {extent}."

    def excess(self, excess: Excess) -> str:
        """What an operation or a link does, and in how many requests."""
        hit, seen, healthy_hit, healthy_seen = excess.tally
        calls = _listed(excess.calls)
        verbs = {"late": "is late", "error": "fails", "missing": f"no longer calls {calls}"}
        text = f"{excess.subject} {verbs.get(excess.kind, f'newly calls {calls}')}"
        text += f" in {hit:,} of {counted(seen, 'request')}"
        if excess.took is not None:
            usual = "" if excess.usual is None else f", usually {self.time(excess.usual)}"
            text += f" ({self.time(Fraction(f'{float(excess.took):.3g}'))}{usual})"
        if healthy_seen:
            text += f", against {healthy_hit:,} of {healthy_seen:,} while healthy"
        return f"{text.replace('the link', 'The link', text.startswith('the link'))}."

    def _doubt(self, doubt: Excess) -> str:
        reasons = {
            "spurious": "The contracts do not cover that.",
            "missing": "They may be lost, or made elsewhere.",
        }
        return f"{self.excess(doubt)} {reasons.get(doubt.kind, 'That is too few to tell.')}"

    def _best_repair(self) -> str:
        result = self._result
        best = result.repairs[0]
        total = len(result.violations)
        tied = [repair.component for repair in result.repairs if repair.removes == best.removes]
        who = f"{best.component} is most to blame: with it repaired"
        if len(tied) > 1:
            who = f"{_listed(tied)} are most to blame: with any one repaired"
        is_one = best.removes == 1
        if result.requests is None:
            outcome = f"{counted(total, 'violation')} {'disappears' if is_one else 'disappear'}"
        elif any(breach.kind == "missing" for breach in result.breaches):
            outcome = f"{counted(total, 'faulty request')} {'recovers' if is_one else 'recover'}"
        elif any(breach.kind == "error" for breach in result.breaches):
            verb = "succeeds" if is_one else "succeed"
            outcome = f"{counted(total, 'slow or failed request')} {verb} in time"
        else:
            verb = "meets its" if is_one else "meet their"
            outcome = f"{counted(total, 'slow request')} {verb} deadline"
        if total == 1:
            return f"{who}, the{outcome.removeprefix('1')}."
        return f"{who}, {best.removes:,} of {outcome}."

    def notes(self) -> list[str]:
        """Who is faulty, and what limits the answer."""
        result = self._result
        notes = [
            f"Faulty: {_listed(result.faulty)}." if result.faulty else "No contract is broken."
        ]
        notes += map(self.excess, result.excesses[1:MAX_EXCESSES])
        notes += map(
            self._doubt, result.doubts[not (result.violated or result.excesses) : MAX_EXCESSES]
        )
        if result.by_chance:
            notes.append(
                f"Slow or failed, but within chance for the healthy sample: "
                f"{result.by_chance:,} of {counted(result.requests or 0, 'request')}."
            )
        if result.requests is not None and result.culprits:
            notes.append(self._culprits(result.culprits, result.complete))
        if not (result.complete and all(violation.complete for violation in result.violations)):
            bounds = f"{option('budget')}, {option('limit')}"
            notes.append(f"The search stopped early, so causes may be missing: see {bounds}.")
        if 0 < (count := sum(v.by_design for v in result.violations)) < len(result.violations):
            who = "The design is at fault for" if result.requests is None else "No breach explains"
            notes.append(f"{who} {counted(count, 'violation')}.")
        if flawed := [check.property for check in result.design if check.holds is False]:
            notes.append(f"Correct components can violate {_listed(flawed)} too: see below.")
        if result.requests is None and (result.pending or result.undecided):
            notes.append(
                f"Still open at the end of observation: {counted(result.pending, 'obligation')} "
                f"and {counted(result.undecided, 'check')} of a property."
            )
        if result.origin:
            notes.append(f"Times count from the first event, at {result.origin}.")
        return notes

    def components(self) -> tuple[list[str], list[list[str | int]]]:
        """The header and rows of a table of the ranking, with each component's breaches."""
        result = self._result
        kinds: Counter[tuple[str, str]] = Counter(
            (breach.component, breach.kind) for breach in result.breaches
        )
        rows: list[list[str | int]] = []
        for name, removes, blamed in result.repairs:
            counts = [f"{kinds[name, kind]:,} {kind}" for kind in _KINDS if kinds[name, kind]]
            rows.append([name, ", ".join(counts), removes, blamed])
        return ["component", "breaches", "its repair removes", "blamed for"], rows

    def violation(self, violation: PropertyViolation) -> str:
        """Which property fails, and at which event."""
        key = f" (key {violation.at.key})" if violation.at.key else ""
        return f"{violation.property} fails for {self.event(violation.at)}{key}"

    def verdict(self, violation: PropertyViolation) -> str:
        """Who is to blame for one violation."""
        if violation.by_design and self._result.requests is not None:
            return "No breach explains it: it remains with every faulty component repaired."
        if violation.by_design:
            return "The design is at fault: correct components can fail here too."
        return self._culprits(violation.culprits, violation.complete)

    def requirement(self, violation: PropertyViolation) -> str:
        """The property that failed, with its deadlines."""
        due = _listed([self.time(time) for time in violation.deadlines])
        return f"Required: {violation.statement}{f' (due at {due})' if due else ''}"

    def breach(self, breach: Breach | SpanBreach) -> str:
        """How a contract was broken."""
        if isinstance(breach, SpanBreach):
            subject = breach.rule.subject
            when = f"at {self.time(breach.trigger.time)}"
            if breach.caller:
                when = f"from {breach.caller} {when}"
            if breach.kind == "error":
                return f"error: {subject} {when} failed"
            if breach.kind == "missing":
                return f"missing: {subject} {when} did not call {_listed(breach.calls)}"
            limit = self.time(breach.rule.most)
            return f"late: {subject} {when} took {self.time(breach.took)}, not within {limit}"
        _, kind, rule, trigger, response = breach
        if rule is None or trigger is None:
            return f"spurious: nothing triggered {self.event(response) if response else ''}"
        window = f"{rule.window} {self._result.unit or ''}".rstrip()
        if response is None:
            return f"missing: no {rule.wanted} within {window} of {self.event(trigger)}"
        return (
            f"{kind}: {'.'.join(rule.response)} came {self.time(response.time - trigger.time)} "
            f"after {self.event(trigger)}, not within {window}"
        )

    def run(self, run: Run) -> str:
        """What a repair does to the failure."""
        repairs = f"With {_listed(run.repaired)} repaired" if run.repaired else "With no repair"
        return f"{repairs}, the failure {'disappears' if run.holds else 'can remain'}."

    def changes(self, evidence: Evidence, run: Run) -> list[str]:
        """The events that a rerun moves, adds and removes."""
        gone = Counter(evidence.observed) - Counter(run.events)
        new = Counter(run.events) - Counter(evidence.observed)
        alike: dict[object, deque[Event]] = defaultdict(deque)  # but for their times
        for event in gone.elements():
            alike[event[1:]].append(event)
        lines = []
        for event in new.elements():
            before = alike[event[1:]].popleft() if alike[event[1:]] else None
            gone.subtract([before] if before else [])
            lines.append(
                f"{self.event(event)} ({f'was {self.time(before.time)}' if before else 'new'})"
            )
        return lines + [f"no {self.event(event)}" for event in gone.elements()]

    def assumption(self, run: Run) -> list[str]:
        """A sentence on what a rerun takes for granted, if it takes anything."""
        names = _listed(list(dict.fromkeys(event.component for event in run.assumed)))
        if not names:
            return []
        return [f"This assumes that {names} would answer in time, which the log cannot show."]

    def design(self, check: DesignCheck) -> str:
        """Whether correct components keep a property."""
        if check.holds is None:
            searched = f" No run with up to {counted(check.inputs, 'input')} violates it."
            unknown = f"Design: whether correct components keep {check.property} is unknown."
            return unknown + searched * (check.inputs > 0)
        if check.holds:
            return f"Design: correct components keep {check.property}, with any number of inputs."
        return f"The design is at fault: correct components can violate {check.property}, as here."
