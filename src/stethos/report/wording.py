"""A monitor's result in words, for every report that has them."""

import json
from typing import Any

from stethos.monitor import Cause, Outcome, Result, Violation


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seconds(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def value(shown: Any) -> str:
    if isinstance(shown, float):
        return f"{shown:.9g}"
    return "unknown" if shown is None else json.dumps(shown, ensure_ascii=False)


def steps(first: int, last: int) -> str:
    return f"step {first}" if first == last else f"steps {first} to {last}"


def span(result: Result, first: int, last: int) -> str:
    """In seconds where the steps have times."""
    start, end = result.time_of(first), result.time_of(last)
    if start is None or end is None:
        return steps(first, last)
    return f"{seconds(start)} s" if first == last else f"{seconds(start)} to {seconds(end)} s"


def heading(result: Result, violation: Violation) -> str:
    first, last = violation.first, violation.last
    in_steps = f" ({steps(first, last)})" if result.recording.has_times else ""
    return span(result, first, last) + in_steps


def cause(result: Result, found: Cause) -> str:
    truth, when = str(found.holds).lower(), span(result, found.first, found.last)
    values = ", ".join(f"{k} = {value(v)}" for k, v in found.values.items() if k != found.formula)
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
    if more := outcome.violation_count - len(explained):
        lines.append(f"and {more:,} more")
    return lines


def verdict(outcome: Outcome) -> str:
    """What the status means for this requirement."""
    if outcome.counts.false:
        return counted(outcome.violation_count, "violation")
    if outcome.status == "untriggered":
        return "its premise never held"
    if outcome.status == "undecided":
        return f"the log cannot decide {counted(outcome.counts.unknown, 'step')}"
    return ""
