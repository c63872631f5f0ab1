"""The same text by the road of a file and by that of a pipe, as plain lists."""

import threading

from stethos.trace import ReadOptions, Request, open_log
from stethos.trace.live.log import LiveLog
from stethos.trace.live.pipe import PipedText


def contents(log, kinds, needs_time=True):
    """The times, and each signal with None in the rows that have no sample of it."""
    requests = [Request(name, log.require(name), kind) for name, kind in kinds.items()]
    times, signals = [], {name: [] for name in kinds}
    for trace in log.read(requests, needs_time):
        times += [] if trace.times is None else trace.times.round(6).tolist()
        for name, (values, rows) in trace.signals.items():
            column = [None] * len(trace)
            for row, value in zip(range(len(trace)) if rows is None else rows, values.tolist()):  # noqa: B905
                column[row] = "unknown" if value is None or value != value else value
            signals[name] += column
    return times, signals


def piped(text, expected, lines_at_once=None, **options):
    """A live log of this text, which arrives so many lines at a time."""
    lines = text.splitlines()
    size = lines_at_once or len(lines)

    def source(put, stop):
        pipe = PipedText(expected)
        for start in range(0, len(lines), size):
            put(pipe.take(lines[start : start + size]))
        put(pipe.take([], is_last=True))

    log = LiveLog("-", ReadOptions(**options), expected, threading.Event(), source)
    list(log.wait_for_columns())
    return log


def text_logs(write, text, expected, **options):
    """This text as a file, piped at once, and piped a line at a time."""
    path = write("log.jsonl" if text.startswith("{") else "log.csv", text)
    yield open_log(path, expected, ReadOptions(**options))
    yield piped(text, expected, **options)
    yield piped(text, expected, 1, **options)
