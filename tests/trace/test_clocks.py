"""One clock for files, pipes and frames."""

import io
from datetime import time, timedelta

import duckdb
import pandas as pd
import pytest

from stethos import InputError
from stethos.events import EventLog
from stethos.trace import open_log
from tests.trace.roads import contents, text_logs

X = {"x": "float"}


def table(header, *stamps):
    return f"{header},x\n" + "".join(f"{stamp},{i}\n" for i, stamp in enumerate(stamps))


CLOCKS = [
    table("elapsedTime", 0, 1, 3),
    table("t_rel", 0, 1, 3),
    table("timeSinceBootMs", 0, 1000, 3000),
    table("time(millisecond)", 0, 1000, 3000),
    table("Time [µs]", 0, 1000000, 3000000),
    table("", "2025-05-01 08:00:00", "2025-05-01 08:00:01", "2025-05-01 08:00:03"),
    table("seen", "13.05.2025 08:00:00", "13.05.2025 08:00:01", "13.05.2025 08:00:03"),
    table("since", "0 days 00:00:00", "0 days 00:00:01", "0 days 00:00:03"),
    table("since", "PT0S", "PT1S", "PT3.0S"),
    table("Time", "0 sec", "1 sec", "3 sec"),
    table("time", "2025-10-26 02:59:59 CEST", "2025-10-26 02:00:00 CET", "2025-10-26 02:00:02 CET"),
    table("time", "03/30/2025 00:59:59 GMT", "03/30/2025 02:00:00 BST", "03/30/2025 02:00:02 BST"),
    table(
        "time", *(f"Sun Mar 09 {t} 2025" for t in ("01:59:59 PST", "03:00:00 PDT", "03:00:02 PDT"))
    ),
    table("time", *(f"2025-05-01 08:00:0{s} IST" for s in (0, 1, 3))),
    table("time", *(f"2025-05-01 08:00:0{s} Europe/Paris" for s in (0, 1, 3))),
    table("time", *(f"2025-05-01T08:00:0{s}+02:00[Europe/Paris]" for s in (0, 1, 3))),
    table("time", *(f"2025-05-01 08:00:0{s} +0200 CEST" for s in (0, 1, 3))),
    table("SCET", "2024-366T23:59:59", "2025-001T00:00:00.000Z", "2025-001T00:00:02"),
    table("ERT", "2025:121:08:00:00.5", "2025:121:08:00:01.5", "2025:121:08:00:03.5"),
    table("seen", "20250501T080000Z", "20250501T080001Z", "20250501T080003Z"),
    table("time", "23:59:59", "00:00:00", "00:00:02"),
    table("time", "11:59:59 PM", "12:00:00 AM", "12:00:02 AM"),
    table("time", "59:59.0", "00:00.0", "00:02.0"),
    table("GPS Date,GPS Time", "2025-05-01,23:59:59", "2025-05-02,00:00:00", "2025-05-02,00:00:02"),
    table("time,time", "0,0", "1,1", "3,3"),
    table("timestamp,time_s", "0,0", "1000000,1", "3000000,3"),
    table("timestamp,time_ms", "0,0", "0,1000", "0,3000"),
    table("datetime,t", *(f"2025-05-01 08:00,{s}" for s in (0, 1, 3))),
    table("time,due", "0,2025-05-01", "1,2025-06-01", "3,2025-07-01"),
    "time,x\n----,-\n0,0\n1,1\n3,2\n",
    "time,x\nms,V\n0,0\n1000,1\n3000,2\n",
    "time,x\n[min],[-]\n0,0\n0.016666667,1\n0.05,2\n",
    "time,x\n0,0\n1,1\ntime,x\n3,2\n",
    '{"at": "2025-05-01T08:00:00Z", "x": 0}\n{"at": "2025-05-01T08:00:01Z", "X": 1}\n'
    '{"At": "2025-05-01T08:00:03Z", "x": 2}\n',
]


@pytest.mark.parametrize("text", CLOCKS, ids=lambda text: text[:40])
def test_a_clock_is_read_alike_from_a_file_and_a_pipe(write, text):
    for log in text_logs(write, text, ["x"]):
        assert contents(log, X) == ([0, 1, 3], {"x": [0, 1, 2]})
        assert not log.losses


