from datetime import timedelta

import duckdb
import numpy as np
import pandas as pd
import pytest

from stethos import InputError, Monitor, ReadOptions
from stethos.monitor import evidence as recording
from stethos.trace import Request, open_table
from stethos.trace.tables import cells

SPEC = 'RATE 2Hz; INPUT x: float; on: bool; cmd: string; SPEC x > 1.2; on; cmd == "go";'
CLEAN = "time,x,on,cmd\n0,1.5,1,go\n0.5,1.1,0,stop\n1,2.25,1,go\n"
DATES = "time,x,on,cmd\n{},1.5,1,go\n{},1.1,0,stop\n{},2.25,1,go\n"


def letters(result):
    return ["".join("?" if v != v else "FT"[int(v)] for v in o.verdicts) for o in result.values()]


@pytest.fixture
def run(write):
    def monitor(spec, content, name="log.csv", **reading):
        return Monitor.from_text(spec).run(write(name, content), reading=ReadOptions(**reading))

    return monitor


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "# " + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        'time,x,on,cmd\n0,"1,5",1,go\n"0,5","1,1",0,stop\n1,"2,25",1,go\n',
        'Flight 7, "bench"\nExported,2026-01-02,,\n\n' + CLEAN,
        "Flight 7,,,\n,,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("time,x,on,cmd", "Time (s),X,ON, Cmd"),
        CLEAN.replace("\n", "\n\n,,,\n  \n# note\n"),
        CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",FALSE,"),
        CLEAN.replace("stop", '"st,\nop"'),
        CLEAN.rstrip(),
        DATES.format(0, 500, 1000).replace("time", "time_ms"),
        DATES.format(1767225600000, 1767225600500, 1767225601000),
        DATES.format(1767225600.1, 1767225600.6, 1767225601.1),
        DATES.format(
            "2026-01-01T23:59:59.5Z", "2026-01-02T01:00:00+01:00", "2026-01-02 00:00:00.5"
        ),
        DATES.format("01/02/2026 10:00:00", "01/02/2026 10:00:00.5", "01/02/2026 10:00:01"),
        DATES.format("31.01.2026 23:59:59.5", "01.02.2026 00:00:00", "01.02.2026 00:00:00.5"),
        DATES.format("10:00:00", "10:00:00.500", "10:00:01"),
        DATES.format("23:59:59.5", "24:00:00", "24:00:00.5"),
        DATES.format("59:59.5", "60:00.0", "60:00.5"),
        DATES.format(*(f'"2026-01-01 10:00:0{each}"' for each in ("0,5", "1,0", "1,5"))),
        DATES.format(*(f"2026/01/01 10:00:0{each}00000000" for each in ("0.5", "1.0", "1.5"))),
        "Date,"
        + DATES.format("31.01.2026,23:59:59.5", "01.02.2026,00:00:00", "01.02.2026,00:00:00.5"),
        "time,x,on,cmd\ngiven in,m,bool,text\n".replace("time", "Columns") + CLEAN,
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(run, content):
    assert letters(run(SPEC, content)) == ["TFT"] * 3


def test_other_formats_give_the_clean_result(run, write, tmp_path):
    monitor, table = Monitor.from_text(SPEC), duckdb.read_csv(str(write("clean.csv", CLEAN)))
    table.write_parquet(str(tmp_path / "log.PARQUET"))
    frame = table.df()
    dated = frame.drop(columns="time").set_index(pd.date_range("2026", periods=3, freq="500ms"))
    lines = write("log.jsonl", "\ufeff" + frame.to_json(orient="records", lines=True) + "\n")
    write("a1x'.csv", "time,x,on,cmd\n0,0,0,no\n")
    odd_name = write("a[1]*'.csv", CLEAN)
    for log in (tmp_path / "log.PARQUET", lines, odd_name, frame, dated, frame.to_dict("list")):
        assert letters(monitor.run(log)) == ["TFT"] * 3


@pytest.mark.parametrize("name", [b"position", b"latitude"])
def test_a_parquet_name_that_is_not_utf8_is_refused(tmp_path, name):
    content = pd.DataFrame({"x": [1.0], "position": [{"latitude": 2.0}]}).to_parquet()
    path = tmp_path / "log.parquet"
    path.write_bytes(content.replace(name, b"\x87" + name[1:]))
    with pytest.raises(InputError, match=r"log\.parquet.*cannot be read"):
        Monitor.from_text("INPUT x: float; SPEC x > 0;").run(path)


def test_a_late_json_line_that_is_long_and_not_ascii_is_named(run):
    lines = '{"x": 2}\n' * 3000
    for pad in ("", " "):  # DuckDB's message cuts the line, in one case within a character
        with pytest.raises(InputError, match=r"3001.*not a JSON object"):
            run(
                "INPUT x: float; SPEC x > 0;", f'{lines}{{"X":{pad}{"é" * 99}}}\n{lines}', "a.jsonl"
            )


