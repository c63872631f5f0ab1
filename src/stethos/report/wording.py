"""A monitor's result in words, for every report that has them."""

import json
from collections import Counter
from typing import Any

from stethos.monitor import BatchOutcome, Cause, Outcome, Result, Violation
from stethos.monitor.series import Worst


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seconds(value: float, digits: int) -> str:
    return f"{value:.{digits}f}".rstrip("0").rstrip(".")


def value(shown: Any) -> str:
    if isinstance(shown, float):
        return f"{shown:.7g}"
    return "unknown" if shown is None else json.dumps(shown, ensure_ascii=False)


def worst(found: Worst) -> str:
    bound = "at most" if found.relation[0] == "<" else "at least"
    return f"{found.value:.4g} ({bound} {found.limit:.4g})"


def steps(first: int, last: int) -> str:
    return f"step {first}" if first == last else f"steps {first} to {last}"


def span(result: Result, first: int, last: int) -> str:
    """In seconds where the steps have times."""
    start, end = result.time_of(first), result.time_of(last)
    if start is None or end is None:
        return steps(first, last)
    digits = 3 if (result.program.period or 0) >= 0.001 else 6
    since = "" if first == last else f"{seconds(start, digits)} to "
    return f"{since}{seconds(end, digits)} s"


def heading(result: Result, violation: Violation) -> str:
    first, last = violation.first, violation.last
    in_steps = f" ({steps(first, last)})" if result.recording.has_times else ""
    return span(result, first, last) + in_steps


def cause(result: Result, found: Cause) -> str:
    truth, when = str(found.holds).lower(), span(result, found.first, found.last)
    values = ", ".join(
        f"{k} = {value(v)}"
        for k, v in found.values.items()
        if k != found.formula or v not in (0, 1)
    )
    if found.first == found.last:
        return f"{found.formula} is {truth} at {when}" + (f": {values}" if values else "")
    return f"{found.formula} stays {truth} over {when}" + (
        f", ending at {values}" if values else ""
    )


def violations(result: Result, outcome: Outcome, explained: list[Violation]) -> list[str]:
    lines = []
    for violation in explained:
        lines.append(heading(result, violation))
        lines += [f"  {cause(result, each)}" for each in violation.causes]
        start, period = result.time_of(violation.first) or 0.0, float(result.program.period or 0)
        said = [text for time, text in result.messages if start - period < time <= start + 1e-6]
        lines += [f"  the log says: {text}" for text in said[:3]]
    if more := outcome.violation_count - len(explained):
        lines.append(f"and {more:,} more")
    return lines


def verdict(outcome: Outcome) -> str:
    """What the status means for this requirement."""
    if outcome.counts.false:
        return counted(outcome.violation_count, "violation")
    if outcome.status == "skipped":
        return f"the log lacks {', '.join(outcome.lacks[:3])}"
    if outcome.status == "untriggered":
        return "its premise never held"
    if outcome.status == "undecided":
        return f"the log cannot decide {counted(outcome.counts.unknown, 'step')}"
    return ""


def remark(outcome: Outcome) -> str:
    is_plain = outcome.status in ("pass", "warn", "fail")
    return (outcome.requirement.title if is_plain else "") or verdict(outcome)


def first_and_worst(result: Result, outcome: BatchOutcome) -> tuple[str, str]:
    first = int(outcome.ranges[0, 0]) if outcome.counts.false else None
    found = result.worst.get(outcome.name)
    return "" if first is None else span(result, first, first), worst(found) if found else ""


def extent(result: Result) -> str:
    length = counted(result.steps, "step")
    if period := result.program.period:
        length += f" at {float(1 / period):.4g} Hz"
    if result.recording.has_times:
        length += f", {span(result, 0, result.steps - 1)}"
        length += f" after {result.origin}" if result.origin else ""
    return length


def tally(result: Result) -> str:
    statuses = Counter[str](outcome.status for outcome in result.values())
    order = ("fail", "warn", "undecided", "pass", "untriggered", "skipped")
    return ", ".join(f"{statuses[status]} {status}" for status in order if statuses[status])


def health_rows(result: Result) -> list[list[str | float]]:
    """Each watched node, its most likely state at the end, how likely, and since when."""
    rows: list[list[str | float]] = []
    for name, (latest, since, _, impossible) in result.health.items():
        note = f"the evidence is impossible on {counted(impossible, 'step')}" if impossible else ""
        state, probability = latest.state or "unknown", round(latest.probability or 0.0, 4)
        rows.append([name, state, probability or "", span(result, since, since), note])
    return rows


def delays(result: Result) -> list[str]:
    period = result.program.period
    return [
        f"The evidence for {each.name} looks ahead, so it counts "
        + (f"{float(each.delay * period):g} s" if period else counted(each.delay, "step"))
        + " late."
        for network in result.program.networks
        for each in network.observed
        if each.delay
    ]


HEALTH_HEADER = ["health node", "most likely", "probability", "since", ""]
