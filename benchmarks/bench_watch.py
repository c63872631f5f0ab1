"""`stethos watch` and the live sources, against their targets.

Name the parts to run, or give none for all: week, pipe, page, check, kills.
"""

import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from measuring import ROOT, report

sys.path.insert(0, str(ROOT / "tests"))
from watch.running import free_port, kill_at_random, request, started, until, watching

COMMAND = [sys.executable, "-m", "stethos"]
SPEC = """INPUT volts, amps, celsius: float;
SPEC bus: volts > 11; cool: lowpass(celsius, 5) < 60; responds: amps > 4 -> F[0, 10] amps < 4;"""
DAY = 86_400


def lines(first, count, period=1.0):
    """Telemetry in which the voltage dips once in 3,600 rows."""
    noise = np.random.default_rng(first).normal([12, 2, 40], 0.1, (count, 3))
    return "".join(
        f'{{"time": {1.8e9 + at * period:.5f}, "volts": {9 if at % 3600 == 99 else v:.3f}, '
        f'"amps": {a:.3f}, "celsius": {c:.2f}}}\n'
        for at, (v, a, c) in enumerate(noise.tolist(), first)
    )


def cpu(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def steps_of(run):
    metrics = request(run.port, "/metrics")[1]
    return float(metrics.partition('stethos_steps_total{file="s"} ')[2].split()[0])


def feed(run, text, steps):
    """The CPU time until this many steps are judged, but for the last, which may be held back."""
    before = cpu(run.process)
    run.process.stdin.write(text)
    run.process.stdin.flush()
    until(lambda: time.sleep(0.2) or steps_of(run) >= steps - 1, 600)
    return cpu(run.process) - before


def week(folder):
    with watching(folder / "s.stx", "-", "--journal", folder / "week.db", "--silence", 600) as run:
        costs, sizes = [], []
        for day in range(8):  # the first warms it up
            costs.append(feed(run, lines(day * DAY, DAY), (day + 1) * DAY))
            sizes.append(psutil.Process(run.process.pid).memory_info().rss)
        assert len(run.incidents()) == 8 * 24
    report("a week at 1 Hz: last day's memory / first day's", sizes[7] / sizes[1], "x", most=1.1)
    report(
        "a week at 1 Hz: last day's time a row / first day's", costs[7] / costs[1], "x", most=1.2
    )


def pipe(folder):
    count = 400_000
    text = lines(0, count, 5e-5)
    arguments = [folder / "s.stx", "-", "--journal", folder / "pipe.db", "--hold", 0]
    with watching(*arguments, "--silence", 600) as run:
        start = time.perf_counter()
        seconds = feed(run, text, count)
        wall = time.perf_counter() - start
        assert len(run.incidents()) == len(range(99, count, 3600))
    report("watch: messages from a pipe, by the wall clock", count / wall, "/s", least=20_000)
    report("watch: messages from a pipe, by CPU time", count / seconds, "/s", least=20_000)
    (folder / "rows.jsonl").write_text(text)
    bare = [sys.executable, "-c", "import sys, json\nfor line in sys.stdin: json.loads(line)"]
    costs = []
    for command in (bare, [*COMMAND, "monitor", folder / "s.stx", "-"]):
        before = sum(psutil.Process().cpu_times()[2:4])
        with (folder / "rows.jsonl").open() as rows:
            subprocess.run(command, stdin=rows, capture_output=True, check=False)
        costs.append(sum(psutil.Process().cpu_times()[2:4]) - before)
    report("monitor: JSON Lines through a pipe / a bare parse", costs[1] / costs[0], "x", most=3)


def page(folder):
    from playwright.sync_api import sync_playwright

    arguments = [folder / "s.stx", "-", "--journal", folder / "page.db", "--hold", 0]
    delays = []
    with sync_playwright() as playwright, watching(*arguments, "--silence", 600) as run:
        path = shutil.which("chromium-headless-shell")
        tab = playwright.chromium.launch(executable_path=path).new_page()
        tab.goto(f"http://127.0.0.1:{run.port}/")
        run.send(volts=12, amps=2, celsius=40)
        tab.wait_for_selector(".js-plotly-plot")
        for number in range(1, 21):
            time.sleep(random.random() / 2)
            start = time.perf_counter()
            run.send(volts=9, amps=2, celsius=40)
            tab.evaluate(
                "async id => { while (!document.getElementById(id))"
                " await new Promise(done => setTimeout(done, 5)); }",
                f"details-{number}",
            )
            delays.append(time.perf_counter() - start)
            run.send(volts=12, amps=2, celsius=40)
    report("from a sample to the page: median of 20", float(np.median(delays)), "s", most=0.5)
    report("from a sample to the page: longest of 20", max(delays), "s", most=0.5)


def check(folder):
    """A link of 115 messages a second, of the kinds that an autopilot streams."""
    from pymavlink.dialects.v20 import ardupilotmega as dialect

    kinds = "HEARTBEAT SYS_STATUS GPS_RAW_INT ATTITUDE GLOBAL_POSITION_INT VFR_HUD RAW_IMU"
    kinds += " SERVO_OUTPUT_RAW RC_CHANNELS VIBRATION EKF_STATUS_REPORT NAV_CONTROLLER_OUTPUT"
    classes = [getattr(dialect, f"MAVLink_{kind.lower()}_message") for kind in kinds.split()]
    messages = [kind(*[2] * len(kind.fieldnames)) for kind in classes]
    link = dialect.MAVLink(None, 1, 1)
    port = free_port()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        started(*COMMAND, "check", f"udp:127.0.0.1:{port}", **quiet) as process,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender,
    ):

        def share(rate, seconds):
            start, before = time.monotonic(), cpu(process)
            for at in range(rate * seconds):
                time.sleep(max(0, start + at / rate - time.monotonic()))
                sender.sendto(messages[at % len(messages)].pack(link), ("127.0.0.1", port))
                link.seq = (link.seq + 1) % 256
            time.sleep(max(0, start + seconds - time.monotonic()))
            assert process.poll() is None
            return 100 * (cpu(process) - before) / (time.monotonic() - start)

        until(lambda: psutil.Process(process.pid).net_connections("udp"))
        share(115, 4)
        report("a live check at 115 messages a second", share(115, 12), "% of a core", most=10)
        report("a live check on a silent link", share(0, 8), "% of a core", most=10)


def kills(folder):
    (folder / "kills").mkdir()
    shown, lost, doubled = kill_at_random(folder / "kills", 100, random.Random(0))
    report("100 kills: incidents shown", shown, "")
    report("100 kills: incidents or acknowledgements lost", lost, "")
    report("100 kills: incidents doubled", doubled, "")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (week, pipe, page, check, kills)}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "s.stx").write_text(SPEC)
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
