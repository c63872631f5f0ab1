"""PX4's ULog, through pyulog."""

import io
import mmap
import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from stethos._base.files import naming
from stethos.errors import InputError, Location
from stethos.trace.flight.damage import Recorded
from stethos.trace.flight.topics import (
    AT_THE_END,
    BEFORE_THE_LOG,
    MODE_NAME,
    is_derived,
    mode_names,
)
from stethos.trace.flight.ulog_records import MAGIC, SoundCopy
from stethos.trace.flight.vehicles import Vehicle, VehicleSurvey
from stethos.trace.flight.vehicles.px4 import NEEDED_TOPICS, ulog_vehicle
from stethos.trace.log import ReadOptions
from stethos.trace.trace import Samples

# Always read, so that the log's span does not depend on the specification.
_PACEMAKERS = ["vehicle_status", "vehicle_attitude", "estimator_status", "cpuload"]
_MODES = dict(enumerate(["Manual", "Altitude", "Position", "Mission", "Hold", "Return"]))
_MODES |= {10: "Acro", 12: "Descend", 13: "Termination", 14: "Offboard", 15: "Stabilized"}
_MODES |= {17: "Takeoff", 18: "Land", 19: "Follow", 20: "Precision land", 21: "Orbit"}
_SYSLOG_ERROR, _SYSLOG_WARNING = 3, 4


class ULog(Recorded):
    """A `.ulg` file. Only the topics that are expected are read."""

    ready_specification = "px4"
    message_columns = ("message.text", "hardfault.text")
    mode_topic = "vehicle_status"

    def __init__(self, name: str, options: ReadOptions, expected: Sequence[str]) -> None:
        super().__init__(name, options)
        self._data: dict[str, Any] = {}
        topics = [re.split(r"[.\[]", wanted.lower())[0] for wanted in expected]
        if any(map(is_derived, expected)):
            topics += NEEDED_TOPICS
        log = self._parse([*topics, *_PACEMAKERS] if topics else None)
        if topics and not any(dataset.name in _PACEMAKERS for dataset in log.data_list):
            log = self._parse(None)
        for dataset in log.data_list:
            topic = f"{dataset.name}[{dataset.multi_id}]" if dataset.multi_id else dataset.name
            fields = {k: v for k, v in dataset.data.items() if not k.startswith("_padding")}
            if topic == self.mode_topic and "nav_state" in fields:
                fields[MODE_NAME] = mode_names(fields["nav_state"], _MODES)
            self._keep(topic, fields.pop("timestamp") / 1e6, **fields, **_texts(dataset))
        self._keep_records(log)
        self._information = log.msg_info_dict

    def _survey(self) -> Vehicle:
        return ulog_vehicle(VehicleSurvey(self), self._information)

    def _parse(self, topics: list[str] | None) -> Any:
        pyulog = import_module("pyulog")
        with naming(self.name), open(self.name, "rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise InputError("this is no ULog", Location(self.name))
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return self._decode(pyulog, SoundCopy(data, topics))

    def _decode(self, pyulog: Any, copy: SoundCopy) -> Any:
        self._unread = copy.unread_columns()
        for loss in copy.losses:
            self.leave_out(*loss)
        with self._parsing("ULog"):
            log = pyulog.ULog(io.BytesIO(copy.content))
        for topic in log.data_list:
            dtype = np.dtype([(name, values.dtype) for name, values in topic.data.items()])
            records = copy.records(topic.msg_id, dtype)
            topic.data = {name: records[name] for name in topic.data}
        return log

    def _keep(self, topic: str, stamps: Any, /, **fields: Any) -> None:
        if len(stamps):
            self._data[topic] = fields
            self._add(topic, stamps, list(fields))

    def _keep_records(self, log: Any) -> None:
        tagged = [message for group in log.logged_messages_tagged.values() for message in group]
        messages = [
            (m.timestamp / 1e6, m.log_level % 48, m.message) for m in log.logged_messages + tagged
        ]
        levels = {
            "message": range(8),
            "error": range(_SYSLOG_ERROR + 1),
            "warning": [_SYSLOG_WARNING],
        }
        for topic, wanted in levels.items():
            chosen = [message for message in messages if message[1] in wanted]
            texts = np.array([text for _, _, text in chosen], dtype=object)
            self._keep(topic, [time for time, _, _ in chosen], text=texts)
        durations = np.array([dropout.duration / 1e3 for dropout in log.dropouts])
        self._keep(
            "dropout", [dropout.timestamp / 1e6 for dropout in log.dropouts], duration=durations
        )
        # A dump is appended at the next boot, and has no stamp.
        dumps = [
            "".join(map(str, parts))
            for parts in log.msg_info_multiple_dict.get("hardfault_plain", [])
        ]
        firsts = np.array([dump.strip().partition("\n")[0] for dump in dumps], dtype=object)
        self._keep("hardfault", [AT_THE_END] * len(dumps), text=firsts)
        history = {k: [(BEFORE_THE_LOG, v)] for k, v in log.initial_parameters.items()}
        for stamp, key, value in log.changed_parameters:
            history.setdefault(key, []).append((stamp / 1e6, value))
        for key, changes in history.items():
            if not all(isinstance(value, int | float) for _, value in changes):
                self.leave_out("its value is no number", "", len(changes), f"param.{key}")
                continue
            stamps, values = np.array(changes, np.float64).T
            self._data[f"param.{key}"] = {"": values}
            self._add(f"param.{key}", stamps, [""])

    def _values(self, topic: str, field: str) -> Samples:
        return np.asarray(self._data[topic][field])

    def _all_columns(self) -> list[str]:
        return [*self.columns, *self._unread]


def _texts(topic: Any) -> dict[str, Samples]:
    """Each `char[]` field as text. pyulog gives a column for each of its bytes."""
    arrays: dict[str, list[Samples]] = {}
    for field in topic.field_data:
        name, bracket, _ = field.field_name.rpartition("[")
        if field.type_str == "char" and field.field_name.endswith("]") and bracket:
            arrays.setdefault(name, []).append(topic.data[field.field_name])
    texts = {}
    for name, columns in arrays.items():
        if "_padding" not in name and name not in topic.data:
            rows = (row.tobytes().partition(b"\0")[0] for row in np.column_stack(columns))
            texts[name] = np.array([row.decode(errors="replace") for row in rows], dtype=object)
    return texts
