"""The unknown faults that would explain exact readings, where no stated fault does."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from stethos._base.document import listed
from stethos.model.encoding import Encoding
from stethos.model.extension import Extension
from stethos.model.structure import Structure
from stethos.model.tracking.answer import Details
from stethos.system import Candidate, Candidates, Diagnosis

Values = Mapping[str, str]


class UnknownFaults:
    """Those of a model's components and sensors."""

    def __init__(self, model: Structure) -> None:
        self.extension = Extension(model, has_unknown_faults=True)
        self._parts = self.extension.model.components
        self._modes = dict(sorted(self.extension.unknown))
        self._encoding = self.extension.model.derived(Encoding)
        self._places = lru_cache(256)(self._explaining)

    def added_to(
        self, diagnosis: Diagnosis, readings: Values, kept: Values, span: tuple[float, float]
    ) -> Diagnosis:
        """Each candidate, with each place that explains the readings that were not `kept`.

        Where no one place does, their sensors stand for it.
        """
        aside = [name for name in readings if name not in kept]
        sensors = [self.extension.sensors[name] for name in aside if name in self.extension.sensors]
        candidates = []
        for rival in diagnosis.candidates or [Candidate({}, 1, diagnosis.details)]:
            details: Mapping[str, Any] = rival.details
            places = self._places(tuple(details["modes"].items()), tuple(readings.items()))
            for parts in [[place] for place in places] or [sensors] * bool(sensors):
                candidates.append(self._joined(rival, {p: self._modes[p] for p in parts}, span))
        total = sum(candidate.weight for candidate in candidates)
        ranked = Candidates.of(c._replace(weight=c.weight / total) for c in candidates)
        spots = [f"no stated fault explains the last reading of {listed(aside)}"]
        diagnosis = diagnosis._replace(complete=False, blind_spots=spots)
        return diagnosis._replace(isolated=True, candidates=ranked) if ranked else diagnosis

    def _explaining(self, modes: tuple[Any, ...], readings: tuple[Any, ...]) -> list[str]:
        """The places whose unknown fault alone lets these modes give the readings."""
        values = self._encoding.values
        solver = self._encoding.solver()
        facts = {name: values[self._parts[name].variable][mode] for name, mode in modes}
        for name, value in readings:
            facts[self.extension.sensors.get(name, f"{name} read")] = values[name][value]
        unknown = {p: values[self._parts[p].variable][mode] for p, mode in self._modes.items()}
        return [p for p in unknown if solver.solve(list((facts | {p: unknown[p]}).values()))]

    def _joined(self, rival: Candidate, faults: Values, span: tuple[float, float]) -> Candidate:
        known: Mapping[str, Any] = rival.details
        rank = sum(self._parts[part].faults[mode] for part, mode in faults.items())
        keys = ("component", "mode", "earliest", "latest", "count")
        events = [dict(zip(keys, (*fault, *span, 1), strict=True)) for fault in faults.items()]
        details = Details(
            rank=lambda: known.get("rank", 0) + rank,
            events=lambda: [*known.get("events", ()), *events],
            modes=lambda: {**known["modes"], **faults},
            uncertain_modes=lambda: {
                part: modes
                for part, modes in known["uncertain_modes"].items()
                if part not in faults
            },
        )
        return Candidate({**rival.faults, **faults}, rival.weight * 10.0**-rank, details)
