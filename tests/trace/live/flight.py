"""One specification and one flight, which every way of plugging in must judge alike."""

import json
import os
import select
import subprocess
import sys

import numpy as np

from stethos import Monitor
from stethos.report.exports import step_table

SPEC = """RATE 10Hz;
INPUT alt: float from "/state.x"; climb: float from "/state.y"; gear: int from "/state.z";
SPEC
  ceiling: lowpass(alt, 0.3s) < 6;
  responds: climb > 0 -> F[0, 0.4s] alt > 9;
  gear_down: gear == 1 -> (alt < 9 U[0, 0.5s] climb < 0) || O[0.1s, 0.3s] climb == 0;
"""
STEPS = 40
_RANDOM = np.random.default_rng(24)
ROWS = [
    (step / 10, _RANDOM.integers(0, 44) / 4, _RANDOM.integers(-4, 4) / 2, int(_RANDOM.integers(2)))
    for step in range(STEPS)
]
CSV = "time,/state.x,/state.y,/state.z\n" + "".join(",".join(map(str, r)) + "\n" for r in ROWS)
NAMES = ["ceiling", "responds", "gear_down"]


def from_csv(write):
    """Each requirement's verdicts as letters."""
    pieces = list(step_table(Monitor.from_text(SPEC).run(write("flight.csv", CSV))))
    table = {name: np.concatenate([piece[name] for piece in pieces]) for name in NAMES}
    letters = ["".join("?" if v != v else "FT"[int(v)] for v in table[name]) for name in NAMES]
    assert all("T" in each and "F" in each for each in letters)
    return letters


def letters_of(runs, count=3):
    """From each run's output, last step and letter."""
    letters = [""] * count
    for output, last, letter in runs:
        letters[int(output)] = letters[int(output)].ljust(int(last) + 1, letter)
    return letters


def printed_letters(text):
    """From the JSON lines of a live run."""
    lines = [line for line in map(json.loads, text.splitlines()) if "spec" in line]
    letter = {True: "T", False: "F", None: "?"}
    return letters_of((NAMES.index(n["spec"]), n["last"], letter[n["verdict"]]) for n in lines)


def stethos(*arguments, **environment):
    """The command, running in a process of its own."""
    command = [sys.executable, "-m", "stethos", *map(str, arguments)]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, stdout=pipe, stderr=pipe, text=True, env=os.environ | environment
    )


def wait_for(stream, text):
    """Read lines until one holds this text."""
    said = b""
    # Byte by byte, since select cannot see what a buffer has read ahead.
    while select.select([stream], [], [], 60)[0] and (byte := os.read(stream.fileno(), 1)):
        said += byte
        if byte == b"\n" and text.encode() in said:
            return
    raise AssertionError(f"{text!r} never came")
