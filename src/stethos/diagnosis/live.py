"""A model's tracker on a live source, which reports each change of diagnosis."""

from collections import deque
from collections.abc import Iterator
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple

from stethos._base.files import PathLike
from stethos._base.notices import collected
from stethos.diagnosis.findings import Findings, ObservedCounts, conclude
from stethos.diagnosis.scenarios import Tolerances
from stethos.errors import BudgetError, InputError, Location
from stethos.model import Model
from stethos.model.tables import Columns, column_names
from stethos.model.tracking import TolerantTracker, Tracker, tracker_for
from stethos.model.tracking.recovery import Conditions, condition
from stethos.system import Candidate, Observation, Scenario, System
from stethos.system.registry import load_system
from stethos.trace import ReadOptions
from stethos.trace.live.log import LiveLog
from stethos.trace.steps.scenarios import Observations, Row

if TYPE_CHECKING:
    from stethos.monitor import Monitor

MAX_WARNINGS = 200  # a link may run for months


class DiagnosisChange(NamedTuple):
    """The diagnosis from this time on and, if there is a goal and a fault, the plan."""

    time: float
    time_unit: str | None
    detected: bool
    candidates: list[Candidate]  # without their details
    recovery: dict[str, Any]  # `plan` and `cost`, where one was sought

    def to_json(self) -> dict[str, Any]:
        """One line of `stethos diagnose MODEL -`."""
        candidates = [{"faults": dict(c.faults), "weight": c.weight} for c in self.candidates]
        when = {"time": self.time, "time_unit": self.time_unit}
        return {**when, "detected": self.detected, "candidates": candidates, **self.recovery}


class LiveDiagnosis:
    """One live run. Iterate it for each `DiagnosisChange` and warning, and then read `findings`.

    `address` is "-" or a link, and the run ends with it or when `stop` is set. The other arguments
    are those of `diagnose`, and the `goal` of `recover`.
    """

    findings: Findings

    def __init__(
        self,
        system: System | PathLike,
        address: str,
        *,
        goal: Conditions = (),
        limit: int = 10,
        budget: float | None = None,
        history: int | None = None,
        settle: str | float | None = None,
        misread: float | None = None,
        monitor: "Monitor | PathLike | None" = None,
        reading: ReadOptions | None = None,
        stop: Event | None = None,
    ) -> None:
        model = Tolerances(settle, misread).applied_to(load_system(system))
        if not isinstance(model, Model):
            raise InputError("a live source needs a model in MPL or XMPL")
        self._model = model
        self._goal = condition(model, goal) if goal else None
        self._limit = limit
        self._budget = budget
        self._history = history
        self._labelling = None if monitor is None else _Labelling(model, monitor)
        expected = column_names(model) + (self._labelling.columns if self._labelling else [])
        self._log = LiveLog(address, reading or ReadOptions(), expected, stop or Event())
        self._tracker: Tracker | TolerantTracker | None = None
        self._time_unit: str | None = None
        self._observed = ObservedCounts(model.catalog.sensors)
        self._detected_at: float | None = None
        self._reported: object = None
        self._warnings: dict[str, None] = {}

    def __iter__(self) -> Iterator[DiagnosisChange | str]:
        steps = self._changes()
        while True:
            with collected() as notices:
                changes = next(steps, None)
            losses = (f"{self._log.name}: left out {loss}" for loss in self._log.losses)
            for notice in [*notices, *self._log.warnings, *losses]:
                if notice not in self._warnings and len(self._warnings) < MAX_WARNINGS:
                    self._warnings[notice] = None
                    yield notice
            if changes is None:
                break
            yield from changes
        self.findings.warnings.extend(self._warnings)

    def _changes(self) -> Iterator[list[DiagnosisChange]]:
        """The changes of each row and of each idle moment, so that warnings come on time."""
        log = self._log
        for _ in log.wait_for_columns():
            yield []
        if self._labelling:
            columns, source = self._labelling.open(log)
        else:
            columns = Columns(self._model, log)
            columns.check()
            source = Observations(log, columns.requests, columns.interpret)
        for batch in source:
            if batch and self._tracker is None:
                self._start(source.time_unit)
                if not log.has_open_columns:
                    columns.warn_of_gaps()
            yield []
            for observation in self._labelling.feed(batch) if self._labelling else batch:
                yield self._follow(observation)
        for observation in self._labelling.close() if self._labelling else ():
            yield self._follow(observation)
        sensors = [
            request for request in columns.requests if request.name in self._observed.sensors
        ]
        if log.has_open_columns and (silent := log.never_came(sensors)):
            log.warn(f"no sample ever came of {', '.join(map(repr, silent))}")
        scenario = Scenario(log.name, [], (), self._time_unit, source.coverage())
        tracker = self._tracker or self._start(None)
        self.findings = conclude(
            self._model, scenario, tracker, self._limit, self._detected_at, self._observed
        )

    def _start(self, time_unit: str | None) -> Tracker | TolerantTracker:
        self._time_unit = time_unit
        self._tracker = tracker_for(self._model.for_run(time_unit), self._budget)
        self._tracker.tune(self._limit, self._history)
        return self._tracker

    def _follow(self, observation: Observation) -> list[DiagnosisChange]:
        assert self._tracker
        self._observed.count(observation)
        self._tracker.observe(observation)
        diagnosis = self._tracker.diagnosis()
        if diagnosis.detected and self._detected_at is None:
            self._detected_at = observation.time
        listed = diagnosis.candidates.first(self._limit)
        needs_plan = self._goal is not None and diagnosis.detected
        # A plan starts from the present modes, so it is out of date when those change.
        modes = diagnosis.details["modes"] if needs_plan else None
        gist = diagnosis.detected, [candidate.faults for candidate in listed], modes
        if gist == self._reported:
            return []
        self._reported = gist
        candidates = [Candidate(dict(candidate.faults), candidate.weight) for candidate in listed]
        recovery = self._plan() if needs_plan else {}
        return [
            DiagnosisChange(
                observation.time, self._time_unit, diagnosis.detected, candidates, recovery
            )
        ]

    def _plan(self) -> dict[str, Any]:
        assert self._tracker and self._goal is not None
        try:
            plan = self._tracker.recover(self._goal)
        except (BudgetError, InputError) as error:
            self._log.warn(f"no plan was sought to the end: {error.cause}")
            return {}
        return {"plan": plan.steps, "cost": plan.cost} if plan else {"plan": None, "cost": None}


