"""stethos monitor, on a live source."""

import signal
import sys
import threading
from contextlib import redirect_stdout
from typing import Any

from stethos.cli import output
from stethos.monitor import Monitor, Totals, Verdict
from stethos.monitor.batch import End
from stethos.monitor.live import Live
from stethos.report import wording
from stethos.trace import ReadOptions
from stethos.trace.live import arrivals


def watch(
    monitor: Monitor, address: str, end: End, reading: ReadOptions, silence: float, as_json: bool
) -> Totals[Any]:
    """Print verdicts as JSON lines until the source ends or Ctrl-C, and then a summary."""
    stream, stop = monitor.stream(end), threading.Event()
    live = Live(stream, reading, arrival_clock=address != "-", silence=silence)

    def show(verdict: Verdict) -> None:
        line: dict[str, Any] = {"spec": verdict.name, "first": verdict.first, "last": verdict.last}
        line["verdict"] = verdict.value
        if stream.program.period:
            line["times"] = stream.times([(verdict.first, verdict.last)])[0]
        if not as_json:
            output.print_json(line)
            sys.stdout.flush()

    # Stopping between samples, not by an exception, leaves no verdict half reported.
    stoppers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: stop.set()) for number in stoppers]
    try:
        for item in live.follow(arrivals(address, monitor.columns, stop)):
            if isinstance(item, str):
                output.warn([item])
            elif isinstance(item, Verdict):
                show(item)
            elif not as_json:
                output.print_json({"health": item.node, "step": item.step, **item.health._asdict()})
                sys.stdout.flush()
    finally:
        stop.set()
        for number, handler in zip(stoppers, before, strict=True):
            signal.signal(number, handler)
    totals = stream.close()
    for verdict in stream.final_verdicts:
        show(verdict)
    output.warn(totals.warnings)
    summary = totals.to_json() | {"malformed": live.malformed}
    if stream.health:
        summary["health"] = {name: each._asdict() for name, each in stream.health.items()}
    output.print_json(summary if as_json else {"summary": summary})
    with redirect_stdout(sys.stderr):
        malformed = wording.counted(live.malformed, "malformed message")
        output.say("", f"{wording.counted(totals.steps, 'step')}, {malformed}")
        output.print_table(
            ["requirement", "status", "true", "false", "unknown"],
            ([name, each.status, *each.counts] for name, each in totals.items()),
        )
    return totals
