"""Cells, rows and nulls mean the same by every road."""

import gzip
from datetime import datetime, time
from importlib.metadata import EntryPoint

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stethos import InputError, Monitor, ReadOptions
from stethos.trace import formats, is_log, kind_of, open_log
from stethos.trace.coverage import Loss
from tests.trace.roads import contents, piped, text_logs

X = {"x": "float"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1,0\n,\n,\n2,0\n", [1, None, None, 2]),
        ("Run 7,\n,\nx,y\n1,0\n\n,\n2,0\n,\n,\n\n", [1, None, 2]),
        ("x\n1\n\n\n2\n\n", [1, None, None, 2]),
        ('x\n1\n""\n2\n', [1, None, 2]),
        ("x\n\n1\n\n2\n", [1, 2]),
        ("x y\n1 0\n\n2 0\n", [1, 2]),
        ("time,x\n0,1\n,\n1,2\n", [1, 2]),
        ("x;y\n1.000;2,5\n2;1\n", [1000, 2]),
        ("x;y\n1.000;2.5\n2;1\n", [1, 2]),
        ('x,y\n"1,000.5","a\nb"\n2,c\n', [1000.5, 2]),
        ('{"x": 1}\n{"x": null}\n{"y": 0}\n{"X": 2}\n', [1, None, None, 2]),
    ],
)
def test_rows_and_cells(write, text, expected):
    for log in text_logs(write, text, ["x"]):
        assert contents(log, X)[1]["x"] == expected
        assert not log.losses


def test_an_error_after_empty_rows_names_its_line(write):
    with pytest.raises(InputError, match=r"log\.csv:5: 'x' holds 'high'"):
        contents(open_log(write("log.csv", "x,y\n1,0\n,\n,\nhigh,0\n"), ["x"]), X)


def test_a_point_before_three_digits_is_ambiguous_in_a_semicolon_file(write):
    text = "n;x\n" + "1;7\n" * 300 + "2;1.000\n"
    with pytest.raises(InputError, match=r":302: .*`decimal`"):
        contents(open_log(write("log.csv", text), ["x"]), X)
    for mark, value in [(",", 1000), (".", 1)]:
        stated = open_log(write("log.csv", text), ["x"], ReadOptions(decimal=mark))
        shown = open_log(write("more.csv", f"{text}3{mark}5;7\n"), ["x"])
        assert contents(stated, X)[1]["x"][300] == value
        assert contents(shown, X)[1]["x"][300] == value


@pytest.mark.parametrize(
    ("above", "loss"),
    [
        ("0,500\n1,600\n", Loss("rows of data stand above the header", "lines 1 to 2", 2)),
        ("Bench run\n0,500\n", Loss("rows of data stand above the header", "line 2", 1)),
        ("Run,7\nExported,2025-01-02\n", None),
    ],
)
def test_rows_above_the_header_are_no_title(write, above, loss):
    for log in text_logs(write, f"{above}time,x\n3,1\n4,1\n", ["x"]):
        assert contents(log, X)[0] == [3, 4]
        assert log.losses == ([loss] if loss else [])


def test_a_key_that_changes_its_spelling_late_is_one_column(write):
    text = '{"gps": {"alt": 1}}\n' * 300 + '{"GPS": {"Alt": 2}}\n{"gps.alt": 3}\n'
    for log in text_logs(write, text, ["gps.alt"]):
        assert contents(log, {"gps.alt": "float"})[1]["gps.alt"][-3:] == [1, 2, 3]


def test_keys_of_one_object_stay_apart(write):
    for log in text_logs(write, '{"v": 1, "V": 2}\n', ["v", "V"]):
        assert contents(log, {"v": "int", "V": "int"})[1] == {"v": [1], "V": [2]}


def test_a_null_is_no_sample_and_a_number_has_one_text(tmp_path, write):
    columns = {"x": [3.0, None, 2.5], "n": [3, None, 4], "s": ["go", None, "stop"]}
    frame = pl.DataFrame(columns)
    frame.write_parquet(tmp_path / "log.parquet")
    nullable = pd.DataFrame(columns).astype({"x": "Float64", "n": "Int64"})
    sources = [columns, frame, frame.lazy(), pa.table(columns), nullable, tmp_path / "log.parquet"]
    texts = {"x": ["3", None, "2.5"], "n": ["3", None, "4"], "s": columns["s"]}
    for kinds, expected in [
        ({"x": "float", "n": "int", "s": "string"}, columns),
        (dict.fromkeys(columns, "string"), texts),
    ]:
        for log in [*map(open_log, sources), *text_logs(write, frame.write_ndjson(), columns)]:
            assert contents(log, kinds)[1] == expected


