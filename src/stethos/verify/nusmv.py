"""Checking formulas with an installed NuSMV or nuXmv, and reading its traces back."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence

from stethos._base.options import option
from stethos._base.outputs import write_whole
from stethos.errors import InputError
from stethos.model import Formula, Model
from stethos.verify.checker import Path
from stethos.verify.smv import Translation
from stethos.verify.symbolic import State

_PROGRAMS = ("NuSMV", "nusmv", "nuXmv", "nuxmv")
_VERDICT = re.compile(r"^-- specification \W*check\$(\d+) .*? is (true|false)\s*$", re.M | re.S)


def find_nusmv() -> str:
    """The path of NuSMV or nuXmv, or an error that says how to get one."""
    stated = os.environ.get("STETHOS_NUSMV")
    for name in [stated] if stated else _PROGRAMS:
        if program := shutil.which(name):
            return os.path.abspath(program)
    cause = f"STETHOS_NUSMV is {stated}, which is no program" if stated else ""
    raise InputError(
        cause
        or "there is no NuSMV or nuXmv on the PATH; install one, set STETHOS_NUSMV to where it "
        f"is, or leave out {option('engine')} to use the built-in checker"
    )


def run_nusmv(
    model: Model, formulas: Sequence[Formula], seconds: float | None
) -> dict[Formula, tuple[bool, Path | None]]:
    """The verdicts that came in time, each false one with its counterexample."""
    program = find_nusmv()
    formulas = list(dict.fromkeys(formulas))
    translation = Translation(
        model, [("", specification) for specification in formulas], numbered=True
    )
    with tempfile.TemporaryDirectory() as folder:
        write_whole(f"{folder}/model.smv", translation.text)
        write_whole(f"{folder}/model.ord", translation.order())
        command = [program, "-i", "model.ord", "model.smv"]
        try:
            ran = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
            )
        except subprocess.TimeoutExpired as late:
            output = late.stdout or b""
            errors = None
        except OSError as error:
            raise InputError(f"{program} cannot be run: {error.strerror}") from None
        else:
            output = ran.stdout
            errors = ran.stderr.decode(errors="replace")
    _, *pieces = _VERDICT.split(output.decode(errors="replace"))
    answers = list(zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True))
    if errors is None:
        answers = answers[:-1]  # its trace may be cut short
    elif len(answers) != len(formulas):
        said = " ".join(errors.split())[-300:]
        raise InputError(f"{program} answered {len(answers)} of {len(formulas)} properties: {said}")
    return {
        formulas[int(number)]: (verdict == "true", read_trace(translation, text))
        for number, verdict, text in answers
    }


def read_trace(translation: Translation, text: str) -> Path | None:
    """NuSMV lists only what changed, and may mark several states as the start of the loop."""
    model = translation.model
    states: list[State] = []
    marks = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("-- Loop starts here"):
            marks.append(len(states))
        elif line.startswith("-> State:"):
            first = {name: variable.values[0] for name, variable in model.variables.items()}
            states.append(dict(states[-1]) if states else first)
        elif states and (pair := translation.lexicon.back(*line.partition(" = ")[::2])):
            states[-1][pair[0]] = pair[1]
    loops = [mark for mark in marks if mark < len(states) - 1 and states[mark] == states[-1]]
    return Path(states, loops[0] if loops else None) if states else None
