"""`verify` for equations: which faults they can detect and tell apart."""

import time
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos._base.options import option
from stethos.equations.reading import Equations
from stethos.equations.structure import Structure


class EquationsVerification(NamedTuple):
    """What the structure of some equations allows."""

    faults: list[str]
    undetectable: list[str]
    groups: list[list[str]]  # of faults that cannot be told apart
    redundancy: int
    redundant_sets: int | None  # None if the budget did not allow them to be counted
    underdetermined: dict[str, str]  # each such unknown, to its place
    sensors: list[str]  # the unknowns to measure as well
    warnings: list[str]

    @property
    def exit_status(self) -> int:
        """1 if a fault is undetectable, an unknown undetermined or nothing redundant."""
        if self.undetectable or self.underdetermined or not self.redundancy:
            return 1
        return 3 if self.redundant_sets is None else 0

    def to_json(self) -> dict[str, Any]:
        """What `stethos verify --json` prints."""
        return self._asdict()


def structure_of(model: Equations) -> Structure:
    """Which variables stand in which of its equations."""
    uses = (equation.balance.free_symbols for equation in model.equations)
    return Structure([[x.name for x in model.variables if x in used] for used in uses])


def verify_equations(
    path: PathLike, *, budget: float = 60, sensors: bool = True
) -> EquationsVerification:
    """What can be diagnosed. `budget` is the seconds for counting the redundant sets."""
    model = Equations(path)
    structure = structure_of(model)
    faulty = {f.name: at for f, at in model.fault_equations.items() if at is not None}
    classes = sorted(structure.alike(faulty.values()), key=min)
    groups = [[name for name, at in faulty.items() if at in alike] for alike in classes]
    faults = [fault.name for fault in model.faults]
    unknowns = {unknown.name: str(node.location) for unknown, node in model.unknowns.items()}
    warnings = ["its requirements were not verified"] if model.has_requirements else []
    count: int | None = 0
    deadline = time.monotonic() + budget
    for count, _ in enumerate(structure.minimal_sets(), start=1):
        if time.monotonic() > deadline:
            warnings.append(f"there are at least {count:,} redundant sets; see {option('budget')}")
            count = None
            break
    return EquationsVerification(
        faults,
        [name for name in faults if not any(name in group for group in groups)],
        [group for group in groups if len(group) > 1],
        structure.redundancy,
        count,
        {name: place for name, place in unknowns.items() if not structure.determines(name)},
        structure.sensors_to_add(list(unknowns), faulty) if sensors else [],
        warnings,
    )
