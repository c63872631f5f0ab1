"""How the commands print what a live source shows, and how they are stopped."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from stethos._base.document import Document, counted
from stethos.cli import output
from stethos.monitor import Outcome, Verdict, wording
from stethos.monitor.live import Live, News, Silence
from stethos.monitor.mission import Mission, StageRun
from stethos.monitor.publishing import news_json, verdict_lines
from stethos.report.changes import StateChanges
from stethos.report.exports import measure_text


@contextmanager
def stopped_by_signals() -> Iterator[threading.Event]:
    """An event that Ctrl-C, SIGTERM and SIGHUP set.

    Stopping between samples, and not by an exception, leaves no verdict half reported.
    """
    stop = threading.Event()
    stoppers = [signal.SIGINT, signal.SIGTERM]
    # Windows has no SIGHUP, and under nohup it must stay ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        stoppers.append(signal.SIGHUP)
    before = [signal.signal(number, lambda *_: stop.set()) for number in stoppers]
    try:
        yield stop
    finally:
        stop.set()
        for number, handler in zip(stoppers, before, strict=True):
            signal.signal(number, handler)


@contextmanager
def flushed() -> Iterator[None]:
    """Flush what is printed. If a reader such as `head` has left, stop as Ctrl-C does."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        output.discard(sys.stdout)
        signal.raise_signal(signal.SIGINT)


def follow_requirements(monitor: Callable[..., Live | Mission], as_json: bool) -> NoReturn:
    """Print verdicts as they come until the source ends or Ctrl-C, and then a summary."""

    def print_run(live: Live) -> None:
        if isinstance(live, StageRun) and live.stage is not None:
            output.warn([f"the stage {live.stage} begins"])
        _print_news(live, live, as_json)
        if not as_json:
            print_summary(live.to_json(), as_json)
        _show_totals(live)

    with stopped_by_signals() as stop, output.warning_at_once():
        result = monitor(stop=stop, listener=print_run)
    if as_json:
        print_summary(result.to_json(), as_json)
    raise typer.Exit(result.exit_status)


def _show_totals(live: Live) -> None:
    totals = live.totals
    with output.on_standard_error():
        malformed = counted(live.log.malformed, "malformed message")
        output.say("", f"{counted(totals.steps, 'step')}, {malformed}")
        _print_outcomes(totals.values())
        if totals.measures:
            rows = ([name, measure_text(value)] for name, value in totals.measures.items())
            output.print_table(["measure", "value"], rows)
        if not totals.coverage.complete:
            output.say(wording.not_seen(totals.coverage))
        if not totals.is_covered:
            output.say(wording.doubt(totals))


def follow_vehicle(run_check: Callable[..., Any], as_json: bool) -> NoReturn:
    """The same for `check`, whose summary is the outcome and its causes."""
    from stethos.report.flight import FlightClock, describe_account

    with stopped_by_signals() as stop:
        check = run_check(stop=stop, listener=lambda run: _print_news(run.live, run, as_json))
    print_summary(check.to_json(), as_json)
    totals = check.live.totals
    document = Document()
    describe_account(document, check.account, FlightClock(), totals, is_blind=not totals.steps)
    with output.on_standard_error():
        output.say("")
        output.show(document)
        if findings := [outcome for outcome in totals.values() if outcome.counts.false]:
            output.say("")
            _print_outcomes(findings)
        output.say(wording.tally(outcome.status for outcome in totals.values()))
    raise typer.Exit(check.exit_status)


def follow_diagnosis(
    diagnose: Callable[..., Any], describe: Callable[[Any], Document], as_json: bool
) -> NoReturn:
    """Print each change as a JSON line until the source ends or Ctrl-C, and then a summary."""

    def print_changes(run: Iterable[Any]) -> None:
        for news in run:
            if isinstance(news, str):
                output.warn([news])
            elif not as_json:
                with flushed():
                    output.print_json(news.to_json())

    with stopped_by_signals() as stop:
        findings = diagnose(stop=stop, listener=print_changes)
    summary = findings.to_json()
    with output.reader_may_leave():
        output.print_json(summary if as_json else {"summary": summary})
    with output.on_standard_error():
        output.show(describe(findings))
    raise typer.Exit(findings.exit_status)


def _print_news(live: Live, all_news: Iterable[News], as_json: bool) -> None:
    """A terminal gets the changes of state, and a pipe each verdict as a line of JSON."""
    changes = StateChanges(live) if sys.stdout.isatty() else None
    waiting: list[Verdict] = []
    for news in all_news:
        if isinstance(news, str):
            output.warn([news])
        if as_json or (isinstance(news, str) and not isinstance(news, Silence)):
            continue
        if changes is None and not isinstance(news, Verdict):
            with flushed():
                output.print_json(news_json(live, news))
        elif changes is None:
            assert isinstance(news, Verdict)
            waiting.append(news)
            if not live.has_more:
                with flushed():
                    print(verdict_lines(live, waiting))
                waiting.clear()
        elif line := changes.line(news):
            output.say(line)


def print_summary(summary: dict[str, Any], as_json: bool) -> None:
    with output.reader_may_leave():
        if as_json:
            output.print_json(summary)
        elif not sys.stdout.isatty():
            output.print_json({"summary": summary})


def _print_outcomes(outcomes: Iterable[Outcome]) -> None:
    output.print_table(
        ["requirement", "status", "true", "false", "unknown", ""],
        ([o.name, o.status, *o.counts, wording.verdict(o)] for o in outcomes),
    )
