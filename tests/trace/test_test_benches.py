import numpy as np
import pytest

from stethos import InputError, Monitor, ReadOptions
from stethos.trace import open_log

DBC = 'VERSION ""\nBO_ 100 Power: 2 X\n SG_ volts : 0|16@1+ (0.5,0) [0|0] "V" X\n'


def samples(log, name):
    return [part.tolist() for part in log.samples(log.require(name))]


def test_can_frames_by_a_dbc(write):
    pytest.importorskip("cantools")
    frames = ["064#1800", "065#FFFF", "064#18", "00000064#FFFF", "064#1900"]
    path = write("bus.log", "".join(f"({at}.0) can0 {frame}\n" for at, frame in enumerate(frames)))
    log = open_log(path, (), ReadOptions(dbc=str(write("a.dbc", DBC))))
    assert samples(log, "Power.volts") == [[0, 4], [12, 12.5]]
    assert [(loss.topic, loss.samples) for loss in log.losses] == [("Power", 1)]
    with pytest.raises(InputError, match="dbc"):
        open_log(write("bus.asc", ""))


def test_an_invalid_mdf_sample_is_unknown(tmp_path):
    asammdf = pytest.importorskip("asammdf")
    is_invalid = np.array([False, True, False])
    signal = asammdf.Signal(np.arange(3), np.arange(3.0), name="v", invalidation_bits=is_invalid)
    with asammdf.MDF() as file:
        file.append([signal])
        file.save(tmp_path / "a.mf4")
    np.testing.assert_equal(samples(open_log(tmp_path / "a.mf4"), "v"), [[0, 1, 2], [0, np.nan, 2]])


def test_tdms_channels_are_timed_or_named(tmp_path):
    nptdms = pytest.importorskip("nptdms")
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        timed = nptdms.ChannelObject("g", "v", np.arange(3.0), {"wf_increment": 0.5})
        writer.write_segment([timed, nptdms.ChannelObject("g", "w", np.arange(3.0))])
    log = open_log(tmp_path / "a.tdms")
    assert samples(log, "g.v") == [[0, 0.5, 1], [0, 1, 2]]
    assert "it has no times" in log.lacks("g.w")


@pytest.mark.parametrize(("name", "stated"), [("time_ms", {}), ("Time", {"unit_string": "ms"})])
def test_a_tdms_clock_has_its_unit(tmp_path, name, stated):
    nptdms = pytest.importorskip("nptdms")
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        clock = nptdms.ChannelObject("g", name, 500 * np.arange(3.0), stated)
        writer.write_segment([clock, nptdms.ChannelObject("g", "v", np.arange(3.0))])
    assert samples(open_log(tmp_path / "a.tdms"), "g.v")[0] == [0, 0.5, 1]


def status(path, column, reading=None):
    monitor = Monitor.from_text(f'INPUT v: float from "{column}"; SPEC low: v < 100;')
    return monitor.run(path, reading=reading).exit_status


@pytest.mark.parametrize(("count", "expected"), [(10, 3), (100, 0)])
def test_a_signal_that_stops_while_unread_ones_go_on_is_not_decided(write, count, expected):
    asammdf, nptdms, _ = map(pytest.importorskip, ["asammdf", "nptdms", "cantools"])
    lengths = {"v": count, "w": 100}
    frames = (f"({at}.0) can0 {'064' if at < count else '065'}#1800\n" for at in range(100))
    bus = write("bus.log", "".join(frames))
    with asammdf.MDF() as file:
        for name, length in lengths.items():
            file.append([asammdf.Signal(np.ones(length), np.arange(float(length)), name=name)])
        file.save(bus.with_suffix(".mf4"))
    with nptdms.TdmsWriter(bus.with_suffix(".tdms")) as writer:
        for name, length in lengths.items():
            channel = nptdms.ChannelObject("g", name, np.ones(length), {"wf_increment": 1.0})
            writer.write_segment([channel])
    assert status(bus, "Power.volts", ReadOptions(dbc=str(write("a.dbc", DBC)))) == expected
    assert status(bus.with_suffix(".mf4"), "v") == expected
    assert status(bus.with_suffix(".tdms"), "g.v") == expected


def test_a_blackbox_log(write):
    pytest.importorskip("orangebox")
    head = ["Product:Blackbox flight data recorder by Nicholas Sherlock", "Data version:2"]
    head += ["I interval:1", "P interval:1/1", "Field I name:loopIteration,time,vbat"]
    head += ["Field I signed:0,0,0", "Field I predictor:0,0,0", "Field I encoding:1,1,1"]
    head += ["Field P predictor:6,2,1", "Field P encoding:9,0,0"]
    frames = b"".join(b"I" + bytes([n, 10 * n, 100 + n]) for n in range(1, 4))
    content = "".join(f"H {line}\n" for line in head).encode() + frames + b"E\xffEnd of log\0"
    assert samples(open_log(write("a.bbl", content)), "blackbox.vbat")[1] == [101, 102, 103]
