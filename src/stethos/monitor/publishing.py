"""A live run's verdicts and health, sent on to MQTT or to ROS 2's diagnostics."""

import json
import math
import threading
import time
from collections.abc import Sequence
from typing import Any, Protocol

from stethos.errors import InputError, import_extra
from stethos.monitor.live import HealthChange, Live, Silence
from stethos.monitor.stream import Verdict
from stethos.trace.live import mqtt, ros2
from stethos.trace.live.sources import shown
from stethos.trace.ros.types import Decoders

_BROKER_SECONDS = 10  # for which a broker may leave a connection or a message unanswered
_MAX_QUEUED = 10_000  # messages, while the broker is away
_DIAGNOSTICS_SECONDS = 1.0  # the usual period of /diagnostics
_ARRAY = "diagnostic_msgs/msg/DiagnosticArray"
_OK, _WARN, _ERROR, _STALE = range(4)


def news_json(live: Live, news: Verdict | HealthChange | Silence) -> dict[str, Any]:
    """A verdict, a change of health or a silence, as it is printed and published."""
    if isinstance(news, Silence):
        return {"source": "silent" if news.is_silent else "back", "step": news.step}
    if isinstance(news, HealthChange):
        return {"health": news.node, "step": news.step, **news.health._asdict()}
    line = {"spec": news.name, "first": news.first, "last": news.last, "verdict": news.value}
    if live.stream.program.period:
        return line | {"times": live.stream.times([(news.first, news.last)])[0]}
    return line


def verdict_lines(live: Live, verdicts: Sequence[Verdict]) -> str:
    """Each verdict's `news_json` as a line. Filling in a pattern is five times as fast."""
    quoted = {name: json.dumps(name) for name in {verdict.name for verdict in verdicts}}
    words = {True: "true", False: "false", None: "null"}
    times = [""] * len(verdicts)
    if live.stream.program.period:
        seconds = live.stream.times([verdict[1:3] for verdict in verdicts])
        times = [f', "times": [{first!r}, {last!r}]' for first, last in seconds]
    return "\n".join(
        f'{{"spec": {quoted[name]}, "first": {first}, "last": {last}, '
        f'"verdict": {words[value]}{when}}}'
        for (name, first, last, value), when in zip(verdicts, times, strict=True)
    )


class Publisher(Protocol):
    """Where a live run's news goes."""

    def send(self, live: Live, news: Verdict | HealthChange | Silence) -> None:
        """Publish one piece of news, without waiting."""

    def close(self) -> list[str]:
        """Send what is left. Gives warnings about what could not be sent."""


def open_publisher(address: str, silence: float = 5.0) -> Publisher:
    """The publisher for `mqtt[s]://HOST[:PORT]/PREFIX` or `ros2:[DOMAIN]`."""
    if address.startswith("ros2:"):
        return _Diagnostics(address, silence)
    if not address.startswith(("mqtt:", "mqtts:")):
        raise InputError(f"publish to mqtt://HOST/PREFIX or ros2:, not to {shown(address)!r}")
    try:
        return _Broker(address)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{shown(address)}: {cause}") from error


class _Broker:
    """Publishes to PREFIX/verdict/NAME, PREFIX/health/NODE and PREFIX/source, at least once."""

    def __init__(self, address: str) -> None:
        self._name = shown(address)
        self._prefix = mqtt.topic_of(address).rstrip("/") or "stethos"
        if set(self._prefix) & set("#+"):
            raise ValueError("a topic to publish to has no # or +")
        self._sent = 0
        self._acknowledged = 0
        answers: list[Any] = []
        self._client = mqtt.new_client()
        self._client.max_queued_messages_set(_MAX_QUEUED)
        self._client.on_connect = lambda client, _, flags, reason, more: answers.append(reason)
        self._client.on_publish = self._on_publish
        mqtt.connect(self._client, address)
        _wait_until(lambda: answers)
        if not answers or answers[0].is_failure:
            self._client.loop_stop()
            raise ValueError(f"the broker refuses: {answers[0] if answers else 'no answer'}")

    def _on_publish(self, *_: Any) -> None:
        self._acknowledged += 1

    def send(self, live: Live, news: Verdict | HealthChange | Silence) -> None:
        if isinstance(news, Verdict):
            topic = f"verdict/{news.name}"
        else:
            topic = "source" if isinstance(news, Silence) else f"health/{news.node}"
        topic = topic.replace("#", "_").replace("+", "_")
        self._sent += 1
        self._client.publish(f"{self._prefix}/{topic}", json.dumps(news_json(live, news)), qos=1)

    def close(self) -> list[str]:
        _wait_until(lambda: self._acknowledged >= self._sent)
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
            status = (*_level(live, news), news_json(live, news))
        with self._lock:
            if live is not self._live:
                self._statuses.clear()  # those of an earlier stage
            before = self._statuses.get(name, ())
            self._live = live
            self._statuses[name] = status
        if before[:2] != status[:2]:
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


def _level(live: Live, verdict: Verdict) -> tuple[int, str]:
    if verdict.value is None:
        return _STALE, "unknown"
    if verdict.value:
        return _OK, "holds"
    levels = {each.name: each.level for each in live.stream.program.requirements}
    return _WARN if levels[verdict.name] == "warn" else _ERROR, "violated"
