"""A verification's single faults as tables: the fault-by-sensor matrix, and an FMEA."""

from typing import TYPE_CHECKING

from stethos._base.document import Cell, TableBlock
from stethos._base.files import PathLike
from stethos.errors import InputError
from stethos.model import Model
from stethos.verify.faults import Effects, commands_text, label

if TYPE_CHECKING:
    from stethos.verify.result import Verification


def _effects(verification: "Verification") -> list[Effects]:
    if verification.effects is None:
        raise InputError("this table needs the analysis of single faults, and a consistent model")
    return verification.effects


def _caused(effects: Effects, observable: str) -> str:
    return " or ".join(value for name, value in effects.readings if name == observable)


def signature_matrix(model: Model, verification: "Verification") -> TableBlock:
    """For each fault and observable, the readings that it can cause and health could not."""
    rows: list[list[Cell]] = []
    for effects in _effects(verification):
        is_known = effects.repairable != "undecided"
        cells = (_caused(effects, name) if is_known else "?" for name in model.observables)
        rows.append([label(effects.fault), *cells])
    return TableBlock(["fault", *model.observables], rows)


def fmea(model: Model, verification: "Verification") -> TableBlock:
    """For each fault: how likely it is, what it does, how it is found, and what can be done."""
    header = ["component", "type", "failure mode", "probability", "effects", "detected", "test"]
    header += ["looks like", "repairable"]
    header += [f"recovers {goal}" for goal in verification.goals]
    header += [f"importance to {found.event}" for found in verification.cut_sets]
    rows: list[list[Cell]] = []
    for effects in _effects(verification):
        fault = effects.fault
        part = model.components[fault[0]]
        caused = (f"{n} = {_caused(effects, n)}" for n in model.observables if _caused(effects, n))
        groups = (group.faults for group in verification.groups or [] if fault in group.faults)
        alike = "; ".join(label(other) for other in next(groups, []) if other != fault)
        row: list[Cell] = [part.name, part.type, fault[1], part.modes[fault[1]].chance]
        row += ["; ".join(caused), effects.detected if effects.can_happen else "cannot happen"]
        row += [commands_text(effects.commands), "?" if verification.groups is None else alike]
        row += [effects.repairable, *effects.recoverable]
        row += [""] * (len(verification.goals) - len(effects.recoverable))
        for found in verification.cut_sets:
            shares = {share.fault: share.fussell_vesely for share in found.importance}
            row.append("?" if found.total is None else shares.get(fault, 0.0))
        rows.append(row)
    return TableBlock(header, rows)


def save_table(table: TableBlock, path: PathLike) -> None:
    """Write a table in the format that the file's extension names."""
    import numpy as np

    from stethos.trace.writer import write_table

    columns = {
        title: np.array([row[at] for row in table.rows], object)
        for at, title in enumerate(table.header)
    }
    write_table(path, iter([columns]))
