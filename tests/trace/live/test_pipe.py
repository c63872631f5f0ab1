"""JSON lines that are parsed together mean what each means alone."""

import random

import pytest

from stethos import InputError
from stethos.trace.live.pipe import PipedText

LINES = [
    *['{"a": 1, "b": 2.5}', '{"a":"x:y","b":null}', "{}", '{"a": NaN}'] * 5,
    *['{"a": 1, "a": 2}', '{"a" : 1, "a": 2}', '{"a": {"b": 1}}', '{"a": [1]}', "", "3"],
    *['{"a": "x}', '{"}', '{"a": 1},{"a": 2}', '{"a": 1}, 3', '{"a": "\\":"}', '{"a": 1'],
]


def outcome(lines, read):
    try:
        return repr(read(PipedText(["a"]), lines))
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(3))
def test_a_block_is_its_lines(seed):
    draw = random.Random(seed)
    for _ in range(1000):
        lines = [LINES[0], *draw.choices(LINES, k=draw.randrange(4))]
        alone = outcome(lines, lambda text, lines: [c for x in lines if (c := text._object(x))])
        assert outcome(lines, PipedText.take) == alone
