"""The result that users get: a run's totals, which pytest and notebooks can show."""

from html import escape
from typing import Any

import numpy as np

from stethos.errors import import_extra
from stethos.monitor import wording
from stethos.monitor.run import BatchOutcome, BatchTotals

_EXPLAINED = 3


class Result(BatchTotals):
    """A batch run's outcomes, by requirement. `Monitor.run` makes one."""

    def assert_passed(self, *names: str) -> None:
        """Raise an `AssertionError` with the explanation, unless the result is true.

        With names, unless each of those requirements was put to the test, and holds on evidence
        that covers it.
        """
        __tracebackhide__ = True  # pytest then shows the caller's line
        if names:
            named = [self[name] for name in names]
            unmet = [o for o in named if not o.is_clear or o.status in ("warn", "untriggered")]
        else:
            unmet = [o for o in self.values() if o.status == "fail" or o.is_not_decided]
        if unmet or not (names or self):
            raise AssertionError(_explanation(self, unmet or list(self.values())))

    def to_frame(self, steps: bool = False) -> Any:
        """A pandas frame with a row for each requirement or, with `steps`, for each step."""
        return _frame_of_steps(self) if steps else _frame_of_outcomes(self)

    def _repr_html_(self) -> str:
        return _html_summary(self)


def _explanation(result: Result, outcomes: list[BatchOutcome]) -> str:
    """Why these requirements did not pass."""
    explained = result.explain(_EXPLAINED)
    lines = [f"{result.log_name}: {wording.conclusion(result)}"]
    for outcome in outcomes:
        lines.append(f"{outcome.name}: {outcome.status}, {wording.verdict(outcome)}")
        details = wording.violations(result, outcome, explained[outcome.name])
        lines += [f"  {line}" for line in [outcome.requirement.text, *details]]
    return "\n".join(lines)


def _frame_of_outcomes(result: Result) -> Any:
    """Each requirement's status, counts, margin and first violation, by its name."""
    rows = []
    for outcome in result.values():
        first = int(outcome.ranges[0, 0]) if outcome.violation_count else None
        rows.append(
            {
                "status": outcome.status,
                **outcome.counts._asdict(),
                "violations": outcome.violation_count,
                "first_step": first,
                "first_time": None if first is None else result.time_of(first),
                "margin": outcome.margin,
            }
        )
    pandas = import_extra("pandas", "pandas")
    return pandas.DataFrame(rows, pandas.Index(list(result), name="requirement"))


def _frame_of_steps(result: Result) -> Any:
    """Each requirement's verdict as 1, 0 or NaN, by the step's time or else its number."""
    pandas = import_extra("pandas", "pandas")
    steps = np.arange(result.steps)
    index = pandas.Index(steps, name="step")
    if result.recording.has_times:
        index = pandas.Index(result.recording.times(steps), name="time")
    return pandas.DataFrame({name: outcome.verdicts for name, outcome in result.items()}, index)


def _html_summary(result: Result) -> str:
    """A small table without scripts, which a notebook can keep."""
    explained = result.explain(1)
    header = ["requirement", "status", "first", "worst (limit)", "why"]
    rows = ["".join(f"<th>{title}</th>" for title in header)]
    for outcome in result.by_first_failure():
        causes = [cause for violation in explained[outcome.name] for cause in violation.causes]
        why = wording.cause(result, causes[0]) if causes else wording.verdict(outcome)
        cells = [outcome.name, outcome.status, *wording.first_and_worst(result, outcome), why]
        rows.append("".join(f"<td style='text-align:left'>{escape(cell)}</td>" for cell in cells))
    lines = [f"{result.log_name}: {wording.conclusion(result)}"]
    if not result.coverage.complete:
        lines.append(wording.not_seen(result.coverage))
    paragraphs = "".join(f"<p>{escape(line)}</p>" for line in lines)
    return f"{paragraphs}<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
