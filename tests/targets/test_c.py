import json
import random
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from monitor.test_r2u2 import expanded
from targets import cases

from stethos import Monitor
from stethos.runtime import image
from stethos.targets.c_export import export_c

SANITIZED = (
    "CFLAGS=-O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
)
EVERY_BLOCK = """RATE 10Hz; INPUT x, y: float; p, q: bool; SPEC
    std(x, 1s) + lowpass(y, 1s) + mean(x, p) < bandpower(x, 1s, 1, 3) + residual(y, 1, 1);
    battery(x, y, 1, 0.1, 3, {4.2, 3.7, 3}).remaining > age(x) U[1,4] (q S[2,5] F[0,3] p);"""

IS_UNROLLED = """#include <stdio.h>
#include "specification.h"
int main(void) {
    static double memory[SPEC_MEMORY_BYTES / sizeof(double)];
    stx_monitor monitor;
    stx_load(&monitor, spec_image, SPEC_IMAGE_BYTES, memory, sizeof memory);
    return printf("%d", monitor.is_unrolled) < 0;
}
"""


def run(*command, text=""):
    return subprocess.run(
        command, input=text, capture_output=True, text=True, errors="replace", timeout=200
    )


def build(folder, monitor, *settings):
    export_c(monitor.exportable(), folder)
    made = run("make", "-C", folder, *settings)
    assert made.returncode == 0, made.stderr
    return folder / "monitor"


def flags(case):
    return ["--health", *["--finite"] * (case.end == "finite")]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """The altimeter example, built strictly and with the sanitizers."""
    return build(tmp_path_factory.mktemp("c"), cases.altimeter_case().monitor, SANITIZED, "UNROLL=")


def test_the_built_in_image(program):
    case = cases.altimeter_case()
    ran = run(program, "--health", text=case.csv())
    assert (ran.returncode, ran.stderr) == (1, "")
    cases.check_printed(case, ran.stdout)


@pytest.mark.parametrize("seed", range(2))
def test_the_unrolled_step_equals_python(tmp_path, seed):
    case = cases.random_case(100 + seed, steps=200)
    program = build(tmp_path, case.monitor, "CFLAGS=-O1")
    cases.check_printed(case, run(program, *flags(case), text=case.csv()).stdout)
    (tmp_path / "ask.c").write_text(IS_UNROLLED)
    run("cc", "-o", tmp_path / "ask", tmp_path / "ask.c", tmp_path / "libstethos.a", "-lm")
    assert run(tmp_path / "ask").stdout == "1"


@pytest.mark.parametrize("seed", range(30))
def test_a_new_image_needs_no_new_build(program, tmp_path, seed):
    case = cases.random_case(seed, steps=100)
    case.monitor.save(tmp_path / "new.stxi")
    ran = run(program, *flags(case), tmp_path / "new.stxi", text=case.csv())
    assert ran.stderr == ""
    cases.check_printed(case, ran.stdout)


def test_it_reads_a_table_as_python_does(program, cli, write, tmp_path):
    spec = write(
        "s.stx",
        """RATE 2Hz; ENUM Mode: {Idle, Run};
        INPUT v: float from "V" or "mV" / 1000 timeout 1s; m: Mode; s: string;
              e: event from "note" contains "hit"; k: int from "K" or 3;
        SPEC v > 1.2; c: m == Run => s == "a, b"; !e; k == 3;""",
    )
    text = "time,mV,m,s,note\r\n5,1250,idle,x,\r\n"
    text += '5.2,,1,"a, b",hit\r\n\r\n7,1100,,y,miss\r\n7.1,,,,hit'
    cli("compile", spec, "-o", tmp_path / "s.stxi")
    ours = run(program, tmp_path / "s.stxi", text=text).stdout
    theirs = cli("monitor", spec, write("l.csv", text), "--verdicts").out
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())
    for bad in ("time,mV,m,s,note\n1,high,0,x,\n", "time,mV,m,s,note\n1,1,0\n", "time,m\n1,0\n"):
        assert run(program, tmp_path / "s.stxi", text=bad).returncode == 2


def test_r2u2s_suite(program, cli, data, tmp_path):
    folder = data / "r2u2/test"
    suites = [json.loads(path.read_text()) for path in (folder / "suites").iterdir()]
    for case in (case for suite in suites for case in suite.get("tests", [])):
        spec, trace = folder / "c2po" / case["mltl"], folder / "trace" / case["trace"]
        cli("compile", spec, "-o", tmp_path / "s.stxi")
        ours = run(program, tmp_path / "s.stxi", text=trace.read_text()).stdout
        assert expanded(ours) == expanded(cli("monitor", spec, trace, "--verdicts").out), case


