"""How an engine's own details are put into words."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from stethos._base.document import Document
from stethos._base.units import SECONDS
from stethos.system.diagnoser import Candidate
from stethos.system.scenario import STEP

MAX_DETAIL_LENGTH = 200


class Describer:
    """Words for an engine's details. Those that a subclass does not know print generically.

    A result keeps its describer, so a describer holds no state of the engine's.
    """

    known: frozenset[str] = frozenset()
    """The keys of a diagnosis's and a candidate's details that this class describes itself."""

    faults_heading = "faults"

    def name(self, candidate: Candidate) -> str:
        """A candidate in the fewest words, for a headline."""
        return ", ".join(f"{part} {mode}" for part, mode in candidate.faults.items()) or "no fault"

    def faults(self, candidate: Candidate, time_unit: str | None) -> str:
        """A candidate's faults in one line, with their sizes."""
        parameters = sizes_of(candidate) or {}
        faults = []
        for component, mode in candidate.faults.items():
            sizes = parameters.get(component, {})
            listed = ", ".join(
                f"since {time_text(size, time_unit)}"
                if name == "FaultTime"
                else f"{name} = {brief(size)}"
                for name, size in sizes.items()
            )
            faults.append(f"{component} {mode} ({listed})" if listed else f"{component} {mode}")
        return ", ".join(faults) or "no fault"

    def describe(
        self, document: Document, details: Mapping[str, Any], time_unit: str | None
    ) -> None:
        """Add the known details of a diagnosis to the document."""


@runtime_checkable
class SelfDescribing(Protocol):
    """A diagnoser that has words for its own details."""

    @property
    def describer(self) -> Describer:
        """What puts them into words."""


Expected = Mapping[str, Sequence[tuple[float, float]]]
"""For each sensor, the times at which its healthy reading changes, and to what."""


@runtime_checkable
class Expecting(Protocol):
    """A diagnoser that can say what a healthy system would have read."""

    def expected(self) -> Expected:
        """Under the commands so far."""


def sizes_of(candidate: Candidate) -> Mapping[str, Mapping[str, Any]] | None:
    """The detail `parameters`, if it has DXF's form: for each component, its fault's sizes."""
    parameters = candidate.details.get("parameters")
    if isinstance(parameters, Mapping) and all(
        isinstance(sizes, Mapping) for sizes in parameters.values()
    ):
        return parameters
    return None


def brief(value: object) -> str | int | float:
    """Any detail as a table's cell."""
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return value
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= MAX_DETAIL_LENGTH else f"{text[:MAX_DETAIL_LENGTH]}..."


def shown_time(time: float, time_unit: str | None) -> float:
    """A scenario's time in seconds or, where it has no such unit, as it is."""
    if time_unit not in SECONDS:
        return time
    length = SECONDS[time_unit]
    return time * length.numerator / length.denominator


def time_label(time_unit: str | None) -> str:
    """The title of an axis or a column of `shown_time`s."""
    if time_unit == STEP:
        return "step"
    return "time (s)" if time_unit else "time"


def time_text(time: float, time_unit: str | None, until: float | None = None) -> str:
    """A scenario's time, or a span of it, in seconds or steps.

    >>> time_text(45000, "ms"), time_text(3, "step", until=4)
    ('45 s', 'steps 3 to 4')
    """
    ends = [time] if until in (None, time) else [time, until]
    text = " to ".join(f"{shown_time(end, time_unit):.14g}" for end in ends if end is not None)
    if time_unit == STEP:
        return f"step {text}" if len(ends) == 1 else f"steps {text}"
    return f"{text} s" if time_unit else text
