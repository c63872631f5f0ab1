"""A watch's state, for Prometheus."""

import time
from collections.abc import Iterator
from typing import Protocol

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from stethos.watch.board import Board
from stethos.watch.watchers import Watcher

_LEVELS = ("warn", "fail", "stale")


class Running(Protocol):
    """What the metrics and the page read of a `Watch`."""

    board: Board
    watchers: list[Watcher]
    source: str
    warnings: list[str]

    @property
    def is_stalled(self) -> bool:
        """Whether nothing is being judged."""

    def states(self) -> dict[str, str]:
        """Each check's."""

    def sampled_at(self, watcher: Watcher) -> float | None:
        """When one of its signals last came."""


class Metrics:
    """Every series is there from the start, so that Prometheus sees a counter's first rise."""

    def __init__(self, run: Running) -> None:
        self._run = run

    def text(self) -> bytes:
        """The answer to a scrape."""
        with self._run.board.locked():
            return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        """The families of series."""
        yield from self._of_incidents()
        yield from self._of_files()
        run = self._run
        journal = run.board.journal
        text = "Incidents that nobody has acknowledged"
        yield GaugeMetricFamily("stethos_unacknowledged", text, journal.unacknowledged())
        text = "Events that the webhook has not taken"
        yield GaugeMetricFamily("stethos_webhook_due", text, journal.due())

    def _of_incidents(self) -> Iterator[Metric]:
        board = self._run.board
        labels = ["name", "level"]
        text = "1 while an incident is open and not shelved"
        is_open = GaugeMetricFamily("stethos_incident_open", text, labels=labels)
        raised = CounterMetricFamily("stethos_incidents", "Incidents raised", labels=labels)
        text = "1 while a check is known to be in order"
        is_ok = GaugeMetricFamily("stethos_ok", text, labels=["name"])
        states = self._run.states()
        for name in dict.fromkeys([*states, *(name for name, _ in board.raised)]):
            is_ok.add_metric([name], states.get(name) == "ok")
            entry = board.open.get(name)
            alarming = entry.level if entry and not entry.is_shelved else None
            for level in _LEVELS:
                is_open.add_metric([name, level], level == alarming)
                raised.add_metric([name, level], board.raised[name, level])
        return iter([is_open, raised, is_ok])

    def _of_files(self) -> Iterator[Metric]:
        steps = CounterMetricFamily("stethos_steps", "Steps judged", labels=["file"])
        text = "Messages and cells that were left out"
        lost = CounterMetricFamily("stethos_malformed", text, labels=["file"])
        text = "Time since the last sample"
        ages = GaugeMetricFamily("stethos_data_age_seconds", text, labels=["file"])
        text = "1 for each part's likeliest state"
        parts = GaugeMetricFamily("stethos_part_state", text, labels=["file", "part", "state"])
        for watcher in self._run.watchers:
            steps.add_metric([watcher.name], watcher.steps)
            lost.add_metric([watcher.name], watcher.log.malformed)
            if sampled_at := self._run.sampled_at(watcher):
                ages.add_metric([watcher.name], time.monotonic() - sampled_at)
            for part in watcher.parts():
                state = "stale" if watcher.is_starved else part.state or "unknown"
                parts.add_metric([watcher.name, part.name, state], 1)
        return iter([steps, lost, ages, parts])
