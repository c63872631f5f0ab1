"""Spans that an export holds in pieces, or more than once."""

import json

import pytest

from stethos.errors import InputError
from stethos.events import EventLog
from stethos.events.spans import Span, link_spans

TRACE = "00000000000000a1"
ROOT = {"traceId": TRACE, "id": "1", "name": "buy", "timestamp": 100, "duration": 90}
CHILD = {"traceId": TRACE, "id": "2", "localEndpoint": {"serviceName": "db"}}
STARTED = CHILD | {"parentId": "1", "name": "query", "timestamp": 110}


@pytest.fixture
def read(tmp_path):
    def read(document):
        (tmp_path / "t.json").write_text(json.dumps(document))
        return EventLog.from_file(tmp_path / "t.json")

    return read


@pytest.mark.parametrize("order", [1, -1])
def test_zipkins_parts_make_one_span(read, order):
    parts = [STARTED, CHILD | {"duration": 50}, CHILD | {"tags": {"error": "lost"}}]
    log = read([ROOT, *parts[::order]])
    root, child = log.spans
    assert (child.name, child.length, child.failed) == ("query", 50_000, True)
    assert child.parent is root
    assert not log.warnings


def test_a_padded_trace_id_is_the_same_trace(read):
    root, child = read([ROOT, STARTED | {"duration": 50, "traceId": "0" * 16 + TRACE}]).spans
    assert child.parent is root


def test_of_a_span_exported_twice_the_finished_one_counts():
    spans, repeats = link_spans(Span("t", "1", "", "db", "query", 5, end) for end in (None, 9))
    assert [span.end for span in spans] == [9]
    assert repeats == 1


def test_jaegers_error_is_passed_on(read):
    with pytest.raises(InputError, match="trace not found"):
        read({"data": None, "errors": [{"code": 404, "msg": "trace not found"}]})
