"""What verifying a model found."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from stethos._base.document import Cell, TableBlock
from stethos._base.files import PathLike
from stethos._base.outputs import write_whole
from stethos._base.status import exit_status
from stethos.errors import InputError, Location
from stethos.model import Model
from stethos.model.scenarios import script_text
from stethos.verify.cut_sets import CutSets
from stethos.verify.faults import Effects, Group, commands_text, label
from stethos.verify.losses import Losses
from stethos.verify.placement import Placement
from stethos.verify.traces import Counterexample, trace_lines

Status = Literal["holds", "fails", "vacuous", "undecided"]
MAX_FILE_STEM = 120


class Judgement(NamedTuple):
    """The outcome of one check.

    `holds` is None where it is undecided, or true only because the model is inconsistent.
    """

    name: str
    kind: str
    status: Status
    holds: bool | None
    formula: str = ""
    reason: str = ""
    conflict: Sequence[str] = ()  # a minimal set of the constraints at fault
    trace: Counterexample | None = None
    location: Location | None = None

    def to_json(self) -> dict[str, Any]:
        """One entry of `properties`."""
        document = self._asdict() | {"vacuous": self.status == "vacuous"}
        del document["trace"]
        document["location"] = self.location and str(self.location)
        if self.trace:
            document |= {"trace": self.trace.to_json(), "loop": self.trace.loop}
        return document


def exit_status_of(verdicts: Sequence[Judgement], strict: bool, is_analysed: bool = True) -> int:
    """1 if a property fails or, with `strict`, does not hold; 3 if one is undecided; else 0."""
    statuses = {verdict.status for verdict in verdicts}
    has_finding = "fails" in statuses or (strict and statuses != {"holds"})
    is_covered = is_analysed and "undecided" not in statuses
    return exit_status(has_finding=has_finding, is_covered=is_covered, strict=strict)


def file_stems(names: Iterable[str]) -> list[str]:
    """For each name, a file's that is safe, and differs from the others in more than case."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:MAX_FILE_STEM] or "trace"
        while stem.lower() in stems:
            stem += "_"
        stems[stem.lower()] = stem
    return list(stems.values())


class Verification(NamedTuple):
    """A model's verdicts, and the analyses of its faults."""

    name: str
    verdicts: list[Judgement]
    states: dict[str, int | None]
    cut_sets: list[CutSets]
    goals: list[str]
    effects: list[Effects] | None = None  # None where the faults were not analysed
    groups: list[Group] | None = None  # also None where that is undecided
    strict: bool = False  # whether all but "holds" is a finding
    warnings: Sequence[str] = ()
    placement: Placement | None = None
    tracking: Losses | None = None

    @property
    def exit_status(self) -> int:
        """1 if a property fails, 3 if one is undecided or an analysis was cut short, or else 0."""
        return exit_status_of(self.verdicts, self.strict, self._is_analysed)

    def __bool__(self) -> bool:
        return not self.exit_status

    @property
    def _is_analysed(self) -> bool:
        answers = [(row.detected, row.repairable, *row.recoverable) for row in self.effects or ()]
        return (
            all(cut_sets.total is not None for cut_sets in self.cut_sets)
            and not any("undecided" in answer for answer in answers)
            and (self.effects is None or self.groups is not None)
            and (self.placement is None or self.placement.is_decided)
        )

    def to_json(self) -> dict[str, Any]:
        """What `stethos verify --json` prints."""
        groups = None if self.groups is None else [group.to_json() for group in self.groups]
        return {
            "properties": [verdict.to_json() for verdict in self.verdicts],
            "states": self.states,
            "cut_sets": [cut_sets.to_json() for cut_sets in self.cut_sets],
            "goals": self.goals,
            "faults": None if self.effects is None else [row.to_json() for row in self.effects],
            "ambiguity_groups": groups,
            "placement": self.placement.to_json() if self.placement else None,
            "tracking": self.tracking.to_json() if self.tracking else None,
            "warnings": list(self.warnings),
        }

    def save_traces(self, model: Model, folder: PathLike) -> None:
        """Write each counterexample, a run of each ambiguity group and each loss, as scripts."""
        if self.tracking:
            limit, history, losses, *_ = self.tracking
            stems = file_stems(loss.scenario.name for loss in losses)
            for stem, loss in zip(stems, losses, strict=True):
                comment = (
                    f"Truth: {loss.truth}\nLost with a limit of {limit} and a history of {history}"
                )
                write_whole(
                    Path(folder, f"{stem}.scr"), script_text(loss.scenario.observations, comment)
                )
        runs = [(verdict.name, verdict.trace) for verdict in self.verdicts if verdict.trace]
        for group in self.groups or []:
            runs += [(f"alike {name}", trace) for name, trace in list(group.witness.items())[:1]]
        stems = file_stems(name for name, _ in runs)
        for (name, trace), stem in zip(runs, stems, strict=True):
            comment = "\n".join([name, *trace_lines(trace)])
            observations = trace.scenario(model, name).observations
            write_whole(Path(folder, f"{stem}.scr"), script_text(observations, comment))


# A verification's single faults as tables: the fault-by-sensor matrix, and an FMEA.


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
    header += [f"importance to {cut_sets.event}" for cut_sets in verification.cut_sets]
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
        for cut_sets in verification.cut_sets:
            shares = {share.fault: share.fussell_vesely for share in cut_sets.importance}
            row.append("?" if cut_sets.total is None else shares.get(fault, 0.0))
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
