"""MQTT, through paho."""

import math
import re
import threading
import time
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from stethos.errors import import_extra
from stethos.trace.coverage import Loss
from stethos.trace.live.sources import MAX_MESSAGE, TICK, Content, Message, Notice, Put
from stethos.trace.tables import RepeatedKeyError, flattened, parsed

_ANSWER_SECONDS = 10  # for which a broker may leave a connection or a subscription unanswered
_KEEP_ALIVE_SECONDS = 5  # so that a dead link is noticed within seconds
_MAX_NAMED_RETAINED = 5


def read_mqtt(address: str, put: Put, stop: threading.Event, kept_as: str = "") -> None:
    """The source for `mqtt[s]://[USER:PASSWORD@]HOST[:PORT]/FILTER`.

    A session that is `kept_as` a name waits for its broker, which holds messages while it is away.
    """
    session = Session(_checked_filter(topic_of(address) or "#"), put, is_kept=bool(kept_as))
    client = new_client(kept_as)

    def on_message(client: Any, _: Any, message: Any) -> None:
        session.on_message(client, _, message)
        if not stop.is_set():  # or it is not judged, and the broker must send it again
            client.ack(message.mid, message.qos)

    client.manual_ack_set(True)
    client.on_connect = session.on_connect
    client.on_subscribe = session.on_subscribe
    client.on_message = on_message
    client.on_disconnect = session.on_disconnect
    client.on_connect_fail = session.on_connect_fail
    connect(client, address, waits=bool(kept_as))
    deadline = math.inf if kept_as else time.monotonic() + _ANSWER_SECONDS
    while not (stop.wait(TICK) or session.refusal):
        if not session.has_subscribed and time.monotonic() > deadline:
            session.refusal = f"the broker has not answered in {_ANSWER_SECONDS} s"
    session.is_connected = False
    client.disconnect()
    client.loop_stop()
    if session.refusal:
        raise ValueError(session.refusal)


def new_client(kept_as: str = "") -> Any:
    """A paho client, not yet connected. The broker keeps the session of one that has a name."""
    paho = import_extra("paho.mqtt.client", "mqtt")
    return paho.Client(paho.CallbackAPIVersion.VERSION2, kept_as, clean_session=not kept_as)


def topic_of(address: str) -> str:
    """What follows the broker in an address."""
    return unquote(_url(address).path[1:])


def connect(client: Any, address: str, waits: bool = False) -> None:
    """Connect a client, and start its thread. If it `waits`, a broker that is down is no error."""
    url = _url(address)
    client.reconnect_delay_set(max_delay=_KEEP_ALIVE_SECONDS)
    if url.username:
        client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
    if url.scheme == "mqtts":
        client.tls_set()
    port = url.port or (8883 if url.scheme == "mqtts" else 1883)
    (client.connect_async if waits else client.connect)(url.hostname, port, _KEEP_ALIVE_SECONDS)
    client.loop_start()  # it reconnects by itself


def _url(address: str) -> SplitResult:
    if re.match(r"\w+://[^/@:]*:(?!\d*(/|$))[^@]*/.*@", address):
        raise ValueError("write a slash in the password as %2F")
    try:
        url = urlsplit(address.replace("?", "%3F"), allow_fragments=False)
        url.port  # noqa: B018 (reading it checks it)
    except ValueError:  # whose own text may quote a part of the password
        raise ValueError("write mqtt://[USER:PASSWORD@]HOST[:PORT]/TOPIC") from None
    if not url.hostname:
        raise ValueError("write mqtt://HOST[:PORT]/TOPIC")
    return url


def _checked_filter(text: str) -> str:
    levels = text.split("/")
    has_bad_hash = "#" in "".join(levels[:-1]) or ("#" in levels[-1] and levels[-1] != "#")
    has_bad_plus = any("+" in level and level != "+" for level in levels)
    if has_bad_hash or has_bad_plus or "\0" in text or len(text.encode()) > 0xFFFF:
        raise ValueError(
            f"{text[:80]!r} is no topic filter: + stands for one whole level, and # for the rest"
        )
    return text


class Session:
    """The client's callbacks, with the arguments that paho gives them."""

    def __init__(self, topic_filter: str, put: Put, is_kept: bool = False) -> None:
        self._is_kept = is_kept
        self._has_waited = False
        self.refusal: str | None = None
        self.has_subscribed = False
        self.is_connected = False
        self._filter = topic_filter
        self._put = put
        self._retained: set[str] = set()

    def on_connect(self, client: Any, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        """Subscribe, also after a lost connection."""
        if reason.is_failure:
            self.refusal = f"the broker refuses: {reason}"
        else:
            client.subscribe(self._filter, qos=int(self._is_kept))

    def on_connect_fail(self, client: Any, _: Any) -> None:
        """Say once that the broker is not up yet."""
        if not (self._has_waited or self.has_subscribed):
            self._has_waited = True
            self._put([Notice("the broker cannot be reached yet, and is tried until it can")])

    def on_subscribe(self, client: Any, _: Any, number: int, reasons: Any, properties: Any) -> None:
        """Learn whether the broker grants the subscription."""
        if any(reason.is_failure for reason in reasons):
            self.refusal = f"the broker refuses the subscription to {self._filter!r}"
            return
        if self.has_subscribed:
            self._put([Notice("the connection to the broker is back")])
        self.has_subscribed = True
        self.is_connected = True

    def on_disconnect(self, client: Any, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        """Enter a lost connection as a loss, since what is published meanwhile never comes."""
        if self.is_connected:
            self._put([Loss("the connection to the broker is lost")])
        elif not (self.has_subscribed or self.refusal or self._is_kept):
            self.refusal = "the broker closes the connection before it grants the subscription"
        self.is_connected = False

    def on_message(self, client: Any, _: Any, message: Any) -> None:
        """Put a fresh message. A retained one may be of any age, and is only named."""
        if not message.retain:
            self._put([content_of(message.topic, message.payload)])
        elif len(self._retained) < _MAX_NAMED_RETAINED and message.topic not in self._retained:
            self._retained.add(message.topic)
            text = f"the retained message on {message.topic} is not judged: it may be of any age"
            self._put([Notice(text)])


def content_of(topic: str, payload: bytes) -> Content:
    """A value is named by its topic. An object's keys stand alone, and after the topic too."""
    if len(payload) > MAX_MESSAGE:
        return Loss(f"a message on {topic} is over {MAX_MESSAGE:,} bytes", samples=1)
    try:
        value = parsed(payload)
    except RepeatedKeyError as error:
        return Loss(f"in a message on {topic}, {error}", samples=1)
    except (ValueError, RecursionError):
        if payload.lstrip().startswith(b"{"):
            return Loss(f"a message on {topic} is not valid JSON", samples=1)
        value = payload.decode(errors="replace")
    if isinstance(value, dict):
        fields = {name: item for name, _, item in flattened(value)}
        return Message(fields | {f"{topic}.{name}": item for name, item in fields.items()})
    names = {topic.rpartition("/")[2]: value, topic: value}
    return Message({name: item for name, _, item in flattened(names)})
