import json

import pytest

from stethos import EventLog

CONTRACTS = """input Client.request
component Gateway {
  Client.request -> forward within [15, 20]
}
component Store {
  Gateway.forward -> reply within [15, 20)
}
property latency:
  at Client.request: exists Store.reply in [0, 45] with same key
"""
IN_MS = CONTRACTS + "unit ms\n"
ROWS = "{},Client,request,a\n{},Gateway,forward,a\n{},Store,reply,a\n"
LOG = "time,component,event,key\n" + ROWS.format(0, 15, 60.5)


@pytest.fixture
def run(cli, write):
    def ran(contracts=CONTRACTS, log=LOG, *flags, name="log.csv"):
        return cli("blame", write("p.contracts", contracts), write(name, log), *flags)

    return ran


def headline(ran):
    return [ran.status, *(ran.json[key] for key in ("violated", "faulty", "culprits", "complete"))]


def test_statuses_and_keys(run):
    assert headline(run(CONTRACTS, LOG, "--json")) == [1, True, ["Store"], [["Store"]], True]
    harmless = LOG.replace("60.5", "40")
    assert headline(run(CONTRACTS, harmless, "--json")) == [0, False, ["Store"], [], True]
    assert run(CONTRACTS, harmless, "--strict").status == 1
    assert "late: Store.reply came 45.5 after Gateway.forward at 15" in run().out


def test_a_spent_budget_is_reported(run):
    ran = run(CONTRACTS, LOG, "--json", "--budget", 0)
    assert headline(ran) == [1, True, ["Store"], [], False]
    assert ran.json["design"][0]["holds"] is None
    assert not ran.json["violations"][0]["by_design"]


@pytest.mark.parametrize(
    "log",
    [
        LOG,
        "time,component,event,key\n60.5,Store,reply,a\n\n0,Client,request,a\n15,Gateway,forward,a\n",
        "Export\n\nTime;Component;Event;Key\n" + ROWS.replace(",", ";").format(0, 15, "60,5"),
        LOG.replace("Gateway,forward", "GATEWAY, Forward"),
        "time (s),component,event,key\n" + ROWS.format(0, 0.015, "6.05e-2"),
        "time,component,event,key\n"
        + ROWS.format(*(17 * 10**17 + 1 + t for t in (0, 15_000_000, 60_500_000))),
        "time,component,event,key\n"
        + ROWS.format(
            "2024-05-01T09:59:59.999999999Z",
            "2024-05-01T12:00:00.014999999+02:00",
            "2024-05-01T10:00:00.060499999Z",
        ),
        "time,component,event,key\n"
        + ROWS.format(*(f"13/05/2024 10:00:00.{t}" for t in ("100", "115", "1605"))),
    ],
)
def test_logs_as_users_save_them(run, log):
    (breach,) = run(IN_MS, log, "--json").json["breaches"]
    assert breach["kind"] == "late"
    assert float(breach["response"]["time"]) - float(breach["trigger"]["time"]) == 45.5


def test_json_lines_keep_every_nanosecond(run):
    start, names = 17 * 10**17, [("Client", "request"), ("Gateway", "forward"), ("Store", "reply")]
    rows = [
        {"at": start + time, "who": who, "what": what, "id": 7}
        for time, (who, what) in zip([0, 15, 35], names, strict=True)
    ]
    flags = ["--time", "at", "--component", "who", "--event", "what", "--key", "id", "--json"]
    ran = run(CONTRACTS, "".join(json.dumps(row) + "\n" for row in rows), *flags, name="l.jsonl")
    assert [each["response"]["time"] for each in ran.json["breaches"]] == [start + 35]


