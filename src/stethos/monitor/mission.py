"""A live source under one specification for each stage of a mission."""

import threading
import time
from collections.abc import Generator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from stethos._base.status import ALL_CLEAR, exit_status, worst_status
from stethos.monitor.engine.batch import End
from stethos.monitor.live import Live
from stethos.monitor.monitor import Monitor
from stethos.monitor.stream import require_bounded
from stethos.trace import ReadOptions
from stethos.trace.live.log import LiveLog, arrivals_at, open_source
from stethos.trace.live.sources import Stages


class StageRun(Live):
    """The run of one stage."""

    stage: str | None = None
    """Its name. The run before any stage was named has none."""
    is_stage_known = True
    """False if the signal that names the stage never came, so these may be the wrong checks."""

    @property
    def exit_status(self) -> int:
        """That of a stage that has ended."""
        doubt = exit_status(has_finding=False, is_covered=False, strict=self.totals.strict)
        return self.totals.exit_status or (ALL_CLEAR if self.is_stage_known else doubt)

    def to_json(self) -> dict[str, Any]:
        """The summary of a stage that has ended."""
        return {"stage": self.stage} | super().to_json()


class Mission(NamedTuple):
    """The stages that have run, in their order."""

    runs: list[Live]
    warnings: list[str]

    @property
    def exit_status(self) -> int:
        """The worst of any stage."""
        return worst_status(run.exit_status for run in self.runs)

    def to_json(self) -> dict[str, Any]:
        """Each stage's summary."""
        return {"stages": [run.to_json() for run in self.runs], "warnings": self.warnings}


def follow_stages(
    first: Monitor,
    stages: Mapping[str, Monitor],
    column: str,
    address: str,
    end: End = "open",
    *,
    reading: ReadOptions | None = None,
    silence: float = 5.0,
    stop: threading.Event | None = None,
) -> Generator[tuple[str | None, Live] | str, None, None]:
    """Each stage's name and run, which must be iterated to its end before the next; or a warning.

    A stage begins with the sample at which `column` takes its name. `first` runs until then.
    """
    reading = reading or ReadOptions()
    stop = stop or threading.Event()
    monitors = [first, *stages.values()]
    for monitor in monitors:
        require_bounded(monitor.program)  # now, and not in mid-mission
    expected = [column, *(name for monitor in monitors for name in monitor.columns)]
    period = min(filter(None, (monitor.program.period for monitor in monitors)), default=None)
    source = open_source(address, reading, expected, period)
    arrivals = arrivals_at(address, source, stop)
    cut = Stages(arrivals, column, stages)
    warn_at: float | None = time.monotonic() + silence
    begun: set[str | None] = set()
    with closing(arrivals):
        while not cut.has_ended:
            if cut.advance():
                warn_at = None
                begun.add(cut.stage)
                monitor = first if cut.stage is None else stages[cut.stage]
                # The stage ends with its source, so nothing that came before a stop is dropped.
                log = LiveLog(
                    address, reading, monitor.columns, threading.Event(), cut.source, period
                )
                run = StageRun(monitor.program, monitor.blocks, log, end, silence)
                run.stage = cut.stage
                yield cut.stage, run
                run.is_stage_known = cut.has_heard_column
            elif warn_at and time.monotonic() > warn_at:
                warn_at = None
                yield f"the source has been silent for {silence:g} s"
    if not cut.has_heard_column:
        yield f"no sample of {column!r} ever came, so it is not decided which stage ran"
        return
    for name in stages:
        if name not in begun:
            yield f"{column!r} was never {name!r}, so that stage's specification never ran"
