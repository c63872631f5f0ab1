"""A live run's verdicts and health, sent on to MQTT or to ROS 2's diagnostics."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Protocol

from stethos.errors import InputError, import_extra
from stethos.monitor.evidence.series import Worst
from stethos.monitor.live import HealthChange, Live, Silence
from stethos.monitor.stream import Verdict
from stethos.trace.live import mqtt, ros2
from stethos.trace.live.sources import shown
from stethos.trace.ros.types import Decoders
from stethos.trace.time.calendar import utc_text

_BROKER_SECONDS = 10  # for which a broker may leave a connection or a message unanswered
_MAX_QUEUED = 10_000  # messages, while the broker is away
_DIAGNOSTICS_SECONDS = 1.0  # the usual period of /diagnostics
_ARRAY = "diagnostic_msgs/msg/DiagnosticArray"
_OK, _WARN, _ERROR, _STALE = range(4)
_DIAGNOSED = {
    "ok": (_OK, "holds"),
    "warn": (_WARN, "violated"),
    "fail": (_ERROR, "violated"),
    "stale": (_STALE, "unknown"),
}


def news_json(live: Live, news: Verdict | HealthChange | Silence) -> dict[str, Any]:
    """A verdict, a change of health or a silence, as it is printed and published."""
    if isinstance(news, Silence):
        state = "silent" if news.is_silent else "back"
        return {"source": state, "step": news.step, "time": utc_text(time.time())}
    if isinstance(news, HealthChange):
        when = {"step": news.step, "time": utc_text(live.utc(news.step))}
        return {"health": news.node, **when, **news.health._asdict()}
    line: dict[str, Any] = json.loads(verdict_lines(live, [news]))
    return line


def verdict_lines(live: Live, verdicts: Sequence[Verdict]) -> str:
    """Each verdict as a line of JSON. Filling in a pattern is five times as fast as `json`."""
    words = {True: "true", False: "false", None: "null"}
    times = [""] * len(verdicts)
    if live.stream.program.period:
        seconds = live.stream.times([verdict[1:3] for verdict in verdicts])
        times = [f', "times": [{first!r}, {last!r}]' for first, last in seconds]
    dates = {step: utc_text(live.utc(step)) for step in {verdict.first for verdict in verdicts}}
    lines = []
    for (name, first, last, value), when in zip(verdicts, times, strict=True):
        compared = live.readings(name, first, last) if value is False else ()
        lines.append(
            f'{{"spec": {_quoted(name)}, "first": {first}, "last": {last}, '
            f'"verdict": {words[value]}{when}, "time": "{dates[first]}", '
            f'"level": "{live.levels[name]}"{_values(compared) if value is False else ""}}}'
        )
    return "\n".join(lines)


_quoted = lru_cache(maxsize=4096)(json.dumps)


def _values(readings: Sequence[Worst]) -> str:
    values = (f"{_quoted(r.quantity)}: {r.value!r}" for r in readings if math.isfinite(r.value))
    return f', "values": {{{", ".join(values)}}}'


class Publisher(Protocol):
    """Where a live run's news goes."""

    def send(self, live: Live, news: Verdict | HealthChange | Silence) -> None:
        """Publish one piece of news, without waiting."""

    def show(self, states: Mapping[str, str], events: Sequence[Mapping[str, Any]] = ()) -> None:
        """The same for checks' states (ok, warn, fail or stale), and the events of incidents."""

    def close(self) -> list[str]:
        """Send what is left. Gives warnings about what could not be sent."""


@contextmanager
def publishers_for(
    addresses: Iterable[str], silence: float, warn: Callable[[str], None], waits: bool = False
) -> Iterator[list[Publisher]]:
    """A publisher for each address. What they could not send becomes a warning at the end."""
    publishers: list[Publisher] = []
    try:
        for address in addresses:
            publishers.append(open_publisher(address, silence, waits))
        yield publishers
    finally:
        for publisher in publishers:
            for warning in publisher.close():
                warn(warning)


def open_publisher(address: str, silence: float = 5.0, waits: bool = False) -> Publisher:
    """The publisher for `mqtt[s]://HOST[:PORT]/PREFIX` or `ros2:[DOMAIN]`.

    If it `waits`, a broker that is not up yet is no error.
    """
    if address.startswith("ros2:"):
        return _Diagnostics(address, silence)
    if not address.startswith(("mqtt:", "mqtts:")):
        raise InputError(f"publish to mqtt://HOST/PREFIX or ros2:, not to {shown(address)!r}")
    try:
        return _Broker(address, waits)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{shown(address)}: {cause}") from error


