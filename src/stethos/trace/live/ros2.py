"""A running robot's ROS 2 topics, without a ROS installation."""

import os
import threading
from collections.abc import Collection
from typing import Any

from stethos._base.names import loose
from stethos._base.options import option
from stethos.trace.coverage import Loss
from stethos.trace.flight.ros import ArrayItems, expected_items, fields_of
from stethos.trace.flight.ros_storage import Channel
from stethos.trace.flight.ros_types import Decoders, UndecodableError
from stethos.trace.live import dds
from stethos.trace.live.sources import Content, Message, Put
from stethos.trace.log import ReadOptions

STAMP = "stamp"  # a message's header stamp in seconds, to name as the clock
_POLL_SECONDS = 0.002
_BATCH = 256


def read_ros2(
    address: str, options: ReadOptions, expected: Collection[str], put: Put, stop: threading.Event
) -> None:
    """The source for `ros2:[DOMAIN]`. It subscribes to the expected topics as they appear."""
    member = dds.participant(address)
    decoders = Decoders(options.message_folders, os.environ.get("ROS_DISTRO"))
    builtin = dds.library("builtin")
    publishers = builtin.BuiltinDataReader(member, builtin.BuiltinTopicDcpsPublication)
    reliability = dds.library("qos").Policy.Reliability
    items = expected_items(expected)
    subscriptions: dict[Channel, _Subscription] = {}
    while not stop.wait(_POLL_SECONDS):
        for publisher in publishers.take(_BATCH):
            name = publisher.topic_name if publisher.sample_info.valid_data else ""
            if not name.startswith("rt/") or not _is_expected(name[2:], expected):
                continue
            channel = Channel(name[2:], "cdr", dds.ros_type(publisher.type_name))
            is_reliable = publisher.qos[reliability] != reliability.BestEffort
            old = subscriptions.get(channel)
            # A reliable reader hears nothing from a best-effort publisher.
            if old is None or (old.is_reliable and not is_reliable):
                put(old.take(decoders, items) if old else [])
                try:
                    topic = old and old.topic
                    topic = topic or dds.raw_topic(member, channel.topic, channel.type, decoders)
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
        self._reader = dds.library("sub").DataReader(member, topic, dds.quality(is_reliable, 0))

    def take(self, decoders: Decoders, items: int) -> list[Content]:
        """The messages that have come, and those that DDS knows to be lost."""
        samples = [each for each in self._reader.take(_BATCH) if each.sample_info.valid_data]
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
