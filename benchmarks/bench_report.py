"""How long Chromium takes to open the page of an hour at 100 Hz, until its plots are drawn."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import report
from playwright.sync_api import sync_playwright

from stethos import Monitor
from stethos.report.monitor import describe_run
from stethos.report.page import Page

STEPS = 360_000
SIGNALS = 20


def write_page(path):
    generator = np.random.default_rng(0)
    names = [f"s{i}" for i in range(SIGNALS)]
    checks = "".join(f"{name}_ok: abs({name}) < levels(3.5, 4);" for name in names)
    monitor = Monitor.from_text(f"RATE 100Hz; INPUT {', '.join(names)}: float; SPEC {checks}")
    Page.of(
        describe_run(monitor.run({name: generator.normal(size=STEPS) for name in names}), 3)
    ).save(path)


def seconds_to_open(browser, path):
    page = browser.new_page(viewport={"width": 1280, "height": 1400})
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector(".js-plotly-plot .scatterlayer .trace", state="attached")
    seconds = time.perf_counter() - start
    page.close()
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page_path = Path(folder, "hour.html")
        write_page(page_path)
        program = shutil.which("chromium") or shutil.which("chromium-headless-shell")
        chromium = playwright.chromium.launch(executable_path=program)
        times = [seconds_to_open(chromium, page_path) for _ in range(5)]
        report(
            f"An hour of {SIGNALS} noisy signals: the page", page_path.stat().st_size / 1e6, "MB"
        )
        report("  until its plots are drawn", statistics.median(times), "s", most=2)
