"""Reading traces, learning contracts from them, and blaming requests."""

import base64
import json
import pickle
import re
from fractions import Fraction

import pytest
from blame.traces import EPOCH, Record, jaeger, otlp, shop, zipkin
from report.pages import curves

from stethos import EventLog, InputError, learn
from stethos.blame import Contracts, blame
from stethos.events.calls import by_activity, split_requests

SERVICES = ["gateway", "orders", "stock", "prices", "payment"]


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "healthy.json").write_text(otlp(shop(0)))
    learn(folder / "healthy.json", folder / "shop.contracts")
    return folder / "shop.contracts"


@pytest.fixture
def judge(learned, write):
    return lambda records, **options: blame(learned, write("t.json", otlp(records)), **options)


def trees(path):
    spans = EventLog.from_file(path).spans
    return sorted(
        (s.trace, s.start, s.end, s.service, s.name, s.kind, s.failed, s.parent and s.parent.start)
        for s in spans
    )


def snake_case(text):
    return re.sub(r'(?<=[a-z])[A-Z](?=\w*":)', lambda found: f"_{found[0].lower()}", text)


def in_base64(text):
    def encoded(found):
        return base64.b64encode(bytes.fromhex(found[0])).decode()

    return re.sub(r'(?<=Id": ")[0-9a-f]+', encoded, text)


