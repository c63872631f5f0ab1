"""A monitor's result on the terminal."""

from collections import Counter

from stethos.cli import output
from stethos.monitor import BatchOutcome, Result
from stethos.report import wording


def show_result(result: Result, explained: int) -> None:
    length = wording.counted(result.steps, "step")
    if result.recording.has_times:
        length += f", {wording.span(result, 0, result.steps - 1)}"
        length += f" after {result.origin}" if result.origin else ""
    output.say(f"{result.log_name}: {length}", "")
    output.print_table(
        ["requirement", "status", "true", "false", "unknown", ""],
        ([name, each.status, *each.counts, _remark(result, each)] for name, each in result.items()),
    )
    for name, violations in result.explain(explained).items():
        if violations:
            output.say("", f"{name}: {result[name].requirement.text}", bold=True)
            lines = wording.violations(result, result[name], violations)
            output.say(*(f"  {line}" for line in lines))
    if result.empty_cells:
        listed = ", ".join(f"{name} {count:,}" for name, count in result.empty_cells.items())
        output.say("", f"Empty cells, where the last value held: {listed}")
    statuses = Counter(outcome.status for outcome in result.values())
    output.say("", ", ".join(f"{count} {status}" for status, count in sorted(statuses.items())))


def _remark(result: Result, outcome: BatchOutcome) -> str:
    parts = [wording.verdict(outcome)]
    if outcome.counts.false:
        first = int(outcome.ranges[0, 0])
        parts.append(f"from {wording.span(result, first, first)}")
    parts += [f"{count:,} {state}" for state, count in outcome.contract.items()]
    return ", ".join(filter(None, parts))
