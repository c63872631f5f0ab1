"""Step 3: whether checks hold on all, some or none of the reconstructions.

Interval arithmetic settles most questions, since a time is a sum of delays along a chain. Z3 gets
what is left: formulas with several open atoms, and scheduler windows.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal

from stethos._base.budget import Budget
from stethos._base.partition import Partition
from stethos.blame import choices
from stethos.blame.checks import Ground, Junction, Unseen, Within, atoms, junction, simplified
from stethos.blame.choices import FOREVER, between, joined, solve
from stethos.blame.matching import Node
from stethos.blame.reconstruction import MAYBE, NO, YES, Chosen, Plan, Reconstruction

# Which delay each free event takes: any in its window, or always the last, or always the first.
Pace = Literal["any", "late", "early"]
_PACES: tuple[Pace, ...] = ("late", "early")


class Slice:
    """A formula, with the events on which it depends."""

    def __init__(self, world: Reconstruction, formula: Ground, also: Iterable[Node] = ()) -> None:
        self.world, self.formula = world, formula
        self._named = {n for atom in atoms(formula) for n in (atom.anchor, atom.node)} | set(also)
        self._answers: dict[tuple[int, int, int, int, str], bool | None] = {}
        self._forks: dict[tuple[Node, Node], Node | None] = {}

    @cached_property
    def nodes(self) -> list[Node]:
        """Parents first. Scheduler windows let an event constrain its parent, so all kin count."""
        nodes: set[Node] = set()
        if self.world.scheduled:
            roots = {node.root for node in self._named}
            nodes = {node for root in roots for node in self.world.forest.tree(root)}
        for named in self._named:
            node: Node | None = named
            while node is not None and node not in nodes:
                nodes.add(node)
                node = node.parent
        return sorted(nodes, key=lambda node: node.index)

    @cached_property
    def breached(self) -> int:
        """The components that broke a contract on the way to these events."""
        components = 0
        for node in self._named:
            components |= node.taint
        return components

    @cached_property
    def involved(self) -> int:
        """The components whose repair changes what one of these events may do."""
        components, world = self.breached, self.world
        if world.scheduled or (world.freeze and (components or world.level != "cone")):
            for node in self.nodes:
                components |= node.taint | (
                    node.owner if world.freeze else node.owner & world.scheduled
                )
        return components

    @cached_property
    def span(self) -> tuple[int, int]:
        return (
            min((node.root.earliest for node in self._named), default=0),
            max((node.latest for node in self.nodes), default=0),
        )

    def _question(self, suspects: int, undecided: int, what: str) -> tuple[int, int, int, int, str]:
        """Equal for all suspects that mean the same to this slice."""
        first = last = 0
        if self.world.level == "event":
            low, high = self.span
            starts = self.world.start(suspects | undecided), self.world.start(suspects)
            first, last = (FOREVER if start > high else max(start, low) for start in starts)
        return suspects & self.involved, undecided & self.involved, first, last, what

    def can(self, value: bool, suspects: int, budget: Budget) -> bool:
        """Whether the formula has this value on some reconstruction."""
        question = self._question(suspects, 0, str(value))
        if question not in self._answers:
            budget.check()
            self._answers[question] = self._can(value, suspects, budget)
        return bool(self._answers[question])

    def _can(self, value: bool, suspects: int, budget: Budget) -> bool:
        plan = self.world.plan(self.nodes, suspects)
        rest = self._rest(plan, "any")
        if rest is (not value):
            return False
        # The bounds on one atom are tight, so if they leave it open, it can go either way.
        if not self._is_scheduled(suspects) and (
            len(list(atoms(rest))) < 2 or any(self._rest(plan, p) is value for p in _PACES)
        ):
            return True
        return self._solve(plan, rest, value, suspects, budget) is not None

    def is_empty(self, suspects: int, budget: Budget) -> bool:
        """Whether there is no reconstruction at all, because a suspect is starved."""
        return self._is_scheduled(suspects) and not any(
            self.can(value, suspects, budget) for value in (True, False)
        )

    def surely(self, value: bool, suspects: int, undecided: int, *, on_all: bool) -> bool:
        """Whether bounds alone show this value, whichever of `undecided` join the suspects.

        It is shown on all reconstructions, or else on at least one for each set of suspects.
        """
        question = self._question(suspects, undecided, f"{value} {on_all}")
        if question not in self._answers:
            paces: Sequence[Pace] = _PACES[:1] if question[2] != question[3] else _PACES
            if on_all or self._is_scheduled(suspects | undecided):
                paces = ["any"]
            plan = self.world.plan(self.nodes, suspects, undecided)
            self._answers[question] = any(self._rest(plan, pace) is value for pace in paces)
        return bool(self._answers[question])

    def delays(self, value: bool, suspects: int, budget: Budget) -> Chosen | None:
        """The free delays and choices of a reconstruction on which the formula has this value."""
        plan = self.world.plan(self.nodes, suspects)
        rest = self._rest(plan, "any")
        if rest is (not value):
            return None
        if not self._is_scheduled(suspects):
            free = {node: step[3] for node, step in plan.items() if step[3]}
            plain: list[Chosen] = [{}]
            for end in (1, 0):
                plain.append({node: ends[end] for node, ends in free.items()})
            for chosen in plain:
                if _holds(rest, self.world.times(plan, chosen)) is value:
                    return chosen
        return self._solve(plan, rest, value, suspects, budget)

    def _is_scheduled(self, suspects: int) -> bool:
        return bool(suspects & self.world.scheduled & self.involved)

    def _rest(self, plan: Plan, pace: Pace) -> Ground:
        """The formula, less the atoms that the bounds on times settle."""
        # The earliest and latest time, and the nearest frozen event, which cuts the chain.
        bounds: dict[Node | None, tuple[int, int, Node | None]] = {None: (0, 0, None)}
        for node, (_, frozen, kept, window) in plan.items():
            low, high, cut = bounds[node.parent]
            if window is None:
                least = most = kept or 0
            else:
                least, most = window[pace == "late"], window[pace != "early"]
                if kept is not None:
                    least, most = kept if kept < least else least, kept if kept > most else most
            low, high = low + least, high + most
            if frozen:
                time, cut = node.time or 0, node
                low, high = (time, time) if frozen == YES else (min(low, time), max(high, time))
            bounds[node] = low, high, cut

        def decide(atom: Within | Unseen) -> bool | None:
            if isinstance(atom, Unseen) or (present := plan[atom.node][0]) == NO:
                return False
            low, high, cut = bounds[atom.node]
            anchor_low, anchor_high, anchor_cut = bounds[atom.anchor]
            low, high = low - anchor_high, high - anchor_low
            if anchor_low != anchor_high and cut is anchor_cut:
                shared_low, shared_high, _ = bounds[self._fork(atom.anchor, atom.node)]
                low, high = low + shared_high - shared_low, high - shared_high + shared_low
            if high < atom.low or low > atom.high:
                return False
            is_present = present != MAYBE and not atom.node.conditions
            return True if atom.low <= low and high <= atom.high and is_present else None

        return simplified(self.formula, decide)

    def _fork(self, first: Node, second: Node) -> Node | None:
        """The last ancestor that two events share. The delays above it cancel."""
        if first.root is not second.root:
            return None
        if (first, second) not in self._forks:
            a, b = first, second
            while a is not b:
                a, b = (a.parent or a, b) if a.index > b.index else (a, b.parent or b)
            self._forks[first, second] = a
        return self._forks[first, second]

    def _solve(
        self, plan: Plan, rest: Ground, value: bool, suspects: int, budget: Budget
    ) -> Chosen | None:
        # A time is a variable plus an offset, and only a free delay starts a new variable.
        times: dict[Node | None, tuple[str, int]] = {None: ("zero", 0)}
        facts, free = ["(= zero 0)"], []

        def within(anchor: Node | None, node: Node, low: int, high: int) -> str:
            (first, before), (second, after) = times[anchor], times[node]
            low = low if low == -FOREVER else low - after + before
            high = high if high == FOREVER else high - after + before
            return between(f"(- {second} {first})", low, high)

        def written(formula: Ground) -> str:
            if isinstance(formula, Junction):
                whole = joined(formula.is_all, map(written, formula.parts))
                return f"(not {whole})" if formula.is_negated else whole
            if not isinstance(formula, Within):
                return str(formula is True).lower()
            return f"(and {choices.written(formula.node.conditions)} {within(*formula)})"

        for node, (present, frozen, kept, window) in plan.items():
            variable, offset = times[node.parent]
            if frozen or not (present and window):
                times[node] = (
                    ("zero", node.time or 0) if frozen else (variable, offset + (kept or 0))
                )
                continue
            free.append(node)
            times[node] = f"t{node.index}", 0
            facts.append(within(node.parent, node, *window))
            if node.owner & suspects & self.world.scheduled:
                slots = self.world.forest.active[node.type[0]]
                first = bisect_left(slots, node.earliest, key=lambda slot: slot[1])
                last = bisect_left(slots, node.latest + 1, key=lambda slot: slot[0])
                is_running = joined(False, (within(None, node, *s) for s in slots[first:last]))
                facts.append(f"(=> {choices.written(node.conditions)} {is_running})")
        facts.append(written(rest) if value else f"(not {written(rest)})")
        open_choices = choices.choices_in(node.conditions for node in plan)
        names = [times[node][0] for node in free] + [choice.name for choice in open_choices]
        model = solve(["zero", *names], facts + choices.ranges(open_choices), budget)
        if model is None:
            return None
        at = {node: model[variable] + offset for node, (variable, offset) in times.items()}
        chosen: Chosen = {node: at[node] - at[node.parent] for node in free}
        chosen.update((choice, model[choice.name]) for choice in open_choices)
        return chosen


def _holds(formula: Ground, times: dict[Node, int]) -> Ground:
    def decide(atom: Within | Unseen) -> bool:
        if isinstance(atom, Unseen) or atom.node not in times or atom.anchor not in times:
            return False
        return atom.low <= times[atom.node] - times[atom.anchor] <= atom.high

    return simplified(formula, decide)


def merged(world: Reconstruction, slices: Sequence[Slice]) -> list[Slice]:
    """Join the slices that share a free delay, so that each can choose its own run."""
    joined = Partition[int]()
    users: dict[Node | choices.Choice, int] = {}
    for i, part in enumerate(slices):
        for node in part.nodes:
            if node.parent and (node.taint or node.time is None or world.level != "cone"):
                joined.join(i, users.setdefault(node, i))
            for choice, _ in node.conditions:
                joined.join(i, users.setdefault(choice, i))
    groups: dict[int, list[Slice]] = {}
    for i, part in enumerate(slices):
        groups.setdefault(joined.root(i), []).append(part)
    return [
        group[0]
        if len(group) == 1
        else Slice(
            world,
            junction(True, (part.formula for part in group)),
            (node for part in group for node in part.nodes),
        )
        for group in groups.values()
    ]
