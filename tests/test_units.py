from fractions import Fraction

import pytest

from stethos import InputError
from stethos._base.units import parse_duration, parse_period


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("250ms", "1/4"),
        ("1 Millisecond", "1/1000"),
        ("5µs", "5e-6"),
        ("1e3 s", "1000"),
        (".5h", "1800"),
    ],
)
def test_a_duration_is_exact(text, seconds):
    assert parse_duration(text) == Fraction(seconds)


@pytest.mark.parametrize("text", ["", "s", "5", "-1s", "1.2.3s", "5 parsecs", "1e999s", "10Hz"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(InputError, match="is no duration"):
        parse_duration(text)


def test_a_bare_number_takes_the_default_unit():
    assert parse_duration("2", "min") == 120


def test_a_rate_gives_its_period():
    assert parse_period("2 kHz") == Fraction(1, 2000)
    with pytest.raises(InputError):
        parse_period("0Hz")
