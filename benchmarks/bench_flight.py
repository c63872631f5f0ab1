"""From a raw log to the answer: public logs beside their format's library, and logs of 100 MB."""

import os
import struct
import sys
import tempfile
from pathlib import Path

from measuring import DATA, STETHOS, process_costs, report

LARGE_BYTES = 100_000_000
MOST_SECONDS = 10
MOST_MEGABYTES = 1000

READERS = {
    ".ulg": "import pyulog, sys; pyulog.ULog(sys.argv[1])",
    ".bin": "import sys; from pymavlink import DFReader\n"
    "log = DFReader.DFReader_binary(sys.argv[1])\n"
    "while log.recv_msg(): pass",
}


def ulog_records(content: bytes) -> tuple[bytes, list[tuple[bytes, int]]]:
    """The data records, each with the place of its stamp, and all that must come before them."""
    head = [content[:16]]
    records = []
    at = 16
    while at + 3 <= len(content):
        size, kind = struct.unpack_from("<Hc", content, at)
        record = content[at : at + 3 + size]
        at += 3 + size
        if kind == b"D" and at <= len(content):
            records.append((record, 5))
        elif kind in b"BFIMPQA":
            head.append(record)
    return b"".join(head), records


def dataflash_records(content: bytes) -> tuple[bytes, list[tuple[bytes, int]]]:
    """The same for DataFlash."""
    lengths = {128: 89}
    stamped = set()
    head = []
    records = []
    at = 0
    while at + 3 <= len(content) and at + lengths[content[at + 2]] <= len(content):
        kind = content[at + 2]
        record = content[at : at + lengths[kind]]
        at += len(record)
        if kind == 128:
            lengths[record[3]] = record[4]
            if record[9:10] == b"Q" and record[5:9] not in (b"PARM", b"FMTU", b"UNIT", b"MULT"):
                stamped.add(record[3])
        if kind in stamped:
            records.append((record, 3))
        else:
            head.append(record)
    return b"".join(head), records


def repeat_flight(log: Path, large: Path, size: int = LARGE_BYTES) -> None:
    """Write the same flight again and again, with all its topics at their own rates."""
    split = ulog_records if log.suffix == ".ulg" else dataflash_records
    head, records = split(log.read_bytes())
    stamps = [struct.unpack_from("<Q", record, at)[0] for record, at in records]
    ordered = sorted(stamps)
    first = ordered[len(ordered) // 200]  # some records are older than the log
    length = ordered[-1] - first + 10_000
    with large.open("wb") as file:
        file.write(head)
        shift = 0
        while file.tell() < size:
            for (record, at), stamp in zip(records, stamps, strict=True):
                moved = struct.pack("<Q", max(stamp, first) + shift)
                file.write(record[:at] + moved + record[at + 8 :])
            shift += length


def main() -> None:
    """Print each figure beside its target."""
    with tempfile.TemporaryDirectory() as folder:
        for log in sorted((DATA / "flight-logs").glob("*")):
            library, ours = process_costs(
                [sys.executable, "-c", READERS[log.suffix], log],
                [STETHOS, "check", log, "--report", f"{folder}/report.html"],
                rounds=3,
            )
            report(f"{log.name}: the library", library.seconds, "s")
            report(f"{log.name}: check --report", ours.seconds, "s", most=1.5 * library.seconds + 1)
        for name in ("px4-1.15-quad-b.ulg", "copter-4.1-a.bin"):
            large = Path(folder, name)
            repeat_flight(DATA / "flights" / name, large)
            before = os.times()
            (cost,) = process_costs([STETHOS, "check", large, "--json"], rounds=1)
            after = os.times()
            seconds = sum(after[2:4]) - sum(before[2:4])  # of the children, in user and system
            report(f"{name}, repeated to 100 MB: CPU", seconds, "s", most=MOST_SECONDS)
            report(f"{name}, repeated to 100 MB: memory", cost.megabytes, "MB", most=MOST_MEGABYTES)


if __name__ == "__main__":
    main()
