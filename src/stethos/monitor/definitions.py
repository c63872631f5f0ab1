"""The values of the signals under DEFINE at each step, for tables."""

import numpy as np

from stethos.monitor import planes
from stethos.monitor.replay import moment_values
from stethos.monitor.run import BatchPass
from stethos.spec.assemble import Definitions
from stethos.trace.trace import Samples


def defined_values(definitions: Definitions, run: BatchPass) -> dict[str, Samples]:
    """A condition's verdict, and a number's or a string's last value, from a run of the program."""
    recording = run.recording
    nodes = {shown.node for shown in definitions.values}
    pieces: dict[int, list[Samples]] = {node: [np.empty(0)] for node in nodes}
    for steps, numbers in moment_values(definitions.program, recording, nodes, recording.steps):
        for node, own in pieces.items():
            own.append(numbers[node][steps.ends])
    columns = {}
    for shown in definitions.values:
        values = np.concatenate(pieces[shown.node])
        columns[shown.name] = (
            _texts(values, recording.strings) if shown.kind == "string" else values
        )
    for name, output in zip(definitions.conditions, run.outputs, strict=True):
        columns[name] = planes.AS_NUMBER[output.codes()]
    return {name: columns[name] for name in definitions.names}


def _texts(codes: Samples, strings: list[str]) -> Samples:
    texts = np.array([*strings, None], dtype=object)
    return np.asarray(texts[np.nan_to_num(codes, nan=len(strings)).astype(np.intp)])
