"""stethos watch"""

import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stethos.cli import options, output
from stethos.errors import InputError

if TYPE_CHECKING:
    from stethos.trace import ReadOptions
    from stethos.watch import Watch

_FILES_HELP = (
    "Specifications, detectors and models, and then a live source or a log to replay. "
    "With none, the journal's history is shown."
)
Conditions = list[str] | None


@options.reads_logs
def command(
    journal: Annotated[
        Path, typer.Option(metavar="FILE", help="The SQLite file that keeps the incidents.")
    ],
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE... SOURCE]", help=_FILES_HELP)
    ] = None,
    serve: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT",
            help="Serve the page and /metrics. Beyond loopback, set STETHOS_TOKEN.",
        ),
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="Post each event here until it is taken.")
    ] = None,
    publish: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Keep each state at mqtt://HOST/PREFIX or ros2:."),
    ] = None,
    hold: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The calm that closes an incident.  [default: 30]"),
    ] = None,
    silence: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="When a source or sensor is stale.  [default: 5]"),
    ] = None,
    journal_size: Annotated[
        float | None, typer.Option(metavar="MB", help="The journal's limit.  [default: 100]")
    ] = None,
    goal: Annotated[
        Conditions, typer.Option(metavar="VARIABLE=VALUE", help="What a model's plan must reach.")
    ] = None,
    keep: Annotated[
        Conditions, typer.Option(metavar="VARIABLE=VALUE", help="What that plan must keep true.")
    ] = None,
    settle: options.Settle = None,
    misread: options.Misread = None,
    monitor: options.MonitorSpec = None,
    as_json: options.Json = False,
    report: options.Report = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Watch a source for days, and keep its incidents in a journal."""
    from stethos.cli.live import print_summary, stopped_by_signals
    from stethos.watch import watch
    from stethos.watch.history import describe_history

    if report and report.resolve() == journal.resolve():
        raise InputError("the report would replace the journal")
    if not files:
        given = dict(options.INVOCATION.get().given)
        for name in ("as_json", "report"):
            given.pop(name, None)
        output.emit(watch(**given), describe_history, as_json, report)
    with stopped_by_signals() as stop:
        history = watch(
            files[:-1],
            files[-1],
            token=os.environ.get("STETHOS_TOKEN"),
            reading=reading,
            stop=stop,
            listener=partial(_print_events, as_json=as_json),
            **options.given(),
        )
    output.save_page(lambda: describe_history(history), report)
    print_summary(history.to_json(), as_json)
    if not as_json:
        with output.on_standard_error():
            output.show(describe_history(history))
    raise typer.Exit(history.exit_status)


def _print_events(run: "Watch", as_json: bool) -> None:
    """A terminal gets each event as a line of text, and a pipe as a line of JSON."""
    from stethos.cli.live import flushed
    from stethos.watch.run import Serving

    for news in run:
        if isinstance(news, Serving):
            output.complain("page", news.url)
        elif isinstance(news, str):
            output.warn([news])
        elif not as_json:
            with flushed():
                if sys.stdout.isatty():
                    what = "{level:5}  {name}: {explanation}".format_map(news.incident)
                    output.say(f"{news.time}  {news.event:12}  {what}")
                else:
                    output.print_json(news.to_json())
