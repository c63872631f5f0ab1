import numpy as np
import pytest
from flight import writers

from stethos import InputError, Monitor

TIMES = np.arange(1, 101)
MONITOR = Monitor.from_text('RATE 1Hz; INPUT x: float from "GPS.x"; SPEC a: x < 100;')
TOPICS = {"GPS": (TIMES, {"x": TIMES})}


def test_dataflash_is_read_past_damage_and_quietly(write, capfd):
    log = bytearray(writers.dataflash(TOPICS))
    log[-80 * 16 + 2] = 77  # an unknown type
    log[-90 * 16] = 0
    result = MONITOR.run(write("log.bin", bytes(log)))
    assert result["a"].times == [(100, 100)]
    assert "damaged" in result.warnings[0]
    assert capfd.readouterr().err == ""


def test_a_format_of_length_zero_ends(write):
    empty = b"\xa3\x95\x80\x09\x00NONE" + bytes(80) + b"\xa3\x95\x09"
    assert MONITOR.run(write("log.bin", writers.dataflash(TOPICS) + empty + bytes(9))).steps == 100


def test_damaged_stamps_do_not_stretch_the_log(write):
    log = writers.ulog(TOPICS)
    for second in (10, 20, 30, 40):
        stamp = (second * 10**6).to_bytes(8, "little")
        log = log.replace(stamp, (second * 10**9).to_bytes(8, "little"))
    assert MONITOR.run(write("log.ulg", log)).steps == 100


def test_a_topic_without_stamps_is_no_data(write):
    with pytest.raises(InputError):
        MONITOR.run(write("log.ulg", writers.ulog(TOPICS).replace(b"timestamp", b"timestomp")))


def test_a_bad_record_that_reaches_past_the_end_ends(write):
    definitions = writers.ulog({}) + b"\x06\x00Fa:b c;" * 3
    for size in range(1, 28):
        with pytest.raises(InputError):
            MONITOR.run(write("log.ulg", definitions + bytes([size, 0, 0])))
