"""Every kind of page in Chromium, on a desk, on a phone and on paper, and in Firefox."""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from targets.cases import needs

from stethos.report.page import Page
from stethos.report.style import long_table

BROWSER = "chromium-headless-shell"
pytestmark = needs(BROWSER)

PAPER_WIDTH = 703  # of A4 inside its margins, in pixels
ATTACK = "</script><b id=injected>"

# What reaches past the page's edge, outside a table that scrolls, and the narrowest plot.
OVERFLOW = """width => [...document.querySelectorAll("body > *, .main-svg, .xtitle, .legend")]
    .filter(own => own.getBoundingClientRect().right > width + 1)
    .map(own => own.outerHTML.slice(0, 80))"""
SCROLLING_TABLES = """[...document.querySelectorAll(".table")]
    .filter(table => table.scrollWidth > table.clientWidth + 1).length"""
NARROWEST = """Math.min(...[...document.querySelectorAll(".js-plotly-plot")]
    .map(plot => plot._fullLayout._size.w), 9999)"""
# The pairs of a plot's labels that overlap, and the labels that its edge cuts.
CLASHES = """[...document.querySelectorAll(".js-plotly-plot")].flatMap(plot => {
    const frame = plot.getBoundingClientRect();
    const kinds = ".annotation-text, .legendtext, .xtitle, .ytitle, .ytick text";
    const labels = [...plot.querySelectorAll(kinds)]
        .map(label => [label.textContent, label.getBoundingClientRect()])
        .filter(([, box]) => box.width);
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    return labels.flatMap(([text, box], i) => [
        ...labels.slice(0, i).filter(([, other]) => overlap(box, other))
            .map(([other]) => `${text} | ${other}`),
        ...box.left < frame.left - 2 || box.right > frame.right + 2 || box.top < frame.top - 4
            || box.bottom > frame.bottom + 4 ? [`cut: ${text}`] : []]);
})"""
DRAW_ALL = """document.querySelectorAll(".figure")
    .forEach(own => own.checkVisibility() && draw(own))"""
SMALLEST_PRINT = """Math.min(...[
    ...document.querySelectorAll("td, th, p, li, pre, .annotation-text")]
    .filter(own => own.checkVisibility()).map(own => parseFloat(getComputedStyle(own).fontSize)))"""
RANGES = """[...document.querySelectorAll(".linked.js-plotly-plot")]
    .filter(plot => inView.has(plot)).map(plot => plot.layout.xaxis.range)"""


