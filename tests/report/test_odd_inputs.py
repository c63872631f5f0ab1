import numpy as np
import pytest
from report.pages import answer, curves, figures

from stethos import Monitor
from stethos._base.document import Shortened
from stethos.report.monitor import describe_run
from stethos.report.page import Page


def page(spec, **signals):
    return Page.of(describe_run(Monitor.from_text(spec).run(signals), 3)).html()


@pytest.mark.parametrize(
    ("requirement", "worst"),
    [
        ('"Pack (V)": x <= 2', "3 V (at most 2 V)"),
        ('"Jolt (m/s²)": x <= 2', "3 m/s² (at most 2 m/s²)"),
        ('"Pack (left)": x <= 2', "3 (at most 2)"),
        ('"Pack (V)": x <= 2 && y <= 9', "3 (at most 2)"),
        ('"Strict": x < 3', "3 (must be below 3)"),
    ],
)
def test_the_worst_value_has_the_titles_unit_and_the_true_bound(requirement, worst):
    html = page(f"INPUT x, y: float; SPEC low {requirement};", x=[1, 3], y=[0, 0])
    assert f"x is {worst}" in answer(html)


def test_a_plot_has_the_digits_that_show_the_breach():
    drawn = curves(page("INPUT p: float; SPEC p <= 101325.25;", p=[101_325.1, 101_325.4]))
    assert drawn["p"]["y"] == [101_325.1, 101_325.4]
    assert drawn["fails above 101325.2"]["y"][0] == 101_325.25


def test_a_lone_sample_is_a_dot_and_an_infinity_is_mentioned():
    html = page("INPUT x: float; SPEC x <= 2;", x=[1, 1, np.inf, 3, np.inf])
    assert curves(html)["x"]["marker"]["size"] == [0, 0, 0, 6, 0]
    assert "Where x is infinite" in html


def test_a_crowded_lane_is_exact_round_a_violation_and_says_that_it_is_thinned():
    steps = np.arange(30_000)
    html = page("INPUT a, b: bool; SPEC a || b;", a=steps % 2 == 0, b=steps != 20_001)
    lanes = figures(html)[-1]
    assert lanes["layout"]["meta"]["thinned"]["exact"] == [[19_851, 20_151]]
    false_a = [trace for trace in lanes["data"] if trace["name"] == "false"][1]
    assert set(range(19_853, 20_151, 2)) < set(false_a["x"][::6])


def test_a_constant_limit_takes_few_points_however_many_violations_there_are():
    x = np.where(np.arange(20_000) % 400 == 0, 3.0, 0)
    assert len(curves(page("INPUT x: float; SPEC x <= 2;", x=x))["fails above 2"]["x"]) < 10


def test_the_rest_of_a_cell_can_be_opened():
    document = Page("Changes")
    document.table(["changed"], [[Shortened(["a", "b", "<c>", "d"], 2)]])
    assert "a, b<details><summary>and 2 more</summary>&lt;c&gt;, d</details>" in document.html()


def test_an_example_log_has_all_its_steps_numbered(cli, write, tmp_path):
    spec = write("s.stx", "INPUT a: bool; SPEC late: F[0,60] a;")
    cli("verify", spec, "--report", tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text()
    assert "<summary>and 11 more</summary>" in html
    assert '<tr><td class="number">60</td>' in html


def test_a_fleets_folder_is_made_and_loses_only_its_own_stale_pages(cli, write, tmp_path):
    spec = write("s.stx", "INPUT x: float; SPEC x < 2;")
    logs = [write(f"{name}.csv", "x\n1\n") for name in "abc"]
    report = tmp_path / "new" / "fleet.html"
    folder = tmp_path / "new" / "fleet-logs"
    cli("monitor", spec, *logs, "--report", report)
    (folder / "9-kept.html").write_bytes((folder / "1-a.csv.html").read_bytes())
    cli("monitor", spec, *logs[1:], "--report", report)
    names = sorted(own.name for own in folder.iterdir())
    assert names == ["1-b.csv.html", "2-c.csv.html", "9-kept.html", "plotly.js"]


def test_every_signal_of_a_silence_is_named(cli, write, tmp_path):
    spec = write("s.stx", "INPUT a, b, c, d, e: float; SPEC a + b + c + d + e < 9;")
    rows = "".join(f"{time},1,1,1,1,1\n" for time in [*range(50), *range(500, 550)])
    cli("monitor", spec, write("l.csv", "time,a,b,c,d,e\n" + rows), "--report", tmp_path / "r.html")
    assert "<li>a, b, c, d, e</li>" in (tmp_path / "r.html").read_text()
