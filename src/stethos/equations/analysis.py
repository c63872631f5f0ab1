"""`verify` for equations: which faults they can detect and tell apart."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
import sympy

from stethos._base.budget import Budget
from stethos._base.files import PathLike
from stethos._base.options import option
from stethos.equations.algebra import compiled
from stethos.equations.reading import Equations
from stethos.equations.structure import Structure

MAX_MODES = 64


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


def _exclusive_pairs(model: Equations) -> list[set[int]]:
    """Equations whose conditions each hold, but never both, on values near their own constants."""
    stated = enumerate(equation.condition for equation in model.equations)
    conditions = {at: condition for at, condition in stated if condition is not None}
    numbers = {float(x) for condition in conditions.values() for x in condition.atoms(sympy.Number)}
    pool = [x + (1 + abs(x)) * by for x in sorted(numbers | {0}) for by in (-1, -1e-6, 0, 1e-6, 1)]
    draw = np.random.default_rng(0)
    symbols = [*model.inputs, *model.variables]
    values = {symbol: draw.choice(pool, 10_000) for symbol in symbols} | model.parameters
    values |= dict.fromkeys(model.faults, 0.0)
    with np.errstate(all="ignore"):
        holds = {at: np.asarray(compiled(x, {})(values) == 1) for at, x in conditions.items()}
    possible = [at for at in holds if holds[at].any()]
    return [{a, b} for a, b in combinations(possible, 2) if not (holds[a] & holds[b]).any()]


def _modes(exclusive: list[set[int]]) -> set[frozenset[int]]:
    """The ways to leave out equations so that the others can hold together."""
    modes = {frozenset[int]()}
    for pair in exclusive:
        modes = {x if x & pair else x | {at} for x in islice(modes, MAX_MODES) for at in pair}
    return modes


def _redundant_sets(
    structure: Structure, faulty: set[int], exclusive: list[set[int]], budget: Budget
) -> tuple[Counter[frozenset[int]], bool]:
    """Those that can hold together, counted by their faulty equations, and whether that is all."""
    sets: Counter[frozenset[int]] = Counter()
    for chosen in structure.minimal_sets():
        if not any(pair <= chosen for pair in exclusive):
            sets[chosen.intersection(faulty)] += 1
        if not budget.remaining:
            return sets, False
    return sets, True


def _alike_by_sets(sets: Collection[frozenset[int]], faulty: Iterable[int]) -> set[frozenset[int]]:
    """The classes of faulty equations that stand in just the same sets, and in some."""
    shown = {at: {chosen for chosen in sets if at in chosen} for at in faulty}
    places = filter(None, shown.values())
    return {frozenset(at for at in shown if shown[at] == place) for place in places}


def verify_equations(
    path: PathLike, *, budget: float = 60, sensors: bool = True
) -> EquationsVerification:
    """What can be diagnosed. `budget` is the seconds for counting the redundant sets."""
    model = Equations(path)
    structure = structure_of(model)
    faulty = {f.name: at for f, at in model.fault_equations.items() if at is not None}
    classes = structure.alike(faulty.values())
    faults = [fault.name for fault in model.faults]
    unknowns = {unknown.name: str(node.location) for unknown, node in model.unknowns.items()}
    warnings = ["its requirements were not verified"] if model.has_requirements else []
    exclusive = _exclusive_pairs(model)
    sets, is_whole = _redundant_sets(structure, set(faulty.values()), exclusive, Budget(budget))
    count = sets.total() if is_whole else None
    if not is_whole:
        warnings.append(
            f"there are at least {sets.total():,} redundant sets; see {option('budget')}"
        )
    elif exclusive:
        classes = _alike_by_sets(sets, faulty.values())
    groups = [[name for name, at in faulty.items() if at in x] for x in sorted(classes, key=min)]
    wanted = list(unknowns) if sensors else []
    return EquationsVerification(
        faults,
        [name for name in faults if not any(name in group for group in groups)],
        [group for group in groups if len(group) > 1],
        0 if count == 0 else structure.redundancy,
        count,
        {name: place for name, place in unknowns.items() if not structure.determines(name)},
        structure.sensors_to_add(wanted, set(faulty.values()), _modes(exclusive)),
        warnings,
    )
