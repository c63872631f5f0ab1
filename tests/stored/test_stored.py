"""Files of each version of the formats. Never write them again: they must go on opening."""

import json
from pathlib import Path

import pytest

from stethos import Monitor, compile_spec
from stethos.runtime import image

HERE = Path(__file__).parent


def test_requirements(examples):
    result = Monitor.from_file(HERE / "requirements-v1.stxi").run(
        examples / "tutorial/telemetry.csv"
    )
    assert {name: each.violations for name, each in result.items()} == {
        "pump_starts": [],
        "flow_returns": [(6, 8)],
        "cool": [(8, 8)],
    }
    assert result.explain()["cool"][0].causes[0].values == {"celsius": 49}


def test_health():
    stream = Monitor.from_file(HERE / "health-v1.stxi").stream()
    stream.step({"main.cmd": "start", "main.current": "none"})
    assert (stream.health["main"].state, stream.health["spare"].state) == ("burnt-out", "ok")


def test_a_version_1_file_keeps_its_names():
    log = {"X": [1, 1], "Y": [1, -1], "MEASURE": [1, 0], "without": [0, 1]}
    result = Monitor.from_file(HERE / "names-v1.stx").run(log)
    assert result["IMPORT"].status == "pass"
    assert result["rise"].violations == [(1, 1)]


@pytest.mark.parametrize("name", ["requirements-v1.stxi", "health-v1.stxi"])
def test_a_program_with_nothing_new_is_still_written_as_version_1(name):
    stored = (HERE / name).read_bytes()
    program = image.decode(stored, "stored")
    again = image.encode(program)
    assert again[:8] == stored[:8]
    assert image.decode(again, "again") == program


def test_the_additions_of_version_2():
    assert (HERE / "additions-v2.stxi").read_bytes()[4] == 2
    log = {"v0": [2, 3, 4, 4], "v2": [0, 7, 0, 0], "on": [1, 0, 0, 0]}
    result = Monitor.from_file(HERE / "additions-v2.stxi").run(log, "finite")
    assert {name: each.violations for name, each in result.items()} == {
        "steady[0]": [(2, 3)],
        "steady[1]": [],
        "steady[2]": [],
        "soon": [(1, 3)],
        "held": [],
    }
    assert result["steady[1]"].status == "skipped"
    assert result.measures == {"top": 7}


def test_an_fpga_program_keeps_the_ports_of_version_1(tmp_path, monkeypatch):
    pytest.importorskip("amaranth")
    # The processor takes seconds to write, and has no part in program.json.
    monkeypatch.setattr("stethos.targets.fpga.export.processor_verilog", lambda _: "")
    compile_spec(HERE / "requirements-v1.stxi", tmp_path, target="verilog")
    stored = json.loads((HERE / "program-v1.json").read_text())
    written = json.loads((tmp_path / "program.json").read_text())
    assert stored.keys() <= written.keys()
    for key in ("version", "inputs", "strings", "requirements", "posteriors"):
        assert written[key] == stored[key]


@pytest.mark.parametrize("name", ["additions-v3.stx", "additions-v3.stxi"])
def test_version_3(name):
    log = {
        "time": list(range(20)),
        "depth": [*range(19), 25],
        "limit": [2, 2, 2, *[None] * 17],
    }
    outcome = Monitor.from_file(HERE / name).run(log)["slow"]
    assert (outcome.times, outcome.is_covered) == ([(19, 19)], True)