def test_a_pipe_loses_only_what_is_bad():
    log = piped('time,x\n0,1\n1,5 m\nnoon,2\n2\n3,"4\n4,5\n', ["x"], 1)
    assert contents(log, X) == ([0, 1, 4], {"x": [1, "unknown", 5]})
    places = sorted((loss.place, loss.topic) for loss in log.losses)
    assert places == [("line 3", "x"), ("line 4", None), ("line 5", None), ("line 6", None)]


def test_a_pipe_counts_losses_that_are_too_many_to_list():
    log = piped("time,x\n" + "".join(f"{i},{i} m\n" for i in range(500)), ["x"])
    contents(log, X)
    assert len(log.losses) == 21
    assert sum(loss.samples for loss in log.losses) == 500


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.CSV.gz", "time;x\n0;1,5\n1;2\n"), ("a.jsonl.gz", '{"t":0,"x":1.5}\n{"t":1,"x":2}\n')],
)
def test_gzipped_tables(write, name, text):
    packed = gzip.compress(text.encode())
    assert contents(open_log(write(name, packed), ["x"]), X) == ([0, 1], {"x": [1.5, 2]})
    assert "cut off" in open_log(write(name, packed[:-6]), ["x"]).losses[0].reason


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "stamps",
    [
        [0, 0.5],
        [datetime(2025, 1, 2, 3, 4, 5), datetime(2025, 1, 2, 3, 4, 5, 500000)],
        [time(23, 59, 59, 750000), time(0, 0, 0, 250000)],
    ],
)
def test_a_workbook(tmp_path, stamps):
    rows = [["Bench run"], [], ["Time", "x"], [stamps[0], 1.25e-12], [stamps[1], 100.0000000001]]
    log = open_log(workbook(tmp_path / "a.xlsx", notes=[["By hand"]], data=rows), ["x"])
    assert contents(log, X) == ([0, 0.5], {"x": [1.25e-12, 100.0000000001]})
    assert log.warnings == ["the sheet 'data' is read, and not 'notes'"]


def test_a_workbook_that_is_ambiguous_or_has_a_failed_formula(tmp_path):
    rows = [[], [None, "t", "x"], [None, 0, 1], [None, 1, "#DIV/0!"]]
    with pytest.raises(InputError, match="'one' and 'two'"):
        open_log(workbook(tmp_path / "a.xlsx", one=rows, two=rows), ["x"])
    log = open_log(workbook(tmp_path / "a.xlsx", one=rows), ["x"])
    assert contents(log, X) == ([0, 1], {"x": [1, "unknown"]})


def test_a_third_party_adds_a_format(write, monkeypatch):
    plugin = EntryPoint("dat", "stethos.trace.tables.delimited:Delimited", formats.ENTRY_POINTS)
    path = write("a.DAT", "t,x\n0,1\n")
    assert not is_log(path)
    monkeypatch.setattr(formats, "_plugins", lambda: {".dat": plugin})
    assert is_log(path)
    assert kind_of(path) == ".dat"
    assert contents(open_log(path, ["x"]), X) == ([0], {"x": [1]})


@pytest.mark.parametrize("value", ["[500]", '{"v": 500}'])
def test_a_nested_value_on_a_pipe_is_a_loss(value):
    log = piped(f'{{"t": 0, "x": 1}}\n{{"t": 1, "x": {value}}}\n', ["x"])
    assert contents(log, X) == ([0, 1], {"x": [1, "unknown"]})
    assert [(loss.topic, loss.place) for loss in log.losses] == [("x", "line 2")]


@pytest.mark.parametrize("cells", [["1", "N/A"], ["null", "2"], ["0x1F", "0x20"], ["1,5", "2,5"]])
def test_numbers_in_any_spelling_are_never_a_word(cells):
    monitor = Monitor.from_text('INPUT mode: string; SPEC mode != "Fault";')
    with pytest.raises(InputError, match="holds only numbers"):
        monitor.run({"mode": cells})