def test_nested_json_and_late_keys(run):
    spec = 'INPUT v: int[2]; lat: float from "gps.lat"; SPEC v[1] > 1; lat > 0;'
    result = run(spec, '{"v": [1, 2]}\n' * 300 + '{"gps": {"lat": 3}}\n{"v": [1', "log.jsonl")
    assert [each.counts for each in result.values()] == [(301, 0, 0), (1, 0, 300)]
    assert "302: the last line is cut short" in result.warnings[0]


@pytest.mark.parametrize(
    ("spec", "content", "expected"),
    [
        ("x: float; SPEC x > 1.0;", "x\n5.0\n0\n", "TF"),
        ("x: float; SPEC x > 0.1;", "x\n0.1\n", "F"),
        ("b: bool; SPEC b;", "b\r\nfalse\r\nFALSE\r\n0.0\r\n 0\r\n0\r\n", "FFFFF"),
        ("c: int; SPEC c == 7;", "a,b,c\n1,,7\n", "T"),
        ("x: float; SPEC x > 0;", "x\nnan\n1\n", "?T"),
        ("x: float; SPEC x > 0;", "a,x\n1,\n1,2\n1,\n1,nan\n1,\n", "?TT??"),
        ("x, unused: float; SPEC x > 0;", "x\n1\n", "T"),
        ("a, b: bool; SPEC b;", "1,0\n0,1\n", "FT"),
        ("a, b: bool; SPEC b;", "#a, b\n@0 0,1\n@3 1,0\n1,1\n", "TFFFT"),
        ('s: string; SPEC s == "007";', "s\n007\n7\n", "TF"),
        ("ENUM St: {Idle, Run: 5}; INPUT s: St; SPEC s == Run;", "s\n5\nidle\nRun\n", "TFT"),
        ("v: float from \"U [V]; 'x'\"; SPEC v > 1;", "n,U [V]; 'x'\n1,2\n", "T"),
        ("a, b: int; RATE 1Hz; SPEC a < b;", "t,a,b\n0,1,\n1,,2\n2,3,\n", "?TF"),
        ("a: int; SPEC a > 1;", "time,a\n0,1\n50,2\n", "FT"),
        ("x: float; SPEC x > 1;", "Signal,x\nRun,7\n\ntime,x\n0,2\n1,0\n", "TF"),
        ("x: float; SPEC x > 1;", "x,5\n\ntime,x\n0,2\n1,0\n", "TF"),
        ("x: float; SPEC x > 1;", "x\n1,5\n0,5\n2\n", "TFT"),
        ("e: event; SPEC e;", "n;e\n1;0.00\n2;-0\n3;0,0\n4;0.01\n", "FFFT"),
        (
            "x: int; RATE 1Hz; SPEC x > 0;",
            "date,time,x\n2026-01-01 00:00:00,23:59:59,1\n2026-01-02 00:00:00,00:00:01,0\n",
            "TTF",
        ),
        ("x: float; SPEC x > 1234;", "n;x\n0;1.234,5\n1;0,5\n", "TF"),
        ("x: int; RATE 1Hz; SPEC x > 0;", "t,x\n20260101100059,1\n20260101100101,0\n", "TTF"),
        ("x: int; RATE 24h; SPEC x > 0;", "date,x\n20260131,1\n20260201,0\n", "TF"),
        ("x: int; RATE 1Hz; SPEC x > 0;", "sim_time,x\n0,1\n2,0\n", "TTF"),
        ("x: int; RATE 1Hz; SPEC x > 0;", "millis,x\n0,1\n2000,0\n", "TTF"),
        ("x: int; RATE 30min; SPEC x > 0;", "Time (hr),x\n0,1\n1,0\n", "TTF"),
    ],
)
def test_cells(run, spec, content, expected):
    assert letters(run(f"INPUT {spec}", content)) == [expected]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("t,x\n" + "1,2\n" * 1000 + "1,2,3\n1,2\n", "log.csv:1002: the row has 3 cells"),
        ("t,x\n1,2\n1,2,3\n1,2\n", "log.csv:3: the row has 3 cells"),
        ("t,x\n1,2\n1\n1,2\n", "log.csv:3: the row has 1 cells"),
        ("Title\n\nt,x\n1,2\n\n2,high\n", "log.csv:6: 'x' holds 'high', but x must be a number"),
        ("t,x\n1,2\n3,2\n2,2\n", "log.csv:4: time runs backwards, from 3 s to 2 s"),
        ("t,x\n1,2\n2,2\n4e18,2\n3,2\n", r"log.csv:4: the time 4e\+18 s is an outlier"),
        ("t,x\n1,2\n2,2\n4e18,2\n", r"log.csv:4: the time 4e\+18 s is an outlier"),
        ("t,x\n1,2\n,2\n", "log.csv:3: the time column 't' is empty"),
        ("date,time,x\n2026-01-01,10:00:00,2\n,10:00:02,0\n", "log.csv:3: .* 'date' is empty"),
        ("x\n7,5\n", "log.csv:2: the row has 2 cells"),
        ("x\n1,5\n2,7\n", "log.csv:2: the row has 2 cells"),
        ("x\n7,500\n2,700\n", "log.csv:2: the row has 2 cells"),
        ("t,xx\n1,2\n", r"<text>:1: x is missing .* did you mean 'xx'"),
        ("t,x,x\n1,2,3\n", "could be column 2"),
        ("t\tx\n1\t1,234\n", "log.csv:2: .*`decimal`"),
        ("t;x\n1;1,5\n2;1.234\n", "log.csv:3: .*`decimal`"),
        ("t,x\n01/02/2026 23:59,1\n02/02/2026 00:01,1\n", "day first or month first"),
        ('t,x,note\n1,2,"open\n2,3,a\n3,4,b\n', "log.csv:2: a quote is never closed"),
        ("t,x\n46024.41667,1\n46024.41668,1\n", "count of days"),
        ("1,2\n3,4\n", "no header"),
        ("", "empty"),
        ("t,x\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: str(value[:25]),
)
def test_bad_tables_name_the_line_and_cause(run, content, message):
    with pytest.raises(InputError, match=message):
        run("RATE 1Hz; INPUT x: float; SPEC x > 0;", content)


