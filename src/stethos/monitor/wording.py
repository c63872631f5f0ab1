"""A monitor's result in words, for every report that has them."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any

from stethos._base.document import counted, listed
from stethos.monitor.evidence.explain import Cause
from stethos.monitor.evidence.series import Worst
from stethos.monitor.result import Outcome, Totals
from stethos.monitor.run import BatchOutcome, BatchTotals, Violation
from stethos.trace.coverage import Coverage

MAX_VALUES = 4  # of a cause, in words


def seconds(value: float, digits: int) -> str:
    """A time with at most this many decimals."""
    return f"{value:.{digits}f}".rstrip("0").rstrip(".")


def value(shown: Any) -> str:
    """A signal's value, spelt as in a specification."""
    if isinstance(shown, float):
        return f"{shown:.7g}"
    return "unknown" if shown is None else json.dumps(shown, ensure_ascii=False)


def worst(extreme: Worst, unit: str = "") -> str:
    """The worst value against its limit, with the digits that tell them apart."""
    bound = "at most" if extreme.relation[0] == "<" else "at least"
    if extreme.value == extreme.limit and extreme.relation in ("<", ">"):
        bound = "must be below" if extreme.relation == "<" else "must be above"
    unit = unit and f" {unit}"
    digits = 4
    while abs(extreme.value - extreme.limit) > 0 and number(extreme.value, digits) == number(
        extreme.limit, digits
    ):
        digits += 1
    return f"{number(extreme.value, digits)}{unit} ({bound} {number(extreme.limit, digits)}{unit})"


def number(shown: float, digits: int = 4) -> str:
    """A number to this many digits, and at least to its units.

    >>> number(101325.4), number(0.123456)
    ('101325', '0.1235')
    """
    whole_digits = len(f"{abs(shown):.0f}") if abs(shown) < 1e15 else 0
    return f"{shown:.{max(digits, whole_digits)}g}"


def steps(first: int, last: int) -> str:
    """A step, or a range of them."""
    return f"step {first}" if first == last else f"steps {first} to {last}"


def decimals(period: Fraction | None) -> int:
    """How many decimals of a second tell two steps apart."""
    return 3 if (period or 0) >= 0.001 else 6


def span(result: BatchTotals, first: int, last: int) -> str:
    """A range of steps, in seconds where they have times."""
    start = result.time_of(first)
    end = result.time_of(last)
    if start is None or end is None:
        return steps(first, last)
    digits = decimals(result.program.period)
    since = "" if first == last else f"{seconds(start - result.zero, digits)} to "
    return f"{since}{seconds(end - result.zero, digits)} s"


def heading(result: BatchTotals, violation: Violation) -> str:
    """When a violation happened."""
    first, last, _ = violation
    in_steps = f" ({steps(first, last)})" if result.recording.has_times else ""
    return span(result, first, last) + in_steps


def cause(result: BatchTotals, reason: Cause) -> str:
    """A subformula's part in a violation, with the values of its signals."""
    truth = str(reason.holds).lower()
    when = span(result, reason.first, reason.last)
    values = ", ".join(
        f"{k} = {value(v)}"
        for k, v in sorted(reason.values.items(), key=lambda item: item[1] is None)[:MAX_VALUES]
        if k != reason.formula or v not in (0, 1)
    )
    if reason.first == reason.last:
        return f"{reason.formula} is {truth} at {when}" + (f": {values}" if values else "")
    return f"{reason.formula} stays {truth} over {when}" + (
        f", ending at {values}" if values else ""
    )


def explanation(result: BatchTotals, violation: Violation) -> list[str]:
    """When a violation happened, and then a line for each cause."""
    period = float(result.program.period or 0)
    start = result.time_of(violation.first) or 0.0
    said = [text for time, text in result.messages if start - period < time <= start + 1e-6]
    lines = [heading(result, violation)]
    lines += [f"  {cause(result, reason)}" for reason in violation.causes]
    return lines + [f"  the log says: {text}" for text in said[:3]]


def violations(result: BatchTotals, outcome: Outcome, explained: list[Violation]) -> list[str]:
    """The lines that explain a requirement's first violations."""
    lines = []
    for violation in explained:
        lines += explanation(result, violation)
    if more := outcome.violation_count - len(explained):
        lines.append(f"and {more:,} more")
    return lines


