"""No output replaces an input, and a machine that runs out is no internal error."""

import os
import shutil
import subprocess
import sys

import pytest

from stethos import Monitor


@pytest.fixture(autouse=True)
def folder(examples, tmp_path, monkeypatch):
    shutil.copytree(examples / "tutorial", tmp_path, dirs_exist_ok=True)
    shutil.copy(examples / "rules/cases.csv", tmp_path / "cases.txt")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


# OUT stands for an output of the given name, and the last word is one of the inputs.
WRITERS = [
    ("monitor requirements.stx --report OUT telemetry.csv", "x.html"),
    ("monitor requirements.stx --junit OUT telemetry.csv", "x.xml"),
    ("monitor requirements.stx --step-table OUT telemetry.csv", "x.csv"),
    ("check --spec requirements.stx --report OUT telemetry.csv", "x.html"),
    ("diagnose cooler.mpl telemetry.csv --report OUT --monitor readings.stx", "x.html"),
    ("verify --smv OUT cooler.mpl", "x.smv"),
    ("blame --report OUT controller.contracts events.csv", "x.html"),
    ("bench -n 1 --export OUT cooler.mpl", "x.csv"),
    ("degrade --report OUT cooler.mpl", "x.html"),
    ("learn -o OUT cases.txt", "x.rules"),
    ("compile -o OUT requirements.stx", "x.stxi"),
]


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize(("line", "name"), WRITERS)
def test_an_input_is_refused_under_any_name(cli, folder, line, name, link):
    given = line.split()[-1]
    if link:
        link(given, name)
    before = contents(folder)
    ran = cli(*line.replace("OUT", name if link else given).split())
    assert ran.status == 2
    assert f"would replace the input {given}" in ran.err
    assert contents(folder) == before


@pytest.mark.parametrize("line", [line for line, _ in WRITERS])
def test_a_file_of_another_kind_is_refused(cli, folder, line):
    (folder / "flight.ulg").write_bytes(b"ULog")
    before = contents(folder)
    ran = cli(*line.replace("OUT", "flight.ulg").split())
    assert ran.status == 2
    assert "error: flight.ulg: " in ran.err
    assert contents(folder) == before


@pytest.mark.parametrize("option", ["--report", "--junit"])
def test_an_earlier_output_is_replaced_whatever_its_name(cli, option):
    for _ in range(2):
        assert cli("monitor", "requirements.stx", "telemetry.csv", option, "out.1").status == 1


def test_a_name_that_the_command_chooses_is_refused_too(cli, folder):
    os.symlink("cooler.mpl", "x.ord")
    before = contents(folder)
    assert cli("verify", "cooler.mpl", "--smv", "x.smv").status == 2
    assert contents(folder) == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("form", [[], ["--json"], ["--verdicts"]])
def test_a_full_standard_output(form):
    words = ["monitor", "requirements.stx", "telemetry.csv", *form]
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "stethos", *words]
        ran = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert ran.returncode == 2
    assert ran.stderr == "error: the output cannot be written: no space left on device\n"


@pytest.mark.parametrize(("limit", "status"), [(100, 0), (0, 1)])
def test_a_reader_that_leaves_ends_a_live_run_with_its_status(folder, limit, status):
    (folder / "cool.stx").write_text(f"INPUT celsius: float; SPEC celsius < {limit};")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "stethos", "monitor", "cool.stx", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=writer) as running:
        running.stdin.write(b'{"celsius": 40}\n' * 3)
        running.stdin.flush()
        assert running.wait(60) == status
    os.close(writer)


@pytest.mark.parametrize("form", [[], ["--json"], ["--verdicts"]])
@pytest.mark.parametrize(("limit", "status"), [(100, 0), (0, 1)])
def test_a_reader_that_leaves_does_not_change_the_exit_status(folder, form, limit, status):
    (folder / "cool.stx").write_text(f"INPUT celsius: float; SPEC celsius < {limit};")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-u", "-m", "stethos", "monitor", "cool.stx", "telemetry.csv", *form]
    ran = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert ran.returncode == status
    assert ran.stderr == ""


@pytest.mark.parametrize(("spec", "status"), [("cool.stx", 0), ("missing.stx", 2)])
def test_the_same_where_it_reads_standard_error_too(folder, spec, status):
    (folder / "cool.stx").write_text("INPUT celsius: float; SPEC celsius < 100;")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "stethos", "monitor", spec, "-"]
    ran = subprocess.run(command, input=b'{"celsius": 40}\n', stdout=writer, stderr=writer)
    os.close(writer)
    assert ran.returncode == status


def test_a_lack_of_memory(cli, monkeypatch):
    monkeypatch.setattr(Monitor, "run", lambda *_, **__: bytearray(1 << 60))
    ran = cli("monitor", "requirements.stx", "telemetry.csv")
    assert ran.status == 2
    assert "the memory ran out" in ran.err


def test_a_log_that_was_found_in_a_folder_is_refused(cli, folder):
    (folder / "logs").mkdir()
    shutil.copy("telemetry.csv", "logs/a.csv")
    before = contents(folder)
    ran = cli("monitor", "requirements.stx", "logs", "--export", "logs/a.csv", "--force")
    assert ran.status == 2
    assert "would replace the input" in ran.err
    assert contents(folder) == before
