import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from targets import cases

from stethos import Monitor, compile_spec, runtime
from stethos.report.exports import step_table
from tests.trace.live import flight

pytestmark = cases.needs("iverilog", "cc")


@pytest.fixture(scope="module", autouse=True)
def core(tmp_path_factory):
    """The C core, which is the same for every specification, built once beside their folders."""
    sources = (Path(runtime.__file__).parent / "core").glob("*.c")
    library = tmp_path_factory.getbasetemp() / "core.o"
    subprocess.run(["cc", "-ffp-contract=off", "-r", "-o", library, *sources], check=True)


def simulate(folder, monitor, csv, *flags, side_by_side=True):
    """What the testbench prints, when the exported C feeds it this log."""
    needs = compile_spec(monitor, folder, target="verilog", side_by_side=side_by_side).needs
    design = "stethos_observers.v" if side_by_side else "stethos_monitor.v"
    script = f"""cc -o host/monitor host/main.c host/specification.c ../core.o -lm &&
        cc -o feed feed.c -lm &&
        iverilog -o simulation testbench.v {design} &&
        host/monitor --health | ./feed > samples.txt && vvp -n simulation {" ".join(flags)}"""
    ran = subprocess.run(script, shell=True, cwd=folder, input=csv, text=True, capture_output=True)
    assert ran.returncode == 0, ran.stderr
    results, _, rest = ran.stdout.partition("cycles")
    assert int(rest.split()[0]) <= needs["worst_step_cycles"]
    return np.array(results.split(), int).reshape(-1, 4), rest


def letters(results, count, kind=0):
    runs = results[results[:, 0] == kind]
    return flight.letters_of(((i, last, "F?T"[v]) for _, i, last, v in runs), count)


def expected(monitor, log):
    pieces = list(step_table(monitor.run(log)))
    names = [each.name for each in monitor.program.requirements]
    columns = (np.concatenate([piece[name] for piece in pieces]) for name in names)
    return ["".join("?" if v != v else "FT"[int(v)] for v in column) for column in columns]


@pytest.mark.parametrize("side_by_side", [True, False])
def test_a_hybrid_judges_as_a_csv_run_does(tmp_path, write, side_by_side):
    monitor = Monitor.from_text(flight.SPEC)
    results, _ = simulate(tmp_path, monitor, flight.CSV, side_by_side=side_by_side)
    assert letters(results, 3) == flight.from_csv(write)


@pytest.mark.parametrize("seed", range(4))
def test_observers_side_by_side_agree_with_python(tmp_path, seed):
    case = cases.random_case(seed)
    flags = ["+finite"] if case.end == "finite" else []
    results, rest = simulate(tmp_path, case.monitor, case.csv(), *flags)
    final = case.expected()[0]
    assert letters(results, len(final)) == final
    assert "disagree" not in rest
    for early, late in zip(letters(results, len(final), kind=1), final, strict=True):
        assert all(now in ("?", then) for now, then in zip(early, late, strict=True))


def test_an_upset_in_one_instance_is_reported(tmp_path):
    assert (
        "disagree" in simulate(tmp_path, Monitor.from_text(flight.SPEC), flight.CSV, "+upset=9")[1]
    )


def test_the_uas_requirements_take_three_cycles_a_step(tmp_path, examples):
    log = tmp_path / "flight.csv"
    runpy.run_path(examples / "uas/generate.py")["generate"](log)
    monitor = Monitor.from_file(examples / "uas/uas.stx")
    results, rest = simulate(tmp_path, monitor, log.read_text())
    assert letters(results, len(monitor.program.requirements)) == expected(monitor, log)
    assert rest.split() == ["3"]


def test_the_gps_example_runs_as_a_hybrid(tmp_path, examples):
    log = tmp_path / "flight.csv"
    runpy.run_path(examples / "health/generate.py")["generate"]("gps", "spoofed", log)
    header, *rows = log.read_text().splitlines(keepends=True)
    log.write_text("".join([header, *rows[2040:2140]]))  # round the onset
    monitor = Monitor.from_file(examples / "health/gps.stx")
    results, _ = simulate(tmp_path, monitor, log.read_text(), side_by_side=False)
    (found,) = letters(results, 1)
    assert [found] == expected(monitor, log)
    assert set(found) == {"T", "F"}
