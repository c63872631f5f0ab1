"""The faults that lead a diagnosis, as incidents."""

from collections import Counter
from collections.abc import Mapping, Sequence

from stethos.system.incident import Incident

MAX_CLOSED = 10_000
Fault = tuple[str, str]  # a component and its mode


class IncidentLog:
    """An incident for each fault. One that replaces another as the explanation takes its incident.

    `seconds` is the length of the unit in which times are given.
    """

    def __init__(self, seconds: float = 1) -> None:
        self._seconds = seconds
        self._closed: tuple[Incident, ...] = ()
        self._open: dict[Fault, tuple[float, Counter[str]]] = {}  # with its start and its symptoms
        self._confirmed: set[Fault] = set()

    def confirm(self, fault: Fault) -> None:
        """Say that a fault is over, so that it has not been overturned if it leads no more."""
        self._confirmed.add(fault)

    def update(
        self, time: float, leading: Mapping[Fault, Sequence[str]], is_sure: bool = False
    ) -> None:
        """Take the faults that lead now, each with the signals that show it at this step.

        With `is_sure`, one that goes without a successor is over, and was no false alarm.
        """
        time *= self._seconds
        for fault in self._confirmed & self._open.keys():
            self._close(fault, time)
        self._confirmed.clear()
        gone = [fault for fault in self._open if fault not in leading]
        for fault, signals in leading.items():
            if fault not in self._open:
                self._open[fault] = self._open.pop(gone.pop(0)) if gone else (time, Counter())
            self._open[fault][1].update(signals)
        for fault in gone:
            if is_sure:
                self._close(fault, time)
            else:
                del self._open[fault]

    def _close(self, fault: Fault, time: float) -> None:
        closed = self._incident(fault, time)
        self._closed = (*self._closed[1 - MAX_CLOSED :], closed)
        del self._open[fault]

    def _incident(self, fault: Fault, end: float | None = None) -> Incident:
        start, symptoms = self._open[fault]
        signals = tuple(name for name, _ in symptoms.most_common())
        return Incident(start, end, signals=signals, fault=" ".join(fault))

    def listed(self) -> tuple[Incident, ...]:
        """The closed incidents in the order of their ends, and then the open ones."""
        return self._closed + tuple(map(self._incident, self._open))
