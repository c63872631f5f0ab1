"""Step 1: pair each logged response with the obligation that it meets, or fails to."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from heapq import heappop, heappush
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from stethos.blame.choices import Conditions, Duties, Duty, Grid, alternatives, applies
from stethos.blame.contracts import Contracts
from stethos.blame.terms import EventType, event_types
from stethos.events.spans import Span

Status = Literal["input", "spurious", "ok", "mistimed", "missing", "pending", "unobserved"]
BREACHES = ("spurious", "mistimed", "missing")


class Node:
    """An event that happened, or that would have in some reconstruction."""

    __slots__ = (
        *("children", "conditions", "duty", "key", "parent", "status", "time", "type"),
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
        self.type = type
        self.key = key
        self.time = time
        self.status = status
        self.parent: Node | None = None
        self.duty: Duty | None = None
        self.children: list[Node] = []
        self.conditions: Conditions = ()  # its own and its ancestors'

    def adopt(self, child: "Node", duty: Duty, status: Status) -> None:
        """Make `child` the response to this event under `duty`."""
        child.parent = self
        child.duty = duty
        child.status = status
        self.children.append(child)

    @property
    def is_alternative(self) -> bool:
        """Whether it only stands for another way to meet a sibling's obligation."""
        return self.duty is not None and self.time is None and self.type != self.duty.rule.response


class Slack(NamedTuple):
    """How much earlier, and how much later, a time may really be than it is logged."""

    earlier: int = 0
    later: int = 0


class Context(NamedTuple):
    """What matching knows beyond the events' types, keys and times."""

    end: int | None  # of observation
    attributes: Mapping[Node, Mapping[str, Any]]
    spans: Mapping[Node, Span]  # empty, unless events are matched by their spans' parents
    tolerance: int  # how far the clocks of any two components may differ
    errors: Mapping[str, Slack]  # how far the clock of one may be out, beyond that


class _Obligation(NamedTuple):
    time: int  # of the trigger
    trigger: Node
    duty: Duty
    slack: Slack  # of the response, on the trigger's clock
    is_optional: bool


def match(
    contracts: Contracts, grid: Grid, logged: Sequence[Node], context: Context
) -> list[EventType]:
    """Link `logged`, which is in order of time, into trees, and add the responses it lacks.

    Gives the responses whose obligations overlap without a key to tell them apart.
    """
    inputs = set(event_types(contracts.inputs))
    pools = _pools(contracts)
    terms = _terms(contracts, grid, context)
    by_key: dict[str | None, list[Node]] = defaultdict(list)
    for node in logged:
        by_key[node.key].append(node)
    overlapping = []
    for key, nodes in by_key.items():
        obligations: dict[EventType, list[_Obligation]] = defaultdict(list)
        responses: dict[EventType, list[Node]] = defaultdict(list)
        for node in nodes:
            if node.type in inputs:
                node.status = "input"
            else:
                responses[pools[node.type]].append(node)
            for duty, slack, is_optional in terms[node.type]:
                rule = duty.rule
                if not rule.guards or applies(rule, context.attributes.get(node, {})):
                    due = _Obligation(node.time or 0, node, duty, slack, is_optional)
                    obligations[pools[rule.response]].append(due)
        for pool, owed in obligations.items():
            if key is None and any(_overlap(first, second) for first, second in pairwise(owed)):
                overlapping.append(pool)
            _settle(owed, responses[pool], context)
    return overlapping


def _terms(
    contracts: Contracts, grid: Grid, context: Context
) -> dict[EventType, list[tuple[Duty, Slack, bool]]]:
    """For each trigger, the duty, slack and optionality of each obligation that it can create."""
    duties = Duties(contracts, grid)
    terms: dict[EventType, list[tuple[Duty, Slack, bool]]] = {}
    for trigger in contracts.events:
        terms[trigger] = []
        for duty in duties[trigger]:
            slack = _slack(trigger[0], duty.rule.response[0], context)
            least, most = duty.rule.times
            terms[trigger] += [(duty, slack, number >= least) for number in range(most)]
    return terms


def _settle(owed: list[_Obligation], given: list[Node], context: Context) -> None:
    if len(owed) == len(given) == 1 and _is_plainly_met(owed[0], given[0]):
        owed[0].trigger.adopt(given[0], owed[0].duty, "ok")
        return
    for near, answers in _by_span(owed, given, context.spans):
        for unmet in _pair(near, answers):
            _add_absent(unmet, context.end)


def _pools(contracts: Contracts) -> dict[EventType, EventType]:
    """Responses that can meet the same obligation are matched together, under one of them."""
    pools = {event: event for event in contracts.events}
    for rule in contracts.rules:
        if len(rule.responses) > 1:
            joined = {pools[response] for response in rule.responses}
            pools |= {event: rule.response for event, pool in pools.items() if pool in joined}
    return pools


