import json
import random
import runpy
import struct
import subprocess
import sys
import zlib
from xml.etree import ElementTree

import pytest

from stethos import InputError, Monitor
from stethos.runtime import image

SPEC = """RATE 1Hz;
INPUT alt: float; cmd: string;
SPEC
  takeoff: cmd == "takeoff" -> F[0, 2s] alt >= 180;
  landing: cmd == "land" -> alt < 10;
  soon: G[0, 2s] alt >= 0;
  alt < 999;
"""
LOG = "time,alt,cmd\n10,0,idle\n11,5,takeoff\n12,50,idle\n13,90,idle\n14,200,idle\n"


@pytest.fixture
def files(write):
    return write("uas.stx", SPEC), write("log.csv", LOG)


def test_json(cli, files):
    ran = cli("monitor", *files, "--json")
    specs = ran.json["specs"]
    assert (ran.status, ran.json["steps"]) == (1, 5)
    assert {name: each["status"] for name, each in specs.items()} == {
        "takeoff": "fail",
        "landing": "untriggered",
        "soon": "undecided",
        "3": "pass",
    }
    takeoff = specs["takeoff"]
    assert [takeoff[key] for key in ("true", "false", "unknown")] == [4, 1, 0]
    assert (takeoff["violations"], takeoff["times"]) == ([[1, 1]], [[11, 11]])
    request, answer = takeoff["explanations"][0]["causes"]
    assert request["values"] == {"cmd": "takeoff"}
    assert answer == {
        "formula": "alt >= 180",
        "holds": False,
        "first": 1,
        "last": 3,
        "values": {"alt": 90},
    }


def test_the_table_says_when_and_why(cli, files):
    assert (
        "alt >= 180 stays false over 11 to 13 s, ending at alt = 90" in cli("monitor", *files).out
    )


def test_only_strict_fails_what_did_not_pass(cli, write, files):
    log = write("calm.csv", LOG.replace("takeoff", "idle"))
    assert cli("monitor", files[0], log).status == 0
    assert cli("monitor", files[0], log, "--strict").status == 1


def test_junit(cli, files, tmp_path):
    for flags, failures, skipped in [([], "1", "2"), (["--strict"], "3", "0")]:
        cli("monitor", *files, "--junit", tmp_path / "out.xml", *flags)
        suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
        assert (suite.get("failures"), suite.get("skipped")) == (failures, skipped)
        assert "alt = 90" in suite.find("testcase/failure").text


def test_bad_input_exits_2_without_a_traceback(cli, files, write):
    for log in ("absent.csv", write("log.xyz", LOG)):
        ran = cli("monitor", files[0], log, "--json")
        assert (ran.status, ran.out) == (2, "")
        assert ran.err.splitlines()[-1].startswith(f"error: {log}")


def test_an_image_gives_the_same_result(cli, files, tmp_path):
    for saved in (tmp_path / "uas.stxi", tmp_path / "uas.bin"):
        compiled = cli("compile", files[0], "--target", "image", "-o", saved, "--json")
        assert compiled.json["lookahead"]["takeoff"] == 2
        assert cli("monitor", saved, files[1], "--json") == cli("monitor", *files, "--json")


MISFITS = [
    {"sources": [[5]]},
    {"sources": [["x", ["a"]]]},
    {"sources": [["x", 1.0, 0.0]]},
    {"sources": [["x", 1.0, 1.0, {}]]},
    {"sources": [["x", 1.0, 1.0, "= ", 2.0]]},
    {"sources": [["x", 1.0, 1.0, "contains", 2.0]]},
    {"sources": [["x", 1.0, 1.0, "<", "a"]]},
    {"sources": [["x", 1.0, 1.0, "<", None]]},
    {"kind": "complex"},
    {"name": "y"},
]


@pytest.mark.parametrize("fields", MISFITS)
def test_an_image_with_an_input_that_no_log_can_give_is_refused(fields):
    content = image.encode(Monitor.from_text("INPUT x, y: float; SPEC x > y;").program)
    names = json.loads(content.rpartition(b"\0")[2])
    names["inputs"][0] |= fields
    body = content.rpartition(b"\0")[0][16:] + b"\0" + json.dumps(names).encode()
    with pytest.raises(InputError, match="do not fit its program"):
        image.decode(content[:8] + struct.pack("<II", 16 + len(body), zlib.crc32(body)) + body, "x")


def test_an_image_past_the_limit_of_memory_is_refused():
    program = Monitor.from_text("INPUT x: float; SPEC mean(x, 9 steps) > 0;").program
    nodes = [n._replace(bound=1 << 30) if n.op == "MOVING" else n for n in program.instructions]
    with pytest.raises(InputError, match="more memory than the limit"):
        image.decode(image.encode(program._replace(instructions=tuple(nodes))), "x")


def test_a_damaged_image_is_refused():
    whole = image.encode(Monitor.from_text(SPEC).program)
    for at in range(0, len(whole), 7):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            with pytest.raises(InputError):
                image.decode(damaged, "uas.stxi")


def test_an_altered_image_with_a_right_checksum_is_refused_or_runs():
    program = Monitor.from_text(SPEC).program
    whole, rng, refused = image.encode(program), random.Random(0), 0
    for _ in range(400):
        altered = bytearray(whole)
        altered[rng.randrange(16, len(image.encode(program, names=False)), 4)] = rng.randrange(40)
        struct.pack_into("<I", altered, 12, zlib.crc32(altered[16:]))
        try:
            stream = Monitor(image.decode(bytes(altered), "uas.stxi")).stream()
        except InputError:
            refused += 1
            continue
        for alt in range(9):
            stream.step({"alt": alt * 40, "cmd": "takeoff"})
        assert stream.close().steps == 9
    assert 50 < refused < 400


def test_help_loads_no_heavy_library():
    code = "import sys, stethos.cli as c; c.build_app([]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "duckdb", "lark"} & set(loaded.stdout.split())


def test_the_uas_example_finds_its_injected_faults(examples, tmp_path):
    generate = runpy.run_path(examples / "uas/generate.py")["generate"]
    monitor = Monitor.from_file(examples / "uas/uas.stx")
    for faults, failing in [(False, set()), (True, {"V2", "V4", "R2", "R3", "F1", "SW1"})]:
        generate(tmp_path / "flight.csv", faults)
        result = monitor.run(tmp_path / "flight.csv")
        assert {name for name, each in result.items() if each.status == "fail"} == failing
