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
