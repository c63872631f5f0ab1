"""A model's tracker on a live source, which reports each change of diagnosis."""

from collections.abc import Iterable, Iterator
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple

from stethos._base.files import PathLike
from stethos._base.notices import collected
from stethos.diagnosis.findings import Findings, ObservedCounts, conclude
from stethos.diagnosis.scenarios import Tolerances
from stethos.diagnosis.supervisor import DiagnosisChange, Supervisor
from stethos.errors import InputError
from stethos.model import Model
from stethos.model.tables import Columns, column_names
from stethos.model.tracking.recovery import Conditions
from stethos.system import Observation, Scenario, System
from stethos.system.registry import load_system
from stethos.trace import Log, ReadOptions
from stethos.trace.live.log import LiveLog
from stethos.trace.steps.scenarios import Observations

if TYPE_CHECKING:
    from stethos.monitor import Monitor

MAX_WARNINGS = 200  # a link may run for months


class Observed(NamedTuple):
    """An observation that has been taken, and what it changed."""

    observation: Observation
    change: DiagnosisChange | None


class LiveDiagnosis:
    """One live run. Iterate it for each `DiagnosisChange` and warning, and then read `findings`.

    `address` is "-", a link or an open log, and the run ends with it or when `stop` is set. The
    others are those of `diagnose`, and the `goal` and `keep` of `recover`.
    """

    findings: Findings

    def __init__(
        self,
        system: System | PathLike,
        address: str | Log,
        *,
        goal: Conditions = (),
        keep: Conditions = (),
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
        self.model = model
        self._limit = limit
        self._supervising = partial(
            Supervisor, model, goal=goal, keep=keep, limit=limit, budget=budget, history=history
        )
        self.supervisor = self._supervising()
        """It has the incidents, the candidates and the plan so far."""
        self._labelled = None
        expected = column_names(model)
        if monitor is not None:
            from stethos.diagnosis.telemetry import Labels, LiveLabels
            from stethos.monitor.monitor import as_monitor

            monitor = as_monitor(monitor)
            self._labelled = partial(LiveLabels, model, Labels(model, monitor), monitor)
            expected += monitor.columns
        if isinstance(address, str):
            address = LiveLog(address, reading or ReadOptions(), expected, stop or Event())
        self._log = address
        self._observed = ObservedCounts(model.catalog.sensors)
        self._warnings: dict[str, None] = {}

    def __iter__(self) -> Iterator[DiagnosisChange | str]:
        for news in self.ticks():
            if told := news.change if isinstance(news, Observed) else news:
                yield told

    def ticks(self) -> Iterator[Observed | str | None]:
        """Each observation and warning, and None before each wait for more."""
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

    def times(self) -> Iterator[tuple[list[float], str | None]]:
        """In place of a run, only a recorded log's times and their unit, some at a time."""
        batches, _, source = self._open()
        for batch in filter(None, batches):
            yield [observation.time for observation in batch], source.time_unit

    def _open(self) -> tuple[Iterable[list[Observation]], Columns, Any]:
        """The log's observations, the columns that give them, and what knows their clock."""
        if self._labelled:
            labelled = self._labelled(self._log)
            return labelled, labelled.columns, labelled.rows
        columns = Columns(self.model, self._log)
        columns.check()
        source = Observations(self._log, columns.requests, columns.interpret)
        return source, columns, source

    def _changes(self) -> Iterator[list[Observed | None]]:
        """The changes of each row and of each idle moment, so that warnings come on time."""
        log = self._log
        for _ in log.wait_for_columns():
            yield [None]
        batches, columns, source = self._open()
        for batch in batches:
            if batch and not self._observed.steps:
                if source.time_unit != "s":
                    self.supervisor = self._supervising(time_unit=source.time_unit)
                if not log.has_open_columns:
                    columns.warn_of_gaps()
            yield []
            for observation in batch:
                self._observed.count(observation)
                yield [Observed(observation, self.supervisor.observe(observation))]
            yield [None]
        sensors = [
            request for request in columns.requests if request.name in self._observed.sensors
        ]
        if (
            isinstance(log, LiveLog)
            and log.has_open_columns
            and (silent := log.never_came(sensors))
        ):
            log.warn(f"no sample ever came of {', '.join(map(repr, silent))}")
        time_unit = source.time_unit if self._observed.steps else None
        scenario = Scenario(log.name, [], (), time_unit, source.coverage())
        tracker, detected_at = self.supervisor.tracker, self.supervisor.detected_at
        self.findings = conclude(
            self.model, scenario, tracker, self._limit, detected_at, self._observed
        )
