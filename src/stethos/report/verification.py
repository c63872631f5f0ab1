"""The description of what `verify` found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from stethos._base.document import Cell, Document, TableBlock, counted
from stethos._base.files import file_name
from stethos._base.options import option
from stethos.report.style import long_table
from stethos.verify import Judgement, Verification
from stethos.verify.cut_sets import CutSets, Gate
from stethos.verify.faults import Effects, Group, Separation, commands_text, label
from stethos.verify.losses import Losses
from stethos.verify.placement import Placement
from stethos.verify.traces import Counterexample, happenings, trace_lines

if TYPE_CHECKING:
    from stethos.verify.requirements import Example, SpecVerification

# The description of `verify`'s design analyses: fault trees, sensors, and the tracker's losses.

MAX_IMPOSSIBLE = 20


def describe_tree(document: Document, cut_sets: CutSets, shown: int | None) -> None:
    """A top event's probability and its most important faults and, with all shown, its tree."""
    if not cut_sets.importance or cut_sets.tree is None:
        return
    document.text(f"Its probability is {cut_sets.probability:.6g}.")
    rows: list[list[Cell]] = [[label(row.fault), *row[1:]] for row in cut_sets.importance[:shown]]
    header = ["fault", "probability", "Birnbaum", "Fussell-Vesely", "achievement worth"]
    document.table(header, rows)
    if shown is None:
        document.code("\n".join(_tree_lines(cut_sets.tree, "")))


def _tree_lines(gate: Gate, indent: str) -> Iterator[str]:
    if isinstance(gate, str):
        yield indent + gate
        return
    for kind, inputs in gate.items():
        yield indent + kind.upper()
        for inner in inputs:
            yield from _tree_lines(inner, indent + "    ")


def describe_placement(document: Document, placement: Placement) -> None:
    """The sensors to add, those that can go, and the commands that tell faults apart."""
    document.heading("Sensors")
    if not placement.is_decided:
        document.text("Their placement is undecided: the budget ran out, or it rests on timing.")
        return
    lines = [f"Add: {', '.join(placement.add)}" if placement.add else "None needs to be added."]
    removable = ", ".join(placement.removable)
    lines.append(f"These can then go, all at once: {removable}" if removable else "None can go.")
    for one, other in placement.impossible[:MAX_IMPOSSIBLE]:
        lines.append(f"No sensor tells {label(one)} from {label(other)}.")
    if rest := placement.impossible[MAX_IMPOSSIBLE:]:
        lines.append(f"JSON lists {len(rest):,} more such pairs.")
    document.items([*lines, *map(_test_text, placement.tests)])


def _test_text(test: Separation) -> str:
    readings = ", ".join(f"{name} = {value} at step {step}" for step, name, value in test.readings)
    return (
        f"To tell {label(test.fault)} from {label(test.other)}: {commands_text(test.commands)}. "
        f"With either from step {test.strikes}, only the first can give {readings or 'this run'}."
    )


def describe_losses(document: Document, losses: Losses) -> None:
    """The runs in which the tracker loses the true state, and how far the search went."""
    document.heading("Tracking")
    limits = (
        f"{counted(losses.limit, 'candidate')} and {counted(losses.history, 'step')} of history"
    )
    outcome = "loses the true state in these" if losses.found else "lost the true state in none"
    extent = "none is left" if losses.is_exhausted else "the search stopped there"
    document.text(
        f"{counted(losses.runs, 'run')} of up to {counted(losses.events, 'event')} were tried, and "
        f"{extent}. With {limits}, the tracker {outcome}{':' if losses.found else '.'}"
    )
    if losses.found:
        rows: list[list[Cell]] = [
            [loss.cause, len(loss.scenario.observations) - 1, loss.truth] for loss in losses.found
        ]
        document.table(["limit on", "steps", "truth"], rows)


