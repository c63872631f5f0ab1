import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from targets import cases

from stethos import InputError, Monitor, compile_spec
from tests.trace.live import flight

pytestmark = cases.needs("cc")
LAYOUTS = ["0x0810,/state.x=f64@16,/state.y=f32@24", "0x0811,/state.z=u8@16"]


def message(message_id, payload=b"\0\0", code=0):
    return struct.pack("=HHH", message_id, code, 6 + len(payload)) + payload


WAKE = message(0x18E1)
STEPS = [
    message(0x0810, struct.pack("=10xdf", alt, climb))
    + message(0x0811, struct.pack("=10xB", gear))
    + WAKE
    for _, alt, climb, gear in flight.ROWS
]


def load(name):
    return message(0x18E0, struct.pack("=2x64s", name.encode()), code=2)


def build(folder, monitor, layouts):
    compile_spec(monitor, folder, target="cfs", layouts=layouts)
    stand_in = Path(__file__).with_name("cfe")
    sources = [stand_in / "cfe.c", *(folder / "fsw/src").glob("*.c")]
    flags = ["-std=c99", "-Wall", "-Werror", f"-I{stand_in}", f"-I{folder}/fsw/src"]
    subprocess.run(["cc", *flags, *sources, "-o", folder / "app", "-lm"], check=True)
    return folder / "app"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("cfs"), Monitor.from_text(flight.SPEC), LAYOUTS)


def run(app, folder, messages):
    ran = subprocess.run([app], input=b"".join(messages), cwd=folder, capture_output=True)
    assert ran.returncode == 0
    return ran.stdout.decode()


def letters(printed, count=3):
    return flight.letters_of(re.findall(r"verdict (\d+) (\d+) (.)", printed), count)


def test_bad_input_is_named_and_the_verdicts_stay_those_of_the_csv(app, write, tmp_path):
    Monitor.from_text("RATE 10Hz; INPUT other: bool; SPEC other;").save(tmp_path / "other.stxi")
    Monitor.from_text(flight.SPEC.replace("10Hz", "20Hz")).save(tmp_path / "fast.stxi")
    write("table.stxi", (tmp_path / "other.stxi").read_bytes()[:-9])
    bad = [load("other.stxi"), load("fast.stxi"), load("none"), message(0), message(0x0810)]
    printed = run(app, tmp_path, [*STEPS[:20], *bad, message(0x18E0, code=9), *STEPS[20:]])
    assert letters(printed) == flight.from_csv(write)
    assert "Refused other.stxi: no message carries other" in printed
    assert "Refused fast.stxi: it has another RATE" in printed
    assert "Refused none: it cannot be read" in printed
    assert "Refused the table: it is damaged" in printed
    assert "Message 0x0810 is too short for /state.x" in printed
    assert "There is no command 9" in printed
    assert "Requirement 0 is violated from step" in printed


@pytest.mark.parametrize("order", [load("table.stxi"), message(0)], ids=["file", "table"])
def test_a_new_image_starts_with_the_latest_values(app, tmp_path, order):
    text = f'RATE 10Hz; INPUT h: float from "/state.x" * 2; SPEC h == {2 * flight.ROWS[0][1]};'
    Monitor.from_text(text).save(tmp_path / "table.stxi")
    printed = run(app, tmp_path, [STEPS[0], order, WAKE, STEPS[1]])
    assert letters(printed.rpartition("Running")[2], 1) == ["TF"]


def test_health_goes_out_as_telemetry_and_events(tmp_path):
    case = cases.altimeter_case()
    app = build(tmp_path, case.monitor, ["2064,baro=f64@16,laser=f64@24,climb=f64@32"])
    rows = zip(*case.data.values(), strict=True)
    printed = run(app, tmp_path, [message(2064, struct.pack("=10x3d", *r)) + WAKE for r in rows])
    found = np.array(re.findall(r"posterior (\S+)", printed), float)
    np.testing.assert_allclose(found, case.expected()[1][0], rtol=1e-12)
    assert re.search(r"\w+ is \w+ \(\d+%\)", printed)


@pytest.mark.parametrize(
    ("layouts", "cause"),
    [
        ([], "`layouts`"),
        (LAYOUTS[:1], "no layout has '/state.z'"),
        (["x=u8@0"], "message id"),
        ([LAYOUTS[0], "7,/state.z=char4@16"], "type is not"),
    ],
)
def test_a_bad_layout_is_refused_on_the_desk(tmp_path, layouts, cause):
    with pytest.raises(InputError, match=cause):
        compile_spec(Monitor.from_text(flight.SPEC), tmp_path, target="cfs", layouts=layouts)