def verdict(outcome: Outcome) -> str:
    """What the status means for this requirement."""
    if outcome.counts.false:
        return counted(outcome.violation_count, "violation")
    if outcome.status == "skipped":
        return f"the log lacks {', '.join(outcome.lacks[:3])}"
    parts = []
    if outcome.status == "untriggered":
        parts.append("its premise never held")
    if outcome.status == "undecided" and outcome.requirement.is_unreadable:
        return outcome.requirement.title
    if outcome.status == "undecided" and outcome.is_covered:
        parts.append(f"holds but for {counted(outcome.counts.unknown, 'step')} at the log's ends")
    elif outcome.status == "undecided" and (outcome.counts.unknown or not outcome.unseen):
        parts.append(f"the log cannot decide {counted(outcome.counts.unknown, 'step')}")
    parts += [
        f"the log lacks {name}, so its default {value(default)} stood in"
        for name, default in outcome.defaults.items()
    ]
    if outcome.unseen:
        more = f", and {len(outcome.unseen) - 1} more" if outcome.unseen[1:] else ""
        parts.append(f"{'but ' if outcome.status == 'pass' else ''}{outcome.unseen[0]}{more}")
    return "; ".join(parts)


def doubt(totals: Totals[Any]) -> str:
    """What was not decided, as a sentence. It is empty where the evidence covers the run."""
    if totals.is_covered:
        return ""
    if names := [outcome.name for outcome in totals.not_decided]:
        return f"Not decided: {listed(names)}."
    return "Not decided: the log has too little of what is needed."


def conclusion(totals: Totals[Any]) -> str:
    """How many requirements have each status, after what was not decided."""
    return f"{doubt(totals)} {tally(total.status for total in totals.values())}".strip()


def not_seen(coverage: Coverage) -> str:
    """The line that says what is missing of the signals in use."""
    return f"Not seen: {coverage.summary()}"


def remark(outcome: Outcome) -> str:
    """A requirement's title or, where its status needs explaining, the verdict."""
    is_plain = (outcome.is_plain_pass and not outcome.defaults) or outcome.status in (
        "warn",
        "fail",
    )
    return (outcome.requirement.title if is_plain else "") or verdict(outcome)


def first_and_worst(result: BatchTotals, outcome: BatchOutcome) -> tuple[str, str]:
    """When a requirement first failed, and its worst value. Either may be empty."""
    first = int(outcome.ranges[0, 0]) if outcome.counts.false else None
    extreme = result.worst.get(outcome.name)
    return "" if first is None else span(result, first, first), worst(extreme) if extreme else ""


def extent(result: BatchTotals) -> str:
    """How long a run is, and at what rate."""
    length = counted(result.steps, "step")
    if period := result.program.period:
        length += f" at {float(1 / period):.4g} Hz"
    if result.recording.has_times:
        length += f", {span(result, 0, result.steps - 1)}"
        origin = (
            f"{datetime.fromtimestamp(result.zero, UTC):%F %T} UTC"
            if result.zero
            else result.origin
        )
        length += f" after {origin}" if origin else ""
    return length


def tally(statuses: Iterable[str]) -> str:
    """How many requirements have each status, the worst first."""
    counts = Counter(statuses)
    order = ("fail", "warn", "undecided", "pass", "untriggered", "skipped")
    return ", ".join(f"{counts[status]} {status}" for status in order if counts[status])


def health_rows(result: BatchTotals) -> list[list[str | float]]:
    """Each watched node, its most likely state at the end, how likely, and since when."""
    rows: list[list[str | float]] = []
    for name, (latest, since, _, impossible) in result.health.items():
        note = f"the evidence is impossible on {counted(impossible, 'step')}" if impossible else ""
        probability: str | float = round(latest.probability or 0.0, 4) or ""
        rows.append(
            [name, latest.state or "unknown", probability, span(result, since, since), note]
        )
    return rows


def delays(result: BatchTotals) -> list[str]:
    """A note for each piece of evidence that comes late."""
    period = result.program.period
    return [
        f"The evidence for {evidence.name} looks ahead, so it counts "
        + (f"{float(evidence.delay * period):g} s" if period else counted(evidence.delay, "step"))
        + " late."
        for network in result.program.networks
        for evidence in network.observed
        if evidence.delay
    ]


HEALTH_HEADER = ["health node", "most likely", "probability", "since", ""]


# The unit of a requirement's numbers. The language has none, so it is taken from the title.

# Only what is known to be a unit, since a title may as well end with "(left)" or "(REQ-12)".
_METRIC = "[nµumchkMG]?(?:m|s|g|V|A|W|Wh|Ah|Hz|N|Nm|J|Pa|bar|L|l|T|K|Ω|rad)"
_OTHER = "%|°|°C|°F|deg|degrees|min|h|rpm|psi|mmHg|bpm|ppm|ft|kt|dB|dBm"
_FACTOR = rf"(?:{_METRIC}|{_OTHER})(?:[²³]|\^?[23])?"
_AT_THE_END = re.compile(rf"[(\[]({_FACTOR}(?:/{_FACTOR})*)[)\]]\s*$")


def unit_of(outcome: BatchOutcome) -> str:
    """The unit that ends the title, if the requirement limits just one quantity."""
    quantities = {text for text, *_ in outcome.requirement.measures}
    ending = _AT_THE_END.search(outcome.requirement.title)
    return ending[1] if ending and len(quantities) == 1 else ""
