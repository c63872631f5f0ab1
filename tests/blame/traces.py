"""Made-up traces of a shop, in each tracing system's format. Times are microseconds."""

import json
import random
from typing import NamedTuple

EPOCH = 1_700_000_000_000_000


class Record(NamedTuple):
    trace: int
    id: int
    parent: int
    service: str
    name: str
    kind: str
    start: int
    end: int
    failed: bool = False


# Each step lists calls that are made in parallel. A service may be called twice, and by several.
CALLS = {
    "gateway": [["orders"]],
    "orders": [["stock", "prices"], ["stock"], ["payment"]],
    "prices": [["stock"]],
}


def shop(seed, count=40, slow=None, link=None, failing=None, ahead=None, caller=None):
    """Every other request has the fault: a `slow` service, a slow `link`, or a `failing` one.

    All the links of a `caller` are slow.
    """
    generator = random.Random(seed)
    records = []

    def serve(trace, parent, service, start):
        number = generator.getrandbits(60) + 1
        is_hit = trace % 2 == 0
        now = start + generator.randint(1000, 3000) + 500_000 * (is_hit and service == slow)
        failed = is_hit and service == failing
        for step in CALLS.get(service, []):
            ends = []
            for callee in step:
                call = generator.getrandbits(60) + 1
                way = generator.randint(200, 600) + 250_000 * (
                    is_hit and (callee == link or service == caller)
                )
                end, has_failed = serve(trace, call, callee, now + way)
                ends.append(end + way)
                failed |= has_failed
                times = now, ends[-1]
                records.append(
                    Record(trace, call, number, service, "GET", "client", *times, has_failed)
                )
            now = max(ends) + generator.randint(100, 500)
        records.append(
            Record(trace, number, parent, service, "serve", "server", start, now, failed)
        )
        return now, failed

    for trace in range(1, count + 1):
        serve(trace, 0, "gateway", trace * 10**6)
    shifts = [(ahead or {}).get(record.service, 0) + EPOCH for record in records]
    pairs = zip(records, shifts, strict=True)
    return [r._replace(start=r.start + shift, end=r.end + shift) for r, shift in pairs]


def otlp(records):
    groups = []
    for record in records:
        span = {
            "traceId": f"{record.trace:032x}",
            "spanId": f"{record.id:016x}",
            "parentSpanId": f"{record.parent:016x}" if record.parent else "",
            "name": record.name,
            "kind": {"server": 2, "client": 3}.get(record.kind, 0),
            "startTimeUnixNano": str(record.start * 1000),
            "endTimeUnixNano": str(record.end * 1000),
            "status": {"code": 2} if record.failed else {},
        }
        name = {"key": "service.name", "value": {"stringValue": record.service}}
        groups.append({"resource": {"attributes": [name]}, "scopeSpans": [{"spans": [span]}]})
    return json.dumps({"resourceSpans": groups})


def jaeger(records):
    spans = [
        {
            "traceID": f"{record.trace:032x}",
            "spanID": f"{record.id:016x}",
            "references": [{"refType": "CHILD_OF", "spanID": f"{record.parent:016x}"}],
            "operationName": record.name,
            "startTime": record.start,
            "duration": record.end - record.start,
            "processID": record.service,
            "tags": [
                {"key": "span.kind", "value": record.kind},
                {"key": "error", "value": record.failed},
            ],
        }
        for record in records
    ]
    processes = {record.service: {"serviceName": record.service} for record in records}
    return json.dumps({"data": [{"spans": spans, "processes": processes}]})


def zipkin(records):
    """A server shares the id of the call to it."""
    calls = {record.id: record for record in records if record.kind == "client"}
    shared = {record.id: record.parent for record in records if record.parent in calls}
    spans = []
    for record in records:
        caller = calls.get(record.parent, record)
        spans.append(
            {
                "traceId": f"{record.trace:032x}",
                "id": f"{caller.id:016x}",
                "parentId": f"{shared.get(caller.parent, caller.parent):016x}",
                "name": record.name,
                "kind": record.kind.upper(),
                "timestamp": record.start,
                "duration": record.end - record.start,
                "localEndpoint": {"serviceName": record.service},
                "tags": {"error": ""} if record.failed else {},
            }
        )
    return json.dumps(spans)
