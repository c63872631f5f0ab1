"""Checking a vehicle over a live link."""

from collections.abc import Iterator, Mapping
from threading import Event
from typing import Any

from stethos._base.files import PathLike
from stethos.flight.causes import FlightEvidence
from stethos.flight.outcome import Ending, allow_for_dropouts, has_observers
from stethos.flight.result import Account, all_values, without_working_values
from stethos.monitor import Monitor
from stethos.monitor.engine.batch import End
from stethos.monitor.live import HealthChange, News
from stethos.spec.ready import ready_path
from stethos.trace import ReadOptions
from stethos.trace.flight.mavlink import heartbeat_vehicle

PACE_SECONDS = 1.0
"""The ready checks are so many that judging one step costs nearly as much as judging a second's."""


class LiveCheck:
    """Iterate it for the news until `stop` is set, and then read `account` and `live.totals`."""

    account: Account

    def __init__(
        self,
        address: str,
        spec: PathLike | None = None,
        *,
        end: End = "open",
        constants: Mapping[str, float | str] | None = None,
        reading: ReadOptions | None = None,
        stop: Event | None = None,
    ) -> None:
        if spec:
            monitor = Monitor.from_file(spec, constants=constants)
        elif reading and reading.xtce:
            from stethos.trace.live.links import live_alarms

            monitor = Monitor.from_text(live_alarms(reading), constants=constants)
        else:
            constants = {"judges_the_end": 0, **(constants or {})}
            monitor = Monitor.from_file(ready_path("mavlink"), constants=constants)
        is_mavlink = not (spec or (reading and reading.xtce))
        pace = PACE_SECONDS if is_mavlink else 0.0
        self.live = monitor.follow(address, end, reading=reading, stop=stop, pace=pace)
        self.live.is_ready = True
        self._program = monitor.program

    def __iter__(self) -> Iterator[News]:
        left_ok: dict[str, int] = {}
        for news in self.live:
            if isinstance(news, HealthChange) and news.health.state != "ok":
                left_ok.setdefault(news.node, news.step)
            yield news
        totals = self.live.totals
        if has_observers(totals.measures):
            allow_for_dropouts(totals, self._program)
        measures = all_values(totals.measures)
        vehicle = heartbeat_vehicle(
            measures.get("heartbeat_type"), measures.get("heartbeat_autopilot")
        )
        health = {node: (self.live.health[node], self._seconds(at)) for node, at in left_ok.items()}
        firsts = sorted(
            (total.violations[0][0], total.name) for total in totals.values() if total.violations
        )
        findings = {name: self._seconds(step) for step, name in firsts}
        account = Account.of(FlightEvidence(vehicle, self._seconds(0), measures, health, findings))
        if account.ending.outcome == "ends-in-air":
            ending = Ending("ends-in-air", None, "In the air when last heard")
            account = account._replace(ending=ending)
        self.account = account
        totals.has_fault = account.has_fault
        totals.measures = without_working_values(totals.measures)

    def _seconds(self, step: int) -> float:
        return self.live.stream.times([(step, step)])[0][0] if self._program.period else 0.0

    @property
    def warnings(self) -> list[str]:
        """Those of a run that has ended."""
        return self.live.warnings

    @property
    def exit_status(self) -> int:
        """That of a run that has ended."""
        return self.live.exit_status

    def to_json(self) -> dict[str, Any]:
        """The summary of a run that has ended."""
        return self.account.to_json() | self.live.to_json()
