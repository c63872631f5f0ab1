"""What test engineers bring, each through its own library: CAN, MDF, TDMS and Betaflight logs."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from stethos._base.options import option
from stethos._base.units import SPELLINGS
from stethos.errors import InputError, Location, import_extra
from stethos.trace.flight.damage import Collected
from stethos.trace.log import ReadOptions
from stethos.trace.time import PER_SECOND, best_time_name, unit_in_name
from stethos.trace.trace import Samples

_IN_TIME = 1  # the kind of an MDF's master channel that is no angle, distance or index
_STREAMED_CHANNELS = 100


class _Instrument(Collected):
    kind: str

    def __init__(self, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        super().__init__(name, options, expected)
        self._other_times: list[Samples] = []
        with self._parsing(self.kind):
            self._read()
        if not self._times:
            reasons = [loss.reason for loss in self.losses[:1]]
            raise InputError("; ".join(["it holds no timed sample", *reasons]), Location(name))
        self._sort()
        self._finish()
        # What is not read still shows how long the log is, and so that a signal fell silent.
        for number, times in enumerate(self._other_times):
            self._add(f"unread {number}", np.sort(times), [])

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
        times = []
        losses = Counter[tuple[str, str | None]]()
        with import_extra("can", "can").LogReader(self.name) as frames:
            for frame in frames:
                times.append(frame.timestamp)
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
        self._other_times.append(np.array(times))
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
            for group, index in file.masters_db.items():
                if getattr(file.groups[group].channels[index], "sync_type", _IN_TIME) == _IN_TIME:
                    self._other_times.append(file.get_master(group))

    def _take_signal(self, name: str, file: Any, group: int, index: int) -> None:
        signal = file.get(group=group, index=index, ignore_invalidation_bits=True)
        if group not in file.masters_db or signal.master_metadata[1] != _IN_TIME:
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
        library = import_extra("nptdms", "tdms").TdmsFile
        # An open file is walked once for each channel, and each walk passes all the others.
        is_selective = 0 < len(self._wanted) <= _STREAMED_CHANNELS
        with library.open(self.name) if is_selective else library.read(self.name) as file:
            if file.file_status.incomplete_final_segment:
                self.leave_out("the last segment is cut short")
            for group in file.groups():
                self._take_group(group)

    def _take_group(self, group: Any) -> None:
        channels = group.channels()
        clock = best_time_name([channel.name for channel in channels])
        stamps = None if clock is None else self._stamps(channels[clock])
        ends: dict[tuple[float, float], Samples] = {}
        for channel in channels:
            name = f"{group.name}.{channel.name}"
            is_stamped = stamps is not None and len(stamps) == len(channel)
            times = stamps if is_stamped else self._waveform_times(channel)
            if times is not None and len(times):
                ends[times[0], times[-1]] = times
            if not self._keeps(name):
                continue
            if times is None:
                self.leave_out("it has no times", "", len(channel), name)
            else:
                self._take_channel(name, times, channel[:])
        self._other_times += ends.values()

    def _stamps(self, clock: Any) -> Samples:
        """A time channel in seconds, by its stated unit or else that in its name."""
        stamps = clock[:]
        unit = SPELLINGS.get(clock.properties.get("unit_string", "")) or unit_in_name(clock.name)
        if unit and stamps.dtype.kind != "M":
            return np.asarray(stamps / PER_SECOND[unit])
        return self._seconds(stamps)

    def _waveform_times(self, channel: Any) -> Samples | None:
        stated = channel.properties
        if not stated.get("wf_increment"):
            return None
        start = self._seconds(np.array([stated.get("wf_start_time", 0)]))
        offsets = stated["wf_increment"] * np.arange(len(channel))
        return np.asarray(start + stated.get("wf_start_offset", 0) + offsets)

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
