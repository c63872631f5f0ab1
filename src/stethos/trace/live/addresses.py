"""The source that each kind of live address stands for."""

from collections.abc import Collection
from fractions import Fraction
from functools import partial

from stethos._base.options import option
from stethos.errors import InputError
from stethos.trace.live.shared_memory import Segment
from stethos.trace.live.sources import Source
from stethos.trace.log import ReadOptions


def open_source(
    address: str, options: ReadOptions, expected: Collection[str], period: Fraction | None
) -> Source:
    """A source that has not started. Only its own libraries are imported."""
    if options.xtce:
        from stethos.trace.live.udp import read_packets

        if not address.startswith("udp"):
            raise InputError(f"{option('xtce')} reads packets from a file or from udp:HOST:PORT")
        return partial(read_packets, address, options.xtce, expected)
    if address == "-":
        from stethos.trace.live.pipe import read_pipe

        return partial(read_pipe, expected)
    if address.startswith("mqtt"):
        from stethos.trace.live.mqtt import read_mqtt

        return partial(read_mqtt, address)
    if address.startswith("shm:"):
        return Segment(address, period, options.time, expected)
    if address.startswith("ros2:"):
        from stethos.trace.live.ros2 import read_ros2

        return partial(read_ros2, address, options, expected)
    from stethos.trace.live.mavlink import read_serial, read_udp

    read = read_serial if address.startswith("serial") else read_udp
    return partial(read, address, options.vehicle)


def may_have_clock(address: str, options: ReadOptions, period: Fraction | None) -> bool:
    """Whether a clock is looked for among the source's fields. Otherwise arrival is the time."""
    if options.time:
        return True
    if address.startswith("shm:"):
        return Segment(address, period, None).has_clock
    return not address.startswith(("udp", "serial", "ros2:"))
