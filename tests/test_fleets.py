"""Many logs, and the same results however the work is spread."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

import stethos
from stethos.fleet import find_logs
from stethos.parallel import Workers

MEASURED = re.compile(r'"(cpu|mem)": [^,}]*|"(cpu|mem)": \[[^]]*\]')


@pytest.fixture
def fleet(tmp_path, write):
    (tmp_path / "logs").mkdir()
    for name, cells in {"a": "1\n2", "b": "1\n9", "c": "1\noops", "d": "9\n1"}.items():
        write(f"logs/{name}.CSV", f"x\n{cells}\n")
    write("logs/notes.txt", "not a log")
    return write("s.stx", "INPUT x: float; SPEC low: x < 5; warn calm: x < 2;"), tmp_path / "logs"


@pytest.fixture(scope="module")
def cluster():
    """A real scheduler and two worker processes, on the loopback address."""
    folders = [Path(__file__).parent, Path(stethos.__file__).parents[1]]
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}

    def start(program, *words):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *words]
        quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        errors = subprocess.PIPE if program == "scheduler" else subprocess.DEVNULL
        return subprocess.Popen([*command, *quiet], stderr=errors, text=True, env=settings)

    processes = [start("scheduler", "--port", "0")]
    try:
        line = next(line for line in processes[0].stderr if "Scheduler at" in line)
        address = re.search(r"tcp://\S+", line)[0]
        processes += [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        yield address
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def test_one_table_and_an_unreadable_log_stops_no_other(cli, fleet, tmp_path):
    spec, folder = fleet
    files = ["--report", tmp_path / "r.html", "--junit", tmp_path / "r.xml"]
    ran = cli("monitor", spec, folder, folder / "b.CSV", "--json", *files)
    assert (ran.status, len(ran.json["logs"])) == (2, 4)
    assert ran.json["failed"] == {"low": [str(folder / "b.CSV"), str(folder / "d.CSV")]}
    assert "c.CSV:3" in ran.json["logs"][ran.json["unreadable"][0]]["error"]
    assert ElementTree.parse(tmp_path / "r.xml").getroot().attrib == {
        "tests": "7",
        "failures": "2",
        "errors": "1",
    }
    assert "4 logs: 2 failed, 1 unreadable" in (tmp_path / "r.html").read_text()
    assert cli("monitor", spec, folder / "a.CSV", folder / "b.CSV").status == 1


def test_check_picks_each_logs_own_specification(cli, data):
    failed = cli("check", data / "flight-logs", "--json").json["failed"]
    assert [Path(failed[name][0]).name for name in ("impact", "errors")] == [
        "log171.bin",
        "sample.ulg",
    ]


def test_results_do_not_depend_on_where_they_ran(cli, fleet, examples, cluster):
    study = ["--levels", "0,0.5", "--repeats", "2"]
    for words in [
        ["monitor", *fleet],
        ["bench", examples / "feed/feed.mpl", "-n", "4"],
        ["degrade", examples / "rules/pump.rules", examples / "rules/cases.csv", *study],
        ["degrade", examples / "feed/feed.mpl", "--count", "2", *study],
    ]:
        ways = ([], ["--jobs", "2"], ["--cluster", cluster])
        here, *elsewhere = (MEASURED.sub("", cli(*words, "--json", *way).out) for way in ways)
        assert len(here) > 100
        assert elsewhere == [here, here]


def square_or_die_once(task):
    number, marker = task
    if number == 5 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.02)
    return number**2


@pytest.mark.parametrize("where", ["machine", "cluster"])
def test_a_killed_worker_loses_and_repeats_nothing(request, tmp_path, where):
    from test_fleets import square_or_die_once  # by a name that other processes can import

    workers = Workers(2) if where == "machine" else Workers(1, request.getfixturevalue("cluster"))
    answers = workers.map(square_or_die_once, [(i, tmp_path / "died") for i in range(30)])
    assert list(answers) == [i**2 for i in range(30)]
    assert (tmp_path / "died").exists()


def test_a_folder_follows_links_and_names_what_it_passed_over(cli, fleet, tmp_path, write):
    spec, folder = fleet
    (tmp_path / "more").mkdir()
    write("more/e.csv", "x\n9\n")
    (folder / "linked").symlink_to(tmp_path / "more")
    (folder / "loop").symlink_to(folder)
    ran = cli("monitor", spec, folder, "--json")
    names = [Path(log).name for log in ran.json["logs"]]
    assert names == ["a.CSV", "b.CSV", "c.CSV", "d.CSV", "e.csv"]
    assert ran.json["passed_over"] == [str(folder / "notes.txt")]
    assert "notes.txt" in ran.err


def test_every_form_explains_as_many_violations_as_documented(cli, write):
    spec = write("s.stx", "INPUT x: float; SPEC low: x < 5;")
    logs = [write(name, "x\n" + "9\n1\n" * 12) for name in ("a.csv", "b.csv")]
    for command in (["monitor", spec], ["check", "--spec", spec]):
        assert "and 9 more" in cli(*command, logs[0]).out
        document = cli(*command, *logs, "--json").json["logs"][str(logs[0])]
        assert len(document["specs"]["low"]["explanations"]) == 10


def test_the_parts_of_a_bag_without_metadata_are_one_log(tmp_path, write):
    (tmp_path / "drive").mkdir()
    write("drive/drive_0.mcap", "")
    write("drive/drive_1.mcap", "")
    write("table.csv.gz", "")
    logs, passed_over = find_logs([tmp_path])
    assert [Path(log).name for log in logs] == ["drive", "table.csv.gz"]
    assert passed_over == []
