"""Tables of numbers, and the matrix product."""

import numpy as np
import pytest

from stethos import InputError, Monitor
from stethos.monitor.evidence.series import replayed


@pytest.mark.parametrize("steps", [1, 16, 53])
def test_a_product_is_the_same_in_batch_and_stream(steps):
    rng = np.random.default_rng(steps)
    weights, x = rng.normal(size=(3, 5)), rng.normal(size=(steps, 3))
    x[steps // 2, 1] = np.nan
    table = "\n".join(" ".join(map(repr, row)) + " -- a row; of five" for row in weights.tolist())
    monitor = Monitor.from_text(
        f"INPUT x: float[3]; SPEC foreach(y: product(w, x, 2))(y < 0);\nTABLE w\n{table}\n;"
    )
    rows = [i for i, node in enumerate(monitor.program.instructions) if node.op == "ROW"]
    ((*_, numbers),) = replayed(monitor.run({"x": x}), rows)
    batch = np.array([numbers[row] for row in rows]).T
    np.testing.assert_allclose(batch, np.c_[x, [2] * steps, [1] * steps] @ weights.T)
    stream = monitor.stream()
    for sample, wanted in zip(x, batch, strict=True):
        stream.step({f"x[{i}]": value for i, value in enumerate(sample)})
        np.testing.assert_array_equal(stream.numbers(rows), wanted)


def test_a_product_sees_each_sample_of_a_step():
    text = (
        "RATE 1Hz; INPUT x: float; SPEC product({{2}}, x)[0] < 9; product({{2}}, rate(x))[0] < 9;"
    )
    result = Monitor.from_text(text).run({"time": [0, 0.5, 1, 2], "x": [1, 50, 1, 1]})
    assert [outcome.status for outcome in result.values()] == ["fail", "fail"]


def test_table_is_still_a_name():
    monitor = Monitor.from_text("INPUT TABLE, p: bool; SPEC TABLE U\n p; TABLE xor\n -1 < 0;")
    assert len(monitor.program.requirements) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SPEC x > 0;\nTABLE w\n1 2\n3;", "as many numbers"),
        ("SPEC x > 0;\nTABLE w\n1 two;", "only numbers"),
        ("SPEC product({{1, 2, 3}}, x)[0] > 0;", "has 3 numbers, but there are 1 signals"),
        ("SPEC product({{x}}, x)[0] > 0;", "finite constants"),
        ("SPEC product({1}, x)[0] > 0;", "must be a table"),
    ],
)
def test_bad_tables(text, message):
    with pytest.raises(InputError, match=message):
        Monitor.from_text(f"INPUT x: float; {text}")
