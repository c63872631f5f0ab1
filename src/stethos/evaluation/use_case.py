"""What a diagnoser is wanted for: the weight of each metric, and the costs of a recovery."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from stethos._base.names import find_name
from stethos.errors import InputError, suggest
from stethos.system import Catalog

WEIGHABLE = (
    *("da", "fp", "fn", "fd", "fi", "err", "utl", "sru", "dru", "sat"),
    *("utl_group", "size_error", "recovery_cost", "probes"),
)

USE_CASES: dict[str, dict[str, float]] = {
    "abort": {"fd": 4, "fn": 3, "fp": 3},
    "maintenance": {"utl": 4, "recovery_cost": 3, "probes": 2, "da": 1},
    "autonomy": {"err": 3, "fi": 3, "da": 2, "size_error": 2},
}
"""The paper names these three and gives no weights. These are a judgement, fitted to no data."""

TEST = "test"
REPLACE = "replace"


@dataclass(frozen=True)
class UseCase:
    """Weights by metric, and costs: of a `test`, to `replace` a component, and by its name or type.

    Without weights there is no `weighted` score. A cost that is not given is 1.
    """

    weights: Mapping[str, float] = field(default_factory=dict)
    costs: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for metric in self.weights:
            if metric not in WEIGHABLE:
                hint = suggest(metric, WEIGHABLE) or f"; use {', '.join(WEIGHABLE)}"
                raise InputError(f"{metric!r} is no metric that can be weighted{hint}")
        for name, amount in [*self.weights.items(), *self.costs.items()]:
            if type(amount) not in (int, float) or not 0 <= amount <= 1e15:
                raise InputError(f"{name!r} must be a number from 0 to 1e15, not {amount!r}")
        if self.weights and not any(self.weights.values()):
            raise InputError("every weight is zero")

    def overridden(self, weights: str | None, costs: str | None) -> "UseCase":
        """The same, with what `--weights` and `--costs` say.

        >>> UseCase().overridden("fd=2, da=1", None).weights
        {'fd': 2.0, 'da': 1.0}
        """
        return UseCase(
            self.weights if weights is None else weights_of(weights),
            {**self.costs, **(_amounts(costs) if costs is not None else {})},
        )

    def check(self, *catalogs: Catalog) -> None:
        """Refuse a cost that is of no component or type of these systems."""
        known = {TEST, REPLACE}
        for catalog in catalogs:
            known.update(catalog.fault_modes, catalog.types.values())
        for name in self.costs:
            if name not in known:
                cause = f"the cost {name!r} is not {TEST}, {REPLACE}, a component or a type"
                raise InputError(cause + suggest(name, known))

    def replacement(self, component: str, catalog: Catalog) -> float:
        """The cost of replacing a component."""
        names = (component, catalog.types.get(component, component), REPLACE)
        return next((self.costs[name] for name in names if name in self.costs), 1.0)


def weights_of(text: str) -> Mapping[str, float]:
    """A use case's weights, from its name or a list such as "fd=3,da=1"."""
    if "=" in text:
        return _amounts(text)
    if name := find_name(text, USE_CASES):
        return USE_CASES[name]
    hint = suggest(text, USE_CASES) or f"; use {', '.join(USE_CASES)}, or a list such as fd=3,da=1"
    raise InputError(f"{text!r} is no use case{hint}")


def _amounts(text: str) -> dict[str, float]:
    amounts = {}
    for entry in text.split(","):
        name, _, number = map(str.strip, entry.partition("="))
        try:
            amount = float(number)
        except ValueError:
            amount = math.nan
        if math.isnan(amount) or name in amounts:
            raise InputError(f"{entry.strip()!r} is not a further NAME=NUMBER")
        amounts[name] = amount
    return amounts
