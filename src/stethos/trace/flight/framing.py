"""Finds the sound packets of a .tlog, in which each follows a stamp of eight bytes.

Every byte that could start a packet is tried, for a block of the file at once. Of those that
pass their checksum, the ones that lie inside an earlier packet are then dropped.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from stethos.trace.records import numbers_at
from stethos.trace.trace import Samples

STAMP_BYTES = 8
PADDING = bytes(300)  # so that a whole packet can be read at any byte
V1, V2 = 0xFE, 0xFD
_SIGNATURE_BYTES = 13
_BLOCK_BYTES = 1 << 20


class Packets(NamedTuple):
    """Where packets lie, and what their headers say."""

    starts: Samples
    payloads: Samples
    ends: Samples
    ids: Samples  # of the messages
    senders: Samples  # 256 times the system, plus the component
    sequences: Samples

    def at(self, chosen: Samples | slice) -> "Packets":
        return Packets(*(column[chosen] for column in self))


def headers(data: Samples, starts: Samples) -> Packets:
    """The packets that start at these bytes, in either version of the protocol."""
    is_v2 = data[starts] == V2
    shifted = starts + 2 * is_v2  # past the flags of version 2
    words = numbers_at(data, shifted + 2, "<u8")
    payloads = shifted + 6 + 2 * is_v2
    ends = payloads + data[starts + 1] + 2 + _SIGNATURE_BYTES * (is_v2 & data[starts + 2])
    ids = (words >> 24).astype(np.int32) & np.where(is_v2, 0xFFFFFF, 0xFF)
    senders = (words >> 8).astype(np.uint16).byteswap()
    return Packets(starts, payloads, ends, ids, senders, words.astype(np.uint8))


def sound_packets(data: Samples, extras: Mapping[int, int]) -> Packets:
    """`data` ends with `PADDING`, and `extras` has the last byte of each message's checksum."""
    size = len(data) - len(PADDING)
    extra_of = np.full(max(extras) + 2, -1, np.int16)
    extra_of[list(extras)] = list(extras.values())
    blocks = [headers(data, np.empty(0, np.int64))]
    done = 0
    for first in range(STAMP_BYTES, size, _BLOCK_BYTES):
        marks = data[first : first + _BLOCK_BYTES] - V2 <= V1 - V2
        packets = headers(data, first + np.flatnonzero(marks))
        extra = extra_of.take(packets.ids, mode="clip")
        # An unknown message cannot be checked, so it counts only between two other packets.
        # This looks for the one after it, and `_chain` for the one before.
        following = packets.ends + STAMP_BYTES
        is_sound = (data[np.minimum(following, size)] - V2 <= V1 - V2) | (following >= size)
        known = np.flatnonzero(extra >= 0)
        is_sound[known] = _pass_checksum(data, packets.at(known), extra[known])
        possible = np.flatnonzero(is_sound & (packets.ends <= size))
        chain = _chain(packets.starts[possible], packets.ends[possible], extra[possible] >= 0, done)
        blocks.append(packets.at(possible[chain]))
        done = int(blocks[-1].ends.max(initial=done))
        if not done:  # this is another kind of file
            break
    return Packets(*map(np.concatenate, zip(*blocks, strict=True)))


def _chain(starts: Samples, ends: Samples, is_checked: Samples, done: int) -> Samples:
    """Which packets a reader takes that has come as far as `done`, a run of them at a time."""
    stamps = starts - STAMP_BYTES
    is_taken = np.zeros(len(starts), np.bool_)
    first = 0
    for stop in [*np.flatnonzero(stamps[1:] != ends[:-1]) + 1, len(starts)]:
        while first < stop and stamps[first] != done:
            if stamps[first] > done and is_checked[first]:
                break
            first += 1
        if first < stop:
            is_taken[first:stop] = True
            first, done = stop, ends[stop - 1]
    return is_taken


@cache
def _crc_after(bits: int) -> Samples:
    """What becomes of each state of CRC-16/MCRF4XX after so many zero bits."""
    states = np.arange(1 << 16, dtype=np.uint16)
    for _ in range(bits):
        states = states >> 1 ^ (states & 1) * 0x8408
    return states


def _pass_checksum(data: Samples, packets: Packets, extras: Samples) -> Samples:
    """Two bytes of every packet at a time. The longest go first, so the others drop off the end."""
    stops = packets.payloads + data[packets.starts + 1]
    counts = (stops - packets.starts - 1).astype(np.int16)
    order = np.argsort(-counts, kind="stable")
    counts, at = counts[order], packets.starts[order] + 1
    states = np.where(counts & 1, _crc_after(8)[~data[at].astype(np.uint16)], 0xFFFF)
    at += counts & 1
    lefts = np.searchsorted(-counts, -np.arange(1, counts.max(initial=0), 2))
    for word, left in enumerate(lefts):
        if word % 4 == 0:  # fetching is the slow part, and four words cost the same as one
            words = numbers_at(data[2 * word :], at[:left], "<u8").view("<u2").reshape(-1, 4)
        states[:left] = _crc_after(16).take(states[:left] ^ words[:left, word % 4])
    states[order] = states.copy()
    return np.asarray(_crc_after(8)[states ^ extras] == numbers_at(data, stops, "<u2"))
