"""A running robot's ROS 2 topics, without a ROS installation."""

import os
import threading
from collections.abc import Collection
from functools import cache
from typing import Any

from stethos._base.names import loose
from stethos._base.options import option
from stethos.errors import InputError, import_extra
from stethos.trace.coverage import Loss
from stethos.trace.live.sources import Content, Message, Put
from stethos.trace.log import ReadOptions
from stethos.trace.ros import ArrayItems, expected_items, fields_of
from stethos.trace.ros.storage import Channel
from stethos.trace.ros.types import Decoders, UndecodableError

# ROS 2's conventions on DDS, through cyclonedds. Samples pass as bytes, for rosbags to decode.

MAX_DOMAIN = 232  # beyond it, DDS runs out of port numbers
_LOOPBACK = """<CycloneDDS><Domain>
<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
<AllowMulticast>false</AllowMulticast></General>
<Discovery><ParticipantIndex>auto</ParticipantIndex>
<MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>
<Peers><Peer address="127.0.0.1"/></Peers></Discovery>
</Domain></CycloneDDS>"""


def library(module: str) -> Any:
    """A module of cyclonedds."""
    return import_extra(f"cyclonedds.{module}", "ros2")


def participant(address: str) -> Any:
    """This process's member of the domain of `ros2:[DOMAIN]`."""
    number = address.removeprefix("ros2:") or os.environ.get("ROS_DOMAIN_ID") or "0"
    if not number.isdecimal() or int(number) > MAX_DOMAIN:
        raise InputError(f"write ros2: or ros2:DOMAIN, from 0 to {MAX_DOMAIN}, not {number!r}")
    return _joined(int(number))[1]


@cache
def _joined(number: int) -> tuple[Any, Any]:
    """A participant, after the domain that must outlive it."""
    module = library("domain")
    is_local = os.environ.get("ROS_LOCALHOST_ONLY") == "1" or os.environ.get(
        "ROS_AUTOMATIC_DISCOVERY_RANGE", ""
    ).upper() in ("LOCALHOST", "OFF")
    try:
        domain = module.Domain(number, _LOOPBACK) if is_local else None
        return domain, module.DomainParticipant(number)
    except library("core").DDSException as error:
        raise InputError(f"DDS domain {number} cannot be joined: {error}") from error


def ros_type(dds_type: str) -> str:
    """A type's name in ROS.

    >>> ros_type("std_msgs::msg::dds_::Bool_")
    'std_msgs/msg/Bool'
    """
    return dds_type.replace("::dds_::", "::").removesuffix("_").replace("::", "/")


def raw_topic(member: Any, name: str, message_type: str, decoders: Decoders) -> Any:
    """The topic of this ROS name, whose samples have their bytes as `cdr`.

    Raises KeyError where the type has no definition.
    """
    described = _struct(message_type, decoders, {})
    described.__init__ = lambda self, cdr: setattr(self, "cdr", cdr)
    described.serialize = lambda self, **_: self.cdr
    described.deserialize = classmethod(lambda cls, data, **_: cls(bytes(data)))
    described.deserialize_key = classmethod(lambda cls, data, **_: cls(b""))
    return library("topic").Topic(member, f"rt{name}", described)


def _struct(name: str, decoders: Decoders, made: dict[str, Any]) -> Any:
    """A message type as DDS describes it to its peers."""
    idl = library("idl")
    types = library("idl.types")

    def described(node: Any, detail: Any) -> Any:
        if node.name == "NAME":
            return _struct(detail, decoders, made)
        inner, bound = detail
        if node.name == "BASE":
            plain = {"string": str, "bool": bool, "char": types.uint8, "octet": types.byte}
            return plain.get(inner) or getattr(types, inner)
        item = described(*inner)
        return types.array[item, bound] if node.name == "ARRAY" else types.sequence[item]

    if name not in made:
        package, _, bare = name.rpartition("/")
        dds_name = f"{package.replace('/', '::')}::dds_::{bare}_"
        fields = {field: described(*kind) for field, kind in decoders.definition(name)[1]}
        made[name] = idl.make_idl_struct(bare, dds_name, fields)
    return made[name]


