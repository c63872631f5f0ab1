"""stethos monitor and stethos check, on a live source."""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from stethos._base.document import Document, counted
from stethos.cli import output
from stethos.errors import NoEvidenceError
from stethos.monitor import Monitor, Outcome, Totals, Verdict, wording
from stethos.monitor.engine.batch import End
from stethos.monitor.live import Live, News, Silence
from stethos.monitor.publishing import Publisher, news_json, open_publisher, verdict_lines
from stethos.report.changes import StateChanges
from stethos.report.exports import measure_text
from stethos.trace import ReadOptions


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


class Watching(NamedTuple):
    """A live source, and where its results go."""

    address: str
    end: End
    reading: ReadOptions
    silence: float
    as_json: bool
    publish: list[str]


def watch(monitor: Monitor, watching: Watching) -> Totals[Any]:
    """Print verdicts as JSON lines until the source ends or Ctrl-C, and then a summary."""
    address, end, reading, silence, as_json, _ = watching
    with stopped_by_signals() as stop, _publishers(watching) as publishers:
        live = monitor.follow(address, end, reading=reading, silence=silence, stop=stop)
        _print_news(live, _published(live, publishers), as_json)
    _print_summary(live.to_json(), as_json)
    return _summarised(live)


def watch_stages(
    first: Monitor, stages: dict[str, Monitor], column: str, watching: Watching
) -> list[Totals[Any]]:
    """The same, with a summary at the end of each stage."""
    from stethos.monitor.mission import follow_stages

    address, end, reading, silence, as_json, _ = watching
    summaries = []
    runs = []
    warnings: list[str] = []
    with stopped_by_signals() as stop, _publishers(watching) as publishers:
        for event in follow_stages(
            first, stages, column, address, end, reading=reading, silence=silence, stop=stop
        ):
            if isinstance(event, str):
                output.warn([event])
                warnings.append(event)
                continue
            stage, live = event
            if stage is not None:
                output.warn([f"the stage {stage} begins"])
            _print_news(live, _published(live, publishers), as_json)
            summaries.append({"stage": stage} | live.to_json())
            warnings += live.totals.warnings
            if not as_json:
                _print_summary(summaries[-1], as_json)
            runs.append(_summarised(live))
    if not runs:
        raise NoEvidenceError("no sample came, so no stage began")
    if as_json:
        _print_summary({"stages": summaries, "warnings": warnings}, as_json)
    return runs


@contextmanager
def _publishers(watching: Watching) -> Iterator[list[Publisher]]:
    publishers: list[Publisher] = []
    try:
        for address in watching.publish:
            publishers.append(open_publisher(address, watching.silence))
        yield publishers
    finally:
        for publisher in publishers:
            output.warn(publisher.close())


def _published(live: Live, publishers: list[Publisher]) -> Iterator[News]:
    for news in live:
        if isinstance(news, Silence) or not isinstance(news, str):
            for publisher in publishers:
                publisher.send(live, news)
        yield news


def _summarised(live: Live) -> Totals[Any]:
    """A run's totals, after showing them on standard error."""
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
    return totals


def watch_vehicle(
    address: str,
    spec: Path | None,
    end: End,
    constants: Mapping[str, str],
    reading: ReadOptions,
    as_json: bool,
) -> Totals[Any]:
    """The same for `check`, whose summary is the outcome and its causes."""
    from stethos.flight.live import LiveCheck
    from stethos.report.flight import FlightClock, describe_account

    with stopped_by_signals() as stop:
        check = LiveCheck(address, spec, end=end, constants=constants, reading=reading, stop=stop)
        _print_news(check.live, check, as_json)
    _print_summary(check.to_json(), as_json)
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
    return totals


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


def _print_summary(summary: dict[str, Any], as_json: bool) -> None:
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
