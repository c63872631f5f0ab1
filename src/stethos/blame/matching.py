"""Step 1: pair each logged response with the obligation that it meets, or fails to."""

from collections import defaultdict, deque
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import pairwise
from typing import Literal, NamedTuple

from stethos.blame.contracts import Contracts, EventType, Rule, event_types
from stethos.blame.grid import Grid

Status = Literal["input", "spurious", "ok", "mistimed", "missing", "pending", "unobserved"]
BREACHES = ("spurious", "mistimed", "missing")


class Duty(NamedTuple):
    """A rule, with its least and most delay on the grid."""

    rule: Rule
    least: int
    most: int


class Node:
    """An event that happened, or that would have in some reconstruction."""

    __slots__ = (
        *("children", "duty", "key", "parent", "status", "time", "type"),
        *("earliest", "index", "latest", "owner", "root", "taint"),
    )
    # `Forest` fills these in. Sets of faulty components are bit masks.
    index: int  # above its parent's
    root: "Node"
    earliest: int  # in any reconstruction
    latest: int
    owner: int  # 0 unless its component is faulty
    taint: int  # the components with a breach here or at an ancestor

    def __init__(self, type: EventType, key: str | None, time: int | None, status: Status) -> None:
        self.type, self.key, self.time, self.status = type, key, time, status
        self.parent: Node | None = None
        self.duty: Duty | None = None
        self.children: list[Node] = []

    def adopt(self, child: "Node", duty: Duty, status: Status) -> None:
        child.parent, child.duty, child.status = self, duty, status
        self.children.append(child)


_Obligation = tuple[int, Node, Duty]  # when it was triggered, by what, and to what


def duties(contracts: Contracts, grid: Grid) -> dict[EventType, list[Duty]]:
    by_trigger: dict[EventType, list[Duty]] = {event: [] for event in contracts.events}
    for rule in contracts.rules:
        by_trigger[rule.trigger].append(Duty(rule, *grid.ends[rule.window]))
    return by_trigger


def match(
    contracts: Contracts, grid: Grid, logged: Sequence[Node], end: int | None
) -> list[EventType]:
    """Link `logged`, which is in order of time, into trees, and add the responses it lacks.

    Gives the responses whose obligations overlap without a key to tell them apart.
    """
    triggered, inputs = duties(contracts, grid), set(event_types(contracts.inputs))
    obligations: dict[tuple[EventType, str | None], list[_Obligation]] = defaultdict(list)
    responses: dict[tuple[EventType, str | None], list[Node]] = defaultdict(list)
    for node in logged:
        if node.type in inputs:
            node.status = "input"
        else:
            responses[node.type, node.key].append(node)
        for duty in triggered[node.type]:
            obligations[duty.rule.response, node.key].append((node.time or 0, node, duty))
    overlapping = []
    for (response, key), owed in obligations.items():
        if key is None and any(b[0] <= a[0] + a[2].most for a, b in pairwise(owed)):
            overlapping.append(response)
        unmet, left_over = _in_time(owed, responses.get((response, key), []))
        for time, trigger, duty in _out_of_time(unmet, left_over) if unmet else ():
            status: Status = "pending" if end is not None and time + duty.most > end else "missing"
            trigger.adopt(Node(response, key, None, status), duty, status)
    return overlapping


def _in_time(owed: list[_Obligation], given: list[Node]) -> tuple[list[_Obligation], list[Node]]:
    """Each response goes to the open obligation with the earliest deadline. Gives the rest."""
    closed = [(time + duty.least, i) for i, (time, _, duty) in enumerate(owed)]
    closed.sort(reverse=True)
    opened: list[tuple[int, int]] = []
    unmet, left_over = dict(enumerate(owed)), []
    for response in given:
        now = response.time or 0
        while closed and closed[-1][0] <= now:
            i = closed.pop()[1]
            heappush(opened, (owed[i][0] + owed[i][2].most, i))
        while opened and opened[0][0] < now:
            heappop(opened)
        passed_over = []
        while opened and _is_own_cause(response, owed[opened[0][1]][1]):
            passed_over.append(heappop(opened))
        if opened:
            _, trigger, duty = unmet.pop(heappop(opened)[1])
            trigger.adopt(response, duty, "ok")
        else:
            left_over.append(response)
        for each in passed_over:
            heappush(opened, each)
    return list(unmet.values()), left_over


def _out_of_time(owed: list[_Obligation], given: list[Node]) -> deque[_Obligation]:
    """Each response goes to the oldest obligation triggered by then. Gives those still unmet."""
    waiting = deque(owed)
    for response in given:
        for i, (time, trigger, duty) in enumerate(waiting):
            if time > (response.time or 0):
                break
            if not _is_own_cause(response, trigger):
                trigger.adopt(response, duty, "mistimed")
                del waiting[i]
                break
    return waiting


def _is_own_cause(response: Node, trigger: Node | None) -> bool:
    """On a cycle of rules, an event must not answer what it set off in the same instant."""
    while trigger is not None and trigger.time == response.time:
        if trigger is response:
            return True
        trigger = trigger.parent
    return False
