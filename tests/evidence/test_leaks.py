"""Nothing of the user's is overwritten, and nothing of theirs gets out."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import types

import pytest

import stethos
from stethos.trace.live import ros2 as dds


@pytest.fixture(autouse=True)
def folder(examples, tmp_path, monkeypatch):
    shutil.copytree(examples / "tutorial", tmp_path, dirs_exist_ok=True)
    shutil.copy(examples / "rules/cases.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


WRITERS = [
    ("monitor @requirements.stx @telemetry.csv --report @out.html", "out.html"),
    ("monitor @requirements.stx @telemetry.csv --junit @out.xml", "out.xml"),
    ("monitor @requirements.stx @telemetry.csv --step-table @out.csv", "out.csv"),
    ("monitor @requirements.stx @telemetry.csv --export @out.csv", "out.csv"),
    ("monitor @requirements.stx @telemetry.csv @healthy.csv --report @out.html", "out.html"),
    ("check @flight.bin --junit @out.xml", "out.xml"),
    ("check @flight.bin --report @out.html", "out.html"),
    ("diagnose @cooler.mpl @telemetry.csv --monitor @readings.stx --report @out.html", "out.html"),
    ("verify @cooler.mpl --smv @out.smv", "out.smv"),
    ("verify @cooler.mpl --report @out.html", "out.html"),
    ("verify @requirements.stx --report @out.html", "out.html"),
    ("blame @controller.contracts @events.csv --report @out.html", "out.html"),
    ("bench @cooler.mpl -n 1 --export @out.csv", "out.csv"),
    ("bench @cooler.mpl -n 1 --algorithm @health.stx --report @out.html", "out.html"),
    ("degrade @cooler.mpl --count 2 --levels 0,0.5 --report @out.html", "out.html"),
    ("learn @healthy.csv -o @out.stx", "out.stx"),
    ("learn @uploads-healthy.json -o @out.contracts", "out.contracts"),
    ("compile @health.stx -o @out.stxi", "out.stxi"),
    ("compile @health.stx --target c -o @out", "out/main.c"),
    ("compile @requirements.stx --target c -o @out", "out/Makefile"),
    ("compile @cooler.mpl --target c -o @out", "out/main.c"),
]


@pytest.mark.parametrize(("line", "output"), WRITERS)
def test_an_output_replaces_only_itself_and_holds_no_path(cli, folder, line, output):
    arguments = line.replace("@", f"{folder}/").split()
    status = cli(*arguments).status
    assert status in (0, 1)
    for path in [*folder.glob("out.*"), *folder.glob("out/**/*.*")]:
        assert str(folder).encode() not in path.read_bytes()
        assert os.path.dirname(stethos.__file__).encode() not in path.read_bytes()
    assert cli(*arguments).status == status
    edited = (folder / output).read_bytes() + b"my own line\n"
    (folder / output).write_bytes(edited)
    refused = cli(*arguments)
    assert (refused.status, "--force" in refused.err) == (2, True)
    assert (folder / output).read_bytes() == edited
    assert cli(*arguments, "--force").status == status
    assert (folder / output).read_bytes() != edited


def test_a_forgotten_output_name_costs_no_log(cli, folder):
    before = (folder / "healthy.csv").read_bytes()
    assert (
        cli("monitor", "requirements.stx", "--export", "healthy.csv", "telemetry.csv").status == 2
    )
    assert (folder / "healthy.csv").read_bytes() == before


def test_python_replaces_a_users_file_only_when_told_to(write):
    monitor = stethos.Monitor.from_file("requirements.stx")
    mine = write("mine.stxi", "notes")
    with pytest.raises(stethos.InputError, match="did not write"):
        monitor.save(mine)
    with stethos.overwriting():
        monitor.save(mine)
    assert mine.read_bytes().startswith(b"STXI")


def test_sigterm_leaves_no_partial_file(folder):
    program = """import os, signal
from stethos._base.outputs import replacing
with replacing("new/out.csv") as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), signal.SIGTERM)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM
    assert not list((folder / "new").iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "signals mqtt://ann:SECRET@127.0.0.1:1/t",
        "learn mqtt://ann:SECRET@127.0.0.1:1/t -o d.stx",
        "monitor requirements.stx MQTT://ann:SECRET@127.0.0.1:1/t",
        "monitor requirements.stx mqtt://ann:SEC/RET@127.0.0.1:1/t",
        "recover cooler.mpl tcp://ann:SECRET@127.0.0.1:1 --goal loop.flow=some",
    ],
)
def test_no_message_shows_a_password(cli, line):
    ran = cli(*line.split())
    assert ran.status == 2
    assert "SEC" not in ran.out + ran.err


def test_the_parsers_cache_is_in_the_users_own_folder(folder):
    (folder / "shared").mkdir()
    environment = {"TMPDIR": str(folder / "shared"), "XDG_CACHE_HOME": str(folder / "cache")}
    command = [sys.executable, "-m", "stethos", "monitor", "requirements.stx", "telemetry.csv"]
    subprocess.run(command, env=os.environ | environment, capture_output=True)
    assert not list((folder / "shared").iterdir())
    assert list((folder / "cache/stethos").iterdir())
    assert stat.S_IMODE((folder / "cache/stethos").stat().st_mode) == 0o700


@pytest.mark.parametrize("setting", ["OFF", "LOCALHOST"])
def test_strict_discovery_keeps_to_loopback(monkeypatch, setting):
    configurations = []
    stand_in = types.SimpleNamespace(
        Domain=lambda _, xml: configurations.append(xml), DomainParticipant=int
    )
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", setting)
    monkeypatch.delenv("ROS_LOCALHOST_ONLY", raising=False)
    monkeypatch.setattr(dds, "library", lambda _: stand_in)
    dds._joined.cache_clear()
    dds.participant("ros2:0")
    dds._joined.cache_clear()
    assert "127.0.0.1" in configurations[0]


def test_an_export_into_a_fleets_folder_can_be_run_again(cli, folder):
    (folder / "logs").mkdir()
    shutil.copy("telemetry.csv", "logs")
    line = "monitor", "requirements.stx", "logs", "--export", "logs/all.csv"
    assert [cli(*line).status, cli(*line).status] == [1, 1]