@pytest.fixture(scope="module")
def tab():
    """One for all tests, since a new one takes longer to start than a page does to draw."""
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which(BROWSER))
        page = browser.new_context(offline=True).new_page()
        problems = []
        page.on("console", lambda said: said.type == "error" and problems.append(said.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda own: own.url.startswith("file:") or problems.append(own.url))
        yield page, problems


@pytest.fixture
def visit(tab):
    """Opens a page, and at the end asserts that it had no error and asked for nothing."""
    page, problems = tab
    problems.clear()

    def open_page(path, width=1280):
        page.goto("about:blank")  # or the page before would draw itself at the new width
        page.emulate_media(media="null")
        page.set_viewport_size({"width": width, "height": 1500})
        page.goto(path.as_uri())
        wait_for_plots(page)
        return page

    yield open_page
    assert not problems


def wait_for_plots(page):
    if page.locator(".figure").count():
        page.wait_for_selector("body.ready")
        page.locator(".figure:visible").first.scroll_into_view_if_needed()
        page.wait_for_selector(".js-plotly-plot")


@pytest.fixture
def logs(write):
    spec = write("s.stx", "INPUT x: float; MEASURE top := max(x); SPEC low: x < 2; some: x > -9;")
    for name, peak in (("a", 1), ("b", 30), ("c", 4)):
        x = np.where(np.arange(5000) == 3000, peak, 0)
        write(f"{name}.csv", "x\n" + "\n".join(map(str, x)) + "\n")
    return spec, *(spec.with_name(f"{name}.csv") for name in "abc")


KINDS = {
    "health": "monitor health/altimeter.stx",
    "requirements": "monitor tutorial/requirements.stx tutorial/telemetry.csv",
    "diagnosis": "diagnose feed/feed.mpl feed/stuck.csv",
    "numbers": "diagnose wheels/wheels.mpl wheels/tripped.csv",
    "blame": "blame blame/pump.contracts blame/example4.csv",
    "verification": "verify feed/feed.mpl --properties feed/properties.mpl",
    "benchmark": "bench tutorial/cooler.mpl -n 3 -a default,tutorial/health.stx",
    "degradation": "degrade tutorial/cooler.mpl --count 3 --against tutorial/health.stx",
    "flight": "check",
    "fleet": "monitor",
    "circuit": "diagnose circuit/adder.bench circuit/tests.csv",
    "rules": "diagnose rules/pump.rules",
    "plant": "diagnose plant/rover.plant",
    "detector": "diagnose",
    "traces": "blame blame/shop.contracts blame/shop.otlp.jsonl",
    "specification": "verify tutorial/requirements.stx",
    "torture": "degrade rules/pump.rules rules/cases.csv",
    "score": "score plant/rover.plant",
}
# Real logs whose labels differ from those above: long legends, and long names.
REAL = {
    "vtol": "check flights/vtol-4.8-simulated.bin",
    "services": "blame traces/train-ticket/delay-4-ts-verification-code-service.json",
}


def made_inputs(kind, cli, folder):
    """The arguments of a kind of page that are not among the examples."""
    if kind == "health":
        log = folder / "altimeter.csv"
        generate = [sys.executable, "health/generate.py", "altimeter", "laser", log]
        subprocess.run(generate, check=True)
        return [log]
    if kind == "rules":
        header, case, *_ = Path("rules/cases.csv").read_text().splitlines(keepends=True)
        (folder / "case.csv").write_text(header + case)
        return [folder / "case.csv"]
    if kind == "plant":
        cli("simulate", "plant/rover.plant", "-n", 2, "-o", folder)
        return [folder / "rover.0.001.scn"]
    if kind == "detector":
        cli("learn", "tutorial/healthy.csv", "-o", folder / "detector.stx")
        return [folder / "detector.stx", "tutorial/telemetry.csv"]
    if kind == "score":
        cli("bench", "plant/rover.plant", "-n", 2, "-o", folder / "results")
        return [folder / "results"]
    return []


@pytest.fixture
def report(kind, cli, examples, logs, request, monkeypatch):
    monkeypatch.chdir(request.getfixturevalue("data") if kind in REAL else examples)
    arguments = [*(KINDS | REAL)[kind].split(), *(logs if kind == "fleet" else [])]
    arguments += made_inputs(kind, cli, logs[0].parent)
    if kind == "services":
        arguments.insert(1, logs[0].with_name("c.contracts"))
        cli("learn", "traces/train-ticket/healthy.json", "-o", arguments[1])
    if kind == "flight":
        arguments.append(request.getfixturevalue("data") / "flights" / "copter-3.6-a.bin")
    report = logs[0].with_name("r.html")
    assert cli(*arguments, "--report", report).status in (0, 1)
    return report


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """One whose every request goes to a closed port on loopback."""
    marionette = pytest.importorskip("marionette_driver.marionette")
    proxy = {"network.proxy.type": 1, "network.trr.mode": 5}
    for scheme in ("http", "ssl"):
        proxy |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": 1}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    browser = marionette.Marionette(
        bin=shutil.which("firefox-esr"),
        port=port,
        headless=True,
        prefs=proxy | {"network.proxy.failover_direct": False, "network.dns.disabled": True},
        gecko_log=str(tmp_path_factory.mktemp("firefox") / "log"),
    )
    browser.start_session()
    browser.timeout.implicit = 30
    yield browser
    browser.cleanup()


