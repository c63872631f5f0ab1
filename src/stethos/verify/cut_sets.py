"""Minimal cut sets: the least sets of faults with which a top event can be reached.

Each fault has a bit that never changes, and can happen only where its bit is set. One search
of the reachable states then answers for all sets of faults at once.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from stethos.model import Formula
from stethos.verify.checker import CtlChecker
from stethos.verify.symbolic import Bdd, Fault, Symbolic
from stethos.verify.timing import TimingError

# A top event's fault tree, its exact probability, and each fault's importance.
#
# Each fault mode is a basic event, which happens with its probability and independently of the
# rest.

Gate = str | dict[str, list["Gate"]]
"""A fault, or "and" or "or" with its inputs."""


class Importance(NamedTuple):
    """How much one fault matters to a top event."""

    fault: Fault
    probability: float
    birnbaum: float  # the event's probability with the fault, less that without it
    fussell_vesely: float  # the share of the event's probability that would go with the fault
    achievement_worth: float  # by how many times that probability grows once the fault is there

    def to_json(self) -> dict[str, Any]:
        """One entry of `importance`."""
        return self._asdict() | {"fault": " ".join(self.fault)}


def quantify(bdds: Symbolic, enough: Bdd) -> tuple[float, list[Importance]]:
    """The probability of the sets of faults in `enough`, and the faults that add to it."""
    fault_of = {bit: fault for fault, bit in bdds.allowed.items()}
    parts = bdds.model.components
    chances = {fault: parts[fault[0]].modes[fault[1]].chance for fault in bdds.allowed}
    nodes = _inner_nodes(bdds, enough)
    below = {bdds.true: 1.0, bdds.false: 0.0}  # the probability of each node's own function
    for node, (bit, with_it, without) in reversed(nodes.items()):
        chance = chances[fault_of[bit]]
        below[node] = chance * below[with_it] + (1 - chance) * below[without]
    above: dict[Bdd, float] = dict.fromkeys(below, 0.0) | {enough: 1.0}  # of reaching each node
    slopes: dict[Fault, float] = {}
    for node, (bit, with_it, without) in nodes.items():
        fault = fault_of[bit]
        above[with_it] += above[node] * chances[fault]
        above[without] += above[node] * (1 - chances[fault])
        slopes[fault] = slopes.get(fault, 0) + above[node] * (below[with_it] - below[without])
    total = below[enough]
    if not total:
        return total, []
    importance = []
    for fault, slope in slopes.items():
        chance = chances[fault]
        worth = 1 + (1 - chance) * slope / total
        importance.append(Importance(fault, chance, slope, chance * slope / total, worth))
    return total, sorted(importance, key=lambda row: (-round(row.fussell_vesely, 12), row.fault))


def _inner_nodes(bdds: Symbolic, root: Bdd) -> dict[Bdd, tuple[int, Bdd, Bdd]]:
    """Each node's bit and its two branches, from the top down."""
    nodes: dict[Bdd, tuple[int, Bdd, Bdd]] = {}
    waiting = [root]
    while waiting:
        bdds.deadline.check()
        node = waiting.pop()
        if node not in nodes and (branches := node.cofactors()):
            nodes[node] = (node.node_var() or 0, *branches)
            waiting += branches
    return {node: nodes[node] for node in sorted(nodes, key=lambda node: node.node_level() or 0)}


def factored(sets: Sequence[Sequence[Fault]]) -> Gate:
    """Minimal cut sets as gates, with what several have in common taken out.

    >>> factored([[("a", "x"), ("b", "x")], [("a", "x"), ("c", "x")], [("d", "x")]])
    {'or': ['d x', {'and': ['a x', {'or': ['b x', 'c x']}]}]}
    """
    inputs: list[Gate] = [" ".join(faults[0]) for faults in sets if len(faults) == 1]
    inputs += [{"and": []} for faults in sets if not faults]
    rest = [faults for faults in sets if len(faults) > 1]
    while rest:
        common, _ = Counter(fault for faults in rest for fault in faults).most_common(1)[0]
        others = [[f for f in faults if f != common] for faults in rest if common in faults]
        partner = factored(others)
        partners = partner.get("and", [partner]) if isinstance(partner, dict) else [partner]
        inputs.append({"and": [" ".join(common), *partners]})
        rest = [faults for faults in rest if common not in faults]
    return inputs[0] if len(inputs) == 1 else {"or": inputs}


LISTED = 200


class CutSets(NamedTuple):
    """The minimal cut sets of one top event."""

    event: str
    total: int | None  # None where they are undecided
    sets: list[tuple[int, list[Fault]]]  # the most likely ones, each with its rank
    probability: float | None = None
    importance: Sequence[Importance] = ()
    reason: str = ""  # why they are undecided

    @property
    def tree(self) -> Gate | None:
        """The fault tree of the listed sets."""
        return None if self.total is None else factored([faults for _, faults in self.sets])

    def to_json(self) -> dict[str, Any]:
        """One entry of `cut_sets`."""
        sets = [
            {"rank": rank, "faults": [" ".join(f) for f in faults]} for rank, faults in self.sets
        ]
        return {
            "top_event": self.event,
            "count": self.total,
            "sets": sets,
            "tree": self.tree,
            "probability": self.probability,
            "importance": [row.to_json() for row in self.importance],
        }


def cut_sets(bdds: Symbolic, event: Formula) -> CutSets:
    """Count an event's minimal cut sets, list the most likely, and find its probability."""
    bits = {fault: bdds.manager.var(bit) for fault, bit in bdds.allowed.items()}
    checker = CtlChecker(bdds)
    relation = bdds.relation(bits.__getitem__)
    reached = bdds.any(bdds.rings(bdds.initial(), relation))
    enough = bdds.modes_of(reached & checker.dual.states(event)).exists(bdds.mode_bits)
    if bdds.model.is_timed:
        sure = checker.modes_of(checker.leading_to(checker.states(event), reached, relation), True)
        if (sure & bdds.initial()).exists(bdds.mode_bits) != enough:
            raise TimingError
    least = enough
    for bit in bits.values():
        bdds.deadline.check()
        least &= bit.imp(~(enough & ~bit).exists(bit))
    variables = bdds.manager.num_vars()
    total = least.sat_count(variables) >> variables - len(bits)
    ranks = {fault: bdds.model.components[fault[0]].faults[fault[1]] for fault in bits}
    likeliest: list[tuple[int, list[Fault]]] = []
    rank = 0
    while len(likeliest) < min(total, LISTED):
        within = least & bdds.at_most([(bits[fault], ranks[fault]) for fault in bits], rank)
        least &= ~within
        while len(likeliest) < LISTED and (cube := within.pick_cube()) is not None:
            faults = sorted(fault for fault, bit in bdds.allowed.items() if cube[bit])
            within &= ~bdds.all(bits[fault] for fault in faults)
            likeliest.append((rank, faults))
        rank += 1
    return CutSets(str(event), total, sorted(likeliest), *quantify(bdds, enough))
