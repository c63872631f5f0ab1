"""What `bench`, `score` and `simulate` share: progress, score tables and the files of scores."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from stethos.cli import output

if TYPE_CHECKING:
    from stethos.evaluation import Outcome
    from stethos.evaluation.metrics import Scores

T = TypeVar("T")

Export = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Also write each run's scores to a .csv or .parquet file."),
]

MAX_WARNINGS = 10


def with_progress(items: Iterable[T], total: int, what: str) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    # Without a refreshing thread, whose CPU time an in-process diagnoser would be charged.
    console = Console(file=sys.stderr)
    return track(items, what, total, auto_refresh=False, console=console, transient=True)


def check_exports(paths: Sequence[Path] | None) -> None:
    from stethos.evaluation.export import check_export

    for path in paths or ():
        check_export(path)


def save(outcomes: "list[Outcome]", exports: Sequence[Path] | None, report: Path | None) -> None:
    from stethos.evaluation.export import export

    for path in exports or ():
        export(outcomes, path)
    if report:
        from stethos.report.benchmark import benchmark_page

        benchmark_page(outcomes).save(report)


def warn_about(outcomes: "list[Outcome]") -> None:
    failed = [each for each in outcomes if each.failure]
    for each in failed[:MAX_WARNINGS]:
        last_words = each.output.strip().rpartition("\n")[2][-200:]
        said = f" (its output ends: {last_words})" if last_words else ""
        who = each.algorithm or "the algorithm"
        output.warn([f"{who} failed {each.scenario}: {each.failure}{said}"])
    if len(failed) > MAX_WARNINGS:
        output.warn([f"{len(failed) - MAX_WARNINGS} more runs failed"])
    if cut := sum(each.is_cut for each in outcomes):
        output.warn([f"{cut} runs are scored on their first candidates only; see bench --limit"])


def print_scores(header: Sequence[str], rows: "list[tuple[list[str | int], Scores]]") -> None:
    from stethos.evaluation import METRICS

    shown = [name for name in METRICS if any(scores[name] is not None for _, scores in rows)]
    output.print_table(
        [*header, *shown],
        [[*labels, *(_cell(name, scores[name]) for name in shown)] for labels, scores in rows],
    )


def _cell(metric: str, value: float | None) -> str | float:
    if value is None:
        return "-"
    return (
        round(value) if metric in ("fd", "fi", "cpu", "mem") and value >= 100 else round(value, 3)
    )
