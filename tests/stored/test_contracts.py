"""Contracts of every version keep their meaning and their verdicts."""

from pathlib import Path

from blame.traces import otlp, shop

from stethos.blame import blame


def test_later_words_are_still_names():
    rows = [(0, "version", "request"), (1, "link", "where"), (1, "link", "operation")]
    rows += [(2, "link", "link"), (2, "link", "usually"), (30, "link", "may")]
    rows += [(3, "link", "fail"), (31, "no", "until")]
    result = blame(Path(__file__).with_name("names-v1.contracts"), rows, end="inf")
    assert result.faulty == ["link", "no"]
    assert [breach.kind for breach in result.breaches] == ["late", "missing"]
    assert result.culprits == [("link",)]


def test_version_2_blames_a_single_late_span_and_the_callees_of_late_links(write):
    contracts = Path(__file__).with_name("shop-v2.contracts")
    one = blame(contracts, write("t.json", otlp(shop(2, 2, slow="payment"))))
    assert one.repairs == [("payment", 1, 1)]
    links = blame(contracts, write("u.json", otlp(shop(2, 20, caller="orders"))))
    assert set(links.faulty) == {"stock", "prices", "payment"}


def test_version_3_tests_against_chance(write):
    contracts = Path(__file__).with_name("shop-v3.contracts")
    assert blame(contracts, write("t.json", otlp(shop(2, 3, slow="payment")))).faulty == []
    links = blame(contracts, write("u.json", otlp(shop(2, 20, caller="orders"))))
    assert links.faulty == ["orders"]
