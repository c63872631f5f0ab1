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
_SETS_TRIED = 1000  # of one size, beyond which no place is named


def possible_modes(details: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """The modes that a candidate leaves open to each component."""
    modes = {name: (mode,) for name, mode in details["modes"].items()}
    return modes | {name: tuple(choices) for name, choices in details["uncertain_modes"].items()}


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
        """Each candidate, with the fewest places that explain the readings that were not `kept`."""
        aside = [name for name in readings if name not in kept]
        candidates = []
        for rival in diagnosis.candidates or [Candidate({}, 1, diagnosis.details)]:
            modes = possible_modes(rival.details)
            for parts in self._places(tuple(modes.items()), tuple(readings.items())):
                candidates.append(self._joined(rival, {p: self._modes[p] for p in parts}, span))
        total = sum(candidate.weight for candidate in candidates)
        ranked = Candidates.of(c._replace(weight=c.weight / total) for c in candidates)
        spots = [f"no stated fault explains the last reading of {listed(aside)}"]
        diagnosis = diagnosis._replace(complete=False, blind_spots=spots)
        return diagnosis._replace(isolated=True, candidates=ranked) if ranked else diagnosis

    def _explaining(self, modes: tuple[Any, ...], readings: tuple[Any, ...]) -> list[list[str]]:
        """The smallest sets of places whose unknown faults let these modes give the readings."""
        values = self._encoding.values
        solver = self._encoding.solver()
        facts = [
            (name, -literal)
            for name, possible in modes
            for mode, literal in values[self._parts[name].variable].items()
            if mode not in possible
        ]
        facts += [(self.extension.sensors.get(name), values[name][v]) for name, v in readings]
        suspects: set[frozenset[str]] = {frozenset()}
        while 0 < len(suspects) <= _SETS_TRIED:
            enough = []
            wider: set[frozenset[str]] = set()
            for parts in suspects:
                if solver.solve([literal for place, literal in facts if place not in parts]):
                    enough.append(sorted(parts))
                else:
                    core = set(solver.core())
                    blamed = {place for place, literal in facts if literal in core}
                    wider |= {parts | {place} for place in (blamed - parts) & self._modes.keys()}
            if enough:
                return sorted(enough)
            suspects = wider
        return []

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
