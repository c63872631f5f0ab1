"""ROS 2's conventions on DDS, through cyclonedds. Samples pass as bytes, for rosbags to decode."""

import os
from functools import cache
from typing import Any

from stethos.errors import InputError, import_extra
from stethos.trace.flight.ros_types import Decoders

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