@needs("firefox-esr")
@pytest.mark.parametrize("kind", KINDS)
def test_firefox_draws_every_plot(report, firefox):
    firefox.navigate(report.as_uri())
    assert firefox.find_element("css selector", ".summary").text.endswith(".")

    def evaluate(expression):
        return firefox.execute_script(f"return {expression}", sandbox=None)

    if evaluate("document.querySelectorAll('.figure').length"):
        firefox.find_element("css selector", "body.ready")
        evaluate(DRAW_ALL)
        firefox.find_element("css selector", ".js-plotly-plot .main-svg")
        assert evaluate(NARROWEST) > 200
        assert evaluate(CLASHES) == []


@pytest.mark.parametrize("kind", KINDS | REAL)
def test_it_fits_a_desk_a_phone_and_paper(kind, report, visit):
    for width in (390, 1280):
        page = visit(report, width)
        assert page.locator(".summary").inner_text().endswith(".")
        assert page.evaluate(OVERFLOW, width) == []
        assert width > 390 or page.evaluate(SCROLLING_TABLES) == 0
        page.evaluate(DRAW_ALL)
        assert page.evaluate(NARROWEST) > 200
        assert page.evaluate(CLASHES) == []
        assert not page.locator("[data-title*=Share], [data-title*=Cloud]").count()
    # Measured while it prints, after the page's own handlers.
    page.evaluate("""addEventListener("beforeprint", () => window.printed = [
        ...[...document.querySelectorAll(".figure")].filter(own => own.checkVisibility())
            .filter(own => !own.closest(".on-screen"))
            .map(own => own.querySelector(".main-svg").width.baseVal.value)])""")
    sheets = len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True)))
    assert 0 < sheets <= (6 if kind in ("flight", "vtol") else 12)
    assert all(600 < width <= PAPER_WIDTH for width in page.evaluate("window.printed"))
    page.emulate_media(media="print")
    page.set_viewport_size({"width": PAPER_WIDTH, "height": 1000})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate("document.documentElement.scrollWidth") <= PAPER_WIDTH
    assert page.evaluate(CLASHES) == []
    assert page.evaluate(SMALLEST_PRINT) >= 8 * 96 / 72


def test_a_fleet_sorts_filters_and_leads_to_the_moment(visit, cli, logs):
    report = logs[0].with_name("fleet #1.html")
    cli("monitor", *logs, "--report", report)
    page = visit(report)
    first = page.locator("table").first.locator("tbody tr td:first-child")
    assert [text[-5:] for text in first.all_inner_texts()] == ["b.csv", "c.csv", "a.csv"]
    measures = page.locator("table", has_text="top").first
    measures.get_by_text("top").click()
    assert measures.locator("td:last-child").all_inner_texts() == ["1", "4", "30"]
    first.first.locator("a").click()
    wait_for_plots(page)
    assert page.title() == "b.csv"
    assert (
        page.get_by_role("link", name="All logs").evaluate("link => link.href") == report.as_uri()
    )
    page.get_by_role("table").get_by_role("link", name="step 3000").click()
    assert page.url.endswith("#requirement-0")
    assert {tuple(own) for own in page.evaluate(RANGES)} == {(2850, 3150)}
    page.get_by_text("Show the whole run").click()
    assert all(first < 1 and last > 4998 for first, last in page.evaluate(RANGES))


def test_a_fleet_leads_to_the_right_requirement_on_its_log_s_clock(visit, cli, write, tmp_path):
    spec = 'RATE 1Hz; INPUT a, b: float; SPEC late: a < levels(1, 2); early "Bus (V)": b < 2;'
    rows = "".join(f"{time},{3 * (time > 80)},{3 * (time > 40)}\n" for time in range(100))
    logs = [write(name, "time,a,b\n" + rows) for name in ("a.csv", "b.csv")]
    cli("monitor", write("two.stx", spec), *logs, "--report", tmp_path / "fleet.html")
    for name, section in [("late", "late: fail"), ("early", "early: fail"), ("81 s", "late: fail")]:
        page = visit(tmp_path / "fleet.html")
        assert "3 V (at most 2 V)" in page.inner_text("body")
        page.get_by_role("link", name=name, exact=True).first.click()
        wait_for_plots(page)
        assert page.locator(":target").inner_text() == section
    assert page.evaluate("zoom") == pytest.approx([76, 86], abs=0.2)
    page = visit(tmp_path / "fleet.html")
    page.locator(".summary a").click()
    wait_for_plots(page)
    assert page.title() == "a.csv"