@pytest.mark.parametrize("text", CLOCKS[:21], ids=lambda text: text[:40])
def test_a_frame_of_the_same_cells_has_the_same_clock(text):
    assert contents(open_log(pd.read_csv(io.StringIO(text))), X)[0] == [0, 1, 3]


@pytest.mark.parametrize(
    "stamps",
    [
        pd.to_timedelta([0, 1, 3], unit="s"),
        pd.to_timedelta([0, 1, 3], unit="s").as_unit("ms"),
        pd.to_datetime([0, 1, 3], unit="s"),
        pd.to_datetime([0, 1, 3], unit="s", utc=True).tz_convert("Asia/Tokyo"),
        pd.Index([time(23, 59, 59), time(0, 0, 0), time(0, 0, 2)]),
    ],
)
@pytest.mark.parametrize("name", ["time", "when", None])
def test_typed_dates_and_durations_are_a_clock_whatever_their_name(tmp_path, stamps, name):
    frame = pd.DataFrame({"x": [0.0, 1, 2]}, index=stamps.rename(name))
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_csv(tmp_path / "log.csv")
    for data in (frame, frame.reset_index(), tmp_path / "log.parquet", tmp_path / "log.csv"):
        assert contents(open_log(data, ["x"]), X)[0] == [0, 1, 3]


def test_intervals_of_more_than_a_day(tmp_path):
    rows = "SELECT to_hours(12 * range) AS age, range AS x FROM range(4)"
    duckdb.sql(rows).write_parquet(str(tmp_path / "log.parquet"))
    listed = {"age": [timedelta(hours=12 * i) for i in range(4)], "x": [0, 1, 2, 3]}
    for data in (tmp_path / "log.parquet", listed):
        assert contents(open_log(data), X)[0] == [0, 43200, 86400, 129600]


def test_a_usual_name_does_not_outrank_written_dates_that_disagree(write):
    rows = (f"{45292_000_000 + 11.574 * at},2024-01-01 00:00:0{at}" for at in range(5))
    for log in text_logs(write, table("Time_ms,TimeString", *rows), ["x"]):
        with pytest.raises(InputError, match=r"'TimeString' .* disagree"):
            contents(log, X)


@pytest.mark.parametrize("header", ["time,sim_time", "time,time"])
def test_two_clocks_that_disagree_are_both_named(write, header):
    for log in text_logs(write, table(header, "0,0", "1,5", "2,10"), ["x"]):
        with pytest.raises(InputError, match=r"'time' \(column 1\) or '\w*time' \(column 2\)"):
            contents(log, X)


@pytest.mark.parametrize(
    "text", [table("n", 1, 2, 3), table("built", *["2025-05-01"] * 3), table("run_time", 5, 5, 5)]
)
def test_rows_that_are_taken_as_steps_are_said_to_be(write, text):
    for log in text_logs(write, text, ["x"]):
        assert contents(log, X) == ([], {"x": [0, 1, 2]})
        assert "each row is taken as a step" in log.warnings[0]


def test_times_are_given_as_written(write):
    for log in text_logs(write, table("time", 100, 101, 0, 1), ["x"]):
        assert contents(log, X)[0] == [100, 101, 0, 1]


def test_a_late_row_does_not_pass_midnight_again(write):
    text = table("time", "23:59:58", "00:00:00", "23:59:59", "00:00:01")
    for log in text_logs(write, text, ["x"]):
        assert contents(log, X)[0] == [0, 2, 1, 3]


@pytest.mark.parametrize(
    ("name", "stamps", "unit"),
    [
        ("when", ["23:59:59.5", "00:00:00.5"], "s"),
        ("after", ["0 days 00:00:00", "0 days 00:00:01"], "s"),
        ("elapsedTime(millisecond)", [0, 1], "ms"),
    ],
)
def test_an_event_log_has_the_same_clock(write, name, stamps, unit):
    rows = "".join(f"{stamp},pump,start\n" for stamp in stamps)
    log = EventLog.from_file(write("events.csv", f"{name},component,event\n{rows}"))
    assert [row[0] * log.tick for row in log.rows] == [0, 1]
    assert log.unit == unit
