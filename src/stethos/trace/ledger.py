"""The ledger, which counts a log's samples as they pass through the sampler."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from stethos._base.names import loose
from stethos.trace.coverage import Coverage, Loss, Omission, SignalCoverage
from stethos.trace.trace import Trace

if TYPE_CHECKING:
    from stethos.trace.log import Log

MAX_CLOCK_NOTES = 10


def shown_time(seconds: float) -> str:
    """A stamp with all of its digits."""
    return f"{seconds:.15g} s"


class Ledger:
    """Counts rows and samples, and notes where the clock went wrong, in bounded memory."""

    def __init__(self, log: "Log") -> None:
        self.rows = 0
        self.shared_steps = 0
        self.samples: Counter[str] = Counter()
        self._log = log
        self._clock_notes: list[str] = []
        self._unlisted_notes = 0

    def enter(self, rows: Trace) -> None:
        """Count the next rows."""
        self.rows += len(rows)
        for name, signal in rows.signals.items():
            self.samples[name] += len(signal.values)

    def note_restart(self, verb: str, before: float, after: float) -> None:
        """Enter that the clock was set anew."""
        change = f"from {shown_time(before)} to {shown_time(after)}"
        self._note(f"the clock {verb} {change}, and later times are counted on from the first")

    def note_stray(self, cause: str) -> None:
        """Enter that a row was judged at another time than its stamp's."""
        self._note(f"{cause}, so that row is judged with the one before")

    def note_pause(self, time: float) -> None:
        """Enter that a live source's clock did not run while the source was silent."""
        self._note(f"the clock stood at {shown_time(time)} through a silence, and is counted on")

    def note_standstill(self, time: float) -> None:
        """Enter that the log's clock never reached a second step."""
        self._note(f"the clock stands at {shown_time(time)}, so {self.rows:,} rows are one step")

    def _note(self, text: str) -> None:
        if len(self._clock_notes) < MAX_CLOCK_NOTES:
            self._clock_notes.append(text)
        else:
            self._unlisted_notes += 1

    def coverage(self, columns: Mapping[str, Sequence[str]]) -> Coverage:
        """Close the ledger. `columns` gives, for each signal in use, those that it may come from.

        The last of them is the one that it did come from.
        """
        left_out = tuple(
            Omission(loss, tuple(name for name, own in columns.items() if _costs(loss, own)))
            for loss in self._log.losses
        )
        signals = {}
        for name, own in columns.items():
            lost = sum(loss.samples or 0 for loss, cost in left_out if name in cost)
            signals[name] = SignalCoverage(own[-1], self.samples[name], lost)
        notes = list(self._clock_notes)
        if self._unlisted_notes:
            notes.append(f"the clock goes wrong {self._unlisted_notes:,} more times")
        return Coverage(self.rows, self.shared_steps, signals, left_out, clock=tuple(notes))


def _costs(loss: Loss, columns: Sequence[str]) -> bool:
    """Whether a loss may have held samples of these columns."""
    if loss.topic is None:
        return True
    for column in columns:
        ends = [at for at, character in enumerate(column) if character in ".["] + [len(column)]
        if any(loose(column[:end]) == loose(loss.topic) for end in ends):
            return True
    return False
