"""Readers of 50 MB files and of wide tables, against the fastest bare read, in CPU time."""

import logging
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

import asammdf
import can
import ccsdspy
import nptdms
import numpy as np
import polars
import pyulog
from bench_flight import repeat_flight
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from measuring import DATA, cpu_seconds, report
from pymavlink.DFReader import DFReader_binary

import stethos
from stethos.trace import open_log

BYTES = 50_000_000
ATTITUDE = 30  # its id in MAVLink


def packets(folder: Path) -> None:
    """JPSS-1's packets, repeated with rising sequence counts."""
    content = np.fromfile(next((DATA / "packets").glob("J01*")), np.uint8).reshape(-1, 71)
    rows = np.resize(content, (BYTES // 71, 71))
    rows[:, 2:4] = (0xC000 | np.arange(len(rows)) % 2**14).astype(">u2")[:, None].view(np.uint8)
    rows.tofile(path := folder / "pass.dat")
    sizes = [16, 32, 16, 8, 16, 32, 16, *[32] * 6, 16, 32, 16, *[32] * 4]
    fields = [ccsdspy.PacketField(f"f{i}", "uint", size) for i, size in enumerate(sizes)]
    logging.getLogger("ccsdspy").setLevel(logging.ERROR)
    monitor = stethos.Monitor.from_text("INPUT ADGPSPOSX: float; SPEC ADGPSPOSX < 1e7;")
    reading = stethos.ReadOptions(xtce=str(DATA / "packets" / "jpss1_geolocation_xtce_v1.xml"))
    ours, bare = cpu_seconds(
        lambda: monitor.run(path, reading=reading),
        lambda: ccsdspy.FixedLength(fields).load(str(path)),
    )
    report("monitor on 50 MB of packets", ours, "s")
    report("  against ccsdspy", ours / bare, "x", most=3)


def telemetry_log(folder: Path) -> None:
    content = (DATA / "flights" / "copter-2015.tlog").read_bytes()
    (path := folder / "long.tlog").write_bytes(content * (BYTES // len(content)))

    def read_roll() -> object:  # no library is as fast as this, which checks nothing
        data, at, starts = path.read_bytes(), 8, []
        while at < len(data):
            if data[at + 5] == ATTITUDE:
                starts.append(at + 10)
            at += data[at + 1] + 16
        return np.ndarray(len(data) - 3, "<f4", data, strides=(1,))[starts]

    ours, bare = cpu_seconds(lambda: open_log(path, ["ATTITUDE.roll"]), read_roll)
    report("reading 50 MB of .tlog", ours, "s")
    report("  against a loop that takes one field and checks nothing", ours / bare, "x", most=3)


def ulog(folder: Path) -> None:
    repeat_flight(DATA / "flights" / "px4-1.15-quad-b.ulg", path := folder / "long.ulg", BYTES)
    monitor = stethos.Monitor.from_text('INPUT q: float from "vehicle_attitude.q[0]"; SPEC q < 2;')
    ours, bare = cpu_seconds(
        lambda: monitor.run(path), lambda: pyulog.ULog(str(path), ["vehicle_attitude"])
    )
    report("monitor on 50 MB of ULog", ours, "s")
    report("  against pyulog, for that topic alone", ours / bare, "x", most=3)


def dataflash(folder: Path) -> None:
    repeat_flight(DATA / "flights" / "copter-4.1-a.bin", path := folder / "long.bin", BYTES)
    compare("DataFlash", path, "ATT.Roll", "pymavlink's index", lambda: DFReader_binary(str(path)))


def instruments(folder: Path) -> None:
    times = np.arange(BYTES // 88) / 1000
    channels = {f"c{at}": np.sin(times + at) for at in range(10)}
    with asammdf.MDF() as file:
        file.append([asammdf.Signal(values, times, name=n) for n, values in channels.items()])
        file.save(mdf := folder / "run.mf4")
    compare("MDF", mdf, "c0", "asammdf", lambda: asammdf.MDF(mdf).get("c0"))
    with nptdms.TdmsWriter(tdms := folder / "run.tdms") as writer:
        columns = {"time": times, **channels}.items()
        writer.write_segment([nptdms.ChannelObject("g", name, values) for name, values in columns])
    compare("TDMS", tdms, "g.c0", "npTDMS", lambda: nptdms.TdmsFile.read(tdms))
    (dbc := folder / "a.dbc").write_text('BO_ 1 M: 8 X\n SG_ s : 0|16@1+ (1,0) [0|0] "" X\n')
    frames = (f"({1e9 + at / 1e3:.6f}) can0 00{at % 8}#{at:016X}\n" for at in range(BYTES // 46))
    (log := folder / "can.log").write_text("".join(frames))
    compare("CAN", log, "M.s", "python-can", lambda: deque(can.LogReader(log), 0), dbc=str(dbc))


def compare(
    kind: str,
    path: Path,
    signal: str,
    peer: str,
    read: Callable[[], object],
    dbc: str | None = None,
) -> None:
    """The reading of one signal with its times."""

    def samples() -> object:
        log = open_log(path, [signal], stethos.ReadOptions(dbc=dbc))
        return log.samples(log.require(signal))

    ours, bare = cpu_seconds(samples, read, rounds=1 if dbc else 3)
    report(f"reading 50 MB of {kind}", ours, "s")
    report(f"  against {peer}", ours / bare, "x", most=3)


def table(folder: Path) -> None:
    numbers = np.random.default_rng(0).normal(size=(BYTES // 75, 10)).round(4)
    polars.DataFrame(numbers).write_csv(path := folder / "long.csv")
    names = [f"column_{at}" for at in range(10)]
    monitor = stethos.Monitor.from_text(
        f"INPUT {', '.join(names)}: float; SPEC {'+'.join(names)} < 99;"
    )
    ours, bare = cpu_seconds(lambda: monitor.run(path), lambda: polars.read_csv(path))
    report("monitor on all of 50 MB of CSV", ours, "s")
    report("  against polars", ours / bare, "x", most=3)


def bag(folder: Path) -> None:
    message = b"\0\1\0\0" + bytes(8) + b"\4\0\0\0imu\0" + bytes(8 * 37)
    with (path := folder / "run.mcap").open("wb") as file:
        writer = Writer(file, compression=CompressionType.NONE)
        writer.start()
        channel = writer.register_channel(
            "/imu", "cdr", writer.register_schema("sensor_msgs/msg/Imu", "ros2msg", b"")
        )
        for count in range(BYTES // (len(message) + 47)):
            writer.add_message(channel, count * 10**7, message, 0)
        writer.finish()

    def read() -> None:
        with path.open("rb") as file:
            deque(make_reader(file).iter_messages(), maxlen=0)

    monitor = stethos.Monitor.from_text('INPUT x: float from "/imu.orientation.x"; SPEC x < 1;')
    ours, bare = cpu_seconds(lambda: monitor.run(path), read, rounds=2)
    report("monitor on 50 MB of MCAP", ours, "s")
    report("  against mcap, which decodes nothing", ours / bare, "x", most=3)


def wide_tables(folder: Path) -> None:
    for width in (500, 2000):
        table = polars.DataFrame(np.random.default_rng(0).normal(size=(1000, width)).round(4))
        table.write_csv(folder / f"{width}.csv")
    narrow, wide, bare = cpu_seconds(
        lambda: stethos.signals(folder / "500.csv"),
        lambda: stethos.signals(folder / "2000.csv"),
        lambda: polars.read_csv(folder / "2000.csv"),
        rounds=2,
    )
    report("signals on 2,000 columns", wide, "s")
    report("  for each column, against 500 columns", wide / narrow / 4, "x", most=1.25)
    report("  against polars", wide / bare, "x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (
            packets,
            telemetry_log,
            ulog,
            dataflash,
            bag,
            instruments,
            table,
            wide_tables,
        ):
            benchmark(Path(scratch))
