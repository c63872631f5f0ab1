"""A file that a tracing system exported, as an event log with its spans.

A span `checkout` of the service `shop` gives the events `shop.checkout.start` and
`shop.checkout.end`, and each of its span events one more. Their key is the trace id.
"""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

from stethos._base.files import PathLike, extension, naming, read_text
from stethos._base.notices import collected
from stethos.errors import InputError, Location
from stethos.trace.events import EventLog
from stethos.trace.jaeger import jaeger_spans
from stethos.trace.otlp import otlp_spans
from stethos.trace.skew import Skew, remove_skew
from stethos.trace.spans import Span, link_spans
from stethos.trace.zipkin import zipkin_spans

MAX_BYTES = 1 << 30
MAX_CLOCKS_NAMED = 3

_FORMATS = {"OTLP": otlp_spans, "Jaeger": jaeger_spans, "Zipkin": zipkin_spans}
_SPACE = re.compile(r"\s*")
_TRACING_KEY = re.compile(
    rb'"(resource_?(spans|logs|metrics)|(batches|spans)(?="\s*:\s*\[)|localEndpoint)"\s*:', re.I
)
_HEAD_BYTES = 1 << 16


def is_tracing(path: PathLike) -> bool:
    """Whether a file holds traces. JSON lines may be those, or a table."""
    if extension(path) not in (".jsonl", ".ndjson"):
        return extension(path) in (".json", ".otlp")
    with naming(path), open(path, "rb") as file:
        return bool(_TRACING_KEY.search(file.read(_HEAD_BYTES)))


def read_tracing(path: PathLike) -> EventLog:
    """The events of an OTLP, Jaeger or Zipkin file, on one clock and counted from the first."""
    with collected() as warnings:
        found = [span for line, document in _documents(path) for span in _spans(document, line)]
    try:
        spans, repeats = link_spans(found)
    except InputError as error:
        raise InputError(error.cause, Location(str(path))) from None
    if repeats:
        warnings.append(f"spans that were exported twice count once ({repeats:,})")
    skews = remove_skew(spans)
    if skews:
        warnings.append(_skew_warning(skews))
    events = [(time, span, name) for span in spans for time, name in _events(span)]
    events.sort(key=lambda event: event[0])
    first = events[0][0] if events else 0
    rows = [(time - first, span.service, name, span.trace) for time, span, name in events]
    origin = f"{datetime.fromtimestamp(first // 10**9, UTC):%Y-%m-%dT%H:%M:%S}.{first % 10**9:09}Z"
    log = EventLog(list(rows), Fraction(1), "ns", origin, str(path), warnings)
    log.spans = spans
    log.row_spans = [span for _, span, _ in events]
    log.epoch = first
    log.skews = skews
    return log


def _documents(path: PathLike) -> Iterator[tuple[Location, Any]]:
    text = read_text(path, MAX_BYTES)
    decoder = json.JSONDecoder(parse_float=Decimal)
    position = counted = 0
    line = 1
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        line += text.count("\n", counted, space.end())
        counted = space.end()
        try:
            document, position = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError, ArithmeticError) as error:
            cause = getattr(error, "msg", "it is nested too deeply, or a number is too long")
            where = Location(str(path), getattr(error, "lineno", line))
            raise InputError(f"this is not JSON: {cause}", where) from None
        yield Location(str(path), line), document


def _spans(document: Any, where: Location) -> list[Span]:
    if document == {}:  # an exporter's batch with nothing in it
        return []
    for name, read in _FORMATS.items():
        try:
            if (spans := read(document)) is not None:
                return list(spans)
        except InputError as error:
            raise InputError(error.cause, where) from None
        except KeyError as error:
            raise InputError(f"a record of {name} lacks {error}", where) from None
        except (TypeError, AttributeError, ValueError, ArithmeticError):
            raise InputError(f"the records are not laid out as {name}'s are", where) from None
    raise InputError(
        "this is not OTLP JSON, nor Jaeger's or Zipkin's; save a table as .jsonl", where
    )


def _events(span: Span) -> Iterator[tuple[int, str]]:
    yield span.start, f"{span.name}.start"
    yield from span.events
    if span.end is not None:
        yield span.end, f"{span.name}.end"


def _skew_warning(skews: dict[str, Skew]) -> str:
    worst = sorted(skews, key=lambda service: -abs(skews[service].ahead))
    parts = []
    for service in worst[:MAX_CLOCKS_NAMED]:
        ahead = skews[service].ahead
        parts.append(
            f"{service} is {abs(ahead) / 1e6:,.3f} ms {'ahead' if ahead > 0 else 'behind'}"
        )
    if len(worst) > MAX_CLOCKS_NAMED:
        parts.append(f"and {len(worst) - MAX_CLOCKS_NAMED} more by less")
    return (
        "the clocks differ, since spans start before their parents or end after their callers; "
        f"this skew is removed: {', '.join(parts)}"
    )
