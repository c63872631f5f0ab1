"""A ROS 2 node's stand-in, with cyclonedds' own types and serialiser. It publishes the rows of
its input on /state, and then prints the levels that it heard on /diagnostics."""

import json
import sys
import time
from dataclasses import dataclass

from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct, types
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic


@dataclass
class Time(IdlStruct, typename="builtin_interfaces::msg::dds_::Time_"):
    sec: types.int32
    nanosec: types.uint32


@dataclass
class Header(IdlStruct, typename="std_msgs::msg::dds_::Header_"):
    stamp: Time
    frame_id: str


@dataclass
class Point(IdlStruct, typename="geometry_msgs::msg::dds_::Point_"):
    x: types.float64
    y: types.float64
    z: types.float64


@dataclass
class State(IdlStruct, typename="geometry_msgs::msg::dds_::PointStamped_"):
    header: Header
    point: Point


@dataclass
class Pair(IdlStruct, typename="diagnostic_msgs::msg::dds_::KeyValue_"):
    key: str
    value: str


@dataclass
class Status(IdlStruct, typename="diagnostic_msgs::msg::dds_::DiagnosticStatus_"):
    level: types.byte
    name: str
    message: str
    hardware_id: str
    values: types.sequence[Pair]


@dataclass
class Diagnostics(IdlStruct, typename="diagnostic_msgs::msg::dds_::DiagnosticArray_"):
    header: Header
    status: types.sequence[Status]


def main(domain, reliability):
    member = DomainParticipant(int(domain))
    reliable = Qos(Policy.Reliability.Reliable(10**9), Policy.History.KeepAll)
    own = reliable if reliability == "reliable" else Qos(Policy.Reliability.BestEffort)
    writer = DataWriter(member, Topic(member, "rt/state", State), own)
    reader = DataReader(member, Topic(member, "rt/diagnostics", Diagnostics), reliable)
    while not writer.get_publication_matched_status().current_count:
        time.sleep(0.01)
    time.sleep(0.3)  # for the other side to match too
    for line in sys.stdin:
        seconds, *values = map(float, line.split(","))
        stamp = Time(*divmod(round(seconds * 1e9), 10**9))
        writer.write(State(Header(stamp, "map"), Point(*values)))
        time.sleep(0.005)
    time.sleep(1)
    arrays = [each for each in reader.take(1000) if each.sample_info.valid_data]
    print(json.dumps([[s.name, s.level] for array in arrays for s in array.status]))


if __name__ == "__main__":
    main(*sys.argv[1:])
