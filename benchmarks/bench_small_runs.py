"""Small inputs, where starting up is the cost: one short flight log, and fleets of short logs."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import DATA, STETHOS, process_costs, report

SPECIFICATION = "RATE 10Hz; INPUT x, y: float; SPEC x < 2; x > 0.5 -> F[0, 5s] y > 0.5;"
BARE_READ = """
import duckdb, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    duckdb.read_csv(str(path)).fetchnumpy()
"""
TABLES = 100
FLIGHTS = 20
ROWS = 2000


def write_tables(folder: Path) -> None:
    folder.mkdir()
    for number in range(TABLES):
        rows = np.column_stack(
            [np.arange(ROWS) / 10, np.random.default_rng(number).random((ROWS, 2))]
        )
        np.savetxt(folder / f"{number}.csv", rows, "%.6g", ",", header="time,x,y", comments="")


def copy_flights(folder: Path) -> Path:
    """The shortest real flight log, several times. Gives the first."""
    folder.mkdir()
    shortest = min((DATA / "flights").glob("*.bin"), key=lambda path: path.stat().st_size)
    for number in range(FLIGHTS):
        shutil.copy(shortest, folder / f"{number}.bin")
    return folder / "0.bin"


def main(scratch: Path) -> None:
    """Print each figure beside its target."""
    spec, tables, flights = scratch / "small.stx", scratch / "tables", scratch / "flights"
    spec.write_text(SPECIFICATION)
    write_tables(tables)
    flight = copy_flights(flights)
    small, one, many, bare, fleet = process_costs(
        [STETHOS, "monitor", spec, tables / "0.csv"],
        [STETHOS, "check", flight],
        [STETHOS, "check", flights],
        [sys.executable, "-c", BARE_READ, tables],
        [STETHOS, "monitor", spec, tables],
        rounds=5,
    )
    report(f"check on {flight.stat().st_size:,} bytes", one.cpu, "s")
    report("  against a small monitor run", one.cpu / small.cpu, "x", most=1.5)
    report(f"check on {FLIGHTS} such logs, against one", many.cpu / one.cpu, "x", most=6)
    report(
        f"monitor on {TABLES} small tables, against a bare read", fleet.cpu / bare.cpu, "x", most=3
    )
    report("  its memory", fleet.megabytes, "MB", most=200)


if __name__ == "__main__" and DATA.is_dir():
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
