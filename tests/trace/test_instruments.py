import pytest

import stethos
from stethos import InputError, Monitor
from stethos.trace import ReadOptions, Request, open_log

ROWS = "0,1\n0.5,4\n1,2\n"
DATED = '"2024-05-01 10:00:00",1,7\n"2024-05-01 10:00:00.5",4,7\n"2024-05-01 10:00:01",2,7\n'


def contents(path, name="v", expected=(), **options):
    log = open_log(path, expected, ReadOptions(**options))
    (trace,) = log.read([Request(name, log.require(name), "float")], needs_time=True)
    signal = trace.signals[name]
    return trace.times[signal.row_numbers].tolist(), signal.values.tolist()


@pytest.mark.parametrize("expected", [(), ["v"]])
@pytest.mark.parametrize(
    "content",
    [
        "Model,M\nFirmware,1.0\n\nUnits,s\nInterval,1e-3\nLength,3\nLabel,\nTIME,v\n" + ROWS,
        ";Version,abc\n;Samples,3\n;Rate,1000\n;Tool,Scope\nTime(S),v\n" + ROWS,
        '"TOA5","Rig","1","2"\n"TIMESTAMP","v","b"\n"TS","oC","RN"\n"","Avg","Smp"\n' + DATED,
        "Writer\t2\nSamples\t3\t\nDelta_X\t0.5\t\nX_Value\tv\tComment\n" + ROWS.replace(",", "\t"),
        "X,v,Start,Increment,\nSequence,Volt,-1.0e+00,5.0e-01\n2,1,\n3,4,\n4,2,\n",
        "Model,M\r\nLength,3\nLabel,\r\nTIME,v\n" + ROWS,
        "time,v,b\n,-,-\n" + DATED,
        ",v\nSecond,Volt\n" + ROWS.replace("\n", ", \n"),
        '"Time\n(s)",v\n' + ROWS,
        "time,v\n0,1 °C\n0.5,4.0 °C\n1,2 °C\n",
        "time,v,b\n" + "".join(reversed(DATED.splitlines(keepends=True))),
        "Series;Time;Value\nw;0;60\nw;0.5;60\nw;1;60\nv;0;1\nv;0.5;4\nv;1;2\n",
        "time,name,value\n0,w,9 A\n0,v,1 V\n0.5,v,4 V\n1,w,9 A\n1,v,2 V\n",
        "time,TagName,Value\n0,v,1\n0.2,w,9\n0.5,v,4\n0.7,w,9\n1,v,2\n",
        "time,what,reading\n0,v,1\n0,w,9\n0.5,v,4\n0.5,w,9\n1,v,2\n",
        "time,v\n0,1 ppm\n0.5,4 ppm\n1,2 ppm\n",
        "Second,v\n" + ROWS,
        '"TOA5","Rig"\n"TIMESTAMP","v"\n"TS","ppm"\n"","Avg"\n' + DATED.replace(",7", ""),
        "Samples,2\nX0,0\nX_Value,v\n0,1\n0.5,4\n\nSamples,1\nX0,1\nX_Value,v\n1,2\n",
        "_time,_field,_value\n0,v,1\n0,w,9\n0.5,v,4\n0.5,w,9\n1,v,2\n",
    ],
)
def test_an_export_gives_its_samples_and_its_clock(write, content, expected):
    assert contents(write("log.dat", content), expected=expected) == ([0, 0.5, 1], [1, 4, 2])


def test_the_header_line_can_be_stated(write):
    path = write("log.csv", "note\n" * 300 + "time,v\n" + ROWS)
    assert contents(path, header_line=301) == ([0, 0.5, 1], [1, 4, 2])
    with pytest.raises(InputError, match="header_line"):
        contents(write("log.csv", "time,v,w\n" + ROWS), expected=["v"])


def test_another_unit_is_no_number(write):
    rows = "".join(f"{time},1 V\n" for time in range(300))
    with pytest.raises(InputError, match="'2 mV'"):
        contents(write("log.csv", f"time,v\n{rows}300,2 mV\n"))


@pytest.mark.parametrize("cell", ["n/a", "NA", "#N/A", "#DIV/0!", "#VALUE!"])
def test_a_cell_without_a_reading_is_unknown(write, cell):
    monitor = Monitor.from_text("INPUT v: float; on: bool; SPEC v > 0; on;")
    for log in (write("a.csv", f"v,on\n1,1\n{cell},{cell}\n"), {"v": [1, cell], "on": ["1", cell]}):
        assert [outcome.counts for outcome in monitor.run(log).values()] == [(1, 0, 1)] * 2


def test_several_series_are_not_judged_as_one(write):
    path = write("log.csv", "Series,Time,Value\na,0,20\na,1,20\nb,0,60\nb,1,60\n")
    with pytest.raises(InputError, match="several series"):
        Monitor.from_text("INPUT Value: float; SPEC change(Value) < 5;").run(path)
    by_label = 'INPUT Value: float; Series: string; SPEC Series == "a" -> Value < 30;'
    assert Monitor.from_text(by_label).run(path).exit_status == 0


def test_a_second_column_of_labels_parts_a_series(write):
    rows = "".join(f"{time},a,v,{time}\n{time},b,v,9\n{time},a,w,5\n" for time in range(3))
    path = write("log.csv", "time,host,metric,value\n" + rows)
    assert contents(path, "v/a") == ([0, 1, 2], [0, 1, 2])
    assert contents(path, "w")[1] == [5, 5, 5]
    with pytest.raises(InputError, match="v/a, v/b, w"):
        contents(path)


