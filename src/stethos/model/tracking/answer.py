"""A tracker's candidates as a `Diagnosis`. Details are worked out only when they are read."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from stethos._base.budget import Budget
from stethos._base.notices import warn
from stethos.errors import BudgetError
from stethos.model.tracking import explain
from stethos.model.tracking.states import Modes, States, Step
from stethos.model.tracking.trajectories import Faults, Start, Trajectories
from stethos.system import Candidate, Candidates, Diagnosis

Detail = TypeVar("Detail")


class Past(NamedTuple):
    """What is left of the steps that the history no longer holds."""

    starts: tuple[Start, ...]
    settled: Mapping[int, int]  # how often each fault happened on every trajectory that was kept
    spans: Mapping[int, tuple[float, float]]  # when faults first happened
    conflicts: Sequence[dict[str, Any]] = ()
    is_whole: bool = True


class Survivor(NamedTuple):
    """The end of one trajectory."""

    modes: Modes
    order: tuple[int, ...]  # its faults, as they happened


class Details(Mapping[str, Any]):
    """A mapping whose values are each worked out when they are first read."""

    def __init__(self, **makers: Callable[[], Any]) -> None:
        self._makers = makers
        self._made: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        if key not in self._made:
            self._made[key] = self._makers[key]()
        return self._made[key]

    def __contains__(self, key: object) -> bool:
        return key in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class TrackerAnswer:
    """The best sets of faults at one step, with all that their details need.

    `trajectories` are those of `steps`, if some are at hand that will not change while it is read.
    """

    def __init__(
        self,
        states: States,
        past: Past,
        steps: Sequence[Step],
        best: Mapping[Faults, Survivor],
        budget: float | None = None,
        trajectories: Trajectories | None = None,
    ) -> None:
        self._budget = budget
        self._states = states
        self._past = past
        self._steps = steps
        self._best = best
        self._made = trajectories
        self._ranks = {
            faults: sum(states.faults[f].rank * n for f, n in self._counts(faults).items())
            for faults in best
        }
        logs = {
            faults: sum(math.log10(states.faults[fault].chance) for fault in faults)
            for faults in best
        }
        odds = {faults: 10 ** round(log - max(logs.values()), 9) for faults, log in logs.items()}
        self._weights = {faults: chance / sum(odds.values()) for faults, chance in odds.items()}

    def diagnosis(self, complete: bool, unexplained: list[dict[str, Any]]) -> Diagnosis:
        """The sets as candidates, weighted by their probabilities."""
        candidates = [self._candidate(faults) for faults in self._best if self._counts(faults)]
        leader = next(iter(self._best), None)
        details = Details(
            modes=lambda: {} if leader is None else self._modes(leader),
            uncertain_modes=lambda: {} if leader is None else self._uncertain(leader),
            conflicts=lambda: self._in_time(self.conflicts, list) if candidates else [],
            unexplained=lambda: unexplained,
            next_measurement=partial(self._in_time, self._next_measurement, lambda: None),
        )
        detected = bool(candidates or unexplained or not self._best)
        return Diagnosis(detected, bool(candidates), Candidates.of(candidates), complete, details)

    def _counts(self, faults: Faults) -> Counter[int]:
        return Counter(self._past.settled) + Counter(faults)

    def _candidate(self, faults: Faults) -> Candidate:
        named = dict(
            map(self._states.fault_names, [*self._past.settled, *self._best[faults].order])
        )
        details = Details(
            rank=lambda: self._ranks[faults],
            events=partial(self._events, faults),
            modes=partial(self._modes, faults),
            uncertain_modes=partial(self._in_time, partial(self._uncertain, faults), dict),
        )
        return Candidate(dict(sorted(named.items())), self._weights[faults], details)

    @cached_property
    def _deadline(self) -> Budget:
        """All details share one budget, which starts when the first is read."""
        return Budget(self._budget)

    def _in_time(self, work: Callable[[], Detail], otherwise: Callable[[], Detail]) -> Detail:
        try:
            with self._states.within(self._deadline):
                self._deadline.check()
                return work()
        except BudgetError:
            warn("the budget ran out on the details: times are loose, and some are left out")
            return otherwise()

    @property
    def _trajectories(self) -> Trajectories:
        if self._made is None:
            self._made = Trajectories(self._states, self._past.starts, self._steps)
        self._made.solver.deadline = self._states.solver.deadline
        return self._made

    def _modes(self, faults: Faults) -> dict[str, str]:
        pairs = zip(self._states.machines, self._best[faults].modes, strict=True)
        return {machine.name: machine.modes[mode] for machine, mode in pairs}

    def _uncertain(self, faults: Faults) -> dict[str, list[str]]:
        witness = self._trajectories.find(faults)
        assert witness
        possible = self._trajectories.possible_modes(faults, witness, -1)
        return {
            machine.name: [machine.modes[mode] for mode in sorted(modes)]
            for machine, modes in zip(self._states.machines, possible, strict=True)
            if len(modes) > 1
        }

    def spans(self, faults: Faults, only: Set[int] | None = None) -> dict[int, tuple[float, float]]:
        """From when to when each fault, or `only` these, can first have happened."""
        witness = self._trajectories.find(faults)
        assert witness
        spans = {fault: self._past.spans[fault] for fault in self._past.settled}
        for fault in sorted((only or set(faults)) - spans.keys()):
            first, last = self._trajectories.span(faults, witness, fault)
            spans[fault] = (
                self._steps[first].time if first else self._past.spans[fault][0],
                self._steps[last].time if last else self._past.spans[fault][1],
            )
        return spans

    def loose_spans(self, faults: Faults) -> dict[int, tuple[float, float]]:
        """As `spans`, without a search: a fault of these steps can have happened at any of them."""
        whole = self._steps[0].time, self._steps[-1].time
        return {fault: self._past.spans.get(fault, whole) for fault in self._counts(faults)}

    def _events(self, faults: Faults) -> list[dict[str, Any]]:
        counts = self._counts(faults)
        spans = self._in_time(partial(self.spans, faults), partial(self.loose_spans, faults))
        keys = ("component", "mode", "earliest", "latest", "count")
        return [
            dict(zip(keys, (*self._states.fault_names(fault), *span, counts[fault]), strict=True))
            for fault, span in sorted(spans.items(), key=lambda pair: pair[1][::-1])
        ]

    def conflicts(self) -> list[dict[str, Any]]:
        """The sets of components that cannot all be sound, with the readings behind them."""
        # Where a fault lies in the past, its readings have gone and its conflict was kept.
        recent = explain.conflicts(self._trajectories, self._past.starts, self._best)
        known = {name for conflict in self._past.conflicts for name in conflict["components"]}
        fresh = [conflict for conflict in recent if known.isdisjoint(conflict["components"])]
        return [*self._past.conflicts, *fresh]

    def _next_measurement(self) -> dict[str, Any] | None:
        if len(self._best) < 2:
            return None
        weighted = [
            (trajectory.modes, self._weights[faults]) for faults, trajectory in self._best.items()
        ]
        return explain.next_measurement(
            self._states, self._steps[-1], weighted, self._states.model.variables
        )
