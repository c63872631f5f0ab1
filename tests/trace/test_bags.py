"""ROS bags as recorders leave them."""

import json
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
import zstandard
from google.protobuf import descriptor_pb2, duration_pb2
from mcap.writer import CompressionType, Writer
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from stethos import InputError, ReadOptions
from stethos.trace import is_log, open_log
from stethos.trace.ros import fields_of
from stethos.trace.ros.storage import Channel
from stethos.trace.ros.types import Decoders
from stethos.trace.tables import flattened

FLOAT = "std_msgs/msg/Float64"


def cdr(number):
    return b"\0\1\0\0" + struct.pack("<d", number)


def values(log, name):
    return log.samples(log.require(name))[1].tolist()


def db3(path, messages):
    """A bag without definitions, from (topic, type, second, bytes)."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE topics(id, name, type, serialization_format)")
        database.execute("CREATE TABLE messages(topic_id, timestamp, data)")
        for topic, type in {message[:2] for message in messages}:
            database.execute("INSERT INTO topics VALUES (?, ?, ?, 'cdr')", (topic, topic, type))
        rows = [(topic, second * 10**9, raw) for topic, _, second, raw in messages]
        database.executemany("INSERT INTO messages VALUES (?, ?, ?)", rows)
    return path


def mcap(path, objects, **settings):
    """JSON messages on /a, from (second, object), beside a topic whose definition is bad."""
    with path.open("wb") as file:
        writer = Writer(file, **settings)
        writer.start()
        channel = writer.register_channel("/a", "json", 0)
        odd = writer.register_channel(
            "/odd", "cdr", writer.register_schema("a/srv/B", "ros2msg", b"?")
        )
        for second, content in objects:
            writer.add_message(odd, second * 10**9, cdr(0), 0)
            writer.add_message(channel, second * 10**9, json.dumps(content).encode(), 0)
        writer.finish()
    return path


def test_a_type_without_a_definition_costs_its_topic_until_one_is_given(tmp_path):
    types = {"/own": "rover_msgs/msg/State", "/x": FLOAT}
    path = db3(tmp_path / "a.db3", [(t, types[t], s, cdr(s)) for s in range(3) for t in types])
    log = open_log(path)
    assert values(log, "/x.data") == [0, 1, 2]
    assert [(loss.topic, loss.samples) for loss in log.losses] == [("/own", 3)]
    assert "`message_folders`" in log.lacks("/own.wheel.speed")
    (tmp_path / "State.msg").write_text("uint8 IDLE=0\nWheel wheel # the left one\n")
    (tmp_path / "Wheel.msg").write_text("float64 speed\n")
    log = open_log(path, (), ReadOptions(message_folders=(str(tmp_path),)))
    assert values(log, "/own.wheel.speed") == [0, 1, 2]
    with pytest.raises(InputError, match=r"/own: .*rover_msgs/msg/State.*`message_folders`"):
        open_log(db3(tmp_path / "b.db3", [("/own", types["/own"], 0, cdr(0))]))


@pytest.mark.parametrize("distribution", [Stores.ROS2_HUMBLE, Stores.ROS2_JAZZY])
def test_a_type_that_changed_between_distributions(tmp_path, distribution):
    name = "sensor_msgs/msg/Range"
    floats = [0.5] * (len(get_typestore(distribution).fielddefs[name][1]) - 2)
    raw = b"\0\1\0\0" + struct.pack(f"<iII4s{len(floats)}f", 0, 0, 1, b"", *floats)
    assert values(open_log(db3(tmp_path / "a.db3", [("/r", name, 0, raw)])), "/r.range") == [0.5]


def test_compressed_messages_and_files_and_one_bad_message(tmp_path):
    messages = [("/x", FLOAT, s, zstandard.compress(cdr(s))) for s in (2, 0, 1)]
    path = db3(tmp_path / "a.db3", [("/x", FLOAT, 3, b"\0\1"), *messages])
    (tmp_path / "b.db3.zstd").write_bytes(zstandard.compress(path.read_bytes()))
    for log in map(open_log, [path, tmp_path / "b.db3.zstd"]):
        assert values(log, "/x.data") == [0, 1, 2]
        assert [(loss.topic, loss.samples) for loss in log.losses] == [("/x", 1)]


def test_a_field_that_comes_and_goes(tmp_path):
    path = mcap(tmp_path / "a.mcap", enumerate([{"e": []}, {"e": [5]}, {"e": []}, {"e": [7]}]))
    log = open_log(path, ["/a.e[0]"])
    times, efforts = log.samples(log.require("/a.e[0]"))
    assert times.tolist() == [1, 2, 3]
    np.testing.assert_array_equal(efforts, [5, np.nan, 7])
    assert [loss.topic for loss in log.losses] == ["/odd"]


def test_parts_without_metadata_are_one_log(tmp_path):
    for part in range(12):
        mcap(tmp_path / f"run_{part}.mcap", [(part, {"v": part})])
    (tmp_path / "run_3.mcap").unlink()
    for part in (10, 11):
        path = tmp_path / f"run_{part}.mcap"
        path.write_bytes(path.read_bytes()[:40])
    log = open_log(tmp_path)
    assert is_log(tmp_path)
    assert values(log, "/a.v") == [0, 1, 2, 4, 5, 6, 7, 8, 9]
    assert [loss[:2] for loss in log.losses if not loss.topic] == [
        ("a part of the bag is missing", "part 3"),
        ("a part of the bag is cut off", "byte 40 of run_10.mcap"),
    ]
    mcap(tmp_path / "other_0.mcap", [])
    assert not is_log(tmp_path)


def test_a_damaged_chunk_costs_only_itself(tmp_path):
    objects = [(second, {"v": second}) for second in range(50)]
    path = mcap(tmp_path / "a.mcap", objects, chunk_size=400, compression=CompressionType.NONE)
    path.write_bytes(path.read_bytes().replace(b'"v": 25', b'"v": 99'))
    log = open_log(path)
    assert {0, 49} <= set(values(log, "/a.v")) <= set(range(50))
    assert "bytes are damaged" in log.losses[0].reason


def test_a_bag_of_ros_1(tmp_path):
    with rosbag1.Writer(tmp_path / "a.bag") as writer:
        link = writer.add_connection("/x", FLOAT, typestore=get_typestore(Stores.ROS1_NOETIC))
        writer.write(link, 10**9, struct.pack("<d", 2.5))
    assert values(open_log(tmp_path / "a.bag"), "/x.data") == [2.5]


def test_an_item_is_picked_by_its_name(tmp_path):
    first = {"name": ["hip", "elbow"], "position": [2, 0.5], "status": [{"name": "a", "level": 1}]}
    second = {"name": ["elbow", "hip"], "position": [0.6, 3], "status": [{"name": "b", "level": 2}]}
    log = open_log(mcap(tmp_path / "a.mcap", [(0, first), (1, second)]))
    assert values(log, "/a.position.elbow") == [0.5, 0.6]
    assert values(log, "/a.status.b.level") == [2]


def test_a_field_in_capitals_is_no_constant():
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg("uint8 OK=0\nfloat64 K\nuint8 low 3", "a/msg/B"))
    assert fields_of(store.types["a/msg/B"](K=2.0, low=1), 0) == {"K": 2.0, "low": 1}


def test_protobuf_keeps_its_zeros(tmp_path):
    files = descriptor_pb2.FileDescriptorSet()
    duration_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        kind = writer.register_schema(
            "google.protobuf.Duration", "protobuf", files.SerializeToString()
        )
        channel = writer.register_channel("/p", "protobuf", kind)
        for second in range(3):
            content = duration_pb2.Duration(seconds=second).SerializeToString()
            writer.add_message(channel, second * 10**9, content, 0)
        writer.finish()
    assert values(open_log(tmp_path / "a.mcap"), "/p.seconds") == [0, 1, 2]


def test_a_dataflash_array_has_its_items(write):
    head = b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", 9, 75, b"ISBD", b"Qa", b"TimeUS,x")
    records = (
        b"\xa3\x95\x09" + struct.pack("<Q32h", n * 10**5, *range(-n, 32 - n)) for n in range(3)
    )
    assert values(open_log(write("a.bin", head + b"".join(records))), "ISBD.x[1]") == [1, 0, -1]


KINDS = "bool byte char int8 uint16 int32 uint64 float32 float64"


@pytest.mark.parametrize("encoding", ["cdr", "ros1"])
def test_columns_have_the_librarys_values(encoding):
    generator = np.random.default_rng(0)
    for _ in range(30):
        kinds = generator.choice(KINDS.split(), 5)
        text = "{} a\nstring s\n{}[] b\n{} c\n{}[3] d\n{} e".format(*kinds)
        store = get_typestore(Stores.EMPTY)
        store.register(get_types_from_msg(text, "a/msg/B"))
        types = [{"byte": "int8", "char": "uint8"}.get(kind, kind) for kind in kinds]
        words, count = "x" * generator.integers(4), generator.integers(3)
        serialize = store.serialize_cdr if encoding == "cdr" else store.serialize_ros1
        raws = []
        for _ in range(3):
            a, b, c, d, e = (generator.integers(-99, 99, 3).astype(type) for type in types)
            message = store.types["a/msg/B"](a.item(0), words, b[:count], c.item(0), d, e.item(0))
            raws.append(bytes(serialize(message, "a/msg/B")))
        decoders, channel = Decoders((), None), Channel("/t", encoding, "a/msg/B", "ros2msg", text)
        columns = {name: part for name, _, part in flattened(decoders.columns(channel, raws))}
        for row, raw in enumerate(raws):
            fields = {name: part if name == "s" else part[row] for name, part in columns.items()}
            assert fields == fields_of(decoders.decode(channel, raw), 0), text
