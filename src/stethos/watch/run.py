"""One process that watches one source with several files."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from hashlib import sha256
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos._base.notices import collected
from stethos._base.options import (
    Listener,
    follow,
    is_in_memory,
    one_or_several,
    option,
    refuse_given,
)
from stethos._base.status import exit_status
from stethos.errors import InputError
from stethos.model import Model
from stethos.monitor import Monitor
from stethos.monitor.publishing import Publisher, publishers_for
from stethos.trace import ReadOptions, is_live
from stethos.trace.live.log import LiveLog, arrivals_at, open_source
from stethos.trace.live.sources import Arrival, shown
from stethos.watch.board import Board, Calm, Trouble
from stethos.watch.files import Files
from stethos.watch.history import History
from stethos.watch.journal import MEGABYTES, IncidentEvent, Journal
from stethos.watch.samples import Window
from stethos.watch.watchers import SOURCE, Told, Watcher

HOLD_SECONDS = 30.0
MAX_WARNINGS = 200  # a watch may run for months
_PACE_SECONDS = 0.05

File = PathLike | Monitor | Model


class Serving(NamedTuple):
    """The page is up."""

    url: str


class Watch:
    """One run. Iterate it for each `IncidentEvent`, `Serving` and warning, and then read `history`.

    Args:
        files: Specifications, detectors and models.
        source: A live source's address, or a log or a data frame, which is replayed.
        journal: The SQLite file that keeps the incidents. It is made if it is not there.
        serve: `[HOST:]PORT`, for the page, its API and the metrics.
        token: What their clients must show. An address other than loopback needs one.
        webhook: The URL to which each event is posted.
        publish: MQTT or ROS 2 addresses, which get each check's state.
        hold: For how many seconds all must be normal before an incident closes.
        silence: After how many seconds a source or a sensor is stale.
        journal_size: The journal's limit, in megabytes.
        reading: How to read the source.
        stop: An event that ends the run.
        modelling: For models: `goal`, `keep`, `settle`, `misread` and `monitor`, as in `diagnose`.
    """

    history: History
    board: Board

    def __init__(
        self,
        files: File | Sequence[File],
        source: Any,
        *,
        journal: PathLike,
        serve: str | int | None = None,
        token: str | None = None,
        webhook: str | None = None,
        publish: str | Sequence[str] = (),
        hold: float = HOLD_SECONDS,
        silence: float | None = None,
        journal_size: float = MEGABYTES,
        reading: ReadOptions | None = None,
        stop: threading.Event | None = None,
        **modelling: Any,
    ) -> None:
        if not (hold >= 0 and journal_size >= 1 and (silence is None or silence > 0)):
            names = option("hold"), option("silence"), option("journal_size")
            raise InputError("{} must be 0 or more, {} over 0, and {} 1 or more".format(*names))
        self._address = "data in memory" if is_in_memory(source) else str(source)
        self._is_live = is_live(self._address)
        self.source = shown(self._address) if self._is_live else self._address
        self.url: str | None = None
        """The page's, once it is served."""
        self.warnings: list[str] = []
        self.ticked_at = time.monotonic()
        """When the loop last came round."""
        self._reading = reading or ReadOptions()
        recorded = None if self._is_live else source
        listed = [files] if isinstance(files, Monitor | Model) else one_or_several(files)
        self._files = Files(listed, self._reading, recorded, modelling)
        self.silence = silence or self._files.silence
        self._stop = stop or threading.Event()
        self._journal, self._megabytes, self._hold = journal, journal_size, hold
        self._serve, self._token, self._webhook = serve, token, webhook
        self._publish = one_or_several(publish)
        self._stretches: list[Trouble | Calm] = []
        self._started = self.ticked_at
        self._has_ended = False
        self._speakers: dict[str, Watcher] = {}
        self._feeds: list[deque[list[Arrival] | None]] = []
        self.watchers = self._files.watchers(self._open_live, self.silence)

    def _open_live(self, columns: list[str]) -> LiveLog:
        waiting: deque[list[Arrival] | None] = deque()
        self._feeds.append(waiting)
        feed = iter(lambda: waiting.popleft() if waiting else [], None)
        period = self._files.period
        return LiveLog(self._address, self._reading, columns, self._stop, None, period, feed=feed)

    def __iter__(self) -> Iterator[IncidentEvent | Serving | str]:
        with closing(Journal(self._journal, True, self._megabytes)) as journal:
            if not self._is_live:
                self._find_end()
            self.board = Board(journal, self._hold, bool(self._webhook), not self._is_live)
            with ExitStack() as outlets:
                publishers = self._open_outlets(outlets)
                with self.board.locked():
                    journal.note_alive()
                    journal.note_coverage(False)
                if self.url:
                    yield Serving(self.url)
                yield from self._follow(publishers)
                is_covered = self._is_covered()
                with self.board.locked():
                    journal.note_coverage(is_covered)
                    events = self.board.flush(is_last=True)
                yield from events
                said = len(self.warnings)
                self._show(publishers, events)
            yield from self.warnings[said:]
            self.history = History.of(journal)
        self.history.warnings[:0] = self.warnings
        levels = self.board.troubled | {entry.level for entry in self.board.open.values()}
        self.history.exit_status = exit_status(has_finding="fail" in levels, is_covered=is_covered)

    def _find_end(self) -> None:
        """An undated log ends when it was last changed, so a first pass finds its length."""
        scouts = self._files.watchers(self._open_live, self.silence)
        with collected():  # the run itself gives the warnings
            for scout in scouts:
                for _ in scout.skim():
                    if scout.calendar.is_dated or self._stop.is_set():
                        return
        for watcher in self.watchers:
            watcher.calendar.last_second = max(scout.calendar.last_second for scout in scouts)

    def _is_covered(self) -> bool:
        if not self._has_ended or "stale" in self.board.troubled:
            return False
        return all(watcher.steps and watcher.is_covered for watcher in self.watchers)

    def _open_outlets(self, outlets: ExitStack) -> list[Publisher]:
        if self._serve is not None:
            from stethos.watch.server import serving

            self.url = outlets.enter_context(serving(self, str(self._serve), self._token))
        if self._webhook:
            from stethos.watch.webhook import Webhook

            webhook = Webhook(self._webhook, self.board)
            outlets.callback(lambda: self.warnings.extend(webhook.close()))
        opened = publishers_for(self._publish, self.silence, self.warnings.append, waits=True)
        return outlets.enter_context(opened)

    def _batches(self) -> Iterator[list[Arrival] | None]:
        """What arrives, and then None. A recorded log has no arrivals to share."""
        if not self._is_live:
            while not self._stop.is_set():
                yield []
            return
        files = self._files
        with self.board.locked():
            identity = self.board.journal.fact("identity") + shown(self._address)
        session = f"stethos{sha256(identity.encode()).hexdigest()[:16]}"
        source = open_source(self._address, self._reading, files.columns, files.period, session)
        with closing(arrivals_at(self._address, source, self._stop, _PACE_SECONDS)) as arrivals:
            yield from arrivals
        yield None

    def _follow(self, publishers: list[Publisher]) -> Iterator[IncidentEvent | str]:
        """Each batch goes to all the watchers in turn, on this one thread."""
        self._started = time.monotonic()
        running = {watcher: watcher.tell() for watcher in self.watchers}
        for batch in self._batches():
            self.ticked_at = time.monotonic()
            for waiting in self._feeds:
                waiting.append(batch)
            for number, (watcher, told) in enumerate(list(running.items())):
                has_more = yield from self._turn(watcher, told)
                while has_more and self._is_live and (batch is None or self._feeds[number]):
                    has_more = yield from self._turn(watcher, told)
                if not has_more:
                    del running[watcher]
            with self.board.locked():
                self._judge_silence()
                self._close_orphans()
                events = self.board.flush()
            self._show(publishers, events)
            yield from events
            if not running:
                break
        self._has_ended = not running

    def _show(self, publishers: list[Publisher], events: list[IncidentEvent]) -> None:
        for publisher in publishers:
            with self.board.locked():
                states = self.states()
            publisher.show(states, [event.to_json() for event in events])

    def _turn(self, watcher: Watcher, told: Iterator[Told]) -> Generator[str, None, bool]:
        """Let a watcher go on until it must wait. Gives its warnings, and whether it has more."""
        for news in told:
            if news is None:
                return True
            if isinstance(news, str):
                if news not in self.warnings and len(self.warnings) < MAX_WARNINGS:
                    self.warnings.append(news)
                    yield news
            elif isinstance(news, Window):
                self._enter(watcher, news)
            else:
                self._stretches.append(news)
        self._enter(watcher, watcher.window)
        return False

    def _enter(self, watcher: Watcher, window: Window) -> None:
        with self.board.locked():
            for stretch in self._stretches:
                # Of the files that read one sensor, the first to miss it speaks for it.
                if isinstance(stretch, Trouble):
                    self._speakers.setdefault(stretch.name, watcher)
                if self._speakers.get(stretch.name, watcher) is watcher:
                    self.board.take(stretch, watcher)
            self.board.gather(window, watcher)
        self._stretches.clear()

    def sampled_at(self, watcher: Watcher) -> float | None:
        """When one of a watcher's signals last came, on the monotonic clock."""
        return watcher.log.sampled_at if isinstance(watcher.log, LiveLog) else self.ticked_at

    def _judge_silence(self) -> None:
        """A source is silent for a file while none of its signals comes, whatever else may."""
        if not self._is_live:
            return
        ages = {w: self.ticked_at - (self.sampled_at(w) or self._started) for w in self.watchers}
        now = time.time()
        is_silent = min(ages.values()) > self.silence
        for watcher, age in ages.items():
            watcher.is_starved = age > self.silence
            name = f"{SOURCE} of {watcher.name}"
            if watcher.is_starved and not is_silent:
                text = f"no signal of {watcher.name} is coming"
                self.board.take(Trouble(name, "stale", now - age, now, text))
            elif self.sampled_at(watcher) and not watcher.is_starved:
                self.board.take(Calm(name, now - max(age, 0), now - age))
        age = max(min(ages.values()), 0)
        if is_silent:
            self.board.take(Trouble(SOURCE, "stale", now - age, now, f"{self.source} is silent"))
        elif any(map(self.sampled_at, self.watchers)):
            self.board.take(Calm(SOURCE, now - age, now - age))

    def _close_orphans(self) -> None:
        """An incident that no file can judge any more closes when it is acknowledged."""
        for entry in [entry for entry in self.board.open.values() if entry.acknowledged]:
            names = {SOURCE} if self._is_live else set()
            for watcher in self.watchers:
                names |= {*watcher.states, f"{SOURCE} of {watcher.name}"}
                names |= {f"sensor {sensor}" for sensor in watcher.window.signals}
            if entry.name not in names and all(watcher.steps for watcher in self.watchers):
                self.board.take(Calm(entry.name, time.time(), math.inf))

    @property
    def is_stalled(self) -> bool:
        """Whether nothing is being judged, as when nobody reads the command's output."""
        return time.monotonic() - self.ticked_at > self.silence

    def states(self) -> dict[str, str]:
        """Each check's: the level of its open incident, or else ok, or stale without a verdict."""
        is_heard = any(map(self.sampled_at, self.watchers))
        states = {SOURCE: "ok" if is_heard else "stale"}
        for watcher in self.watchers:
            states |= (
                dict.fromkeys(watcher.states, "stale") if watcher.is_starved else watcher.states
            )
            states |= {
                f"sensor {sensor}": "ok" if watcher.has_value(sensor) else "stale"
                for sensor in watcher.sensors
            }
        if self.is_stalled:
            states = dict.fromkeys(states, "stale")
        return states | {name: entry.level for name, entry in self.board.open.items()}


def watch(
    files: File | Sequence[File] = (),
    source: Any = None,
    *,
    journal: PathLike,
    listener: Listener | None = None,
    **options: Any,
) -> History:
    """Watch a source until it ends, or without one, read a journal. `stethos.watch` calls this.

    Args:
        files: Specifications, detectors and models.
        source: A live source's address, or a log or a data frame, which is replayed.
        journal: The SQLite file that keeps the incidents.
        listener: Is given the `Watch`, and iterates it for its events as they come.
        options: Those of `Watch`.

    Returns:
        The journal's incidents, and the times that were not watched.

    For example, `stethos.watch("pump.stx", "night.csv", journal="pump.db").incidents[0].worst`.
    """
    if source is None:
        if files:
            raise InputError("name the source to watch, after the files")
        refuse_given(options | {"listener": listener}, "a journal's history")
        with closing(Journal(journal)) as opened:
            return History.of(opened)
    run = Watch(files, source, journal=journal, **options)
    return follow(run, listener, lambda: run.history)
