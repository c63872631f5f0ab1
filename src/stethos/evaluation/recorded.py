"""Recorded runs as a benchmark's scenarios. A table's truth is its column of labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from stethos._base.files import PathLike
from stethos._base.names import find_name, loose
from stethos._base.notices import warn
from stethos._base.options import is_in_memory
from stethos.diagnosis.scenarios import load_scenario
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.evaluation.outcome import check_faults
from stethos.system import Catalog, Fault, Scenario, System, labels
from stethos.trace import Request, kind_of, open_log
from stethos.trace.formats import TABLES


def recorded(system: System, path: PathLike, monitor: PathLike | None = None) -> Scenario:
    """A run with the faults that it is known to have. `monitor` reads a model's telemetry."""
    scenario = load_scenario(system, path, monitor, None)
    values = (value for seen in scenario.observations for value in seen.sensors.values())
    if not any(value is not None and value == value for value in values):
        raise NoEvidenceError("the run has no reading", Location(str(path)))
    if monitor and not is_in_memory(path):
        scenario = replace(scenario, name=Path(path).stem)
    if not scenario.faults and (is_in_memory(path) or kind_of(path) in TABLES):
        scenario = replace(scenario, faults=_labelled_faults(system.catalog, path, scenario))
    check_faults(scenario.faults, system, path)
    return scenario


def _labelled_faults(catalog: Catalog, path: PathLike, scenario: Scenario) -> list[Fault]:
    """Each fault from the first row that names it."""
    table = open_log(path, labels.COLUMNS)
    names = (name for name in labels.COLUMNS if name not in catalog.sensors)
    column = next((column for column in map(table.find, names) if column is not None), None)
    if column is None:
        warn(f"{table.name}: there is no column `fault`, so the run is taken to be healthy")
        return []
    onsets: dict[str, int] = {}
    times: list[float] = []
    rows = 0
    for piece in table.read([Request("label", column, "string")], needs_time=False):
        cells = piece.signals["label"]
        for row, cell in zip(cells.row_numbers.tolist(), cells.values.tolist(), strict=True):
            if name := labels.fault_named(cell):
                onsets.setdefault(name, rows + row)
        times += [] if piece.times is None else piece.times.tolist()
        rows += len(piece)
    moments = [observation.time for observation in scenario.observations]
    if len(moments) != rows:  # a RATE made steps of the rows
        moments = (
            (np.array(times) - times[0] + moments[0]).tolist() if times else [moments[0]] * rows
        )
    return [Fault(moments[row], *_fault(catalog, name, path)) for name, row in onsets.items()]


def _fault(catalog: Catalog, name: str, path: PathLike) -> tuple[str, str]:
    """The component and mode that a label stands for: "pump=stuck", or either alone."""
    pairs = [(part, mode) for part, modes in catalog.fault_modes.items() for mode in modes]
    spelt = {f"{part}={mode}": (part, mode) for part, mode in pairs}
    if spelling := find_name(name, spelt):
        return spelt[spelling]
    matches = [pair for pair in pairs if loose(name) in map(loose, pair)]
    if len(matches) == 1:
        return matches[0]
    if not matches and labels.UNKNOWN in catalog.fault_modes:
        return labels.UNKNOWN, labels.UNKNOWN
    example = next(iter(spelt), "component=mode")
    cause = f"the label {name!r} names no one fault of {catalog.name}; write it as {example}"
    raise InputError(cause, Location(str(path)))