def quality(is_reliable: bool, depth: int) -> Any:
    """ROS 2's volatile quality of service, which every publisher's durability satisfies."""
    qos = library("qos")
    policy = qos.Policy
    reliability = policy.Reliability.Reliable(0) if is_reliable else policy.Reliability.BestEffort
    return qos.Qos(
        reliability,
        policy.Durability.Volatile,
        policy.History.KeepLast(depth) if depth else policy.History.KeepAll,
        policy.DataRepresentation(use_cdrv0_representation=True),
        # Some ROS 2 middlewares end each member's name with an underscore.
        policy.TypeConsistency.AllowTypeCoercion(True, True, True, False, False),
    )


# A running robot's ROS 2 topics, without a ROS installation.

STAMP = "stamp"  # a message's header stamp in seconds, to name as the clock
_POLL_SECONDS = 0.002
_BATCH = 256


def read_ros2(
    address: str, options: ReadOptions, expected: Collection[str], put: Put, stop: threading.Event
) -> None:
    """The source for `ros2:[DOMAIN]`. It subscribes to the expected topics as they appear."""
    member = participant(address)
    decoders = Decoders(options.message_folders, os.environ.get("ROS_DISTRO"))
    builtin = library("builtin")
    publishers = builtin.BuiltinDataReader(member, builtin.BuiltinTopicDcpsPublication)
    reliability = library("qos").Policy.Reliability
    items = expected_items(expected)
    subscriptions: dict[Channel, _Subscription] = {}
    while not stop.wait(_POLL_SECONDS):
        for publisher in publishers.take(_BATCH):
            name = publisher.topic_name if publisher.sample_info.valid_data else ""
            if not name.startswith("rt/") or not _is_expected(name[2:], expected):
                continue
            channel = Channel(name[2:], "cdr", ros_type(publisher.type_name))
            is_reliable = publisher.qos[reliability] != reliability.BestEffort
            old = subscriptions.get(channel)
            # A reliable reader hears nothing from a best-effort publisher.
            if old is None or (old.is_reliable and not is_reliable):
                put(old.take(decoders, items) if old else [])
                try:
                    topic = old and old.topic
                    topic = topic or raw_topic(member, channel.topic, channel.type, decoders)
                except (KeyError, ValueError):
                    reason = f"{channel.type} has no definition"
                    reason += f"; {option('message_folders')} takes .msg files"
                    put([Loss(reason, topic=channel.topic)])
                    continue
                subscriptions[channel] = _Subscription(member, topic, channel, is_reliable)
        for subscription in subscriptions.values():
            put(subscription.take(decoders, items))


def _is_expected(topic: str, expected: Collection[str]) -> bool:
    return any(f"{loose(name)}_".startswith(loose(topic) + "_") for name in expected)


class _Subscription:
    """A reader of one topic."""

    def __init__(self, member: Any, topic: Any, channel: Channel, is_reliable: bool) -> None:
        self.topic = topic
        self.is_reliable = is_reliable
        self._channel = channel
        self._arrays = ArrayItems()
        self._reader = library("sub").DataReader(member, topic, quality(is_reliable, 0))

    def take(self, decoders: Decoders, items: int) -> list[Content]:
        """The messages that have come, and those that DDS knows to be lost."""
        samples = [sample for sample in self._reader.take(_BATCH) if sample.sample_info.valid_data]
        contents = [self._content(sample.cdr, decoders, items) for sample in samples]
        if samples and (lost := self._reader.get_sample_lost_status().total_count_change):
            contents.append(Loss("DDS lost messages", "", lost, self._channel.topic))
        return contents

    def _content(self, cdr: bytes, decoders: Decoders, items: int) -> Content:
        topic = self._channel.topic
        try:
            fields = self._arrays.completed(fields_of(decoders.decode(self._channel, cdr), items))
        except UndecodableError as error:
            return Loss(str(error), "", 1, topic)
        named = {f"{topic}.{name}".rstrip("."): value for name, value in fields.items()}
        if "header.stamp.sec" in fields:
            named[STAMP] = fields["header.stamp.sec"] + fields["header.stamp.nanosec"] / 1e9
        return Message(named)