class _Broker:
    """Publishes under a prefix, at least once. States are retained, and so is the last will."""

    def __init__(self, address: str, waits: bool) -> None:
        self._name = shown(address)
        self._prefix = mqtt.topic_of(address).rstrip("/") or "stethos"
        if set(self._prefix) & set("#+"):
            raise ValueError("a topic to publish to has no # or +")
        self._sent = 0
        self._acknowledged = 0
        self._states: dict[str, str] = {}
        self._answer: Any = None
        self._needs_states = False
        self._client = mqtt.new_client()
        self._client.max_queued_messages_set(_MAX_QUEUED)
        self._client.will_set(f"{self._prefix}/status", "lost", qos=1, retain=True)
        self._client.on_connect = self._on_connect
        self._client.on_publish = self._on_publish
        mqtt.connect(self._client, address, waits)
        if waits:
            return
        _wait_until(lambda: self._answer is not None)
        if self._answer is None or self._answer.is_failure:
            self._client.loop_stop()
            raise ValueError(f"the broker refuses: {self._answer or 'no answer'}")
        self.show({})

    def _on_connect(self, client: Any, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._needs_states = not reason.is_failure  # a broker that restarts may have lost them
        self._answer = reason

    def _on_publish(self, *_: Any) -> None:
        self._acknowledged += 1

    def _publish(self, topic: str, payload: str, retain: bool = False) -> None:
        topic = topic.replace("#", "_").replace("+", "_")
        self._sent += 1
        self._client.publish(f"{self._prefix}/{topic}", payload, qos=1, retain=retain)

    def show(self, states: Mapping[str, str], events: Sequence[Mapping[str, Any]] = ()) -> None:
        changed = {name: state for name, state in states.items() if self._states.get(name) != state}
        self._states |= changed
        if self._needs_states:
            self._needs_states = False
            self._publish("status", "running", retain=True)
            changed = self._states
        for name, state in changed.items() if self._client.is_connected() else ():
            self._publish(f"state/{name}", state, retain=True)
        for event in events:
            self._publish("event", json.dumps(event))

    def send(self, live: Live, news: Verdict | HealthChange | Silence) -> None:
        if isinstance(news, Verdict):
            if news.value and live.is_silent:
                news = news._replace(value=None)  # a value that is only held is no evidence
            self._publish(f"verdict/{news.name}", verdict_lines(live, [news]))
            self.show({news.name: _state(live, news)})
        elif isinstance(news, Silence):
            self._publish("source", json.dumps(news_json(live, news)))
            held = (name for name, state in self._states.items() if state == "ok")
            self.show(dict.fromkeys(held, "stale") if news.is_silent else {})
        else:
            self._publish(f"health/{news.node}", json.dumps(news_json(live, news)), retain=True)

    def close(self) -> list[str]:
        self.show({name: "stale" for name, state in self._states.items() if state == "ok"})
        self._publish("status", "stopped", retain=True)
        _wait_until(lambda: self._acknowledged >= self._sent or self._answer is None)
        self._client.disconnect()
        self._client.loop_stop()
        unsent = self._sent - self._acknowledged
        return [f"{self._name} did not acknowledge {unsent:,} messages"] if unsent > 0 else []


def _wait_until(is_done: Any) -> None:
    deadline = time.monotonic() + _BROKER_SECONDS
    while not is_done() and time.monotonic() < deadline:
        time.sleep(0.01)


class _Diagnostics:
    """Publishes every status on /diagnostics when a level changes, and once a second."""

    def __init__(self, address: str, silence: float) -> None:
        typesys = import_extra("rosbags.typesys", "ros2")
        self._store = typesys.get_typestore(typesys.Stores.LATEST)
        member = ros2.participant(address)
        self._topic = ros2.raw_topic(member, "/diagnostics", _ARRAY, Decoders((), None))
        self._writer = ros2.library("pub").DataWriter(member, self._topic, ros2.quality(True, 100))
        self._silence = silence
        self._live: Live | None = None
        self._statuses: dict[str, tuple[int, str, dict[str, Any]]] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._thread.start()

    def send(self, live: Live, news: Verdict | HealthChange | Silence) -> None:
        if isinstance(news, Silence):
            self._publish()  # which marks what held as stale
            return
        if isinstance(news, HealthChange):
            # Which states are bad is for a requirement to say.
            name = news.node
            status = (_OK, str(news.health.state), news_json(live, news))
        else:
            name = news.name
            status = (*_DIAGNOSED[_state(live, news)], news_json(live, news))
        with self._lock:
            if live is not self._live:
                self._statuses.clear()  # those of an earlier stage
            before = self._statuses.get(name, ())
            self._live = live
            self._statuses[name] = status
        if before[:2] != status[:2]:
            self._publish()

    def show(self, states: Mapping[str, str], events: Sequence[Mapping[str, Any]] = ()) -> None:
        statuses: Any = {name: (*_DIAGNOSED[state], {}) for name, state in states.items()}
        if statuses != self._statuses:
            with self._lock:
                self._statuses = statuses
            self._publish()

    def close(self) -> list[str]:
        self._closed.set()
        self._thread.join()
        self._publish()
        self._writer.wait_for_acks(int(_DIAGNOSTICS_SECONDS * 1e9))
        return []

    def _repeat(self) -> None:
        while not self._closed.wait(_DIAGNOSTICS_SECONDS):
            self._publish()

    def _publish(self) -> None:
        types = self._store.types
        pair = types["diagnostic_msgs/msg/KeyValue"]
        with self._lock:
            heard_at = self._live and self._live.log.heard_at
            is_silent = time.monotonic() - (heard_at or math.inf) > self._silence
            statuses = [
                types["diagnostic_msgs/msg/DiagnosticStatus"](
                    level=_STALE if is_silent and level == _OK else level,
                    name=f"stethos: {name}",
                    message=message,
                    hardware_id="",
                    values=[pair(key, json.dumps(value)) for key, value in values.items()],
                )
                for name, (level, message, values) in self._statuses.items()
            ]
            stamp = types["builtin_interfaces/msg/Time"](*divmod(time.time_ns(), 10**9))
            header = types["std_msgs/msg/Header"](stamp, "")
            array = types[_ARRAY](header, statuses)
            cdr = self._store.serialize_cdr(array, _ARRAY)
            self._writer.write(self._topic.data_type(bytes(cdr)))


def _state(live: Live, verdict: Verdict) -> str:
    if verdict.value is None:
        return "stale"
    return "ok" if verdict.value else live.levels[verdict.name]
