import pytest

import stethos
from stethos.errors import InputError
from stethos.trace import ReadOptions, open_log
from stethos.trace.live.log import open_source


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.csv", {"vehicle": 1}),
        ("a.csv", {"message_folders": ("msg",)}),
        ("a.csv", {"packet_prefix": 0}),
        ("a.csv", {"container": "Top"}),
        ("a.jsonl", {"header_line": 2}),
        ("a.ulg", {"time_unit": "ms"}),
        ("a.dat", {"dbc": "a.dbc", "xtce": "a.xml"}),
    ],
)
def test_a_log_refuses_an_option_that_it_does_not_heed(write, name, options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}` does not apply"):
        open_log(write(name, "time,v\n0,1\n"), (), ReadOptions(**options))


def test_a_pipe_refuses_a_header_line():
    with pytest.raises(InputError, match="`header_line` does not apply"):
        open_source("-", ReadOptions(header_line=2), ["v"], None)


def test_an_option_must_apply_to_one_log_of_a_folder(write):
    monitor = stethos.Monitor.from_text("INPUT v: float; SPEC low: v < 5;")
    folder = write("a.csv", "title\ntime,v\n0,1\n1,2\n").parent
    write("b.jsonl", '{"time": 0, "v": 1}\n{"time": 1, "v": 2}\n')

    def run(reading):
        return stethos.run_fleet(
            lambda log: monitor.run(log, reading=reading), [folder], reading=reading
        )

    assert [flight.passed for flight in run(ReadOptions(header_line=2)).flights] == [True, True]
    with pytest.raises(InputError, match="`vehicle` does not apply to any of these logs"):
        run(ReadOptions(vehicle=1))


LOW = "INPUT v: float; SPEC low: v < 5;"
CLOCKS = {
    "none.csv": "v\n1\n2\n",
    "dates.csv": "time,v\n2026-03-01 02:00:00,1\n2026-03-01 02:00:01,2\n",
    "numbers.csv": "time,v\n0,1\n1000,2\n",
}
IN_MS = ReadOptions(time_unit="ms")


@pytest.mark.parametrize("name", ["none.csv", "dates.csv"])
def test_a_unit_of_time_needs_a_clock_of_numbers_in_one_of_the_logs(write, name):
    spec, log = write("s.stx", LOW), write(name, CLOCKS[name])
    for logs in (log, [log, write("again.csv", CLOCKS[name])]):
        with pytest.raises(InputError, match="`time_unit` does not apply"):
            stethos.monitor(spec, logs, reading=IN_MS)
    logs = [log, write("numbers.csv", CLOCKS["numbers.csv"])]
    assert stethos.monitor(spec, logs, reading=IN_MS).exit_status == 0


def test_nothing_is_learned_with_a_unit_that_no_log_uses(write, tmp_path):
    rows = "v\n" + "".join(f"{row * 37 % 11}\n" for row in range(400))
    with pytest.raises(InputError, match="`time_unit` does not apply"):
        stethos.learn(
            [write("a.csv", rows), write("b.csv", rows)], tmp_path / "d.stx", reading=IN_MS
        )
    assert not (tmp_path / "d.stx").exists()


@pytest.mark.parametrize("source", [stethos.Trace({"v": [1]}, [0]), "udp:127.0.0.1:0", "-"])
def test_a_source_without_a_time_column_refuses_a_unit(write, monkeypatch, source):
    with write("pipe", '{"v": 1}\n{"v": 2}\n').open() as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        with pytest.raises(InputError, match="`time_unit` does not apply"):
            stethos.monitor(write("s.stx", LOW), source, reading=IN_MS)


def test_workers_refuse_alike_and_name_flags(cli, write):
    spec = write("s.stx", "RATE 1Hz;" + LOW)
    logs = [write(name, CLOCKS["none.csv"]) for name in ("a.csv", "b.csv")]
    assert "--time names one" in cli("monitor", spec, *logs, "--jobs", 2).err
    assert "--time-unit does not" in cli("monitor", spec, *logs, "-j", 2, "--time-unit", "ms").err
