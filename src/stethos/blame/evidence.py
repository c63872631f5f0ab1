"""The runs that back a verdict. They are made only when asked for."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from stethos._base.budget import Budget
from stethos.blame.forest import Forest
from stethos.blame.matching import BREACHES, Node
from stethos.blame.reconstruction import Chosen, Reconstruction
from stethos.blame.result import Breach, Evidence, PropertyViolation, Run
from stethos.blame.search import Cause
from stethos.blame.slices import Slice, merged
from stethos.errors import BudgetError, InputError, suggest

MAX_REPAIRED_RUNS = 5
SECONDS_FOR_A_RUN = 10


def breach(forest: Forest, node: Node) -> Breach:
    owner, response = node.type[0], None if node.time is None else forest.event(node)
    if node.parent is None or node.duty is None:
        return Breach(owner, "spurious", None, None, response)
    rule, trigger = node.duty.rule, forest.event(node.parent)
    if node.time is None:
        return Breach(owner, "missing", rule, trigger, None)
    is_late = node.time - (node.parent.time or 0) > node.duty.most
    return Breach(owner, "late" if is_late else "early", rule, trigger, response)


class Witness:
    def __init__(self, world: Reconstruction, cause: Cause) -> None:
        self._world, self._forest, self._cause = world, world.forest, cause
        self.judged: list[Slice] = []  # what a rerun of the whole log must satisfy

    def explain(self, part: Slice, anchor: Node, violation: PropertyViolation) -> Evidence:
        forest, scene = self._forest, self._scene(part, anchor)

        def runs(sets: Iterable[int], holds: bool) -> list[Run]:
            runs = []
            for suspects in sets:
                try:
                    delays = part.delays(holds, suspects, Budget(SECONDS_FOR_A_RUN))
                except BudgetError:
                    break
                if delays is not None:
                    runs.append(self._run(scene, suspects, holds, delays))
            return runs

        culprits = [self._mask(names) for names in violation.culprits]
        blamed = self._mask(name for names in violation.culprits for name in names)
        is_settled = violation.complete and not violation.by_design and culprits != [0]
        cleared = [bit for bit in forest.bits.values() if is_settled and not bit & blamed]
        if self._cause == "sufficient" and is_settled:
            # Another sufficient set may keep the failure alive, so all of them are repaired.
            repaired = runs([blamed], True) or runs([forest.everyone], True)
        else:
            repaired = runs(culprits[:MAX_REPAIRED_RUNS], True)
        logged = sorted((n for n in scene if n.time is not None), key=lambda n: n.time or 0)
        breached = [n for n in scene if n.status in BREACHES and not n.is_alternative]
        breached.sort(key=forest.onset)
        return Evidence(
            tuple(map(forest.event, logged)),
            [breach(forest, node) for node in breached],
            repaired,
            runs(cleared, False),
            next(iter(runs([forest.everyone] if violation.by_design else [], False)), None),
        )

    def rerun(self, names: Iterable[str], holds: bool) -> Run | None:
        suspects, budget = self._mask(names), Budget(None)
        delays: Chosen = {}
        is_as_asked = holds
        for part in merged(self._world, self.judged):
            lateness = part.delays(holds, suspects, budget)
            is_as_asked |= lateness is not None
            if lateness is None and not holds:
                lateness = part.delays(True, suspects, budget)
            if lateness is None:
                return None
            delays |= lateness
        return self._run(self._forest.nodes, suspects, holds, delays) if is_as_asked else None

    def _mask(self, names: Iterable[str]) -> int:
        mask, bits = 0, self._forest.bits
        for name in names:
            if name not in bits:
                raise InputError(f"{name!r} is no faulty component{suggest(name, bits)}")
            mask |= bits[name]
        return mask

    @cached_property
    def _roots_by_key(self) -> dict[str | None, list[Node]]:
        roots: dict[str | None, list[Node]] = {}
        for root in self._forest.roots:
            roots.setdefault(root.key, []).append(root)
        return roots

    def _scene(self, part: Slice, anchor: Node) -> list[Node]:
        """The whole trees on which a check depends, and others of its key that start meanwhile."""
        first, last = part.span
        last = max(last, *(node.latest for node in self._forest.tree(anchor.root)))
        roots = {node.root for node in part.nodes}
        roots |= {r for r in self._roots_by_key[anchor.key] if first <= r.earliest <= last}
        nodes = [node for root in roots for node in self._forest.tree(root)]
        return sorted(nodes, key=lambda node: node.index)

    def _run(self, nodes: Sequence[Node], suspects: int, holds: bool, delays: Chosen) -> Run:
        times = self._world.times(self._world.plan(nodes, suspects), delays)
        ordered = sorted(times, key=times.__getitem__)
        events = {node: self._forest.event(node, times[node]) for node in ordered}
        assumed = (
            event
            for node, event in events.items()
            if node.status in ("unobserved", "pending") and not node.owner & suspects
        )
        return Run(self._forest.names(suspects), holds, tuple(events.values()), tuple(assumed))
