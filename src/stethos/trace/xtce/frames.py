"""Finds the CCSDS space packets in a block of bytes, and what is missing between them."""

from typing import NamedTuple

import numpy as np

from stethos._base.options import option
from stethos.trace.coverage import Loss
from stethos.trace.records import grouped, numbers_at
from stethos.trace.trace import Samples

HEADER_BYTES = 6
_SYNC_MARKER = bytes.fromhex("1ACFFC1D")
_IDLE_APID = _APID_MASK = 0x7FF
_COUNTS = 1 << 14
_FIRST, _LAST, _WHOLE = 1, 2, 3  # the sequence flags
_PADDING = bytes(16)  # so that a whole word can be read at any packet's last bit


class Frames(NamedTuple):
    """The packets in `data`, and what is lost among them."""

    data: Samples
    starts: Samples
    sizes: Samples
    apids: Samples
    losses: list[Loss]

    def leave_out(self, reason: str, packets: Samples) -> None:
        """Enter the loss of these packets for each APID, which `reason` has a {} for."""
        for apid, alike in grouped(self.apids[packets]):
            starts = self.starts[packets][alike]
            self.losses.append(_summed(reason.replace("{}", str(apid)), starts, len(starts)))


def _summed(reason: str, places: Samples, samples: int | None) -> Loss:
    first, count = f"byte {places.min():,}", len(places)
    return Loss(reason, f"{count:,} places from {first} on" if count > 1 else first, samples)


class Framer:
    """Takes a file or a datagram at a time, and keeps track of the sequence counts."""

    def __init__(self, prefix: int | None) -> None:
        self._prefix = prefix
        self._counts: dict[int, int] = {}
        self._segmented: set[int] = set()  # many senders leave the flags of whole packets at 0

    def frame(self, content: bytes) -> Frames:
        """The packets that lie end to end in these bytes, without the idle ones."""
        data = np.frombuffer(content + _PADDING, np.uint8)
        starts, ending = self._starts(content, data)
        starts = starts[numbers_at(data, starts, ">u2") & _APID_MASK != _IDLE_APID]
        sizes = numbers_at(data, starts + 4, ">u2").astype(np.int64) + HEADER_BYTES + 1
        apids = numbers_at(data, starts, ">u2") & _APID_MASK
        flags, counts = np.divmod(numbers_at(data, starts + 2, ">u2").astype(np.int64), _COUNTS)
        losses = []
        for apid, packets in grouped(apids):
            steps = np.diff(counts[packets], prepend=self._counts.get(apid, counts[packets][0] - 1))
            missing = (steps - 1) % _COUNTS
            self._counts[apid] = counts[packets][-1]
            losses += _gaps(apid, missing, starts[packets])
            if np.isin(flags[packets], (_FIRST, _LAST)).any():
                self._segmented.add(apid)
        is_segment = np.isin(apids, list(self._segmented)) & (flags != _WHOLE)
        Frames(data, starts, sizes, apids, losses).leave_out("APID {} is segmented", is_segment)
        kept = ~is_segment
        return Frames(data, starts[kept], sizes[kept], apids[kept], losses + ending)

    def _starts(self, content: bytes, data: Samples) -> tuple[Samples, list[Loss]]:
        prefix = self._prefix
        if prefix is None:
            prefix = len(_SYNC_MARKER) if content.startswith(_SYNC_MARKER) else 0
        offsets = []
        at = prefix
        last = len(content) - HEADER_BYTES
        while at < last:
            offsets.append(at)
            at += (content[at + 4] << 8 | content[at + 5]) + HEADER_BYTES + 1 + prefix
        starts = np.array(offsets, np.int64)
        end = at - prefix
        versions = data[starts] >> 5
        # Test equipment writes other versions. Packets that fill the file exactly are no chance.
        is_other = versions != (versions[:1] if end == len(content) and offsets[1:] else 0)
        if is_other.any():
            first = int(is_other.argmax())
            reason = f"no CCSDS packet starts here (its version field is {versions[first]}), so "
            reason += f"the rest cannot be framed; {option('packet_prefix')} passes over a prefix"
            return starts[:first], [Loss(reason, f"bytes {starts[first]:,} to {len(content):,}")]
        if end == len(content):
            return starts, []
        if end > len(content):
            starts, end = starts[:-1], offsets[-1]
        return starts, [Loss("a packet is cut short", f"bytes {end:,} to {len(content):,}", 1)]


def _gaps(apid: int, missing: Samples, places: Samples) -> list[Loss]:
    subject = f"the sequence count of APID {apid}"
    losses = []
    goes_back = missing > _COUNTS // 2
    if (skips := (missing > 0) & ~goes_back).any():
        losses.append(_summed(f"{subject} skips packets", places[skips], int(missing[skips].sum())))
    if goes_back.any():
        losses.append(_summed(f"{subject} repeats or goes back", places[goes_back], None))
    return losses
