"""Readers of 50 MB files and of wide tables, against the fastest bare read, in CPU time."""

import logging
import tempfile
from pathlib import Path

import ccsdspy
import numpy as np
import polars
from measuring import DATA, cpu_seconds, report

import stethos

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
        for benchmark in (packets, wide_tables):
            benchmark(Path(scratch))