def test_a_fleet_s_times_count_as_those_of_a_log_s_page_do(cli, data, tmp_path):
    (spec := tmp_path / "s.stx").write_text(
        'RATE 1Hz; INPUT roll: float from "ATTITUDE.roll"; SPEC level: roll > 9;'
    )
    (folder := tmp_path / "logs").mkdir()
    (folder / "a.tlog").symlink_to(data / "flights" / "copter-2015.tlog")
    cli("monitor", spec, folder, "--report", tmp_path / "fleet.html")
    moment = re.search(r"\?at=([\d.]+)#", (tmp_path / "fleet.html").read_text())[1]
    assert float(moment) < 1000


def test_labels_that_start_alike_stay_apart_when_shortened(visit, cli, logs, tmp_path):
    cli("monitor", *logs[:2], "--report", tmp_path / "run.html")
    labels = [f"{'battery && ' * 9}{cell} > 3{' && armed' * 9}" for cell in ("left", "right")]
    shorten = "labels => labels.map(label => shortened(label, 45, labels))"
    left, right = visit(tmp_path / "run.html").evaluate(shorten, labels)
    assert "left" in left
    assert "right" in right
    assert len(left) == len(right) == 45


def test_a_filter_hides_rows_and_a_dragged_zoom_moves_every_plot(visit, cli, logs, write):
    spec = write(
        "m.stx", "INPUT x: float; SPEC " + "".join(f"r{i}: x < {i};" for i in range(1, 13))
    )
    cli("monitor", spec, logs[2], "--report", spec.with_name("r.html"))
    page = visit(spec.with_name("r.html"))
    box = page.locator(".figure").first.bounding_box()
    page.mouse.move(box["x"] + 400, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 600, box["y"] + 100, steps=4)
    page.mouse.up()
    page.wait_for_selector("#whole:visible")
    (first, last), *others = page.evaluate(RANGES)
    assert 500 < last - first < 1500
    assert others
    assert all(own == [first, last] for own in others)
    page.locator(".filter").first.fill("r12")
    assert page.locator("table").first.locator("tbody tr:visible").count() == 1


def test_a_swipe_that_starts_on_a_plot_scrolls_the_page(tab, cli, logs):
    report = logs[0].with_name("r.html")
    cli("monitor", logs[0], logs[2], "--report", report)
    screen = {"width": 390, "height": 600}
    with tab[0].context.browser.new_context(offline=True, has_touch=True, viewport=screen) as phone:
        page = phone.new_page()
        page.goto(report.as_uri())
        wait_for_plots(page)
        box = page.locator(".figure").first.bounding_box()
        top = page.evaluate("scrollY")
        ranges = page.evaluate(RANGES)
        finger = phone.new_cdp_session(page)
        for moved, kind in enumerate(["touchStart", *["touchMove"] * 8]):
            point = {"x": 200 + 2 * moved, "y": box["y"] + box["height"] / 2 - 20 * moved}
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_timeout(200)
        assert page.evaluate("scrollY") > top + 100
        assert page.evaluate(RANGES)[0] == ranges[0]


def follow(page, where, name):
    """Click a link, and give the text of what it leads to."""
    page.locator(where).get_by_role("link", name=name, exact=True).first.click()
    return page.locator(":target").inner_text()


@pytest.mark.parametrize("kind", ["benchmark"])
def test_a_benchmark_leads_from_a_name_to_its_runs_and_their_timelines_and_back(report, visit):
    page = visit(report)
    assert follow(page, ".summary", "default") == "default"
    scenario = page.locator(":target + .table td").first.inner_text()
    assert follow(page, ":target + .table", scenario).endswith(scenario)
    page.get_by_role("button", name="Back").click()
    page.wait_for_selector(":target:text-is('default')")
    kind = (
        page.get_by_text("Scenarios with the fault type").first.inner_text().partition("type ")[2]
    )
    assert follow(page, "body", kind).endswith(f"fault type {kind}")