def test_damaged_and_oversized_images_are_rejected(program, write):
    whole = image.encode(cases.random_case(0).monitor.program)
    large = image.encode(Monitor.from_text("INPUT p, q: bool; SPEC p -> F[0,999999] q;").program)
    for content, cause in [(whole[:-1], "damaged"), (b"x" * 99, "not an image"), (large, "memory")]:
        ran = run(program, write("bad.stxi", content), text="p,q\n1,1\n")
        assert (ran.returncode, cause in ran.stderr) == (2, True)


def test_mutated_images_with_a_right_checksum_are_safe(program, write):
    rng, statuses, case = random.Random(0), set(), cases.random_case(1, steps=25)
    blocks = case._replace(monitor=Monitor.from_text(EVERY_BLOCK))
    for each in [case, blocks, cases.altimeter_case(25)] * 80:
        altered = bytearray(image.encode(each.monitor.program, names=False, ports=True))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(16, len(altered), rng.choice([1, 4]))
            altered[at] = rng.choice([0, 1, 255, rng.randrange(90), altered[at] ^ 2])
        struct.pack_into("<I", altered, 12, zlib.crc32(altered[16:]))
        ran = run(program, "--health", write("odd.stxi", bytes(altered)), text=each.csv())
        assert "Sanitizer" not in ran.stderr and "runtime error" not in ran.stderr, ran.stderr
        statuses.add(ran.returncode)
    assert {1, 2} <= statuses <= {0, 1, 2, 3}


def test_odd_names_stay_out_of_the_c(tmp_path):
    text = 'INPUT known, NAN, é, double: float; s: string from "*/"; SPEC'
    monitor = Monitor.from_text(f'{text} a: known + NAN + é > double; A: s == "*/ oops \\" ??/";')
    assert (
        run(build(tmp_path, monitor, "CFLAGS=-O0"), text="1,1,1,1,x\n").stdout == "0:0,T\n1:0,F\n"
    )


def test_the_message_loop_example_and_a_library_without_heap_or_io(examples, tmp_path):
    build(tmp_path, cases.altimeter_case().monitor)
    library, strict = (
        tmp_path / "libstethos.a",
        ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"],
    )
    run(
        "cc",
        *strict,
        f"-I{tmp_path}",
        examples / "message_loop/loop.c",
        library,
        "-lm",
        "-o",
        tmp_path / "loop",
    )
    assert (
        run(tmp_path / "loop").stdout
        == "the laser is not trusted from 21.9 s\nP(laser failed) = 1.00\n"
    )
    called = set(run("nm", "-u", library).stdout.split())
    assert "log" in called
    assert not called & {"malloc", "calloc", "free", "printf", "fopen", "puts", "exit", "abort"}


@cases.needs("arm-none-eabi-gcc", "qemu-system-arm")
def test_on_an_emulated_cortex_m(tmp_path):
    layout = "--specs=rdimon.specs -Wl,--section-start=.vectors=0 -Wl,-Tdata=0x20000000"
    settings = ["CC=arm-none-eabi-gcc", "AR=arm-none-eabi-ar", "CFLAGS=-Os -mcpu=cortex-m4 -mthumb"]
    start = Path(__file__).with_name("cortex_m.c")
    program = build(
        tmp_path, cases.altimeter_case().monitor, *settings, f"LDFLAGS={layout} {start}"
    )
    for case in [cases.altimeter_case(), *map(cases.random_case, range(7))]:
        case.monitor.save(tmp_path / "new.stxi")
        (tmp_path / "log.csv").write_text(case.csv())
        words = ",".join(
            f"arg={w}" for w in ["monitor", *flags(case), "--log", "log.csv", "new.stxi"]
        )
        command = [
            "qemu-system-arm",
            "-M",
            "mps2-an386",
            "-display",
            "none",
            "-nic",
            "none",
            "-semihosting-config",
        ]
        ran = subprocess.run(
            [*command, f"enable=on,target=native,{words}", "-kernel", program],
            cwd=tmp_path, capture_output=True, text=True, timeout=60, stdin=subprocess.DEVNULL,
        )  # fmt: skip
        cases.check_printed(case, ran.stdout)
