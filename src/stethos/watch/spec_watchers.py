"""The watchers of a specification and of a learned detector, which follow verdicts."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from stethos._base.names import loose
from stethos.diagnosis.incidents import Incidents
from stethos.errors import InputError
from stethos.monitor import Monitor, Verdict, wording
from stethos.monitor.engine.moments import operand_value
from stethos.monitor.engine.planes import TRUE
from stethos.monitor.evidence.series import Worst
from stethos.monitor.health import HEALTHY
from stethos.monitor.live import Judged, Live, Silence, excess
from stethos.runtime.program import UNBOUNDED, WARN_SUFFIX, Input, Program, Requirement, node_of
from stethos.trace import Log
from stethos.trace.steps import is_known
from stethos.trace.time.calendar import utc_text
from stethos.watch.board import Calm, Trouble
from stethos.watch.samples import Window
from stethos.watch.watchers import Part, Told, Watcher, equal_runs

_ACCEPTED = "a change lasted so long that later samples are judged against the new state"
_LONG_MEMORIES = ("LATCH", "INTEGRAL", "ACCEPTED", "BATTERY")


class SpecWatcher(Watcher):
    """A specification. A requirement and its warning level are one check."""

    def __init__(
        self, name: str, monitor: Monitor, log: Log, silence: float, names: Mapping[str, str]
    ) -> None:
        super().__init__(name, log, silence)
        program = self._program = monitor.program
        log.warn(*monitor.warnings)
        self.live = Live(program, monitor.blocks, log, "open", silence if log.is_live else math.inf)
        self.live.backlog_steps = 0
        self.calendar = self.live.calendar
        self._names = names
        self._was_possible = True  # whether the health networks could explain all evidence
        self._requirements = {checked.name: checked for checked in program.requirements}
        self._waiting: dict[str, deque[Verdict]] = {name: deque() for name in self._requirements}
        self._long_memories = _resting_on(program, _long_memories(program))
        outputs = dict(zip(self._requirements, map(node_of, program.outputs), strict=False))
        self._remembering = {name for name in outputs if outputs[name] in self._long_memories}
        # A health node is a check of its own, unless a requirement says when it is in trouble.
        self._nodes = {
            f"{name}.{watched.name}": watched
            for network in program.networks
            for watched in network.watched
            if HEALTHY.intersection(map(loose, watched.states))
            if _resting_on(program, watched.nodes).isdisjoint(outputs.values())
        }
        self._inputs = {s.name: s for s in program.inputs if s.role in ("level", "event")}
        self.states = dict.fromkeys([*names.values(), *self._nodes], "stale")
        # A file that can raise no incident would show as in order, whatever happens.
        if not self.states:
            raise InputError(f"{name} raises no incident: write a requirement on a posterior")
        if list(names) == ["familiar"]:  # all that a learned life requires
            raise InputError(f"{name} raises no incident: write a requirement on remaining_low")
        # The others are inputs that a healthy source may lack.
        levels = {signal.column for signal in self._inputs.values() if signal.role == "level"}
        self._needed = {
            signal.name: _label(signal)
            for signal in self._inputs.values()
            if signal.role == "level" or (signal.is_limit and signal.column not in levels)
            if signal.default is None and not (signal.is_optional or signal.group)
        }
        self.sensors = list(dict.fromkeys(self._needed.values()))

    def tell(self) -> Iterator[Told]:
        for news in self.live.ticks():
            if isinstance(news, Verdict):
                self._waiting[news.name].append(news)
            elif isinstance(news, Judged):
                self.steps += news.steps.length
                overdue = self.live.overdue() if self.log.is_live else ()
                self._overdue = {self._inputs[n].column for n in overdue if n in self._inputs}
                yield from self._stretches()
                window = self._window(news)
                yield from self._health(news, window)
                yield from self._sampled(window)
            elif news is None or (isinstance(news, str) and not isinstance(news, Silence)):
                yield news
        yield from self._stretches()

    @property
    def is_covered(self) -> bool:
        return bool(self.states) and self._was_possible and self.live.totals.is_covered

    def parts(self) -> list[Part]:
        return [
            Part(node, state, probability, _is_fault(state, states))
            for node, (state, probability, states) in list(self.live.health.items())
        ]

    def _health(self, judged: Judged, window: Window) -> Iterator[Told]:
        """A node is in trouble while it is more likely faulty than not."""
        for name, watched in self._nodes.items():
            faults = [state for state in watched.states if _is_fault(state, watched.states)]
            nodes = [watched.nodes[watched.states.index(state)] for state in faults]
            table = np.array([judged.values[node] for node in nodes]).reshape(-1, len(window.times))
            chances = table.sum(axis=0)
            remembers = watched.nodes[0] in self._long_memories
            is_blind = np.isnan(chances)
            self._was_possible &= not is_blind.any()
            for sensor in self.sensors:
                is_blind |= ~is_known(window.signals[sensor])
            for first, after in equal_runs(np.where(chances > 0.5, 2, is_blind)):
                start, end = window.times[[first, after - 1]].tolist()
                at = first + int(chances[first:after].argmax())
                onset, worst, present = chances[[first, at, after - 1]].tolist()
                if worst > 0.5:
                    self.states[name] = "fail"
                    text = f"{watched.name} is likely {faults[table[:, at].argmax()]}"
                    trouble = Trouble(name, "fail", start, end, text, (*window.signals,), onset)
                    yield trouble._replace(
                        worst=worst, present=present, excess=worst, may_repeat=self.may_repeat
                    )
                elif is_blind[first] or self.is_starved or self._overdue:
                    self.states[name] = "stale"
                else:
                    self.states[name] = "ok"
                    yield Calm(name, start, end, present, remembers, self.may_repeat)

    def _window(self, judged: Judged) -> Window:
        signals = {}
        for name, signal in self._inputs.items():
            values = judged.steps.signals[name]
            if signal.kind == "string":
                texts = np.array([*self.live.texts, None], object)
                values = texts[np.nan_to_num(values, nan=-1).astype(np.intp)]
            if _label(signal) not in signals or name in self._needed:
                signals[_label(signal)] = values
            # Of one that a source may lack, only a silence after a sample is trouble.
            may_begin = signal.role == "level" and signal.column not in self.sensors
            if may_begin and is_known(values).any():
                self.sensors.append(signal.column)
                self._unknown_since[signal.column] = math.inf
        return Window(self.calendar.utc(judged.seconds[judged.steps.step_of]), signals)

    def _stretches(self) -> Iterator[Told]:
        """Those of the steps at which both levels of a check have their verdicts."""
        for name in self._names:
            levels = [self._waiting[n] for n in (name, name + WARN_SUFFIX) if n in self._waiting]
            while all(levels):
                last = min(waiting[0].last for waiting in levels)
                verdicts = [waiting.popleft() for waiting in levels]
                for waiting, verdict in zip(levels, verdicts, strict=True):
                    if verdict.last > last:
                        waiting.appendleft(verdict._replace(first=last + 1))
                broken = [verdict for verdict in verdicts if verdict.value is False]
                yield from self._stretch(name, (broken or verdicts)[0]._replace(last=last))

    def _stretch(self, check: str, verdict: Verdict) -> Iterator[Told]:
        name = self._names[check]
        requirement = self._requirements[verdict.name]
        columns = (self._inputs[n].column for n in requirement.inputs if n in self._inputs)
        is_blind = self.is_starved or not self._overdue.isdisjoint(columns)
        if verdict.value is None or (verdict.value and is_blind):
            self.states[name] = "stale"
            return
        start, end = self.live.utc(verdict.first), self.live.utc(verdict.last)
        present = self._reading(verdict.name, verdict.last, verdict.last)
        value = present.value if present else None
        trouble = None if verdict.value else self._trouble(name, requirement, verdict, start, end)
        self.states[name] = trouble.level if trouble else "ok"
        if trouble:
            yield trouble._replace(present=value) if present else trouble
        else:
            yield Calm(name, start, end, value, check in self._remembering, self.may_repeat)

    def _reading(self, name: str, first: int, last: int) -> Worst | None:
        return max(self.live.readings(name, first, last), key=excess, default=None)

    def _trouble(
        self, name: str, requirement: Requirement, verdict: Verdict, start: float, end: float
    ) -> Trouble | None:
        text = requirement.title or requirement.text
        columns = (_label(self._inputs[n]) for n in requirement.inputs if n in self._inputs)
        trouble = Trouble(
            name, requirement.level, start, end, text, (*columns,), may_repeat=self.may_repeat
        )
        worst = self._reading(verdict.name, verdict.first, verdict.last)
        if worst is None:
            return trouble._replace(excess=-1e300)
        first = self._reading(verdict.name, verdict.first, verdict.first)
        return trouble._replace(
            explanation=f"{text}: {worst.quantity} = {wording.worst(worst)}",
            first=first.value if first else None,
            worst=worst.value,
            excess=excess(worst),
            worst_at=self.live.utc(worst.step),
        )


def _label(signal: Input) -> str:
    """A level's column. An event has its test too, as its samples are not the column's values."""
    source = signal.sources[0] if signal.role == "event" and signal.sources else None
    if source is None or not source.test:
        return signal.column
    operand = f"{source.operand:g}" if isinstance(source.operand, float) else source.operand
    return f"{signal.column} {source.test} {operand}"


def _is_fault(state: str | None, states: Collection[str]) -> bool:
    """Only a node with a healthy state has faults."""
    healthy = {name for name in states if loose(name) in HEALTHY}
    return bool(healthy and state) and state not in healthy


def _long_memories(program: Program) -> Iterator[int]:
    """The nodes whose values can rest on all of the past, as a latch's do."""
    for number, node in enumerate(program.instructions):
        if node.op in _LONG_MEMORIES or (node.op == "SINCE" and node.bound >= UNBOUNDED):
            yield number