@pytest.mark.parametrize("kind", ["numbers"])
def test_a_diagnosis_leads_from_a_part_and_a_signal_to_their_plots(report, visit):
    page = visit(report)
    assert follow(page, ".summary", "x.limiter tripped") == "The readings that show the fault"
    assert follow(page, "td", "x_rpm") == "x_rpm"


@pytest.mark.parametrize("kind", ["diagnosis"])
def test_a_diagnosis_without_numbers_leads_to_its_changes(report, visit):
    page = visit(report)
    for name in ("primary.driver latched", "steps 1 to 2"):
        assert follow(page, "td", name) == "Commands and changes round the fault"


@pytest.mark.parametrize("kind", ["traces"])
def test_a_culprit_s_name_leads_to_its_violation(report, visit):
    page = visit(report)
    culprit = page.locator("td").first.inner_text()
    assert " fails " in follow(page, ".summary", culprit)


def test_modes_stay_labelled_when_zoomed(visit, cli, data, tmp_path):
    cli("check", data / "flights" / "copter-3.6-a.bin", "--report", tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    page.evaluate("zoomTo([125, 126])")
    labels = page.locator(".figure").first.locator(".annotation-text").all_text_contents()
    assert labels == ["LOITER"]


def test_a_moment_in_a_sentence_zooms_and_scales_the_plots(visit, cli, write, tmp_path):
    rows = "".join(f"{t},{900 if t == 100 else 3 if t == 700 else 1}\n" for t in range(1000))
    spec = write("s.stx", "INPUT x: float; SPEC low: x < 2 || x > 800;")
    cli("monitor", spec, write("l.csv", f"time,x\n{rows}"), "--report", tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    page.locator(".summary").get_by_role("link", name="700 s").click()
    page.evaluate(DRAW_ALL)
    layout = page.evaluate("document.querySelectorAll('.figure')[1].layout")
    assert layout["xaxis"]["range"] == pytest.approx([650, 750], abs=1)
    assert layout["yaxis"]["range"][1] < 900


def test_tables_sort_names_and_blanks_and_keep_their_filter(visit, tmp_path):
    names = ["10b", "9a", "", "9b", *(f"row {n}" for n in range(20))]
    document = Page("t", "Names.")
    long_table(document, ["name"], [[name] for name in names], 4)
    document.save(tmp_path / "t.html")
    page = visit(tmp_path / "t.html")
    cells = page.locator("table").first.locator("td")
    for order in (["9a", "9b", "10b", ""], ["10b", "9b", "9a", ""]):
        page.locator("th").first.click()
        assert cells.all_inner_texts() == order
    page.locator(".filter").first.fill("row 17")
    page.goto("about:blank")
    page.go_back()
    assert page.locator("tbody tr:visible").all_inner_texts() == ["row 17"]


def test_text_stays_text(visit, cli, write, tmp_path):
    spec = write("s.stx", f'INPUT x: float from "{ATTACK}"; SPEC "{ATTACK}" "{ATTACK}": x < 2;')
    cli("monitor", spec, write("l.csv", f"{ATTACK}\n1\n3\n1\n"), "--report", tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    assert not page.locator("#injected").count()
    assert page.locator(".annotation-text").first.text_content() == f"{ATTACK}: fail"


@pytest.mark.parametrize(("kind", "columns"), [("circuit", 0), ("diagnosis", 1)])
def test_only_a_run_with_commands_has_their_column(kind, columns, visit, cli, examples, tmp_path):
    system, scenario = (examples / name for name in KINDS[kind].split()[1:])
    cli("diagnose", system, scenario, "--report", tmp_path / "r.html")
    history = visit(tmp_path / "r.html").locator("table", has_text="readings that changed").first
    assert history.locator("th", has_text="commands").count() == columns
