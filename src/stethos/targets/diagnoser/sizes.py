"""How much a model's C diagnoser holds, and how much work a step can take."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from stethos._base.options import option
from stethos.errors import InputError
from stethos.model import Model

FAULTS = 2
"""How many faults it is exact up to, unless another number is stated."""
MAX_FAULTS = 4
MAX_FAULT_MODES = 255
MAX_HYPOTHESES = 65_535
LEAST_SPARE = 32
SPARE_A_SET = 4
SPARE_UP_TO_BYTES = 56_000
"""By default, spare hypotheses beyond the least are added only while all fit in this much."""


class Sizes(NamedTuple):
    """The capacities of a diagnoser."""

    faults: int
    sets: int  # of up to so many faults, each of which always keeps its best hypothesis
    spare: int  # hypotheses beyond those
    mode_bits: list[int]  # of each component
    mask_bytes: int  # for one bit for each value of each observable
    hypothesis_bytes: int


def multisets(kinds: int, size: int) -> int:
    """How many ways there are to choose `size` of `kinds` things, with repeats."""
    return math.comb(kinds + size - 1, size) if size else 1


def sizes_of(model: Model, capacities: Mapping[str, int | str]) -> Sizes:
    """The sizes for these `faults` and `spare`, or an `InputError` if the model is too large."""
    if any(
        key not in ("faults", "spare") or not str(n).isdecimal() for key, n in capacities.items()
    ):
        raise InputError(f"for a model, {option('capacities')} takes faults=N or spare=N")
    faults = int(capacities.get("faults", FAULTS))
    if not 1 <= faults <= MAX_FAULTS:
        raise InputError(f"a diagnoser is compiled for 1 to {MAX_FAULTS} faults")
    components = model.components.values()
    fault_modes = sum(len(component.faults) for component in components)
    if not (fault_modes and model.observables):
        raise InputError(f"{model.name} needs a fault mode and an observable to be compiled")
    sets = sum(multisets(fault_modes, size) for size in range(faults + 1))
    mode_bits = [(len(component.modes) - 1).bit_length() for component in components]
    readings = sum(len(model.variables[name].values) for name in model.observables)
    mask_bytes = math.ceil(readings / 8)
    ages = 2 * (len(model.observables) + faults)
    packed = faults * (1 + mask_bytes) + max(1, math.ceil(sum(mode_bits) / 8))
    hypothesis_bytes = ages + packed + packed % 2 + 4
    room = min(SPARE_A_SET * sets, SPARE_UP_TO_BYTES // hypothesis_bytes - sets)
    spare = max(1, int(capacities.get("spare", max(LEAST_SPARE, room))))
    if fault_modes > MAX_FAULT_MODES or sets + spare > MAX_HYPOTHESES:
        raise InputError(
            f"{model.name} is too large to compile: its {fault_modes:,} fault modes make {sets:,} "
            f"sets of up to {faults}, in {(sets + spare) * hypothesis_bytes:,} bytes; the limits "
            f"are {MAX_FAULT_MODES} fault modes and {MAX_HYPOTHESES:,} hypotheses"
        )
    return Sizes(faults, sets, spare, mode_bits, mask_bytes, hypothesis_bytes)