def test_a_label_in_two_spellings_gives_no_all_clear(write):
    path = write("log.csv", "time,name,value\n0,temp,1\n1,Temp,99\n2,temp,1\n")
    assert Monitor.from_text("INPUT temp: float; SPEC temp < 5;").run(path).exit_status == 3


@pytest.mark.parametrize(("quality", "status"), [("Good", 0), ("BadCommunicationError", 3)])
def test_a_value_of_bad_quality_is_unknown(cli, write, quality, status):
    rows = [f"{time},inlet,20,{quality if time > 2 else 'Good'}\n" for time in range(6)]
    rows += [f"{time},outlet,60,Good\n" for time in range(6)]
    log = write("log.csv", "time,tag,value,Quality\n" + "".join(rows))
    assert (
        cli("monitor", write("a.stx", "INPUT inlet: float; SPEC inlet < 30;"), log).status == status
    )
    assert cli("monitor", write("b.stx", "INPUT outlet: float; SPEC outlet > 30;"), log).status == 0


def test_a_state_beside_other_signals_is_no_long_format(write):
    rows = "".join(f"{time},{name},1,{time}\n" for name in "ab" for time in range(3))
    path = write("log.csv", "time,name,state,x\n" + rows)
    assert open_log(path, ()).columns == ["time", "name", "state", "x"]
    path = write("units.csv", "time,engine,value,x\n" + rows)
    assert open_log(path, ["engine"]).columns == ["time", "engine", "value", "x"]


def test_a_preamble_that_comes_again_with_another_unit_is_refused(write):
    with pytest.raises(InputError, match=r"log\.csv:5"):
        contents(write("log.csv", "Unit,V\ntime,v\n0,1\n1,1\nUnit,kV\ntime,v\n2,1\n"))


def test_a_series_in_two_units_is_refused_at_the_second(write):
    with pytest.raises(InputError, match=r"log.csv:4: 'v' holds '2 kV'.* have the same one"):
        contents(write("log.csv", "time,name,value\n0,v,5 V\n0,w,1 A\n1,v,2 kV\n"))


def test_a_wide_table_has_each_columns_own_range(write):
    rows = [[f"c{i}" for i in range(70)], list(map(str, range(70))), ["100", "", *["n/a"] * 68]]
    listed = stethos.signals(write("a.csv", "\n".join(map(",".join, rows)) + "\n")).signals
    assert [(signal.samples, signal.high) for signal in listed[:3]] == [(2, 100), (1, 1), (2, 2)]
    assert [signal.low for signal in listed] == list(range(70))


def test_a_series_whose_column_of_units_changes_is_refused(cli, write):
    spec = write("s.stx", "INPUT v: float; SPEC v < 100;")
    rows = "time,name,value,unit\n0,v,5,V\n0,w,1,A\n1,v,2,{}\n1,w,1,mA\n"
    assert cli("monitor", spec, write("same.csv", rows.format("V"))).status == 0
    ran = cli("monitor", spec, write("mixed.csv", rows.format("kV")))
    assert ran.status == 2
    assert "mixed.csv:4: 'v' changes its unit from V to kV" in ran.err


@pytest.mark.parametrize("last", ["950", "kV"])
def test_a_cell_without_its_unit_or_its_number_is_refused(write, last):
    rows = "".join(f"{time},1 kV\n" for time in range(300))
    with pytest.raises(InputError, match=f"'{last}'"):
        contents(write("log.csv", f"time,v\n{rows}300,{last}\n"))


@pytest.mark.parametrize("word", ["k", "million"])
def test_a_multiplier_is_no_unit(write, word):
    with pytest.raises(InputError, match=word):
        contents(write("log.csv", f"time,v\n0,1 {word}\n1,2 {word}\n"))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("time,value,unit\n0,999,mV\n1,1.2,V\n", "value"),
        ("time,tag,value,unit_of_measurement\n0,v,999,mV\n0,w,1,A\n1,v,1.2,V\n1,w,1,A\n", "v"),
    ],
)
def test_a_meter_that_changes_its_range_is_refused(write, content, name):
    with pytest.raises(InputError, match="changes its unit from mV to V"):
        contents(write("log.csv", content), name, [name])


def test_a_value_without_a_label_is_no_all_clear(write):
    path = write("log.csv", "time,name,value\n0,v,1\n1,,500\n2,v,1\n0,w,1\n1,w,1\n2,w,1\n")
    result = Monitor.from_text("INPUT v: float; SPEC v < 100;").run(path)
    assert result.exit_status == 3
    assert "names no series" in result.warnings[0]


@pytest.mark.parametrize("day", ["", "2024-05-01 ", "13/05/2024 "])
def test_milliseconds_may_follow_a_colon(write, day):
    rows = f"{day}10:00:00:750,1\n{day}10:00:01:250,4\n{day}10:00:01:750,2\n"
    assert contents(write("log.csv", "time,v\n" + rows)) == ([0, 0.5, 1], [1, 4, 2])


def test_a_first_row_that_starts_with_an_error_cell_is_a_row(write):
    path = write("log.csv", "a,time,v\n#DIV/0!,0,1\n7,0.5,4\n7,1,2\n")
    assert contents(path) == ([0, 0.5, 1], [1, 4, 2])
