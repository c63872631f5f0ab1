"""The spans in a file that a tracing system exported."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from stethos._base.files import PathLike, extension, naming, read_text
from stethos._base.notices import collected, warn
from stethos.errors import InputError, Location
from stethos.events.spans import (
    KINDS,
    UNKNOWN_NAME,
    UNKNOWN_SERVICE,
    Skew,
    Span,
    has_server_error,
    hex_id,
    link_spans,
    nanoseconds,
    remove_skew,
)

# OpenTelemetry's OTLP JSON, bare or as Tempo and Jaeger wrap it, with keys in either spelling.

_WRAPPERS = ("result", "trace")  # Jaeger's API v3, and Tempo's v2
_GROUPS = ("resourceSpans", "resource_spans", "batches")
_KINDS: dict[Any, str] = {f"SPAN_KIND_{kind.upper()}": kind for kind in KINDS}
_KINDS |= dict(enumerate(KINDS, 1))
_STATUSES = {1: "OK", 2: "ERROR", "STATUS_CODE_OK": "OK", "STATUS_CODE_ERROR": "ERROR"}
_trace_id = lru_cache(maxsize=4096)(hex_id)  # many spans share one


def otlp_spans(document: Any) -> Iterator[Span] | None:
    """The spans of a JSON document, or None if it is not OTLP."""
    if not isinstance(document, dict):
        return None
    for wrapper in _WRAPPERS:
        if isinstance(document.get(wrapper), dict):
            document = document[wrapper]
    if not any(key in _GROUPS or key.startswith("resource") for key in document):
        return None
    return _otlp_spans([group for key in _GROUPS for group in document.get(key) or []])


def _otlp_spans(groups: list[Any]) -> Iterator[Span]:
    for group in map(_camel_case, groups):
        resource = _attributes(group.get("resource") or {})
        service = str(resource.get("service.name") or UNKNOWN_SERVICE)
        for scope in group.get("scopeSpans") or group.get("instrumentationLibrarySpans") or []:
            for record in scope.get("spans") or []:
                yield _otlp_span(record if "traceId" in record else _camel_case(record), service)


def _otlp_span(record: dict[str, Any], service: str) -> Span:
    span = Span(
        _trace_id(record["traceId"]),
        hex_id(record.get("spanId")),
        hex_id(record.get("parentSpanId")),
        service,
        str(record.get("name") or UNKNOWN_NAME),
        nanoseconds(record["startTimeUnixNano"]),
        nanoseconds(record.get("endTimeUnixNano") or 0) or None,
        _KINDS.get(record.get("kind")),
    )
    if record.get("attributes") or record.get("status"):
        span.attributes = _attributes(record)
        code: Any = (record.get("status") or {}).get("code")
        span.failed = _has_failed(_STATUSES.get(code), span.attributes)
    if record.get("events"):
        span.events = [
            (nanoseconds(event["timeUnixNano"]), str(event.get("name") or UNKNOWN_NAME))
            for event in map(_camel_case, record["events"])
        ]
    return span


def _has_failed(status: str | None, attributes: dict[str, Any]) -> bool:
    """A status of OK is set on purpose, and overrides an HTTP status."""
    return status == "ERROR" or (status != "OK" and has_server_error(attributes))


def _attributes(record: dict[str, Any]) -> dict[str, Any]:
    """Each value is wrapped in one key that names its type."""
    pairs = record.get("attributes") or []
    return {
        str(pair["key"]): next(iter((pair.get("value") or {}).values()), None) for pair in pairs
    }


def _camel_case(record: dict[str, Any]) -> dict[str, Any]:
    return {_camel_key(key): value for key, value in record.items()}


@cache
def _camel_key(key: str) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), key)


# What the console exporter of OpenTelemetry's Python SDK prints: one document for each span.


def console_spans(document: Any) -> Iterator[Span] | None:
    """The spans of one such document or a list of them, or None if it is neither."""
    records = document if isinstance(document, list) else [document]
    if not all(isinstance(record, dict) and "context" in record for record in records):
        return None
    return map(_console_span, records)


def _console_span(record: dict[str, Any]) -> Span:
    attributes = dict(record.get("attributes") or {})
    resource = record.get("resource") or {}
    kind = str(record.get("kind")).removeprefix("SpanKind.").lower()
    ids = record["context"]["trace_id"], record["context"]["span_id"], record.get("parent_id") or ""
    trace, span_id, parent_id = (hex_id(text.removeprefix("0x")) for text in ids)
    return Span(
        trace=trace,
        id=span_id,
        parent_id=parent_id,
        service=str(resource.get("attributes", resource).get("service.name") or UNKNOWN_SERVICE),
        name=str(record.get("name") or UNKNOWN_NAME),
        start=_dated(record["start_time"]),
        end=_dated(record["end_time"]) if record.get("end_time") else None,
        kind=kind if kind in KINDS else None,
        failed=_has_failed((record.get("status") or {}).get("status_code"), attributes),
        attributes=attributes,
        events=[
            (_dated(event["timestamp"]), str(event["name"])) for event in record.get("events") or []
        ],
    )


def _dated(text: str) -> int:
    elapsed = datetime.fromisoformat(text) - datetime.fromtimestamp(0, UTC)
    return nanoseconds(elapsed // elapsed.resolution, _MICROSECOND)


# The JSON that Jaeger's query service returns and its page downloads. Times are microseconds.

_MICROSECOND = 1000


def jaeger_spans(document: Any) -> Iterator[Span] | None:
    """The spans of one trace or a list of them, bare or under "data", or None if it is neither."""
    if isinstance(document, dict):
        if document.get("errors") and not document.get("data"):
            message = document["errors"][0]["msg"]
            raise InputError(f"this is Jaeger's error, and holds no trace: {message}")
        document = document.get("data", document)
    traces = document if isinstance(document, list) else [document]
    if not all(isinstance(trace, dict) and "spans" in trace for trace in traces):
        return None
    return (_jaeger_span(record, trace) for trace in traces for record in trace["spans"] or [])


def _jaeger_span(record: dict[str, Any], trace: dict[str, Any]) -> Span:
    process = record.get("process") or trace["processes"][record["processID"]]
    tags = _tags(record.get("tags"))
    # A span's parent is its first CHILD_OF reference within the trace, or else one that it follows.
    references = [
        reference
        for reference in record.get("references") or []
        if reference.get("traceID", record["traceID"]) == record["traceID"]
    ]
    references.sort(key=lambda reference: reference.get("refType") != "CHILD_OF")
    parent = references[0] if references else {}
    start = nanoseconds(record["startTime"], _MICROSECOND)
    status = "ERROR" if str(tags.get("error")).lower() == "true" else tags.get("otel.status_code")
    return Span(
        trace=hex_id(record["traceID"]),
        id=hex_id(record["spanID"]),
        parent_id=hex_id(parent.get("spanID") or record.get("parentSpanID")),
        service=str(process.get("serviceName") or UNKNOWN_SERVICE),
        name=str(record.get("operationName") or UNKNOWN_NAME),
        start=start,
        end=start + nanoseconds(record["duration"], _MICROSECOND),
        kind=tags["span.kind"] if tags.get("span.kind") in KINDS else None,
        failed=_has_failed(status, tags),
        attributes=tags,
        events=[_event(log) for log in record.get("logs") or []],
        is_detached=parent.get("refType") == "FOLLOWS_FROM",
    )


def _event(log: dict[str, Any]) -> tuple[int, str]:
    name = _tags(log.get("fields")).get("event", "log")
    return nanoseconds(log["timestamp"], _MICROSECOND), str(name)


def _tags(pairs: list[dict[str, Any]] | None) -> dict[str, Any]:
    return {str(pair["key"]): pair.get("value") for pair in pairs or []}


# Zipkin's JSON, version 2. Times are microseconds.


def zipkin_spans(document: Any) -> Iterator[Span] | None:
    """The spans of one span, a list of them or a list of traces, or None if it is none of those."""
    items = document if isinstance(document, list) else [document]
    records = [record for item in items for record in (item if isinstance(item, list) else [item])]
    if not all(isinstance(record, dict) and {"traceId", "id"} <= set(record) for record in records):
        return None
    if any("binaryAnnotations" in record for record in records):
        raise InputError("this is version 1 of Zipkin's JSON; export it from /api/v2")
    records = _merged(list(_with_one_spelling(records)))
    timed = [record for record in records if record.get("timestamp")]
    if len(timed) < len(records):
        warn(f"spans that have no timestamp are left out ({len(records) - len(timed):,})")
    return map(_zipkin_span, timed)


def _merged(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The records, with those that hold only a part of a span added to the rest of it."""
    spans: dict[tuple[str, str, str, bool], dict[str, Any]] = {}
    merged = []
    # Whole spans go first, and stay apart even if they share an id, as both ends of a call may.
    for record in sorted(records, key=_is_part):
        key = record["traceId"], hex_id(record["id"]), _service(record), bool(record.get("shared"))
        if key in spans and _is_part(record):
            _add_part(spans[key], record)
        else:
            spans[key] = dict(record)
            merged.append(spans[key])
    return merged