class _Labelling:
    """A specification on a live source. A row waits until all of its labels are decided."""

    def __init__(self, model: Model, monitor: "Monitor | PathLike") -> None:
        from stethos.diagnosis.telemetry import Labels
        from stethos.monitor import Monitor

        self._model = model
        self._monitor = monitor if isinstance(monitor, Monitor) else Monitor.from_file(monitor)
        if self._monitor.program.period is not None:
            cause = "on a live source each row is a step, so this cannot have a RATE"
            raise InputError(cause, Location(self._monitor.program.source))
        self.columns = list(self._monitor.columns)
        self._labels = Labels(model, self._monitor)
        self._stream = self._monitor.stream()
        self._samples: deque[dict[str, Any]] = deque()
        self._waiting: deque[tuple[Observation, dict[str, bool | None]]] = deque()
        self._done = 0

    def open(self, log: LiveLog) -> tuple[Columns, Observations]:
        from stethos.monitor.binding import Binding

        inputs = Binding(self._monitor.program, log).requests
        titles = {f"input {request.name}": log.columns[request.column] for request in inputs}
        monitored = {request.column for request in inputs}
        columns = Columns(self._model, log, self._labels.variables, monitored)

        def interpret(cells: dict[str, Any]) -> Row:
            row = columns.interpret({key: cells[key] for key in cells if key not in titles})
            self._samples.append({titles[key]: cells[key] for key in cells if key in titles})
            return row

        renamed = [request._replace(name=f"input {request.name}") for request in inputs]
        return columns, Observations(log, [*columns.requests, *renamed], interpret)

    def feed(self, batch: list[Observation]) -> Iterator[Observation]:
        for observation in batch:
            self._waiting.append((observation, {}))
            yield from self._decided(self._stream.step(self._samples.popleft()))

    def close(self) -> Iterator[Observation]:
        self._stream.close()
        yield from self._decided(self._stream.final_verdicts)

    def _decided(self, verdicts: Any) -> Iterator[Observation]:
        for label, first, last, value in verdicts:
            for step in range(first, last + 1):
                self._waiting[step - self._done][1][label] = value
        while self._waiting and len(self._waiting[0][1]) == len(self._monitor.program.requirements):
            (time, sensors, commands), own = self._waiting.popleft()
            read, issued = self._labels.interpret(own, self._done)
            self._done += 1
            yield Observation(time, {**sensors, **read}, {**commands, **issued})
