"""From a raw log to the finished report, beside the format's own library reading all of it."""

import sys
import tempfile

from measuring import DATA, STETHOS, process_costs, report

READERS = {
    ".ulg": "import pyulog, sys; pyulog.ULog(sys.argv[1])",
    ".bin": "import sys; from pymavlink import DFReader\n"
    "log = DFReader.DFReader_binary(sys.argv[1])\n"
    "while log.recv_msg(): pass",
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for log in sorted((DATA / "flight-logs").glob("*")):
            library, ours = process_costs(
                [sys.executable, "-c", READERS[log.suffix], log],
                [STETHOS, "check", log, "--report", f"{folder}/report.html"],
                rounds=5,
            )
            report(f"{log.name}: the library", library.seconds, "s")
            report(f"{log.name}: check --report", ours.seconds, "s", most=1.5 * library.seconds + 1)