def _is_part(record: dict[str, Any]) -> bool:
    return not record.get("timestamp") or record.get("duration") is None


def _add_part(span: dict[str, Any], part: dict[str, Any]) -> None:
    span["tags"] = (part.get("tags") or {}) | (span.get("tags") or {})
    notes = span.get("annotations") or []
    span["annotations"] = notes + [n for n in part.get("annotations") or [] if n not in notes]
    for name, value in part.items():
        if span.get(name) is None:
            span[name] = value


def _with_one_spelling(records: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Some tracers pad a trace's id of 64 bits to 128. Its first spelling stands for both."""
    spellings: dict[str, str] = {}
    for record in records:
        trace = hex_id(record["traceId"])
        yield record | {"traceId": spellings.setdefault(trace.lstrip("0"), trace)}


def _service(record: dict[str, Any]) -> str:
    return str((record.get("localEndpoint") or {}).get("serviceName") or UNKNOWN_SERVICE)


def _zipkin_span(record: dict[str, Any]) -> Span:
    tags = dict(record.get("tags") or {})
    if peer := (record.get("remoteEndpoint") or {}).get("serviceName"):
        tags.setdefault("peer.service", peer)
    start = nanoseconds(record["timestamp"], _MICROSECOND)
    duration = record.get("duration")
    kind = str(record.get("kind")).lower()
    return Span(
        trace=record["traceId"],
        id=hex_id(record["id"]),
        parent_id=hex_id(record.get("parentId")),
        service=_service(record),
        name=str(record.get("name") or UNKNOWN_NAME),
        start=start,
        end=None if duration is None else start + nanoseconds(duration, _MICROSECOND),
        kind=kind if kind in KINDS else "internal",
        failed=_has_failed("ERROR" if "error" in tags else tags.get("otel.status_code"), tags),
        attributes=tags,
        events=[
            (nanoseconds(note["timestamp"], _MICROSECOND), str(note["value"]))
            for note in record.get("annotations") or []
        ],
    )


# A whole file, in any of these formats.

MAX_BYTES = 1 << 30
MAX_CLOCKS_NAMED = 3

_FORMATS = {
    "the console exporter": console_spans,
    "OTLP": otlp_spans,
    "Jaeger": jaeger_spans,
    "Zipkin": zipkin_spans,
}
_SPACE = re.compile(r"\s*")
_TRACING_KEY = re.compile(
    rb'"(resource_?(spans|logs|metrics)|(batches|spans)(?="\s*:\s*\[)|localEndpoint)"\s*:'
    rb'|"context"\s*:\s*\{\s*"trace_id"',
    re.I,
)
_HEAD_BYTES = 1 << 16


def is_tracing(path: PathLike) -> bool:
    """Whether a file holds traces. JSON lines may be those, or a table."""
    if extension(path) not in (".jsonl", ".ndjson"):
        return extension(path) in (".json", ".otlp")
    with naming(path), open(path, "rb") as file:
        return bool(_TRACING_KEY.search(file.read(_HEAD_BYTES)))


def read_tracing(path: PathLike) -> tuple[list[Span], dict[str, Skew], list[str]]:
    """A file's spans, on one clock and parents first, the skews that were removed, and warnings."""
    with collected() as warnings:
        all_spans = [span for line, document in _documents(path) for span in _spans(document, line)]
    try:
        spans, repeats = link_spans(all_spans)
    except InputError as error:
        raise InputError(error.cause, Location(str(path))) from None
    if repeats:
        warnings.append(f"spans that were exported twice count once ({repeats:,})")
    skews = remove_skew(spans)
    if skews:
        warnings.append(_skew_warning(skews))
    return spans, skews, warnings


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