def _resting_on(program: Program, nodes: Iterable[int]) -> set[int]:
    """These nodes, and all that are computed from them."""
    resting = set(nodes)
    for number, node in enumerate(program.instructions):
        if not resting.isdisjoint(node.operand_nodes):
            resting.add(number)
    return resting


class DetectorWatcher(SpecWatcher):
    """A learned detector, whose `Incidents` say what went astray while `normal` is false.

    That it has accepted a lasting change is no second incident. The first says so, and the check
    `unchanged` stays at warn. Nor are the warnings that name each step's fault incidents.
    """

    def __init__(
        self, name: str, monitor: Monitor, log: Log, silence: float, names: Mapping[str, str]
    ) -> None:
        # `unchanged` comes first, so that the incident of the same steps can tell of it.
        names = dict(sorted(names.items(), key=lambda pair: pair[0] != "unchanged"))
        super().__init__(name, monitor, log, silence, names)
        self._naming = {"explained", *(f"no_{fault}" for fault in monitor.program.strings)}
        self._accepted_at = math.inf
        self._onset: tuple[float, dict[str, float]] = math.nan, {}
        self._incidents = Incidents(monitor.program)
        self._passed = 0  # how many of those are over
        self.live.taps.append(self._incidents.tap)
        # A mode is logged when it changes, and the signals are judged without it until then.
        self.sensors = [s for name, s in self._needed.items() if not self._inputs[name].is_kept]

    def _window(self, judged: Judged) -> Window:
        normal = self._program.outputs[self._incidents.tap.requirement]
        self._is_resting = operand_value(judged.values, normal) == TRUE  # as in a learned pause
        return super()._window(judged)

    def tell(self) -> Iterator[Told]:
        yield from super().tell()
        if not self.is_covered:
            reasons = "; ".join(self._incidents.blind_spots())
            yield f"{self.name}: {wording.doubt(self.live.totals)} {reasons}".strip()

    def _stretch(self, check: str, verdict: Verdict) -> Iterator[Told]:
        if check in self._naming and verdict.value is False:
            self.states[self._names[check]] = "warn"
        elif check != "unchanged" or verdict.value is not False:
            yield from super()._stretch(check, verdict)
        elif self.states[self._names[check]] != "warn":
            self.states[self._names[check]] = "warn"
            self._accepted_at = self.live.seconds(verdict.first)
            yield f"{self.name}: at {utc_text(self.live.utc(verdict.first))}, {_ACCEPTED}"

    def _reading(self, name: str, first: int, last: int) -> Worst | None:
        return None if name == "normal" else super()._reading(name, first, last)  # only a score

    def _trouble(
        self, name: str, requirement: Requirement, verdict: Verdict, start: float, end: float
    ) -> Trouble | None:
        if requirement.name != "normal":
            return super()._trouble(name, requirement, verdict, start, end)
        first, last = self.live.seconds(verdict.first), self.live.seconds(verdict.last)
        for incident in self._incidents.listed(self._passed):
            if incident.end is not None and incident.end <= first:
                self._passed += 1
            elif incident.start <= last:
                fault = f"{incident.fault}: " if incident.fault else ""
                text = f"{fault}{', '.join(incident.signals) or 'a signal'} went astray"
                is_accepted = incident.start <= self._accepted_at <= last
                text += f", and {_ACCEPTED}" if is_accepted else ""
                trouble = Trouble(name, "fail", start, end, text, incident.signals)
                if self._onset[0] != incident.start:
                    self._onset = incident.start, self._values(verdict.first)
                lead = next(iter(incident.signals), "")
                # Of several stretches in one incident, the longest describes it.
                return trouble._replace(
                    first=self._onset[1].get(lead),
                    worst=incident.worst,
                    fault=incident.fault,
                    size=incident.size,
                    present=self._values(verdict.last).get(lead),
                    is_ranked=True,
                    excess=last - incident.start,
                    may_repeat=self.may_repeat,
                )
        return None

    def _values(self, step: int) -> dict[str, float]:
        return {_label(signal): self.live.sample(n, step) for n, signal in self._inputs.items()}
