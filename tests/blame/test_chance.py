"""Accusations only beyond chance, calls that vanish, and gaps in the record."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from blame.traces import EPOCH, Record, otlp, shop
from scipy.stats import fisher_exact

from stethos import EventLog, InputError
from stethos.blame import Contracts, blame, check_design
from stethos.blame.chance import Tally
from stethos.learning.contracts import learn_contracts


@pytest.fixture
def judge(write):
    def judged(records, healthy=None):
        learned, _ = learn_contracts([write("h.json", otlp(healthy or shop(0)))])
        return blame(Contracts.from_text(learned.text), write("t.json", otlp(records)))

    return judged


def requests(lengths, apart=10**6):
    """Requests of one span each, with these lengths in milliseconds."""
    starts = [EPOCH + n * apart for n in range(len(lengths))]
    timed = enumerate(zip(starts, lengths, strict=True), 1)
    return [Record(n, 1, 0, "pay", "serve", "", at, at + ms * 1000) for n, (at, ms) in timed]


def without(records, service):
    """As if nobody called it."""
    calls = {record.parent for record in records if record.service == service}
    return [r for r in records if r.service != service and r.id not in calls]


def test_the_chance_is_that_of_fishers_test():
    generator = random.Random(0)
    for _ in range(100):
        seen, healthy = generator.randint(1, 60), generator.randint(1, 60)
        hit, usual = generator.randint(0, seen), generator.randint(0, healthy)
        table = [[hit, seen - hit], [usual, healthy - usual]]
        expected = fisher_exact(table, alternative="greater").pvalue
        assert Tally(hit, seen, usual, healthy).chance() == pytest.approx(expected, abs=1e-9)


def test_one_slow_request_is_no_incident(judge):
    result = judge(requests([10] * 39 + [400]), requests([10] * 40))
    assert (result.exit_status, result.faulty, result.by_chance) == (0, [], 1)


def test_one_stall_that_holds_up_many_requests_is_no_accusation(judge):
    result = judge(requests([10] * 92 + [400] * 8, apart=1000), requests([10] * 100))
    assert result.faulty == []
    assert judge(requests([10] * 92 + [400] * 8), requests([10] * 100)).faulty == ["pay"]


def test_late_spans_that_others_overtake_are_no_stall(judge):
    result = judge(requests([10, 10, 10, 10, 3000] * 20, apart=40_000), requests([10] * 100))
    assert result.repairs == [("pay", 20, 20)]


@pytest.mark.parametrize("gap", ["span", "end"])
@pytest.mark.parametrize(("ms", "faulty"), [(10, []), (3000, ["pay"])])
def test_a_callee_s_lost_record_does_not_make_its_link_late(write, gap, ms, faulty):
    def exported(name, length, gap=None):
        records = []
        for n in range(1, 41):
            at, end = EPOCH + n * 10**7, EPOCH + n * 10**7 + length * 1000
            records += [
                Record(n, 1, 0, "web", "serve", "server", at - 2000, end + 2000),
                Record(n, 2, 1, "web", "call", "client", at - 500, end + 500),
            ]
            if gap != "span":
                records.append(Record(n, 3, 2, "pay", "charge", "server", at, end))
        document = json.loads(otlp(records))
        for group in document["resourceSpans"]:
            for span in group["scopeSpans"][0]["spans"]:
                if span["name"] == "call":
                    span["attributes"] = [{"key": "peer.service", "value": {"stringValue": "pay"}}]
                if span["name"] == "charge" and gap == "end":
                    del span["endTimeUnixNano"]
        return write(name, json.dumps(document))

    learned, _ = learn_contracts([exported("h.json", 10)])
    assert blame(Contracts.from_text(learned.text), exported("t.json", ms, gap)).faulty == faulty


def test_too_few_requests_are_not_decided(judge):
    assert judge(requests([400]), requests([10] * 40)).exit_status == 3
    with pytest.warns(UserWarning, match="only 3 requests"):
        result = judge(requests([400] * 2), requests([10] * 3))
    assert (result.exit_status, result.doubts[0].kind) == (3, "late")


def test_a_shift_is_a_breach_under_a_wide_deadline(judge):
    result = judge(requests([300] * 40), requests([10] * 39 + [400]))
    assert (result.exit_status, result.violated, result.ranking) == (1, False, ["pay"])
    assert result.to_json()["excesses"][0]["tally"] == Tally(40, 40, 1, 40)._asdict()


def test_freaks_past_the_limit_of_a_large_sample_are_allowed_for(judge):
    healthy = requests([10] * 4995 + [900] * 5)
    assert judge(healthy, healthy).exit_status == 0


def test_late_links_that_share_a_caller_are_its_own(judge):
    assert judge(shop(1, caller="orders")).repairs == [("orders", 20, 20)]


def test_an_operation_that_stops_calling_is_blamed(judge):
    result = judge(without(shop(1), "payment"))
    assert (result.exit_status, result.repairs) == (1, [("orders", 40, 40)])
    assert {(b.kind, b.calls) for b in result.breaches} == {("missing", ("payment.serve",))}


def test_a_caller_may_stop_short_after_its_callee_fails(judge):
    records = shop(1, failing="prices")
    records = [r for r in records if r.trace % 2] + [
        r for r in without(records, "payment") if not r.trace % 2
    ]
    assert judge(records).faulty == ["prices"]


def test_new_calls_are_not_decided(judge):
    result = judge(shop(1), without(shop(0), "payment"))
    assert (result.exit_status, result.faulty) == (3, [])
    assert [(doubt.kind, doubt.calls) for doubt in result.doubts] == [
        ("spurious", ("payment.serve",))
    ]


@pytest.mark.parametrize("share", [0.02, 0.1, 0.3])
def test_lost_spans_accuse_nobody(judge, share):
    generator = random.Random(0)
    assert judge([r for r in shop(1, 200) if generator.random() > share]).faulty == []


def test_a_slow_request_with_a_lost_span_is_not_decided(judge):
    records = shop(1, slow="payment")
    lost = {r.parent for r in records if r.service == "payment" and r.trace % 2 == 0}
    result = judge([record for record in records if record.id not in lost])
    assert (result.exit_status, result.faulty, result.undecided) == (3, [], 20)


def test_a_shortened_trace_id_joins_its_trace(write):
    records = [
        r if r.service == "stock" else r._replace(trace=r.trace + 2**100) for r in shop(1, 3)
    ]
    spans = EventLog.from_file(write("t.json", otlp(records))).spans
    assert sum(span.parent is None for span in spans) == len({span.trace for span in spans}) == 3


def test_the_console_exporter(write):
    def date(time):
        moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time)
        return f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}"

    records = shop(1, 2, failing="payment")
    printed = [
        {
            "name": r.name,
            "context": {"trace_id": f"0x{r.trace:032x}", "span_id": f"0x{r.id:016x}"},
            "kind": f"SpanKind.{r.kind.upper()}",
            "parent_id": f"0x{r.parent:016x}" if r.parent else None,
            "start_time": date(r.start),
            "end_time": date(r.end),
            "status": {"status_code": "ERROR" if r.failed else "UNSET"},
            "resource": {"attributes": {"service.name": r.service}},
        }
        for r in records
    ]
    texts = "\n".join(json.dumps(span, indent=4) for span in printed), otlp(records)
    console, other = (EventLog.from_file(write("t.json", text)) for text in texts)
    assert console.rows == other.rows
    assert [(s.failed, s.callee) for s in console.spans] == [
        (s.failed, s.callee) for s in other.spans
    ]


def test_current_opentelemetry(write):
    attributes = {"service.peer.name": "bank", "http.response.status_code": "503"}
    span = {"traceId": "01", "kind": 3, "startTimeUnixNano": "5", "endTimeUnixNano": "9"}
    span["attributes"] = [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()]
    spans = [span | {"spanId": "01", "status": {"code": 1}}, span | {"spanId": "02"}]
    text = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    read = [(s.name, s.callee, s.failed) for s in EventLog.from_file(write("t.json", text)).spans]
    assert read == [("unknown", "bank", False), ("unknown", "bank", True)]


@pytest.mark.parametrize(
    "flags", ["--component a", "--key a", "--time a", "--inputs 9", "--time-unit h", "--until 5"]
)
def test_options_of_tables_are_refused_with_traces(cli, examples, flags):
    folder = examples / "blame"
    ran = cli("blame", folder / "checkout.contracts", folder / "shop.otlp.jsonl", *flags.split())
    assert ran.status == 2 and f"{flags.split()[0]} does not apply" in ran.err


STORE = "unit ms input C.ask component S { C.ask -> reply within [0, 100] } property p: at C.ask: "
PROMPT = Contracts.from_text(STORE + "exists S.reply in [0, 100] with same key")


def test_a_log_without_a_propertys_event_is_not_decided(examples, write):
    lines = (examples / "blame/example4.csv").read_text().splitlines(keepends=True)
    log = write("e.csv", "".join(line for line in lines if ",BR" not in line))
    assert blame(examples / "blame/pump.contracts", log).exit_status == 3


def test_a_clock_without_a_unit_is_no_all_clear(write):
    rows = "component,event\n4.0,C,ask\n9.2,S,reply\n"
    with pytest.raises(InputError, match="name no unit"):
        blame(PROMPT, write("e.csv", f"time,{rows}"))
    assert blame(PROMPT, write("e.csv", f"time_ms,{rows}")).exit_status == 0


def test_a_missing_key_is_refused():
    with pytest.raises(InputError, match=r"a S\.reply has none"):
        blame(PROMPT, [(0, "C", "ask", "a"), (5, "S", "reply")])


@pytest.mark.parametrize(
    ("formula", "holds", "status"),
    [
        ("exists S.reply in [0, 100]", True, 0),
        ("forall S.reply in [0, 9]: exists C.ask in [-100, 0]", True, 0),
        ("exists S.reply in [0, 100]: exists C.ask in [-100, 0]", True, 0),
        ("exists S.reply in [0, 100]: not exists C.ask in [0, 0]: false", None, 0),
        ("not exists S.reply in [200, 201]: exists S.reply in [200, 201]", False, 1),
    ],
)
def test_a_design_is_sound_only_for_any_number_of_inputs(formula, holds, status):
    contracts = Contracts.from_text(STORE + formula)
    assert check_design(contracts, keyed=False)[0].holds is holds
    assert blame(contracts, [(0, "C", "ask"), (5, "S", "reply")]).exit_status == status
