"""The description of what `verify` found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from stethos._base.document import Document, TableBlock, counted
from stethos.report.design import describe_losses, describe_placement, describe_tree
from stethos.verify import Judgement, Verification
from stethos.verify.cut_sets import CutSets
from stethos.verify.faults import Effects, Group, commands_text, label
from stethos.verify.narration import happenings, trace_lines
from stethos.verify.traces import Counterexample

# The terminal stops at these. A page shows all.
MAX_EXPLAINED = 10
MAX_CUT_SETS = 10

_STATED = ("specification", "path")  # the kinds of property that users write


def describe_verification(verification: Verification) -> Document:
    """The verdicts, the counterexamples, which faults look alike, and the cut sets."""
    document = Document(f"Verification of {verification.name}", headline(verification.verdicts))
    consistent, reachable, depth = map(_state_count, verification.states.values())
    document.text(f"States: {consistent} consistent, {reachable} reachable. Depth: {depth}.")
    document.table(*tally(verification.verdicts))
    stated = [verdict for verdict in verification.verdicts if verdict.kind in _STATED]
    document.items(f"{verdict.name}: holds" for verdict in stated if verdict.status == "holds")
    _problems(document, verification.verdicts)
    if verification.effects:
        document.heading("Diagnosability")
        document.items(_fault_summary(verification))
        document.page_only(_fault_evidence, verification)
    if verification.cut_sets:
        document.heading("Minimal cut sets")
    for found in verification.cut_sets:
        document.terminal_only(_cut_sets, found, MAX_CUT_SETS)
        document.terminal_only(describe_tree, found, MAX_CUT_SETS)
        document.page_only(_cut_sets, found, len(found.sets))
        document.page_only(describe_tree, found, None)
    if verification.placement:
        describe_placement(document, verification.placement)
    if verification.tracking:
        describe_losses(document, verification.tracking)
    rows = [[verdict.name, verdict.status, verdict.formula] for verdict in verification.verdicts]
    document.page_only(Document.heading, "All properties")
    document.page_only(Document.table, ["property", "status", "formula"], rows)
    return document


def headline(verdicts: Sequence[Judgement]) -> str:
    """How many properties have each status."""
    counts = Counter[str](verdict.status for verdict in verdicts)
    plurals = {"holds": "hold", "fails": "fail", "vacuous": "vacuous", "undecided": "undecided"}
    parts = [
        f"{counts[status]:,} {status if counts[status] == 1 else plural}"
        for status, plural in plurals.items()
        if counts[status]
    ]
    return f"{len(verdicts):,} properties: {', '.join(parts)}."


def _state_count(count: int | None) -> str:
    if count is None:
        return "undecided"
    return f"{count:,}" if count < 10**9 else f"{Decimal(count):.3e}".replace("+", "")


def tally(verdicts: Sequence[Judgement]) -> TableBlock:
    """For each kind of check, how many have each status."""
    statuses = ["holds", "fails", "vacuous", "undecided"]
    counts = Counter[tuple[str, str]]((verdict.kind, verdict.status) for verdict in verdicts)
    kinds = dict.fromkeys(verdict.kind for verdict in verdicts)
    rows: list[list[Any]] = [[kind, *(counts[kind, s] for s in statuses)] for kind in kinds]
    return TableBlock(["check", "hold", "fail", "vacuous", "undecided"], rows)


def _problems(document: Document, verdicts: Sequence[Judgement]) -> None:
    problems = [verdict for verdict in verdicts if verdict.status != "holds"]
    problems.sort(key=lambda verdict: verdict.status != "fails")
    if problems:
        document.page_only(Document.heading, "Findings")
    for verdict in problems[:MAX_EXPLAINED]:
        _problem(document, verdict)
    if rest := problems[MAX_EXPLAINED:]:
        listed = "\n".join(f"{verdict.name}: {verdict.status}" for verdict in rest)
        document.terminal_only(Document.heading, "--report or --json explains these too:")
        document.terminal_only(Document.code, listed)
    for verdict in rest:
        document.page_only(_problem, verdict)


def _problem(document: Document, verdict: Judgement) -> None:
    where = f" ({verdict.location})" if verdict.location else ""
    document.heading(f"{verdict.name}: {verdict.status}{where}", 3)
    if verdict.kind in _STATED:
        document.code(verdict.formula)
    if verdict.trace:
        document.terminal_only(Document.code, "\n".join(trace_lines(verdict.trace)))
        document.page_only(_runs, {"counterexample": verdict.trace})
    if verdict.conflict:
        document.code("\n  ".join([f"{verdict.reason}:", *verdict.conflict]))
    elif verdict.reason:
        document.code(verdict.reason)


def _runs(document: Document, traces: dict[str, Counterexample], prefix: str = "") -> None:
    for name, trace in traces.items():
        rows = [[step, what, " ".join(why)] for step, what, why in happenings(trace)]
        document.table(["", prefix + name, "why"], rows)


def _fault_summary(verification: Verification) -> Iterator[str]:
    rows = verification.effects or []
    counts = Counter(effects.detected for effects in rows)
    undecided = f"; {counts['undecided']} are undecided" if counts["undecided"] else ""
    yield (
        f"Of {len(rows)} single faults, {counts['always']} always show, {counts['sometimes']} can "
        f"show or stay hidden, and {counts['never']} never show{undecided}."
    )
    if counts["never"]:
        yield f"Never detected: {', '.join(label(e.fault) for e in rows if e.detected == 'never')}"
    if verification.groups is None:
        yield "Which faults look alike is undecided: the budget ran out."
    for group in verification.groups or []:
        yield _group_text(group)
    for i, goal in enumerate(verification.goals):
        for how, words in (("never", "Cannot"), ("sometimes", "Cannot always")):
            lost = [label(e.fault) for e in rows if e.can_happen and e.recoverable[i] == how]
            if lost:
                yield f"{words} recover {goal} after: {', '.join(lost)}"
        if all(e.recoverable[i] == "always" for e in rows if e.can_happen):
            yield f"After any single fault, {goal} can be recovered."


def _group_text(group: Group) -> str:
    claim = "Cannot be told apart" if group.is_proven else "Not told apart by any run found"
    return f"{claim}: {', '.join(map(label, group.faults))}"


def _cut_sets(document: Document, found: CutSets, shown: int) -> None:
    if found.total is None:
        document.text(f"The cut sets of {found.event} are undecided: the budget ran out.")
    elif not found.total:
        document.text(f"No faults lead to {found.event}.")
    elif found.sets[0] == (0, []):
        document.text(f"{found.event} can happen without a fault.")
    else:
        more = f"; the {shown} most likely" if shown < found.total else ""
        document.text(f"{found.event} has {counted(found.total, 'minimal cut set')}{more}:")
        rows = [(rank, ", ".join(map(label, faults))) for rank, faults in found.sets[:shown]]
        document.table(["rank", "faults"], rows)


def _symptom(effects: Effects) -> str:
    return ", ".join(f"{name} = {value} at step {step}" for step, name, value in effects.symptom)


def _effects_table(verification: Verification) -> TableBlock:
    rows: list[list[Any]] = []
    for effects in verification.effects or []:
        values: dict[str, list[str]] = {}
        for name, value in effects.readings:
            values.setdefault(name, []).append(value)
        readings = "; ".join(f"{name} = {' or '.join(own)}" for name, own in values.items())
        symptom = _symptom(effects)
        test = f"{commands_text(effects.commands)}. Reads {symptom}" if symptom else ""
        outcome = [effects.detected, readings, test, effects.repairable, *effects.recoverable]
        blank = ["cannot happen", *[""] * (3 + len(verification.goals))]
        rows.append(
            [label(effects.fault), effects.rank, *(outcome if effects.can_happen else blank)]
        )
    header = ["fault", "rank", "shows", "readings that it can cause", "a run that shows it"]
    header += ["repairable", *(f"recovers {goal}" for goal in verification.goals)]
    return TableBlock(header, rows)


def _fault_evidence(document: Document, verification: Verification) -> None:
    """The runs in which faults look alike or stay hidden, and each fault's effects."""
    rows = verification.effects or []
    if verification.groups == []:
        document.text("No two look alike.")
    document.text("These results hold for runs of any length.")
    for group in verification.groups or []:
        document.heading(_group_text(group), 3)
        first = next(effects for effects in rows if effects.fault == group.faults[0])
        if first.symptom and group.witness:
            document.text(f"Both runs read {_symptom(first)}, which health cannot give.")
        _runs(document, group.witness, "with ")
    for effects in rows:
        if effects.witness:
            document.heading(f"Never detected: {label(effects.fault)}", 3)
            _runs(document, effects.witness, "with ")
    document.heading("Effects and recovery of each single fault")
    document.text("Repair and recovery assume that nothing else fails.")
    document.table(*_effects_table(verification))
