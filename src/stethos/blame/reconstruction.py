"""Step 2: what each event may do once the suspects are replaced by correct components."""

from collections.abc import Sequence
from typing import Literal

from stethos.blame.choices import FOREVER, Choice, are_met
from stethos.blame.forest import Forest
from stethos.blame.matching import Node

Level = Literal["task", "cone", "event"]

# For a family of suspect sets, a fact may hold for some of them only.
NO, MAYBE, YES = 0, 1, 2

# Whether the event is present; whether it is frozen at its logged time; the delay that it may
# keep from the log (a root's time); and the least and most delay, if it may take any.
Step = tuple[int, int, int | None, tuple[int, int] | None]
Plan = dict[Node, Step]
# The delay that each free event takes, and the branch that each free choice does.
Chosen = dict[Node | Choice, int]


class Reconstruction:
    def __init__(self, forest: Forest, level: Level, freeze: bool) -> None:
        self.forest, self.level, self.freeze = forest, level, freeze
        self._onsets = sorted((time, bit) for bit, time in forest.first_onset.items())
        self.scheduled = sum(bit for name, bit in forest.bits.items() if name in forest.active)

    def start(self, suspects: int) -> int:
        """At event level, the time before which all stays as it was logged."""
        if self.level != "event":
            return -FOREVER
        return next((time for time, bit in self._onsets if suspects & bit), FOREVER)

    def plan(self, nodes: Sequence[Node], suspects: int, undecided: int = 0) -> Plan:
        """For `nodes`, parents first. Each of `undecided` may or may not be a suspect too."""
        first_start, last_start = self.start(suspects | undecided), self.start(suspects)
        is_cone, has_floor = self.level == "cone", -FOREVER < first_start == last_start < FOREVER
        plan: Plan = {}
        repaired: dict[Node, int] = {}  # at the event or above it
        for node in nodes:
            suspect = YES if node.owner & suspects else MAYBE if node.owner & undecided else NO
            parent, status, time = node.parent, node.status, node.time
            if parent is None or node.duty is None:
                plan[node] = (YES - suspect if status == "spurious" else YES, NO, time, None)
                repaired[node] = NO
                continue
            present, above = plan[parent][0], repaired[parent]
            if status == "ok":
                now = time or 0
                free = above if is_cone else (now >= first_start) + (now >= last_start)
            elif status == "mistimed":
                free, above = suspect, max(above, suspect)
            else:
                free = YES
                if status == "missing":
                    present, above = min(present, suspect), max(above, suspect)
            repaired[node] = above
            window = None
            if free:
                window = node.duty.least, node.duty.most
                if has_floor and parent.time is not None:
                    window = max(window[0], first_start - parent.time), window[1]
            kept = None if free == YES else (time or 0) - (parent.time or 0)
            if self.freeze and node.owner and time is not None:
                frozen = YES - suspect
                plan[node] = max(present, frozen), frozen, kept, None if frozen == YES else window
            else:
                plan[node] = present, NO, kept, window
        return plan

    def times(self, plan: Plan, chosen: Chosen) -> dict[Node, int]:
        """One run: each free event takes its `chosen` delay, or else a plain one."""
        times: dict[Node, int] = {}
        for node, (present, frozen, kept, window) in plan.items():
            if frozen:
                times[node] = node.time or 0
            elif present and are_met(node.conditions, chosen):
                delay = chosen.get(node, self._plain(node, *window)) if window else kept
                times[node] = (times[node.parent] if node.parent else 0) + (delay or 0)
        return times

    def _plain(self, node: Node, least: int, most: int) -> int:
        """The logged delay if it is allowed, or else the middle of the window."""
        if node.time is not None and node.parent:
            delay = node.time - (node.parent.time or 0)
            if least <= delay <= most:
                return delay
        half = self.forest.grid.coarse_step // 2
        return min(most, max(least, ((least + most) // 2 + half // 2) // half * half))
