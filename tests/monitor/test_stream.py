import pytest

from stethos import InputError, Monitor


def test_a_verdict_names_the_step_that_it_is_about():
    stream = Monitor.from_text("INPUT p: bool; SPEC soon: F[2,2] p;").stream()
    views = [stream.step({"p": value}) for value in (False, False, True)]
    assert [list(view) for view in views] == [[], [], [("soon", 0, 0, True)]]


def test_verdicts_that_are_decided_together_are_one_run():
    stream = Monitor.from_text("INPUT q: bool; SPEC F[0,1000000] q;").stream()
    assert not any(stream.step({"q": False}) for _ in range(500))
    assert stream.now == {"0": None}
    assert list(stream.step({"q": True})) == [("0", 0, 500, True)]
    assert stream.now == {"0": True}


def test_an_unknown_sample_does_not_hold_up_later_verdicts():
    stream = Monitor.from_text("INPUT x: float; q: bool; SPEC x > 0 && F[0,99] q;").stream()
    assert list(stream.step({"x": float("nan"), "q": True})) == [("0", 0, 0, None)]


def test_a_missing_signal_holds_and_a_bad_sample_changes_nothing():
    spec = 'INPUT x: float from "BARO.Alt"; s: string; SPEC x > 1 && s == "go";'
    stream = Monitor.from_text(spec).stream()
    assert stream.step({"x": 2})[0].value is None
    with pytest.raises(InputError, match="must be a number"):
        stream.step({"s": "go", "BARO.Alt": "high"})
    assert stream.step({"s": "go"})[0].value is True
    assert stream.step({"BARO.Alt": 3.0, "s": "Go"})[0].value is False
    totals = stream.close()
    assert totals[0].counts == (1, 1, 1)
    assert "differ in case" in totals.warnings[0]
    with pytest.raises(ValueError, match="closed"):
        stream.step({"x": 1})


def test_only_the_first_violations_are_kept():
    stream = Monitor.from_text("INPUT p: bool; SPEC p;").stream(kept_violations=2)
    for value in [0, 0, 1] * 5:
        stream.step({"p": value})
    assert (stream.close()[0].violations, stream.close()[0].violation_count) == (
        [(0, 1), (3, 4)],
        5,
    )


def test_a_stream_needs_the_mission_time_except_for_an_outermost_always():
    with pytest.raises(InputError, match="MISSION"):
        Monitor.from_text("INPUT p: bool; SPEC F p;").stream()
    for monitor in (
        Monitor.from_text("INPUT p: bool; SPEC F p;", mission_time=5),
        Monitor.from_text("INPUT p: bool; SPEC G (p && H p);"),
    ):
        assert monitor.stream().step({"p": True})[0].value is True