@pytest.mark.parametrize("stump", ["3", "3,-", "3,1e", '3,"1', "3,1\0\0", "\0" * 512])
def test_a_last_line_cut_short_leaves_the_rows_before_it(run, stump):
    result = run("INPUT x: float; SPEC x > 0;", f"n,x\n1,1\n2,0\n{stump}")
    assert letters(result) == ["TF"]
    assert "log.csv:4: the last line is cut short" in result.warnings[0]


def test_a_long_file_that_needs_repair_loses_and_repeats_no_row(run, monkeypatch):
    monkeypatch.setattr(recording, "MEMORY_BYTES", 1 << 20)
    rows = "".join(f"{i / 4},{i}\n" for i in range(1_200_000))
    result = run("INPUT n: int; SPEC n == TAU; n < 1199999;", f"time,n\n{rows}3")
    assert result[0].counts == (1_200_000, 0, 0)
    assert result[1].times == [(299999.75, 299999.75)]
    assert result.explain()["1"][0].causes[0].values == {"n": 1_199_999}


def test_empty_cells_are_counted_and_samples_between_steps_judged(run):
    result = run("RATE 1Hz; INPUT x: int; SPEC x > 0;", "t,x\n0,1\n0.4,0\n0.8,1\n1,\n")
    assert result.empty_cells == {"x": 1}
    assert result[0].violations == [(1, 1)]


@pytest.mark.parametrize("kind", ["bool", "int", "float"])
def test_python_and_sql_read_a_cell_alike(write, kind):
    request = Request("x", 1, kind)
    spellings = "0|1| 1 |1.0|2|-3|+4|1.5|1e3|.5|nan|NaN|inf|true|No|abc||0x1F|−2|1e99|1 2"
    for cell in spellings.split("|"):
        table = open_table(write("cell.csv", f"n,x\n1,{cell}\n"), ["x"])
        try:
            expected = cells.read_cell(cell, request)
        except ValueError:
            with pytest.raises(InputError):
                list(table.read([request], False))
            continue
        values = next(table.read([request], False)).signals["x"].values
        np.testing.assert_array_equal(values, [] if expected is None else [expected], cell)


def test_arrays_are_checked_like_cells():
    monitor = Monitor.from_text("INPUT k: int; b: bool; SPEC k > 0 && b;")
    assert letters(monitor.run({"k": [1, None, 0], "B": ["true", True, 1]})) == ["TTF"]
    for data, message in [
        ({"k": [1, 1.5], "b": [1, 1]}, "row 2: .* whole number"),
        ({"k": [1], "b": [2]}, "true, false"),
        ({"k": [1, 2], "b": [1]}, "differ in length"),
    ]:
        with pytest.raises(InputError, match=message):
            monitor.run(data)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("T,x\n20,1\n21,1\n", "'T' is read as the time"),
        ("time,x\n00:01,1\n00:02,1\n", "hours and minutes"),
    ],
)
def test_a_doubt_about_the_time_is_voiced(run, content, warning):
    assert warning in run("RATE 1Hz; INPUT x: int; SPEC x > 0;", content).warnings[0]


@pytest.mark.parametrize(
    "times",
    [["0", "2"], np.array([0, 2], object), [timedelta(0), timedelta(seconds=2)]],
)
def test_times_in_memory_keep_their_meaning(times):
    monitor, data = Monitor.from_text("RATE 1Hz; INPUT x: int; SPEC x > 0;"), {"x": [1, 0]}
    indexed = pd.DataFrame(data, index=pd.Index(times, name="time"))
    assert letters(monitor.run(data | {"time": times})) == letters(monitor.run(indexed)) == ["TTF"]


@pytest.mark.parametrize("values", [np.array([1], "m8[ns]"), np.array([1], "M8[ns]"), [[1], []]])
def test_what_is_no_array_of_numbers_is_refused(values):
    monitor = Monitor.from_text("INPUT x: float; SPEC x > 0;")
    with pytest.raises(InputError, match="must be a"):
        monitor.run({"x": values})
    for sample in ({"x": values[0]}, values):
        with pytest.raises(InputError):
            monitor.stream().step(sample)
