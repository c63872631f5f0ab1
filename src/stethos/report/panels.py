"""Which of a requirement's quantities are plotted, each on its own axis, and with which limits."""

from typing import NamedTuple

import numpy as np

from stethos.monitor import BatchOutcome, Result, wording
from stethos.runtime.program import WARN_SUFFIX, Subformula, node_of
from stethos.trace.trace import Samples

MAX_PANELS = 6
MAX_UNBLAMED = 3

_BREACHES = {"<=": "above", "<": "at or above", ">=": "below", ">": "at or below"}


class Limit(NamedTuple):
    """What a quantity is compared with."""

    node: int
    name: str  # empty where the specification gives it none
    level: str
    relation: str

    def label(self, values: Samples) -> str:
        """As in "fails above vibration_fail = 60"."""
        known = np.unique(values[~np.isnan(values)])
        amount = wording.number(float(known[0]), 7) if len(known) == 1 else ""
        what = " = ".join(filter(None, [self.name, amount])) or "this limit"
        return f"{self.level}s {_BREACHES[self.relation]} {what}"


class Panel(NamedTuple):
    """One quantity."""

    name: str
    node: int
    limits: list[Limit]
    is_discrete: bool = False

    @property
    def nodes(self) -> list[int]:
        """Those whose values it draws."""
        return [self.node, *(limit.node for limit in self.limits)]


def panels_of(result: Result, outcome: BatchOutcome, blamed: list[Subformula]) -> list[Panel]:
    """The quantities in the `blamed` parts of a formula or, without any, its most telling ones."""
    if outcome.status in ("skipped", "untriggered"):
        return []
    limited = _limited(result, outcome)
    chosen: dict[int, Panel] = {}
    for part in blamed:
        own = [panel for panel in limited if _compares(result, part, panel)]
        chosen |= {panel.node: panel for panel in own or _signals(result, part)}
    if chosen:
        # A premise is blamed too, but what broke its limit comes first.
        return sorted(chosen.values(), key=lambda panel: not panel.limits)[:MAX_PANELS]
    if worst := result.worst.get(outcome.name):
        return [panel for panel in limited if panel.name == worst.quantity][:1]
    root = result.program.subformulas[outcome.requirement.subformula]
    return _signals(result, root)[:MAX_UNBLAMED]


def _compares(result: Result, part: Subformula, panel: Panel) -> bool:
    operands = result.program.instructions[node_of(part.reference)].operands
    is_operand = any(node_of(operand) == panel.node for operand in operands)
    return is_operand or part.text.startswith(f"{panel.name} ")


def _limited(result: Result, outcome: BatchOutcome) -> list[Panel]:
    """The quantities that the requirement limits, with the limits of both its levels."""
    panels: dict[int, Panel] = {}
    for requirement in sorted(result.program.requirements, key=lambda own: own.level):
        if requirement.name.removesuffix(WARN_SUFFIX) != outcome.name:
            continue
        shown = result.program.subformulas[requirement.subformula].shown
        names = {signal.node: signal.name for signal in shown}
        for text, value, relation, limit in requirement.measures:
            panel = panels.setdefault(value, Panel(text, value, []))
            if limit not in panel.nodes:  # without levels of its own, it only fails
                panel.limits.append(Limit(limit, names.get(limit, ""), requirement.level, relation))
    return list(panels.values())


def _signals(result: Result, part: Subformula) -> list[Panel]:
    instructions = result.program.instructions
    return [
        Panel(signal.name, signal.node, [], signal.kind == "bool")
        for signal in part.shown
        if signal.kind != "string" and instructions[signal.node].op != "CONST"
    ]
