import re
import struct
import subprocess
import threading
from pathlib import Path

import pytest
from targets.cases import needs

from stethos import Monitor, compile_spec
from tests.trace.live import flight

LAYOUT = "seqlock=u32@0,/state.z=i16@4,time=f64@8,/state.x=f64@0x10,/state.y=f32@24"


@needs("cc", "make")
def test_the_command_and_exported_c_judge_a_c_writer_as_they_do_a_csv(write, tmp_path):
    spec = write("flight.stx", flight.SPEC)
    segment = write("segment", bytes(32))
    compile_spec(spec, tmp_path / "c", target="c")
    subprocess.run(
        ["make", "-s", "CFLAGS=-O0", "monitor", "sample"], cwd=tmp_path / "c", check=True
    )
    writer = tmp_path / "writer"
    subprocess.run(["cc", "-o", writer, Path(__file__).with_name("writer.c")], check=True)
    address = f"shm:{segment},{LAYOUT}"
    sampler = subprocess.Popen([tmp_path / "c/sample", address], stdout=subprocess.PIPE, text=True)
    command = flight.stethos("monitor", spec, address, "--silence", "1.5")
    try:
        header = sampler.stdout.readline()
        flight.wait_for(command.stderr, "silent")
        subprocess.run([writer, segment], input=flight.CSV.partition("\n")[2], text=True)
        flight.wait_for(command.stderr, "back")
        flight.wait_for(command.stderr, "silent")  # the writer is dead
    finally:
        sampler.terminate()
        command.terminate()
    expected = flight.from_csv(write)
    # The steps go on once the writer is dead, and are unknown when its values are stale.
    judged = flight.printed_letters(command.communicate()[0])
    known = [each.rstrip("?") for each in expected]
    assert [own[: len(head)] for own, head in zip(judged, known, strict=True)] == known
    assert judged[0].endswith("?")
    assert command.returncode == 1
    rows = header + sampler.communicate()[0]
    ran = subprocess.run([tmp_path / "c/monitor"], input=rows, text=True, capture_output=True)
    printed = flight.letters_of(re.findall(r"(\d+):(\d+),(.)", ran.stdout))
    assert printed == [each.rstrip("?") for each in expected]
    outside = subprocess.run(
        [tmp_path / "c/sample", f"shm:{segment},x=f64@25"], capture_output=True, text=True
    )
    assert "outside the segment: x" in outside.stderr


def test_without_a_counter_it_samples_at_the_rate(write):
    segment = write("segment", struct.pack("=b7s", -3, b"land"))
    monitor = Monitor.from_text(
        'RATE 50Hz; INPUT x: int; mode: string; SPEC a: x == -3 && mode == "land";'
    )
    stop = threading.Event()
    live = monitor.follow(f"shm:{segment},x=i8@0,mode=char7@1,seqlock=none", stop=stop)
    for news in live:
        if not isinstance(news, str) and news.last >= 5:
            stop.set()
    assert live.totals["a"].counts.true > 5
    assert live.totals["a"].counts.false == 0


def test_a_signal_that_the_layout_lacks_is_named_at_the_start(write):
    monitor = Monitor.from_text("RATE 50Hz; INPUT x, alt: float; SPEC x < alt;")
    stop = threading.Event()
    live = monitor.follow(f"shm:{write('segment', bytes(8))},X=i8@0,altt=i8@1", stop=stop)
    first = next(iter(live))
    stop.set()
    assert "the layout has no 'alt'" in first
    assert "altt" in first


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        (",x=f64@1", "x ends at byte 9, outside the segment of 8 bytes"),
        (",x=f16@0", "which is none of"),
        (",x@0", "NAME=TYPE@OFFSET"),
        ("", "the layout is missing"),
        (",x=u8@0,x=u8@1", "twice"),
        (",y=u8@0", "the layout has no 'x'"),
    ],
)
def test_a_bad_layout_is_named(cli, write, layout, cause):
    spec = write("a.stx", "RATE 10Hz; INPUT x: float; SPEC x > 0;")
    ran = cli("monitor", spec, f"shm:{write('segment', bytes(8))}{layout}")
    assert ran.status == 2
    assert cause in " ".join(ran.err.split())