def _slack(asker: str, responder: str, context: Context) -> Slack:
    if asker == responder:
        return Slack()
    trigger = context.errors.get(asker, Slack())
    response = context.errors.get(responder, Slack())
    return Slack(
        earlier=context.tolerance + response.earlier + trigger.later,
        later=context.tolerance + response.later + trigger.earlier,
    )


def _overlap(first: _Obligation, second: _Obligation) -> bool:
    is_repeat = first.trigger is second.trigger and first.duty is second.duty
    return not is_repeat and second.time <= first.time + first.duty.most


def _by_span(
    owed: list[_Obligation], given: list[Node], spans: Mapping[Node, Span]
) -> list[tuple[list[_Obligation], list[Node]]]:
    """Divide a trace's obligations and responses, so that each meets its nearest kin.

    A response belongs to the nearest span, itself or above it, that has a trigger in or below it.
    """
    if not spans or len(owed) == 1:
        return [(owed, given)]
    above_triggers = {span for due in owed for span in _lineage(spans[due.trigger])}
    groups: dict[Span | None, tuple[list[_Obligation], list[Node]]] = {}
    for response in given:
        scope = next((span for span in _lineage(spans[response]) if span in above_triggers), None)
        groups.setdefault(scope, ([], []))[1].append(response)
    for due in owed:
        scope = next((span for span in _lineage(spans[due.trigger]) if span in groups), None)
        groups.setdefault(scope, ([], []))[0].append(due)
    return list(groups.values())


def _lineage(span: Span | None) -> Iterator[Span]:
    while span is not None:
        yield span
        span = span.parent


def _pair(owed: list[_Obligation], given: list[Node]) -> list[_Obligation]:
    """Pair responses in time, and then out of time. Gives the obligations that are still unmet.

    What is required comes before what is optional, so that the latter never takes its response.
    """
    required, given = _in_time([due for due in owed if not due.is_optional], given)
    optional, given = _in_time([due for due in owed if due.is_optional], given)
    required, given = _out_of_time(required, given)
    optional, given = _out_of_time(optional, given)
    return required + optional


def _is_plainly_met(due: _Obligation, response: Node) -> bool:
    delay = (response.time or 0) - due.time
    is_in_time = delay > 0 and due.duty.least <= delay <= due.duty.most
    return is_in_time and response.type in due.duty.rule.responses


def _in_time(owed: list[_Obligation], given: list[Node]) -> tuple[list[_Obligation], list[Node]]:
    """Each response goes to the open obligation with the earliest deadline. Gives the rest."""
    closed = [(due.time + due.duty.least - due.slack.later, i) for i, due in enumerate(owed)]
    closed.sort(reverse=True)
    opened: list[tuple[int, int]] = []
    unmet = dict(enumerate(owed))
    left_over = []
    for response in given:
        now = response.time or 0
        while closed and closed[-1][0] <= now:
            i = closed.pop()[1]
            heappush(opened, (owed[i].time + owed[i].duty.most + owed[i].slack.earlier, i))
        while opened and opened[0][0] < now:
            heappop(opened)
        passed_over = []
        while opened and not _can_answer(response, owed[opened[0][1]]):
            passed_over.append(heappop(opened))
        if opened:
            due = unmet.pop(heappop(opened)[1])
            due.trigger.adopt(response, due.duty, "ok")
        else:
            left_over.append(response)
        for entry in passed_over:
            heappush(opened, entry)
    return list(unmet.values()), left_over


def _out_of_time(
    owed: list[_Obligation], given: list[Node]
) -> tuple[list[_Obligation], list[Node]]:
    """Each response goes to the oldest obligation triggered by then. Gives the rest."""
    waiting = deque(owed)
    left_over = []
    for response in given:
        for i, due in enumerate(waiting):
            if due.time - due.slack.later > (response.time or 0):
                break
            if _can_answer(response, due):
                due.trigger.adopt(response, due.duty, "mistimed")
                del waiting[i]
                break
        if response.parent is None:
            left_over.append(response)
    return list(waiting), left_over


def _can_answer(response: Node, due: _Obligation) -> bool:
    """It is of a type that is asked for, and on a cycle of rules, did not set the trigger off."""
    trigger: Node | None = due.trigger
    while trigger is not None and (any(due.slack) or (trigger.time or 0) >= (response.time or 0)):
        if trigger is response:
            return False
        trigger = trigger.parent
    return response.type in due.duty.rule.responses


def _add_absent(due: _Obligation, end: int | None) -> None:
    is_open = end is not None and due.time + due.duty.most + due.slack.earlier > end
    if due.is_optional and not is_open:
        return
    status: Status = "unobserved" if due.is_optional else "pending" if is_open else "missing"
    for response, conditions in alternatives(due.duty.rule, due.is_optional):
        node = Node(response, due.trigger.key, None, status)
        node.conditions = conditions
        due.trigger.adopt(node, due.duty, status)
