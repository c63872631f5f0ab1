"""The watcher of a model, which follows its diagnosis and plan."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from stethos.diagnosis.live import LiveDiagnosis, Observed
from stethos.diagnosis.supervisor import DiagnosisChange
from stethos.system import STEP
from stethos.trace import Log
from stethos.trace.time.calendar import Calendar
from stethos.watch.board import Calm, Trouble
from stethos.watch.samples import Window
from stethos.watch.watchers import Part, Told, Watcher


def _faults(change: DiagnosisChange | None) -> Mapping[str, str]:
    return change.candidates[0].faults if change and change.candidates else {}


class ModelWatcher(Watcher):
    """A model. Its incident has the diagnosis and the plan, which is shown and never sent."""

    def __init__(self, name: str, diagnosis: LiveDiagnosis, log: Log, silence: float) -> None:
        super().__init__(name, log, silence)
        self.calendar = Calendar(log)
        self.states = {name: "stale"}
        self.sensors = list(diagnosis.model.catalog.sensors)
        self._diagnosis = diagnosis
        self._change: DiagnosisChange | None = None
        self._readings: dict[str, Any] = dict.fromkeys(self.sensors)

    def tell(self) -> Iterator[Told]:
        batch: list[Observed] = []
        for news in self._diagnosis.ticks():
            if isinstance(news, Observed):
                batch.append(news)
                continue
            if batch:
                yield from self._observed(batch)
                batch = []
            yield news
        if batch:
            yield from self._observed(batch)

    def skim(self) -> Iterator[object]:
        for times, unit in self._diagnosis.times():
            self.calendar.follow(np.array(times, float), unit != STEP)
            yield None

    def _observed(self, batch: list[Observed]) -> Iterator[Told]:
        self.steps += len(batch)
        seconds = np.array([observed.observation.time for observed in batch], float)
        changes, rows = [], []
        for observation, change in batch:
            self._change = change or self._change
            self._readings.update(observation.sensors)
            changes.append(self._change)
            rows.append([self._readings[sensor] for sensor in self.sensors])
        self.calendar.follow(seconds, bool(self._change and self._change.time_unit != STEP))
        times = self.calendar.utc(seconds)
        for change, run in groupby(zip(changes, times.tolist(), strict=True), lambda pair: pair[0]):
            moments = [moment for _, moment in run]
            yield self._stretch(change, moments[0], moments[-1])
        table = np.array(rows, object).reshape(len(rows), len(self.sensors))
        yield from self._sampled(Window(times, dict(zip(self.sensors, table.T, strict=True))))

    def _stretch(self, change: DiagnosisChange | None, start: float, end: float) -> Trouble | Calm:
        if not (change and change.detected):
            is_blind = None in self._readings.values()
            self.states[self.name] = "stale" if is_blind else "ok"
            return Calm(self.name, start, end, None, remembers=True, may_repeat=self.may_repeat)
        self.states[self.name] = "fail"
        faults = _faults(change)
        text = ", ".join(f"{part} is {mode}" for part, mode in faults.items())
        diagnosis = {"candidates": change.to_json()["candidates"], **change.recovery}
        text = text or "the readings fit no known fault"
        trouble = Trouble(self.name, "fail", start, end, text, tuple(self.sensors))
        fault = ", ".join(map(" ".join, faults.items())) or None
        return trouble._replace(
            fault=fault, diagnosis=diagnosis, faults=len(faults), may_repeat=self.may_repeat
        )

    @property
    def is_covered(self) -> bool:
        return not self._diagnosis.findings.not_decided

    def parts(self) -> list[Part]:
        faults = _faults(self._change)
        is_sure = bool(faults) or self.states[self.name] == "ok"
        return [
            Part(part, faults.get(part, "ok") if is_sure else None, None, part in faults)
            for part in self._diagnosis.model.catalog.fault_modes
        ]
