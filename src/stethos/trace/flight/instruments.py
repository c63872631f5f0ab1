"""What test engineers bring, each through its own library: CAN, MDF, TDMS and Betaflight logs."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from stethos._base.options import option
from stethos.errors import InputError, Location, import_extra
from stethos.trace.flight.damage import Collected
from stethos.trace.log import ReadOptions
from stethos.trace.time import best_time_name
from stethos.trace.trace import Samples


class _Instrument(Collected):
    kind: str

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options, expected)
        with self._parsing(self.kind):
            self._read()
        if not self._times:
            reasons = [loss.reason for loss in self.losses[:1]]
            raise InputError("; ".join(["it holds no timed sample", *reasons]), Location(name))
        self._sort()
        self._finish()

    def _read(self) -> None:
        raise NotImplementedError

    def _take_channel(self, name: str, times: Samples, values: Samples) -> None:
        if name in self._times or values.ndim != 1 or values.dtype.kind not in "biufSUO":
            self.leave_out("it is no number or text, or its name repeats", "", len(values), name)
        elif len(values):
            is_encoded = values.dtype.kind == "S"
            values = np.char.decode(values, errors="replace") if is_encoded else values
            self._take_all(name, times, {"": values})


class CanLog(_Instrument):
    """Frames in any format of python-can's. A signal is `MESSAGE.SIGNAL`, by a DBC file."""

    kind = "CAN log that this DBC describes"

    def _read(self) -> None:
        if not self.options.dbc:
            raise InputError(f"{option('dbc')} must name its signals' file", Location(self.name))
        database = import_extra("cantools", "can").database.load_file(
            self.options.dbc, strict=False
        )
        kinds = {(kind.frame_id, kind.is_extended_frame): kind for kind in database.messages}
        buses: dict[str, Any] = {}
        losses = Counter[tuple[str, str | None]]()
        with import_extra("can", "can").LogReader(self.name) as frames:
            for frame in frames:
                kind = kinds.get((frame.arbitration_id, frame.is_extended_id))
                if kind is None or frame.is_error_frame or frame.is_remote_frame:
                    continue
                if buses.setdefault(kind.name, frame.channel) != frame.channel:
                    losses["it is also on a second bus", kind.name] += 1
                    continue
                try:
                    fields = kind.decode(bytes(frame.data), False) if self._needs(kind.name) else {}
                    self._take(kind.name, frame.timestamp, fields)
                except Exception:  # cantools raises several kinds on a bad frame
                    losses["its frames do not fit the DBC", kind.name] += 1
        for (reason, topic), count in losses.items():
            self.leave_out(reason, "", count, topic)


class Mdf(_Instrument):
    """ASAM's measurement files. A signal is a channel, with its physical values."""

    kind = "MDF file"

    def _read(self) -> None:
        with import_extra("asammdf", "mdf").MDF(self.name) as file:
            for name, places in file.channels_db.items():
                for group, index in places:
                    if index != file.masters_db.get(group) and self._keeps(name):
                        self._take_signal(name, file, group, index)

    def _take_signal(self, name: str, file: Any, group: int, index: int) -> None:
        signal = file.get(group=group, index=index, ignore_invalidation_bits=True)
        if group not in file.masters_db or signal.master_metadata[1] != 1:
            self.leave_out("it is not sampled in time", "", len(signal), name)
            return
        values = signal.samples
        if (
            signal.invalidation_bits is not None
            and values.ndim == 1
            and values.dtype.kind in "biuf"
        ):
            values = np.where(signal.invalidation_bits, np.nan, values)
        self._take_channel(name, signal.timestamps, values)


class Tdms(_Instrument):
    """NI's files. A signal is `GROUP.CHANNEL`, timed as a waveform or by its group's clock."""

    kind = "TDMS file"

    def _read(self) -> None:
        with import_extra("nptdms", "tdms").TdmsFile.open(self.name) as file:
            if file.file_status.incomplete_final_segment:
                self.leave_out("the last segment is cut short")
            for group in file.groups():
                channels = group.channels()
                clock = best_time_name([channel.name for channel in channels])
                for channel in channels:
                    name = f"{group.name}.{channel.name}"
                    if self._keeps(name):
                        self._take_timed(name, channel, None if clock is None else channels[clock])

    def _take_timed(self, name: str, channel: Any, clock: Any) -> None:
        stated = channel.properties
        if clock is not None and len(clock) == len(channel):
            times = self._seconds(clock[:])
        elif stated.get("wf_increment"):
            start = self._seconds(np.array([stated.get("wf_start_time", 0)]))
            offsets = stated["wf_increment"] * np.arange(len(channel))
            times = start + stated.get("wf_start_offset", 0) + offsets
        else:
            self.leave_out("it has no times", "", len(channel), name)
            return
        self._take_channel(name, times, channel[:])

    def _seconds(self, times: Samples) -> Samples:
        """Dates count from the first, since a double holds too few digits of a whole date."""
        if times.dtype.kind != "M" or not len(times):
            return times
        self.origin = self.origin or str(times[0])
        return np.asarray((times - np.datetime64(self.origin)) / np.timedelta64(1, "s"))


class Blackbox(_Instrument):
    """Betaflight's logs. A signal is a field in its raw unit, and later flights are instances."""

    kind = "blackbox log"

    def _read(self) -> None:
        parser = import_extra("orangebox", "blackbox").Parser.load(self.name)
        for flight in range(parser.reader.log_count):
            parser.set_log_index(flight + 1)
            topic = f"blackbox[{flight}]" if flight else "blackbox"
            names = parser.field_names
            for frame in parser.frames():
                fields = {k: v for k, v in zip(names, frame.data, strict=False) if v != ""}
                self._take(topic, fields["time"] / 1e6, fields)
            if damaged := parser._ctx.invalid_frame_count:  # which it tells in no other way
                self.leave_out("frames are damaged", "", damaged, topic)
