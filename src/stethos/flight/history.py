"""What changed in a vehicle: each flight, judged against the same vehicle's earlier ones.

A frame has a trim of its own, which hides a slightly weak motor from any fixed limit.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from stethos.flight.causes import place_of
from stethos.flight.result import Account

WEAK_LOSS = 0.06
"""The share of a motor's output that is missing in both lift and yaw. Sound flights vary by 5%."""

SHORTEST_FLIGHT = 10.0  # seconds, over which the means settle

_GROWTHS = {
    "mean_throttle": (1.15, "the motors' mean output rose from {:.0f}% to {:.0f}%"),
    "mean_vibration": (2.0, "vibration rose from {:.3g} to {:.3g} m/s²"),
}
"""The factor by which each measure may grow, as with a flatter battery or a livelier flight."""


class Departure(NamedTuple):
    """A way in which a flight differs from the vehicle's earlier ones."""

    log: str
    part: str  # a motor, or the name of a measure
    summary: str


def departures(flights: Sequence[tuple[str, Account]]) -> list[Departure]:
    """Of logs with their accounts, oldest first. A flight that departs is no model for others."""
    usual: list[Account] = []
    result = []
    for log, account in flights:
        if (account.measures.get("flight_time") or 0) < SHORTEST_FLIGHT:
            continue
        changes = [*_weak_motor(account, usual), *_growths(account, usual)]
        result += [Departure(log, part, summary) for part, summary in changes]
        if not changes and not any(cause.cause == "motor" for cause in account.causes):
            usual.append(account)
    return result


def _then_and_now(name: str, account: Account, usual: Sequence[Account]) -> tuple[float, float]:
    """A measure's median over the earlier flights, and its value now. NaN stands for unknown."""
    values = [value for flight in usual if (value := flight.measures.get(name)) is not None]
    now = account.measures.get(name)
    return median(values) if values else math.nan, math.nan if now is None else now


def _weak_motor(account: Account, usual: Sequence[Account]) -> Iterator[tuple[str, str]]:
    """A weak motor leaves a hole in the lift at its corner, and in the yaw torque of its spin."""
    vehicle = account.vehicle
    alike = [flight for flight in usual if flight.vehicle.rotors == vehicle.rotors]
    pairs = (_then_and_now(f"usual_{axis}", account, alike) for axis in ("front", "right", "yaw"))
    front, right, yaw = (now - then for then, now in pairs)
    output = (account.measures.get("mean_throttle") or math.nan) / 100
    losses = {}
    for rotor in vehicle.rotors:
        if rotor.angle is not None:
            angle = math.radians(rotor.angle)
            lift = front * math.cos(angle) + right * math.sin(angle)
            losses[rotor.number] = min(lift, yaw * rotor.spin)
    motor = max(losses, key=losses.__getitem__, default=None)
    if motor is not None and (loss := losses[motor] / output) > WEAK_LOSS:
        name = f"motor {motor}"
        yield name, f"{name}{place_of(vehicle, motor)} needs {loss:.0%} more output than it did"


def _growths(account: Account, usual: Sequence[Account]) -> Iterator[tuple[str, str]]:
    for name, (factor, words) in _GROWTHS.items():
        then, now = _then_and_now(name, account, usual)
        if now > factor * then > 0:
            yield name, words.format(then, now)
