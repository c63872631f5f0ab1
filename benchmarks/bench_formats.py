"""Readers of 50 MB files and of wide tables, against the fastest bare read, in CPU time."""

import logging
import tempfile
from collections import deque
from pathlib import Path

import ccsdspy
import numpy as np
import polars
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from measuring import DATA, cpu_seconds, report

import stethos
from stethos.trace import open_log

BYTES = 50_000_000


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

    def walk() -> None:  # no library is as fast as finding the packets without decoding any
        data, at = path.read_bytes(), 8
        while at < len(data):
            at += data[at + 1] + 16

    ours, bare = cpu_seconds(lambda: open_log(path, ["ATTITUDE.roll"]), walk, rounds=1)
    report("reading 50 MB of .tlog", ours, "s")
    report("  against a walk that checks and decodes nothing", ours / bare, "x")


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
        for benchmark in (packets, telemetry_log, bag, wide_tables):
            benchmark(Path(scratch))