FORMATS = {
    "jaeger": jaeger,
    "zipkin": zipkin,
    "zipkin traces": lambda records: f"[{zipkin(records)}]",
    "jaeger v3": lambda records: f'{{"result": {otlp(records)}}}',
    "tempo": lambda records: in_base64(otlp(records)).replace("resourceSpans", "batches"),
    "snake case": lambda records: snake_case(otlp(records)),
    "lines": lambda records: f"\n{otlp(records[:9])}\r\n\n{{}}\n{otlp(records[9:])}\n\n",
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("extension", ["json", "jsonl"])
def test_every_format_gives_the_same_trees(write, name, extension):
    records = shop(1, 2, failing="payment")
    found = trees(write(f"other.{extension}", FORMATS[name](records)))
    assert found == trees(write("otlp.json", otlp(records)))
    assert len(found) == len(records)


def test_parents_in_a_circle_are_refused(write):
    records = [Record(1, 1, 2, "a", "x", "", 1, 2), Record(1, 2, 1, "a", "y", "", 1, 2)]
    with pytest.raises(InputError, match="form a circle"):
        EventLog.from_file(write("t.json", otlp(records)))


def test_a_number_past_any_exponent_is_refused(write):
    with pytest.raises(InputError, match="a number is too long"):
        EventLog.from_file(write("t.json", '{"data": 1e99999999999999999999}'))


def test_other_healthy_traces_pass(judge):
    result = judge(shop(1))
    assert result.requests == 40
    assert result.passed(strict=True)


@pytest.mark.parametrize(
    ("fault", "service"),
    [(fault, service) for fault in ("slow", "link", "failing") for service in SERVICES[1:]]
    + [("slow", "gateway"), ("failing", "gateway")],
)
def test_the_faulty_service_alone_is_blamed(judge, fault, service):
    result = judge(shop(2, 10, **{fault: service}))
    assert result.repairs == [(service, 5, 5)]
    assert result.culprits == [(service,)]
    assert len(result.violations) == 5


@pytest.mark.parametrize(
    ("cause", "culprits"),
    [("necessary", [("prices", "payment")]), ("sufficient", [("prices",), ("payment",)])],
)
def test_two_faults_in_a_request(judge, cause, culprits):
    result = judge(shop(2, 20, slow="payment", link="prices"), cause=cause)
    assert set(map(frozenset, result.culprits)) == set(map(frozenset, culprits))
    assert set(result.repairs) == {("payment", 0, 10), ("prices", 0, 10)}
    assert result.run(["payment"]) is None
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()


@pytest.mark.parametrize("ahead", [-400_000, -900, 900, 400_000])
def test_skew_is_removed_and_reported(judge, ahead):
    result = judge(shop(3, ahead={"prices": ahead}))
    assert result.faulty == []
    assert list(result.skew) == ["prices"]
    assert abs(result.skew["prices"] - Fraction(ahead, 1000)) < 0.1
    assert "the clocks differ" in result.warnings[0]


@pytest.mark.parametrize("fault", [{"slow": "stock"}, {"link": "prices"}, {"link": "payment"}])
def test_a_replay_equals_the_run_without_the_fault(write, fault):
    """One seed gives both runs the same times, but for the fault."""

    def requests(records):
        return split_requests(EventLog.from_file(write("t.json", otlp(records))).spans)[0]

    for faulty, sound in zip(requests(shop(4, 6, **fault)), requests(shop(4, 6)), strict=True):
        sound_own = {span.id: span.own for span in sound.spans}
        repaired = {span: sound_own[span.id] for span in faulty.spans if span.own > 10**8}
        start, end = faulty.replay(repaired)[faulty.root]
        assert end - start == faulty.length(repaired) == sound.root.length


def test_a_handler_beside_its_call_is_not_charged_for_it(write):
    spans = [(1, 0, "web", "/", 0, 1000), (2, 1, "web", "handle", 1, 998)]
    spans += [(3, 1, "web", "GET", 3, 999), (4, 3, "db", "query", 900, 910)]
    records = [Record(1, *span[:4], "", EPOCH + span[4], EPOCH + span[5]) for span in spans]
    (request,), _ = split_requests(EventLog.from_file(write("t.json", otlp(records))).spans)
    own = {name: span.own // 1000 for (name, _), (span,) in by_activity([request]).items()}
    assert own == {("web", "/"): 2, ("web", "handle"): 2, ("db", None): 986, ("db", "query"): 10}


def test_an_operation_that_was_never_seen_is_named_and_not_blamed(judge):
    records = shop(2, 20, slow="payment")
    result = judge([r._replace(name="refund") if r.service == "payment" else r for r in records])
    assert result.faulty == []
    assert [violation.by_design for violation in result.violations] == [True] * 10
    assert "payment.refund" in result.warnings[0]


def test_a_service_that_is_down_is_known_by_its_host(learned, write):
    records = [
        r for r in shop(2, 20, failing="payment") if not (r.failed and r.service == "payment")
    ]
    host = json.dumps([{"key": "server.address", "value": {"stringValue": "payment.shop.svc"}}])
    text = otlp(records).replace('"status": {"code"', f'"attributes": {host}, "status": {{"code"')
    assert blame(learned, write("t.json", text)).repairs == [("payment", 10, 10)]


def test_failures_within_the_learned_share_are_no_breach(write, tmp_path):
    healthy = shop(0, 2, failing="payment") + [r for r in shop(1) if r.trace > 2]
    contracts = learn(write("h.json", otlp(healthy)), tmp_path / "c.contracts").product.text
    assert "seen 40 failed 1" in contracts
    assert blame(Contracts.from_text(contracts), tmp_path / "h.json").passed(strict=True)
    failing = write("t.json", otlp(shop(2, failing="payment")))
    assert blame(Contracts.from_text(contracts), failing).ranking == ["payment"]


def test_fewer_samples_give_wider_limits(write, tmp_path):
    def deadline(count):
        records = [Record(n + 1, 1, 0, "a", 'say "hi"\n', "", 1, 10_001) for n in range(count)]
        learn(write("h.json", otlp(records)), tmp_path / "c.contracts")
        return Contracts.from_file(tmp_path / "c.contracts").deadlines[0].most

    assert [deadline(1), deadline(9), deadline(100)] == [40, 20, 13]


@pytest.mark.parametrize(("length", "faulty"), [(8, []), (25, ["db"])])
def test_a_clock_that_is_bounded_on_one_side_makes_nothing_early(write, length, faulty):
    records = [Record(1, 1, 0, "web", "get", "", EPOCH + 48, EPOCH + 148)]
    records.append(Record(1, 2, 1, "db", "q", "", EPOCH, EPOCH + length))
    text = "unit us input web.get.start component db { web.get.start -> q.end within [10, 20] }"
    result = blame(Contracts.from_text(text), write("t.json", otlp(records)))
    assert result.skew == {"db": -48}
    assert result.faulty == faulty


def test_version_2_matches_events_by_their_parents(write):
    """Of two calls at once, the first is slow. By the trace id alone, both look prompt."""
    spans = [(1, 0, "web", "/", 0, 99), (2, 1, "web", "GET", 1, 90), (3, 1, "web", "GET", 6, 9)]
    spans += [(4, 2, "db", "q", 15, 80), (5, 3, "db", "q", 7, 8)]
    records = [Record(1, *span[:4], "", EPOCH + span[4], EPOCH + span[5]) for span in spans]
    log = write("t.json", otlp(records))
    text = "unit us input web.GET.start component db { web.GET.start -> q.start within [0, 10] }"
    assert blame(Contracts.from_text(text), log).faulty == []
    (breach,) = blame(Contracts.from_text(f"version 2 {text}"), log).breaches
    assert (breach.trigger.time, breach.response.time) == (1, 15)


def test_the_screen_leads_with_the_ranking_and_the_page_has_the_deadline(cli, learned, write):
    log = write("t.json", otlp(shop(2, 10, link="stock")))
    ran = cli("blame", learned, log, "--report", log.with_suffix(".html"))
    assert ran.status == 1
    assert ran.out.startswith("stock is most to blame: with it repaired, 5 of 5 slow requests")
    page = log.with_suffix(".html").read_text()
    assert "Required: request gateway.serve within" in page
    assert "deadline" in curves(page)


def test_learning_refuses_what_does_not_fit(cli, write, tmp_path):
    output = tmp_path / "c.contracts"
    assert "learned from traces" in cli("learn", write("l.csv", "a\n1\n"), "-o", output).err
    log = write("t.json", otlp(shop(0, 1)))
    assert "--method does not apply" in cli("learn", log, "-o", output, "--method", "tree").err


def test_train_ticket(data, tmp_path):
    folder = data / "traces/train-ticket"
    learn(folder / "healthy.json", tmp_path / "c.contracts")
    contracts = Contracts.from_file(tmp_path / "c.contracts")
    for path in folder.glob("delay-*.json"):
        assert blame(contracts, path).ranking[0] == path.stem.split("-", 2)[2]
    healthy = blame(contracts, folder / "healthy-day-before.json")
    assert (healthy.exit_status, healthy.requests) == (0, 71)