def test_unmentioned_events_are_counted(run):
    ran = run(CONTRACTS, LOG + "3,Cache,hit,\n4,Cache,hit,\n", "--json")
    assert (ran.json["ignored"], ran.json["events"]) == ({"Cache.hit": 2}, 3)
    assert "left out (2): Cache.hit" in ran.err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[15, 20)", "[20, 20)", ":6: the window [20, 20) is empty"),
        ("[0, 45]", "[46, 45]", ":9: the window [46, 45] is empty"),
        ("[15, 20]", "[-1, 20]", ":3: the window [-1, 20] lets a response precede"),
        ("[15, 20]", "[15, inf)", ":3: the window [15, inf) has no deadline"),
        ("Gateway.forward", "Gateway.froward", ":6: unknown event Gateway.froward"),
        ("-> reply", "-> Gateway.reply", ":6: Store cannot give an event of Gateway"),
        ("Store.reply", "Store.replies", "did you mean 'Store.reply'"),
        (
            "20)\n",
            "20)\nreply -> reply within [0, 1]\n",
            ":7: Store.reply -> Store.reply is a zero",
        ),
        ("[15, 20]", "[15ms, 20ms]", ":6: 15 has no unit"),
        ("[15, 20]", "[15, 20 parsecs]", ":3: the time unit 'parsecs'"),
        ("forward within", "forward withn", ":3:29: unexpected 'withn'; did you mean 'within'"),
        ("exists", "not " * 99 + "exists", "nested over 50 deep"),
    ],
)
def test_bad_contracts_are_named_with_their_line(run, old, new, message):
    ran = run(CONTRACTS.replace(old, new))
    assert ran.status == 2 and message in ran.err


@pytest.mark.parametrize(
    ("name", "log", "message"),
    [
        ("l.csv", LOG.replace("15", "soon"), "l.csv:3: 'time' holds 'soon'"),
        ("l.csv", LOG.replace("Store", ""), "l.csv:4: 'component' is empty"),
        ("l.csv", LOG.replace("event", "what"), "--event names another"),
        ("l.csv", "time,component,event\n1,a,b\n", "mention none of its events: a.b"),
        ("l.csv", "time,component,event\n45355.4167,a,b\n45355.4169,a,b\n", "count of days"),
        ("l.json", "[1]", "this is not OTLP JSON"),
        ("l.json", '{"resourceSpans": [\n', "l.json:2: this is not JSON"),
        ("l.json", '{"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]}', "lacks 'traceId'"),
    ],
)
def test_bad_logs(run, name, log, message):
    ran = run(CONTRACTS, log, name=name)
    assert ran.status == 2 and message in ran.err


def test_the_opentelemetry_example(cli, write, examples):
    log = examples / "blame/shop.otlp.jsonl"
    found = cli("blame", examples / "blame/shop.contracts", log, "--json").json
    assert found["faulty"] == ["stock", "payment", "mail"]
    expected = [[["payment"]], [["stock"]], [["stock", "payment"]]]
    assert [each["culprits"] for each in found["violations"]] == expected
    groups = [g for line in log.read_text().splitlines() for g in json.loads(line)["resourceSpans"]]
    twice = write("one.JSON", json.dumps({"resourceSpans": groups * 2}, indent=2))
    assert EventLog.from_file(twice).rows == EventLog.from_file(log).rows


def test_a_span_gives_its_start_its_events_and_its_end(write):
    start = 1_700_000_000_000_000_001
    span = {"traceId": "AB", "name": "GET /", "startTimeUnixNano": str(start)}
    span |= {"endTimeUnixNano": start + 2, "events": [{"timeUnixNano": start + 1, "name": "hit"}]}
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "web"}}]}
    request = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span]}]}]}
    log = EventLog.from_file(write("spans.json", json.dumps(request)))
    names = ["GET /.start", "hit", "GET /.end"]
    assert log.rows == [(time, "web", name, "ab") for time, name in enumerate(names)]
    assert log.origin == "2023-11-14T22:13:20.000000001Z"


def test_the_report_keeps_names_as_text(run, tmp_path):
    contracts = CONTRACTS.replace("Store", '"<img src=x>"')
    run(contracts, LOG.replace("Store", "<img src=x>"), "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "With &lt;img src=x&gt; repaired" in page and "<img src=x>" not in page


def test_a_property_that_says_less_than_meant_is_pointed_out(run):
    log = LOG.replace("key", "request") + ROWS.format(100, 115, 130).replace(",a\n", ",b\n")
    assert "--key names their column" in run(CONTRACTS, log).err
    assert "--key" not in run(CONTRACTS, log, "--key", "request").err
    assert "state no property" in run(CONTRACTS.partition("property")[0]).err


@pytest.mark.parametrize(("first", "is_doubted"), [("45355.4167", True), ("45355.417", False)])
def test_sparse_stamps_that_may_be_days_are_doubted(tmp_path, first, is_doubted):
    path = tmp_path / "log.csv"
    path.write_text(f"time,component,event\n{first},a,b\n45355.5,a,b\n")
    assert any("count of days" in each for each in EventLog.from_file(path).warnings) == is_doubted
