"""A node of a network, and the checks on its table."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stethos.errors import InputError, Location, suggest

ROW_TOLERANCE = 2e-3  # three digits a value, as in .333 .333 .333, pass
MAX_TABLE = 20_000_000
MAX_PARENTS = 30


class BayesVariable(NamedTuple):
    """A network's node, with its states, its parents and its probabilities.

    The table has an axis for each parent, and the node's own states last.
    """

    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table: NDArray[np.float64]


class Declared(NamedTuple):
    """A node as a file gives it, before any check. The child varies fastest in `values`."""

    name: str
    states: Sequence[str]
    parents: Sequence[str] = ()
    values: ArrayLike | None = None
    where: Location | None = None
    may_be_counts: bool = False  # Hugin takes whole numbers as weights


def shape_of(node: Declared, states: Mapping[str, Sequence[str]]) -> list[int]:
    if not node.states or len(set(node.states)) < len(node.states):
        raise InputError(f"{node.name} needs at least one state, and none twice", node.where)
    for parent in node.parents:
        if parent not in states:
            cause = f"{node.name} has the unknown parent {parent!r}{suggest(parent, states)}"
            raise InputError(cause, node.where)
    if len({node.name, *node.parents}) <= len(node.parents):
        raise InputError(f"{node.name} names a parent twice, or itself", node.where)
    shape = [*(len(states[parent]) for parent in node.parents), len(node.states)]
    if len(node.parents) > MAX_PARENTS or math.prod(shape) > MAX_TABLE:
        limits = f"{MAX_PARENTS} parents and {MAX_TABLE:,} entries"
        raise InputError(f"the table of {node.name} is past the limits of {limits}", node.where)
    return shape


def checked(node: Declared, states: Mapping[str, Sequence[str]]) -> BayesVariable:
    shape = shape_of(node, states)
    if node.values is None:
        raise InputError(f"{node.name} has no table", node.where)
    try:
        table = np.array(node.values, np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"the table of {node.name} is broken: {error}", node.where) from error
    if table.size != math.prod(shape) or (table.ndim > 1 and table.shape[-1] != shape[-1]):
        cause = f"the table of {node.name} needs {math.prod(shape[:-1])} rows of {shape[-1]}"
        raise InputError(f"{cause}, and has {table.size} values", node.where)
    table = table.reshape(shape)
    sums = table.sum(axis=-1, keepdims=True)
    is_counts = node.may_be_counts & (table == table.round()).all(axis=-1, keepdims=True)
    is_sound = (abs(sums - 1) <= ROW_TOLERANCE) | (is_counts & (sums > 0) & np.isfinite(sums))
    is_sound &= (table >= 0).all(axis=-1, keepdims=True)
    if not is_sound.all():
        row = np.unravel_index(int(is_sound.argmin()), shape[:-1])
        given = ", ".join(
            f"{p}={states[p][int(i)]}" for p, i in zip(node.parents, row, strict=True)
        )
        listed = " ".join(f"{value:g}" for value in table[row][:12])
        raise InputError(
            f"the row of {node.name}{given and ' for '}{given} is {listed}; "
            "probabilities must not be negative, and must sum to 1",
            node.where,
        )
    table /= sums
    table.flags.writeable = False
    return BayesVariable(node.name, tuple(node.states), tuple(node.parents), table)
