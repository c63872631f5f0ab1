"""What `verify` found, in words and as a page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from stethos.verify import Verdict
from stethos.verify.cut_sets import CutSets
from stethos.verify.faults import Effects, Group, label
from stethos.verify.traces import Change, Counterexample

if TYPE_CHECKING:
    from stethos.report.page import Page

Table = tuple[list[str], list[list[Any]]]


class Findings(NamedTuple):
    name: str
    verdicts: list[Verdict]
    states: dict[str, int | None]
    cut_sets: list[CutSets]
    goals: list[str]
    effects: list[Effects] | None = None  # None where the faults were not analysed
    groups: list[Group] | None = None  # also None where that is undecided

    def to_json(self) -> dict[str, Any]:
        groups = None if self.groups is None else [each.to_json() for each in self.groups]
        return {
            "properties": [each.to_json() for each in self.verdicts],
            "states": self.states,
            "cut_sets": [each.to_json() for each in self.cut_sets],
            "goals": self.goals,
            "faults": None if self.effects is None else [each.to_json() for each in self.effects],
            "ambiguity_groups": groups,
        }


def headline(findings: Findings) -> str:
    counts = Counter[str](each.status for each in findings.verdicts)
    words = {"holds": "hold", "fails": "fail", "vacuous": "vacuous", "undecided": "undecided"}
    told = ", ".join(
        f"{counts[k]:,} {k if counts[k] == 1 else v}" for k, v in words.items() if counts[k]
    )
    return f"{len(findings.verdicts):,} properties: {told}."


def state_counts(findings: Findings) -> str:
    consistent, reachable, depth = (
        "undecided"
        if n is None
        else f"{n:,}"
        if n < 10**9
        else f"{Decimal(n):.3e}".replace("+", "")
        for n in findings.states.values()
    )
    return f"States: {consistent} consistent, {reachable} reachable. Depth: {depth}."


def _change(change: Change) -> tuple[str, list[str]]:
    variable, before, after, cause, because = change
    text = f"{variable} = {after}" if before is None else f"{variable}: {before} -> {after}"
    lead = {
        "initial": "at the start",
        "free": "a free choice",
        "fault": "a fault" + ", as these overlap:" * bool(because),
        "transition": "by",
        "constraints": "from" if because else "its only value",
    }[cause]
    return text, [" ".join([lead, *because[:1]]), *(f"and {each}" for each in because[1:])]


def _events(trace: Counterexample) -> Iterator[tuple[str, str, list[str]]]:
    """Each line's step, if it is that step's first, what happened, and why."""
    for number, step in enumerate(trace.steps):
        lines = [_change(each) for each in step.changes]
        lines += [(f"command {name} = {value}", []) for name, value in step.commands.items()]
        quiet = "nothing changes" if number else "the initial state"
        for i, (what, why) in enumerate(lines or [(quiet, [])]):
            yield "" if i else f"step {number}", what, why
    if trace.loop is not None:
        yield "", f"and so on from step {trace.loop}, for ever", []


def story(trace: Counterexample) -> Iterator[str]:
    for step, what, why in _events(trace):
        is_short = len(why) == 1 and len(what + why[0]) < 90
        yield f"{step:<8}{what}" + (f", {why[0]}" if is_short else "")
        yield from (f"{'':<12}{each}" for each in why if not is_short)


def _story_table(trace: Counterexample, title: str) -> Table:
    return ["", title, "why"], [[step, what, " ".join(why)] for step, what, why in _events(trace)]


def details(verdict: Verdict) -> Iterator[str]:
    if verdict.kind in ("specification", "path"):
        yield verdict.formula
    if verdict.trace:
        yield from story(verdict.trace)
    if verdict.reason:
        yield verdict.reason + ":" * bool(verdict.conflict)
    yield from (f"  {each}" for each in verdict.conflict)


def tally(verdicts: Sequence[Verdict]) -> Table:
    statuses = ["holds", "fails", "vacuous", "undecided"]
    counts = Counter[tuple[str, str]]((each.kind, each.status) for each in verdicts)
    kinds = dict.fromkeys(each.kind for each in verdicts)
    return ["check", "hold", "fail", *statuses[2:]], [
        [k, *(counts[k, s] for s in statuses)] for k in kinds
    ]


def fault_summary(findings: Findings) -> Iterator[str]:
    rows = findings.effects or []
    counts = Counter(each.detected for each in rows)
    yield (
        f"Of {len(rows)} single faults, {counts['always']} always show, {counts['sometimes']} can "
        f"show or stay hidden, and {counts['never']} never show"
        + f"; {counts['undecided']} are undecided" * bool(counts["undecided"])
        + "."
    )
    if counts["never"]:
        yield f"Never detected: {', '.join(label(e.fault) for e in rows if e.detected == 'never')}"
    if findings.groups is None:
        yield "Which faults look alike is undecided: the budget ran out."
    for group in findings.groups or []:
        yield f"{_kinship(group)}: {', '.join(map(label, group.faults))}"
    for i, goal in enumerate(findings.goals):
        for how, words in (("never", "Cannot"), ("sometimes", "Cannot always")):
            lost = [label(e.fault) for e in rows if e.can_happen and e.recoverable[i] == how]
            if lost:
                yield f"{words} recover {goal} after: {', '.join(lost)}"
        if all(e.recoverable[i] == "always" for e in rows if e.can_happen):
            yield f"After any single fault, {goal} can be recovered."


def _kinship(group: Group) -> str:
    return "Cannot be told apart" if group.is_proven else "Not told apart by any run found"


def cut_set_summary(found: CutSets, shown: int) -> str:
    if found.total is None:
        return f"The cut sets of {found.event} are undecided: the budget ran out."
    if not found.total or found.sets[0] == (0, []):
        return (
            f"{found.event} can happen without a fault."
            if found.total
            else f"No faults lead to {found.event}."
        )
    more = f"; the {shown} most likely" * (shown < found.total)
    return f"{found.event} has {found.total:,} minimal cut set{'s' * (found.total != 1)}{more}:"


def cut_set_table(found: CutSets, shown: int) -> Table:
    rows = [[rank, ", ".join(map(label, faults))] for rank, faults in found.sets[:shown] if faults]
    return ["rank", "faults"], rows


def _symptom(effects: Effects) -> str:
    return ", ".join(f"{name} = {value} at step {step}" for step, name, value in effects.symptom)


def _effects_table(findings: Findings) -> Table:
    rows = []
    for each in findings.effects or []:
        values: dict[str, list[str]] = {}
        for name, value in each.readings:
            values.setdefault(name, []).append(value)
        readings = "; ".join(f"{name} = {' or '.join(own)}" for name, own in values.items())
        issued = [
            ", ".join(f"{k} = {v}" for k, v in step.items()) or "wait" for step in each.commands
        ]
        symptom = _symptom(each)
        test = f"{'; then '.join(issued)}. Reads {symptom}" if symptom else ""
        outcome = [each.detected, readings, test, each.repairable, *each.recoverable]
        blank = ["cannot happen", *[""] * (3 + len(findings.goals))]
        rows.append([label(each.fault), each.rank, *(outcome if each.can_happen else blank)])
    header = ["fault", "rank", "shows", "readings that it can cause", "a run that shows it"]
    return [*header, "repairable", *(f"recovers {goal}" for goal in findings.goals)], rows


def _runs(page: "Page", witness: dict[str, Counterexample]) -> None:
    for name, trace in witness.items():
        page.table(*_story_table(trace, f"with {name}"))


def verification_page(findings: Findings) -> "Page":
    from stethos.report.page import Page

    page = Page(f"Verification of {findings.name}", headline(findings))
    page.text(state_counts(findings))
    page.table(*tally(findings.verdicts))
    if problems := [each for each in findings.verdicts if each.status != "holds"]:
        page.heading("Findings")
    for verdict in problems:
        page.heading(f"{verdict.name}: {verdict.status}", 3)
        if lines := list(details(verdict._replace(trace=None))):
            page.code("\n".join(lines))
        if verdict.trace:
            page.table(*_story_table(verdict.trace, "counterexample"))
    if findings.effects:
        page.heading("Diagnosability")
        page.text(next(fault_summary(findings)) + " These results hold for runs of any length.")
        if not findings.groups:
            is_known = findings.groups is not None
            page.text("No two look alike." if is_known else "Which look alike is undecided.")
        for group in findings.groups or []:
            page.heading(f"{_kinship(group)}: {', '.join(map(label, group.faults))}", 3)
            first = next(each for each in findings.effects if each.fault == group.faults[0])
            if first.symptom and group.witness:
                page.text(f"Both runs read {_symptom(first)}, which health cannot give.")
            _runs(page, group.witness)
        for each in findings.effects:
            if each.witness:
                page.heading(f"Never detected: {label(each.fault)}", 3)
                _runs(page, each.witness)
        page.heading("Effects and recovery of each single fault")
        page.text("Repair and recovery assume that nothing else fails.")
        page.table(*_effects_table(findings))
    if findings.cut_sets:
        page.heading("Minimal cut sets")
    for found in findings.cut_sets:
        page.text(cut_set_summary(found, len(found.sets)))
        header, rows = cut_set_table(found, len(found.sets))
        if rows:
            page.table(header, rows)
    page.heading("All properties")
    rows = [[each.name, each.status, each.formula] for each in findings.verdicts]
    page.table(["property", "status", "formula"], rows)
    return page
