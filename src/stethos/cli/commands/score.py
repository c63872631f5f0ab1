"""stethos score"""

from pathlib import Path
from typing import Annotated

import typer

from stethos.cli import options, output


def command(
    catalog: Annotated[
        str, typer.Argument(metavar="CATALOG", help="A DXF catalog, a model or a built-in system.")
    ],
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULTS...", help="Result files, or folders of them.")
    ],
    weights: options.Weights = None,
    costs: options.Costs = None,
    export: options.Export = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Compute DXF's metrics from result files."""
    from stethos.evaluation.benchmark import score
    from stethos.report.benchmark import describe_scoring

    output.emit(score(catalog, results, **options.given()), describe_scoring, as_json, report)
