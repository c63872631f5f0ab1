"""Many outcomes in few numbers: the leaderboard, breakdowns and correlations."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from stethos._base.files import PathLike, extension, spreadsheet_text
from stethos._base.outputs import replacing, write_whole
from stethos._base.stats import student_margin
from stethos.errors import InputError, Location
from stethos.evaluation.metrics import BY_COMPONENT, FURTHER, METRICS, Scores, samples, score_system
from stethos.evaluation.outcome import ScoredRun

_Z = 1.959964  # of a 95% interval
_WITH_INTERVALS = ("da", "utl", "err", "fd", "fi", "weighted")
_RANKED_BY = ("weighted", "utl", "da")
_RATES = ("fn", "fp", "da")
_AT_MOST_ONE = ("utl", "sru", "dru", "sat", "utl_component", "weighted")


class Standing(NamedTuple):
    """One algorithm on one system."""

    system: str
    algorithm: str
    outcomes: list[ScoredRun]
    scores: Scores

    @property
    def time_unit(self) -> str | None:
        """The unit of the scores fd and fi."""
        return time_unit_of(self.outcomes)

    @property
    def failures(self) -> int:
        """How many runs failed."""
        return sum(outcome.failure is not None for outcome in self.outcomes)

    @property
    def has_answered(self) -> bool:
        """Whether any run did not fail."""
        return self.failures < len(self.outcomes)

    def interval(self, metric: str) -> tuple[float, float] | None:
        """95% confidence in the mean: Wilson's for a rate, and otherwise Student's."""
        values = samples((outcome.scores for outcome in self.outcomes), metric)
        if metric in _RATES and values:
            return wilson_interval(fmean(values), len(values))
        if len(values) < 2:
            return None
        mean = fmean(values)
        half = student_margin(values)
        ceiling = 1.0 if metric in _AT_MOST_ONE else math.inf
        return max(mean - half, min(0.0, *values)), min(mean + half, ceiling)

    def to_json(self) -> dict[str, Any]:
        """One entry of `leaderboard`."""
        counts = {"scenarios": len(self.outcomes), "failures": self.failures}
        intervals = {name: self.interval(name) for name in _WITH_INTERVALS}
        labels = {"system": self.system, "algorithm": self.algorithm, "time_unit": self.time_unit}
        return {**labels, **counts, **self.scores, "intervals": intervals}


def time_unit_of(outcomes: Iterable[ScoredRun]) -> str | None:
    """The unit of time that these runs share, or None."""
    units = {outcome.time_unit for outcome in outcomes}
    return units.pop() if len(units) == 1 else None


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """The 95% confidence interval of a rate over `count` cases."""
    shrink = 1 + _Z**2 / count
    centre = (rate + _Z**2 / (2 * count)) / shrink
    half = _Z * math.sqrt(rate * (1 - rate) / count + _Z**2 / (4 * count**2)) / shrink
    return max(centre - half, 0.0), min(centre + half, 1.0)


def leaderboard(outcomes: Iterable[ScoredRun]) -> list[Standing]:
    """System by system, best first: by any weighted score, utility, and detection accuracy.

    One that failed every run comes last.
    """
    groups: dict[str, dict[str, list[ScoredRun]]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.system, {}).setdefault(outcome.algorithm, []).append(outcome)
    board = []
    for system, algorithms in groups.items():
        standings = [
            Standing(system, algorithm, runs, score_system([outcome.scores for outcome in runs]))
            for algorithm, runs in algorithms.items()
        ]
        board += sorted(standings, key=_rank)
    return board


def _rank(standing: Standing) -> list[float]:
    return [not standing.has_answered, *(-(standing.scores[name] or 0) for name in _RANKED_BY)]


class Share(NamedTuple):
    """The mean scores of one group of cases."""

    count_of_cases: int
    da: float
    err: float


def by_fault_type(outcomes: Iterable[ScoredRun]) -> dict[str, Share]:
    """A scenario's errors are shared evenly among its faults, as in the paper's section 4.2.5."""
    return _breakdown(outcomes, lambda outcome: outcome.fault_types or ["no fault"])


def by_fault_count(outcomes: Iterable[ScoredRun]) -> dict[str, Share]:
    """The scores for each number of injected faults."""
    return _breakdown(outcomes, lambda outcome: [str(outcome.scores["faults"])])


def _breakdown(
    outcomes: Iterable[ScoredRun], groups_of: Callable[[ScoredRun], Sequence[str]]
) -> dict[str, Share]:
    groups: dict[str, list[tuple[float, float]]] = {}
    for outcome in outcomes:
        labels = groups_of(outcome)
        scores = outcome.scores
        for group in labels:
            groups.setdefault(group, []).append(
                (scores["da"] or 0, (scores["err"] or 0) / len(labels))
            )
    return {
        group: Share(len(cases), *map(fmean, zip(*cases, strict=True)))
        for group, cases in groups.items()
    }


def correlation(
    outcomes: Sequence[ScoredRun], first: str, second: str
) -> tuple[float, float] | None:
    """Pearson's r over the runs that have both metrics, and its two-sided p-value."""
    import numpy as np
    from scipy.special import betainc

    pairs = np.array(
        [(outcome.scores[first], outcome.scores[second]) for outcome in outcomes], float
    )
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    if len(pairs) < 3 or (np.ptp(pairs, axis=0) < 1e-12).any():
        return None
    r = float(np.corrcoef(pairs.T)[0, 1])
    return r, float(betainc(len(pairs) / 2 - 1, 0.5, max(1 - r * r, 0.0)))


# Outcomes as a table, with a row for each run.

_COLUMNS = dict.fromkeys(["algorithm", "system", "scenario"], "VARCHAR") | {"faults": "INTEGER"}
_COLUMNS |= dict.fromkeys([*METRICS, *BY_COMPONENT], "DOUBLE")
_COLUMNS |= {"cut": "BOOLEAN", "failure": "VARCHAR"}
_COLUMNS |= dict.fromkeys(FURTHER, "DOUBLE")


def check_export(path: PathLike) -> None:
    """Refuse a kind of file that `export` does not write."""
    if extension(path) not in (".csv", ".parquet"):
        raise InputError("the name must end in .csv or .parquet", Location(str(path)))


def exporter(paths: Sequence[PathLike]) -> Callable[[Sequence[ScoredRun]], None]:
    """A function that exports to all these files, whose names are checked now, before any run."""
    for path in paths:
        check_export(path)

    def export_all(outcomes: Sequence[ScoredRun]) -> None:
        for path in paths:
            export(outcomes, path)

    return export_all


def export(outcomes: Sequence[ScoredRun], path: PathLike) -> None:
    """Write a CSV or Parquet file."""
    check_export(path)
    rows = [outcome.to_json() for outcome in outcomes]
    if extension(path) == ".csv":
        text = io.StringIO()
        csv.writer(text).writerows([_COLUMNS, *([_cell(row[c]) for c in _COLUMNS] for row in rows)])
        write_whole(path, text.getvalue())
        return
    import duckdb

    columns = ", ".join(f'unnest(?::{type}[]) AS "{name}"' for name, type in _COLUMNS.items())
    values = [[row[name] for row in rows] for name in _COLUMNS]
    with replacing(path) as scratch, duckdb.connect() as connection:
        scratch.touch()  # so that a folder that cannot be written gives the usual error
        connection.sql(f"SELECT {columns}", params=values).write_parquet(str(scratch))


def _cell(value: Any) -> Any:
    return spreadsheet_text(value) if isinstance(value, str) else value