# The description of what `verify` found.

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
    for cut_sets in verification.cut_sets:
        document.terminal_only(_cut_sets, cut_sets, MAX_CUT_SETS)
        document.terminal_only(describe_tree, cut_sets, MAX_CUT_SETS)
        document.page_only(_cut_sets, cut_sets, len(cut_sets.sets))
        document.page_only(describe_tree, cut_sets, None)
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
        document.terminal_only(Document.heading, f"{option('report')} or JSON explains these too:")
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


def _cut_sets(document: Document, cut_sets: CutSets, shown: int) -> None:
    if cut_sets.total is None:
        document.text(f"The cut sets of {cut_sets.event} are undecided: {cut_sets.reason}.")
    elif not cut_sets.total:
        document.text(f"No faults lead to {cut_sets.event}.")
    elif cut_sets.sets[0] == (0, []):
        document.text(f"{cut_sets.event} can happen without a fault.")
    else:
        more = f"; the {shown} most likely" if shown < cut_sets.total else ""
        document.text(f"{cut_sets.event} has {counted(cut_sets.total, 'minimal cut set')}{more}:")
        rows = [(rank, ", ".join(map(label, faults))) for rank, faults in cut_sets.sets[:shown]]
        document.table(["rank", "faults"], rows)


def _symptom(effects: Effects) -> str:
    return ", ".join(f"{name} = {value} at step {step}" for step, name, value in effects.symptom)


def _effects_table(verification: Verification) -> TableBlock:
    rows: list[list[Any]] = []
    for effects in verification.effects or []:
        values: dict[str, list[str]] = {}
        for name, value in effects.readings:
            values.setdefault(name, []).append(value)
        readings = "; ".join(f"{name} = {' or '.join(options)}" for name, options in values.items())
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
    if any(effects.detected != "undecided" for effects in rows):
        document.text("What is decided here holds for runs of any length.")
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


# The description of what `verify` found in a specification.

MAX_SHOWN_ROWS = 50
MAX_ROWS = 1000


def describe_requirements(verification: "SpecVerification") -> Document:
    """The checks that did not hold, with their reasons, and each requirement's example logs."""
    document = Document(
        f"Verification of {file_name(verification.name)}", headline(verification.verdicts)
    )
    document.table(*tally(verification.verdicts))
    for verdict in verification.verdicts:
        if verdict.status != "holds":
            document.heading(f"{verdict.name}: {verdict.status}", level=3)
            place = [f"{verdict.location}: {verdict.formula}"] if verdict.location else []
            document.code("\n".join([*place, verdict.reason]))
    if verification.free:
        listed = ", ".join(verification.free)
        document.text(f"Taken as free signals, which can have any value at any step: {listed}.")
    if verification.examples:
        document.heading("Example logs")
        pairs = zip(verification.examples, verification.file_names, strict=True)
        rows: list[list[Cell]] = [
            [example.requirement, file, example.log.steps, example.log.status, _remark(example)]
            for example, file in pairs
        ]
        document.table(["requirement", "log", "steps", "monitor says", ""], rows)
        document.terminal_only(Document.text, f"{option('traces', 'FOLDER')} writes them.")
        document.page_only(_logs, verification.examples)
    return document


def _remark(example: "Example") -> str:
    remarks = [f"with {option('end', 'finite')}"] if example.log.end == "finite" else []
    return ", ".join(remarks if example.log.is_shortest else [*remarks, "may not be the shortest"])


def _logs(document: Document, examples: "list[Example]") -> None:
    for requirement, kind, _, log in examples:
        document.heading(f"{requirement}: a {kind} log", level=3)
        rows = [[step, *row.values()] for step, row in enumerate(log.to_json())]
        long_table(document, ["step", *log.columns], rows[:MAX_ROWS], MAX_SHOWN_ROWS)
        if rows[MAX_ROWS:]:
            others = counted(len(rows) - MAX_ROWS, "row")
            document.text(f"{option('traces')} writes the other {others}.")
