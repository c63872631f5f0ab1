import random

import numpy as np
import pytest
from pymavlink.generator.mavcrc import x25crc

from stethos.trace import open_log
from stethos.trace.flight import framing

EXTRAS = {0: 50, 30: 39, 300: 217}


def packet(generator, inside=b""):
    is_v2, number = generator.random() < 0.5, generator.choice([*EXTRAS, 77])
    payload = inside or bytes(generator.choices(b"\0\1\xfd\xfe", k=generator.randrange(40)))
    is_signed = is_v2 and generator.random() < 0.3
    head = bytes([0xFE, len(payload), 9, 1, 1, number % 256])
    if is_v2:
        head = bytes([0xFD, len(payload), is_signed, 0, 9, 1, 1]) + number.to_bytes(3, "little")
    checksum = x25crc(head[1:] + payload + bytes([EXTRAS.get(number, 0)])).crc
    return bytes(8) + head + payload + checksum.to_bytes(2, "little") + bytes(13 * is_signed)


def by_definition(content):
    """Try each byte in turn, and go on after each sound packet."""
    starts, at, done = [], 8, 0
    while at + 8 <= len(content):
        is_v2 = content[at] == 0xFD
        stop = at + (10 if is_v2 else 6) + content[at + 1]
        end = stop + 2 + 13 * (is_v2 and content[at + 2] & 1)
        number = int.from_bytes(content[at + 7 : at + 10], "little") if is_v2 else content[at + 5]
        is_sound = at - 8 == done and content[end + 8 : end + 9] in b"\xfd\xfe"
        if number in EXTRAS:
            checksum = x25crc(content[at + 1 : stop] + bytes([EXTRAS[number]])).crc
            is_sound = checksum.to_bytes(2, "little") == content[stop : stop + 2]
        if content[at] in b"\xfd\xfe" and is_sound and end <= len(content):
            starts.append(at)
            at, done = end + 7, end
        at += 1
    return starts


@pytest.mark.parametrize("seed", range(12))
def test_the_packets_are_those_of_a_reader_that_goes_byte_by_byte(monkeypatch, seed):
    monkeypatch.setattr(framing, "_BLOCK_BYTES", 500)
    generator = random.Random(seed)
    nested = (packet(generator) * (generator.random() < 0.2) for _ in range(80))
    content = bytearray(b"".join(packet(generator, inside) for inside in nested))
    for _ in range(15):
        at = generator.randrange(100, len(content))
        content[at : at + generator.randrange(30)] = generator.randbytes(generator.randrange(4))
    content = bytes(content)
    packets = framing.sound_packets(np.frombuffer(content + framing.PADDING, np.uint8), EXTRAS)
    assert packets.starts.tolist() == by_definition(content)
    assert len(packets.starts) > 20


def test_a_damaged_header_swallows_no_sound_packet():
    head = bytes([0xFE, 1, 9, 1, 1, 30, 0])
    sound = bytes(8) + head + x25crc(head[1:] + bytes([EXTRAS[30]])).crc.to_bytes(2, "little")
    damaged = bytes(8) + bytes([0xFE, 40, 9, 1, 1, 77, 0, 0, 0])
    data = np.frombuffer(sound + damaged + sound * 5 + framing.PADDING, np.uint8)
    assert framing.sound_packets(data, EXTRAS).ids.tolist() == [30] * 6


def test_a_ulog_suggests_a_topic_that_it_did_not_read(data):
    log = open_log(data / "flights" / "px4-1.9-multirotor.ulg", ["vehicle_attitude.q[0]"])
    assert "'battery_status.voltage_v'" in log.lacks("batery_status.voltage_v")
