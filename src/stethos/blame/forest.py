"""Every event that any reconstruction can hold, as trees under the inputs and spurious events."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any
from unicodedata import normalize

from stethos._base.names import find_name
from stethos._base.options import option
from stethos._base.units import SECONDS, split_unit, unit_of
from stethos.blame.choices import FOREVER, MAX_EVENTS, Duties, Grid
from stethos.blame.contracts import Contracts
from stethos.blame.matching import BREACHES, Context, Node, Slack, match
from stethos.blame.screening import can_screen, sound_events
from stethos.blame.terms import EventType, event_types, quantifiers
from stethos.errors import InputError, Location, NoEvidenceError, suggest
from stethos.events import Event, EventLog, Number, exact
from stethos.events.spans import Span

MAX_UNFOLDED = 500_000


def _plain(event: EventType) -> str:
    return "".join(normalize("NFKC", "\0".join(event)).casefold().split())


class Forest:
    def __init__(
        self,
        contracts: Contracts,
        log: EventLog,
        end: Number | None,
        scheduler: bool,
        tolerance: Number = 0,
        screen: bool = False,
    ) -> None:
        """With `screen`, keys under which nothing is wrong may be counted and left out."""
        self.contracts = contracts
        self.warnings = list(log.warnings)
        self.unit = contracts.unit or log.unit
        tick = log.tick * self._log_unit(log)
        ending = self._ending(log, end, tick)
        slack = self._time(tolerance)
        if slack < 0:
            raise InputError("the tolerance must be 0 or more")
        self.grid = Grid(contracts, tick, ending or tick, slack)
        self.skew = {name: skew.ahead * tick for name, skew in log.skews.items()}
        self._attributes: dict[Node, Mapping[str, Any]] = {}
        self._spans: dict[Node, Span] = {}
        self.end = None if ending is None else self.grid.steps(ending)
        self.ignored: Counter[EventType] = Counter()
        # When each component was switched in, if the scheduler counts.
        self.active: dict[str, list[tuple[int, int]]] = {}
        self.set_aside = 0  # the events of sound keys
        logged = self._logged(log, tick, scheduler, screen)
        self._match(logged, log, tick, slack)
        self.events = len(logged) + self.set_aside
        self.is_keyed = any(node.key is not None for node in logged)
        self._check_properties(logged, log)
        self.is_unit_doubtful = self._doubts_unit(logged, log)
        if self.is_unit_doubtful:
            self.warnings.append(
                f"the log's times are read as {self.unit}; {option('time_unit')} overrides that"
            )
        self.roots = [node for node in logged if node.parent is None]
        self.horizon = max(self.end or -FOREVER, (logged[-1].time or 0) if logged else 0)
        self.nodes = self._unfold()
        self.breaches = [
            node for node in self.nodes if node.status in BREACHES and not node.is_alternative
        ]
        # Unless an end is stated, a log in which nothing is still due is taken to be whole.
        self.is_whole = end is None and not any(node.status == "pending" for node in self.nodes)
        self.breaches.sort(key=self.onset)
        breached = {node.type[0] for node in self.breaches}
        self.faulty = [name for name in contracts.components if name in breached]
        self.bits = {name: 1 << i for i, name in enumerate(self.faulty)}
        self.everyone = (1 << len(self.faulty)) - 1
        self.first_onset = {self.bits[n.type[0]]: self.onset(n) for n in reversed(self.breaches)}
        self._taint()

    def _ending(self, log: EventLog, end: Number | None, tick: Fraction) -> Fraction | None:
        """When observation ends, in the contracts' unit, unless it never does."""
        if end in (None, "last"):
            last = log.arrays.times[-1:].tolist() if log.arrays else [r[0] for r in log.rows[-1:]]
            return Fraction(sum(last) * tick)
        return None if end is None or end == "inf" else self._time(end)

    def _match(self, logged: list[Node], log: EventLog, tick: Fraction, slack: Fraction) -> None:
        """Join each response to the obligation that it meets."""
        steps = self.grid.steps
        errors = {
            name: Slack(steps(skew.error * tick), steps((skew.error + skew.room) * tick))
            for name, skew in log.skews.items()
        }
        context = Context(self.end, self._attributes, self._spans, steps(slack), errors)
        if overlapping := match(self.contracts, self.grid, logged, context):
            names = ", ".join(map(".".join, overlapping[:5])) + ", …" * (len(overlapping) > 5)
            self.warnings.append(
                f"obligations to give {names} overlap, and no key tells them apart: "
                "each response is taken to meet the earliest deadline"
            )

    def _doubts_unit(self, logged: list[Node], log: EventLog) -> bool:
        """A response within a window that starts after 0 bears out a unit that was assumed."""
        is_assumed = log.is_table and log.unit is None and self.contracts.shares_unit
        if not is_assumed or self.unit in (None, "s"):
            return False
        return not any(n.status == "ok" and n.duty and n.duty.rule.least for n in logged)

    def _taint(self) -> None:
        """Mark each event with the faulty components whose breaches led to it."""
        for node in self.nodes:
            node.owner = self.bits.get(node.type[0], 0)
            node.taint = node.parent.taint if node.parent else 0
            if node.status in BREACHES:
                node.taint |= node.owner

    def _check_properties(self, logged: list[Node], log: EventLog) -> None:
        if not self.contracts.properties:
            self.warnings.append("the contracts state no property, so nothing can be violated")
        for stated in self.contracts.properties:
            related = [part.named for part in quantifiers(stated.formula) if part.same_key]
            anchors = set(event_types(stated.at))
            types = anchors.union(*map(event_types, related)) if related else set()
            keyless = [node for node in logged if node.key is None and node.type in types]
            is_repeated = sum(node.type in anchors for node in keyless) > 1
            if is_repeated or (
                keyless and any(n.key is not None and n.type in types for n in logged)
            ):
                lack = f"the log has no keys; {option('key')} names their column"
                if self.is_keyed:
                    lack = f"a {'.'.join(keyless[0].type)} has none"
                cause = f"{stated.name} asks for the same key, but {lack}"
                raise InputError(cause, Location(log.name))

    def _log_unit(self, log: EventLog) -> Fraction:
        """The log's unit of time, in that of the contracts."""
        unit = self.contracts.unit
        if unit is None and log.origin:
            cause = "its times are dates, so the contracts need a unit, as in `unit ms`"
            raise InputError(cause, Location(log.name))
        if unit is None or (log.unit is None and self.contracts.shares_unit):
            return Fraction(1)
        if log.unit is None:
            self.warnings.append(
                f"the log's times are read as seconds; {option('time_unit')} overrides that"
            )
        return SECONDS[log.unit or "s"] / SECONDS[unit]

    def _time(self, written: Number) -> Fraction:
        if isinstance(written, str) and self.unit:
            digits, word = split_unit(written)
            if unit := unit_of(word):
                return exact(digits) * SECONDS[unit] / SECONDS[self.unit]
        return Fraction(exact(written))

    def _logged(
        self, log: EventLog, duration: Fraction, scheduler: bool, screen: bool
    ) -> list[Node]:
        tick = self.grid.steps(duration)
        if len(log) > MAX_EVENTS - MAX_UNFOLDED:
            cause = f"there are over {MAX_EVENTS - MAX_UNFOLDED:,} events, which is the limit"
            raise InputError(cause, Location(log.name))
        if screen and log.arrays is not None and can_screen(self.contracts):
            types = self._types(log.arrays.type_names)
            is_sound = sound_events(
                self.contracts, log.arrays, types, duration, self.end is not None
            )
            rows = log.arrays.take(~is_sound).rows()
            self.set_aside = len(log) - len(rows)
        else:
            rows = log.rows
            types = self._types({row[1:3] for row in rows})
        if self.end is not None and not screen:
            rows = rows[: bisect_right(rows, self.end, key=lambda row: row[0] * tick)]
            if len(rows) < len(log):
                self.warnings.append(
                    f"events after the end are left out ({len(log) - len(rows):,})"
                )
        logged = []
        attributes = self._row_attributes(log)
        spans = log.row_spans if self.contracts.version > 1 else []
        for i, (time, component, event, key) in enumerate(rows):
            if type := types[component, event]:
                node = Node(type, key, time * tick, "spurious")
                logged.append(node)
                if attributes:
                    self._attributes[node] = attributes[i]
                if spans:
                    self._spans[node] = spans[i]
            elif scheduler and event.upper() in ("IN", "OUT"):
                self._switch(component, event.upper() == "IN", time * tick)
            else:
                self.ignored[component, event] += 1
        self._report_ignored(log, {node.type for node in logged})
        if scheduler and not self.active:
            cause = "scheduler windows need components' IN and OUT events, and there are none"
            raise InputError(cause, Location(log.name))
        return logged

    def _types(self, names: Iterable[EventType]) -> dict[EventType, EventType | None]:
        """The contracts' spelling of each of the log's events, if they mention it."""
        known = self.contracts.events
        spellings = Counter(map(_plain, known))
        by_plain = {_plain(event): event for event in known if spellings[_plain(event)] == 1}
        types = {name: by_plain.get(_plain(name)) for name in names}
        return types | {event: event for event in known}

    def _row_attributes(self, log: EventLog) -> list[Mapping[str, Any]]:
        """Each row's attributes, if any guard reads them. A span adds its `status` and `kind`."""
        if not self.contracts.attributes:
            return []
        attributes = log.attributes or [
            {"status": "error" if span.failed else "ok", "kind": span.kind, **span.attributes}
            for span in log.row_spans
        ]
        for name in self.contracts.attributes:
            if all(row.get(name) is None for row in attributes):
                self.warnings.append(f"a guard reads the attribute {name!r}, which no event has")
        return attributes

    def _switch(self, component: str, is_in: bool, time: int) -> None:
        name = find_name(component, self.contracts.components) or component
        windows = self.active.setdefault(name, [] if is_in else [(-FOREVER, FOREVER)])
        is_running = bool(windows) and windows[-1][1] == FOREVER
        if is_in and not is_running:
            windows.append((time, FOREVER))
        elif is_running and not is_in:
            windows[-1] = (windows[-1][0], time)

    def _report_ignored(self, log: EventLog, seen: set[EventType]) -> None:
        unseen = [".".join(event) for event in self.contracts.events if event not in seen]
        names = [".".join(event) for event, _ in self.ignored.most_common(5)]
        listed = ", ".join(
            f"{name} ({hint[2:]})" if (hint := suggest(name, unseen)) else name for name in names
        ) + ", …" * (len(self.ignored) > 5)
        if not (seen or names):
            raise NoEvidenceError("the log has no events", Location(log.name))
        if not seen:
            cause = f"the contracts mention none of its events: {listed}"
            raise InputError(cause, Location(log.name))
        if names:
            count = self.ignored.total()
            self.warnings.append(
                f"events that no contract mentions are left out ({count:,}): {listed}"
            )

    def _unfold(self) -> list[Node]:
        """Number the nodes, parents first, and add what each absent response would set off."""
        nodes: list[Node] = []
        for root in self.roots:
            root.root, root.earliest, root.latest = root, root.time or 0, root.time or 0
        if not self.contracts.is_cyclic:
            self._grow(self.roots[::-1], nodes, FOREVER)
            return nodes
        # A cycle never ends. Follow it as far as a property can see from within the log.
        self.horizon += self.grid.steps(self.contracts.span)
        edge = self._grow(self.roots[::-1], nodes, self.horizon)
        anchors = {event for claim in self.contracts.properties for event in event_types(claim.at)}
        latest = max((node.latest for node in nodes if node.type in anchors), default=0)
        self._grow(edge, nodes, latest + self.grid.steps(self.contracts.reach))
        return nodes

    def _grow(self, waiting: list[Node], nodes: list[Node], until: int) -> list[Node]:
        duties = Duties(self.contracts, self.grid)
        beyond = []
        limit = min(MAX_EVENTS, 10 * self.events + MAX_UNFOLDED)
        while waiting:
            node = waiting.pop()
            if node.earliest > until:
                beyond.append(node)
                continue
            node.index = len(nodes)
            nodes.append(node)
            if node.time is None:
                if node.index > limit:
                    cause = f"the rules unfold to over {limit:,} events, which is the limit"
                    raise InputError(cause, node.duty.rule.where if node.duty else None)
                for duty, response, conditions in duties.possible(node.type):
                    child = Node(response, node.key, None, "unobserved")
                    child.conditions = node.conditions + conditions
                    node.adopt(child, duty, "unobserved")
            for child in node.children:
                assert child.duty
                _, least, most = child.duty
                if child.time is not None:
                    delay = child.time - (node.time or 0)
                    if not least <= delay <= most:
                        least = min(least, delay)
                        most = max(most, delay)
                child.root = node.root
                child.earliest, child.latest = node.earliest + least, node.latest + most
                waiting.append(child)
        return beyond

    @staticmethod
    def onset(breach: Node) -> int:
        """When a breach began: at its trigger, or for a spurious event, at itself."""
        return (breach.parent or breach).time or 0

    @staticmethod
    def tree(root: Node) -> list[Node]:
        nodes = [root]
        for node in nodes:
            nodes += [child for child in node.children if hasattr(child, "index")]
        return nodes

    def names(self, components: int) -> tuple[str, ...]:
        return tuple(name for name, bit in self.bits.items() if components & bit)

    def event(self, node: Node, time: int | None = None) -> Event:
        """`node` at its logged time, or at another."""
        steps = (node.time or 0) if time is None else time
        return Event(self.grid.time(steps), *node.type, node.key)


class Finder:
    """Finds the events of a type that some reconstruction puts between two times."""

    def __init__(self, nodes: list[Node], types: set[EventType]) -> None:
        groups: dict[tuple[EventType, bool, str | None], list[Node]] = defaultdict(list)
        for node in sorted((n for n in nodes if n.type in types), key=lambda n: n.earliest):
            groups[node.type, False, None].append(node)
            groups[node.type, True, node.key].append(node)
        self._groups = {
            name: (group, max(node.latest - node.earliest for node in group))
            for name, group in groups.items()
        }

    def between(
        self, type: EventType, same_key: bool, key: str | None, low: int, high: int
    ) -> list[Node]:
        group, widest = self._groups.get((type, same_key, key if same_key else None), ([], 0))
        first = bisect_left(group, low - widest, key=lambda node: node.earliest)
        last = bisect_right(group, high, key=lambda node: node.earliest)
        return [node for node in group[first:last] if node.latest >= low]
