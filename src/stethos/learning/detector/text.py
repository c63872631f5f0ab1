"""A fitted detector as a specification: what a person reads first, and the tables last."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator

import numpy as np

from stethos.learning.detector import tuning
from stethos.learning.detector.fitting import DetectorFit, Faults
from stethos.learning.detector.recordings import Recordings
from stethos.system.labels import UNKNOWN
from stethos.trace.trace import Samples

FORMAT = 1

_SUFFIXES = ("", "_expected", "_offset", "_jump")
_TAKEN = """
    levels centred mode now before unexplained unforeseen lasting recent compressed symptoms
    features evidence from_zero swing scaled
    distances best strongest likeliest fault healthy normal known_fault centre modes mode_centres
    relations dynamics sizes faults strange fault_evidence fault_distances x i pi unknown
    misfits swings symptom_sizes swing_sizes v
    true false G F H O U R S T W X Y M TAU LAST until xor pow inf for from or timeout set warn
    foreach forsome forexactly foratleast foratmost watch as with without contains steps
    INPUT DEFINE SPEC FTSPEC PTSPEC STRUCT ENUM RATE MISSION HEALTH VERSION IMPORT MEASURE TABLE
""".split()  # noqa: SIM905


def specification(recordings: Recordings, fit: DetectorFit) -> str:
    """The text of the .stx file."""
    names = _names(recordings.signals)
    sections = [
        _preamble(recordings, fit),
        _inputs(recordings, names),
        _definitions(recordings, fit, names),
        _symptoms(recordings, fit, names),
        _faults(recordings, fit.faults, names) if fit.faults else ["SPEC"],
        [
            '  normal "Every signal is where the others and its past say":',
            "    healthy" + (" && !known_fault;" if fit.faults else ";"),
        ],
        _tables(fit),
    ]
    return "\n".join(line for section in sections for line in section) + "\n"


def _names(columns: Iterable[str]) -> list[str]:
    """For each column, a name that no other has, also with each suffix."""
    taken = set(_TAKEN)
    names = []
    for column in columns:
        name = re.sub(r"\W+", "_", column).strip("_")
        name = name if re.match(r"[^\W\d]", name) else f"signal_{name}"
        while any(name + suffix in taken for suffix in _SUFFIXES):
            name += "_"
        taken.update(name + suffix for suffix in _SUFFIXES)
        names.append(name)
    return names


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _comment(text: str) -> list[str]:
    return textwrap.wrap(" ".join(text.split()), 100, initial_indent="-- ", subsequent_indent="-- ")


def _array(name: str, items: Iterable[str]) -> list[str]:
    lines = [f"  {name} := {{"]
    for item in items:
        if len(lines[-1]) + len(item) > 96:
            lines.append("    ")
        lines[-1] += f"{item}, "
    lines[-1] = lines[-1].removesuffix(", ") + "};"
    return [line.rstrip() for line in lines]


def _preamble(recordings: Recordings, fit: DetectorFit) -> Iterator[str]:
    yield f"-- Learned detector, format {FORMAT}."
    yield from _comment(
        f"From {fit.healthy_rows:,} healthy steps. On blocks that the fit had not seen, "
        f"{fit.false_alarms:.2%} of them were alarms."
    )
    yield from _comment(
        "A signal's offset is how far it has lately been from what the other signals say. Its jump "
        "is how badly those and the step before have lately predicted it. Both are in its own "
        "unit, and their limits can be edited."
    )
    yield "VERSION 2;"
    if recordings.period:
        yield f"RATE {float(recordings.period):.6g}s;"
    elif recordings.row_seconds:
        yield f"-- A row is a step, so give it logs with rows {recordings.row_seconds:.4g} s apart."
    else:
        yield "-- A row is a step, so give it logs with the same time between rows."


def _inputs(recordings: Recordings, names: list[str]) -> Iterator[str]:
    yield "\nINPUT"
    for name, (column, kind) in zip(names, recordings.signals.items(), strict=True):
        yield (
            f"  {name}: {kind};" if name == column else f"  {name}: {kind} from {_quoted(column)};"
        )


def _numbers(recordings: Recordings, names: list[str]) -> list[str]:
    """Each input as a number."""
    kinds = recordings.signals.values()
    return [f"if({n}, 1.0, 0.0)" if k == "bool" else n for n, k in zip(names, kinds, strict=True)]


def _definitions(recordings: Recordings, fit: DetectorFit, names: list[str]) -> Iterator[str]:
    yield "\nDEFINE"
    yield "  -- Filters start from zero, and not from one noisy sample."
    yield "  from_zero(x) := if(Y true, x, 0.0);"
    yield f"  lasting(x) := lowpass(from_zero(x), {tuning.OFFSET_STEPS} steps);"
    yield f"  recent(x) := sqrt(lowpass(from_zero(x * x), {tuning.JUMP_STEPS} steps));\n"
    levels = []
    for number, drifts in zip(_numbers(recordings, names), fit.baseline.drifts, strict=True):
        level = f"lowpass({number}, 0 steps)" if recordings.period else number
        levels.append(
            f"{level} - lowpass({number}, {tuning.DRIFT_STEPS} steps)" if drifts else level
        )
    if recordings.period:
        yield "  -- A filter over no time gives the mean of a step's samples."
    if fit.baseline.drifts.any():
        yield "  -- A signal that drifts is taken relative to its own recent mean."
    yield from _array("levels", levels)
    centred = "{levels[i] - centre[0][i] for i: indices(levels)}"
    if fit.baseline.mode_weights is None:
        yield f"  now := {centred};"
    else:
        yield f"  centred := {centred};"
        yield "  mode := argmax(product(modes, centred));"
        yield "  now := {centred[i] - mode_centres[i][mode] for i: indices(levels)};"
    yield "  unexplained := product(relations, now);"
    yield "  unforeseen := product(dynamics, now, {prev(x, x) for x: now});\n"


def _symptoms(recordings: Recordings, fit: DetectorFit, names: list[str]) -> Iterator[str]:
    for at, (name, number) in enumerate(zip(names, _numbers(recordings, names), strict=True)):
        yield f"  {name}_expected := {number} - unexplained[{at}];"
        yield f"  {name}_offset := lasting({number} - {name}_expected);"
        yield f"  {name}_jump := recent(unforeseen[{at}]);"
    yield "\n  healthy :="
    offsets, jumps = np.split(fit.limits, 2)
    tests = [
        f"abs({name}_offset) <= {offset:.4g} && {name}_jump <= {jump:.4g}"
        for name, offset, jump in zip(names, offsets, jumps, strict=True)
    ]
    yield "    " + "\n    && ".join(tests) + ";\n"


def _faults(recordings: Recordings, faults: Faults, names: list[str]) -> Iterator[str]:
    yield "  -- Each named fault has evidence against health, and a distance from its examples."
    yield from _array("faults", map(_quoted, recordings.faults))
    symptoms = [f"{name}{suffix}" for suffix in ("_offset", "_jump") for name in names]
    yield from _array("symptoms", symptoms)
    yield f"  swing(x) := sqrt(lowpass(from_zero(x * x), {tuning.OFFSET_STEPS} steps));"
    yield "  compressed(x) := if(x < 0, -1, 1) * log(abs(x) + sqrt(x * x + 1));"
    yield "  scaled(v, sizes) := {compressed(v[i] / sizes[i]) for i: indices(v)};"
    yield "  features := scaled(symptoms, symptom_sizes[0]);"
    yield "  misfits := scaled({swing(x) for x: unexplained}, swing_sizes[0]);"
    yield "  swings := scaled({swing(x) for x: now}, swing_sizes[1]);"
    memory = f"{tuning.FAULT_MEMORY_STEPS} steps"
    yield f"  evidence := {{lowpass(from_zero(x), {memory})"
    yield "    for x: product(fault_evidence, features, misfits, swings)};"
    yield f"  distances := {{lowpass(x, {memory})"
    yield "    for x: product(fault_distances, features, {x * x for x: features})};"
    yield "  best := argmax(evidence);"
    yield "  strongest := max(evidence);"
    yield f'  likeliest := if(distances[best] > strange[0][best], "{UNKNOWN}", faults[best]);'
    yield f'  known_fault := likeliest != "{UNKNOWN}" && strongest > {faults.limit:.4g};'
    yield '  fault := if(healthy && !known_fault, "none", likeliest);'
    yield "\nSPEC"


def _tables(fit: DetectorFit) -> Iterator[str]:
    yield "\n-- The rest is fitted numbers."
    yield from _table("centre", fit.baseline.centre[None], digits=15)
    if fit.baseline.mode_weights is not None:
        yield from _table("modes", fit.baseline.mode_weights, digits=12)
        yield from _table("mode_centres", fit.baseline.mode_centres.T, digits=12)
    yield from _table("relations", fit.predictors.relations)
    yield from _table("dynamics", fit.predictors.dynamics)
    if fit.faults:
        symptom_sizes, swing_sizes = np.split(fit.faults.sizes, 2)
        yield from _table("symptom_sizes", symptom_sizes[None])
        yield from _table("swing_sizes", swing_sizes.reshape(2, -1))
        yield from _table("strange", fit.faults.strange[None])
        yield from _table("fault_evidence", fit.faults.classifier.evidence, digits=5)
        yield from _table("fault_distances", fit.faults.classifier.distances, digits=5)


def _table(name: str, rows: Samples, digits: int = 7) -> Iterator[str]:
    yield f"TABLE {name}"
    yield (
        "\n".join(" ".join(f"{number:.{digits}g}" for number in row) for row in rows.tolist()) + ";"
    )
