"""The files that a watch is given, and the watcher that each becomes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from stethos._base.files import PathLike, extension
from stethos._base.options import option, refuse_given
from stethos.diagnosis.detector import is_detector
from stethos.diagnosis.incidents import Incidents
from stethos.diagnosis.live import LiveDiagnosis
from stethos.errors import InputError, Location
from stethos.model import Model
from stethos.model.tables import column_names
from stethos.monitor import Monitor
from stethos.monitor.monitor import as_monitor
from stethos.monitor.stream import require_bounded
from stethos.runtime.program import WARN_SUFFIX
from stethos.system.registry import MODELS, load_system
from stethos.trace import Log, ReadOptions, open_log
from stethos.watch.model_watcher import ModelWatcher
from stethos.watch.spec_watchers import DetectorWatcher, SpecWatcher
from stethos.watch.watchers import SOURCE, Watcher

_SILENT_SECONDS = 5.0
_SILENT_PERIODS = 3


class Files:
    """Specifications, detectors and models, loaded. `modelling` are options of `LiveDiagnosis`."""

    def __init__(
        self,
        files: Sequence[PathLike | Monitor | Model],
        reading: ReadOptions,
        recorded: Any,
        modelling: Mapping[str, Any],
    ) -> None:
        self._loaded: dict[str, Monitor | Model] = {}
        self._reading = reading
        self._recorded = recorded
        self._modelling = {name: value for name, value in modelling.items() if value}
        self._packets: Log | None = None
        for file in files:
            self._add(_name_of(file), _load(file))
        if reading.xtce:
            self._add_alarms(Path(reading.xtce).stem)
        if not self._loaded:
            raise InputError("name a specification, a detector or a model before the source")
        self._monitors = {n: m for n, m in self._loaded.items() if isinstance(m, Monitor)}
        if len(self._monitors) == len(self._loaded):
            refuse_given(modelling, "files among which is no model")
        if labels := self._modelling.get("monitor"):
            self._modelling["monitor"] = as_monitor(labels)

    def _add(self, name: str, loaded: Monitor | Model) -> None:
        if name in self._loaded or name == SOURCE:
            raise InputError(f"incidents go by their file's name, and {name!r} is taken")
        if isinstance(loaded, Monitor):
            require_bounded(loaded.program)
            if not (loaded.program.requirements or loaded.program.networks):
                cause = "it has no requirement, so it can raise nothing"
                cause += f"; a model's thresholds go with {option('monitor')}"
                raise InputError(cause, Location(loaded.program.source))
        self._loaded[name] = loaded

    def _add_alarms(self, name: str) -> None:
        from stethos.trace.live.links import live_alarms
        from stethos.trace.xtce.alarms import NoAlarmError
        from stethos.trace.xtce.packets import Packets

        packets = None if self._recorded is None else Packets(str(self._recorded), self._reading)
        try:
            alarms = Monitor.from_text(packets.alarms() if packets else live_alarms(self._reading))
        except NoAlarmError:
            return
        self._packets, self._alarms = packets, alarms
        self._add(f"{name} alarms", alarms)

    def _columns_of(self, loaded: Monitor | Model) -> list[str]:
        if isinstance(loaded, Monitor):
            return loaded.columns
        labels = self._modelling.get("monitor")
        return column_names(loaded) + (labels.columns if labels else [])

    @property
    def columns(self) -> list[str]:
        """Every column that any of them reads."""
        return [column for loaded in self._loaded.values() for column in self._columns_of(loaded)]

    @property
    def period(self) -> Fraction | None:
        """The shortest that any of them states."""
        return min(filter(None, (m.program.period for m in self._monitors.values())), default=None)

    @property
    def silence(self) -> float:
        """The default: 5 s, or three steps of the slowest file if those are longer."""
        periods = (float(monitor.program.period or 0) for monitor in self._monitors.values())
        return max(_SILENT_SECONDS, _SILENT_PERIODS * max(periods, default=0))

    def watchers(self, open_live: Callable[[list[str]], Log], silence: float) -> list[Watcher]:
        """One for each file, with a log of its own."""
        watchers: list[Watcher] = []
        for name, loaded in self._loaded.items():
            columns = self._columns_of(loaded)
            if self._packets and loaded is self._alarms:
                log = self._packets
            elif self._recorded is not None:
                log = open_log(self._recorded, columns, self._reading)
            else:
                log = open_live(columns)
            if isinstance(loaded, Model):
                log.read_elsewhere = [c for m in self._monitors.values() for c in m.columns]
                diagnosis = LiveDiagnosis(loaded, log, **self._modelling)
                watchers.append(ModelWatcher(name, diagnosis, log, silence))
            else:
                kind = DetectorWatcher if _is_learned(loaded) else SpecWatcher
                watchers.append(kind(name, loaded, log, silence, self._incident_names(name)))
        return watchers

    def _incident_names(self, file: str) -> dict[str, str]:
        """A requirement's own name, or FILE.NAME if that is not its own alone."""
        monitor = self._monitors[file]
        if _is_learned(monitor):
            return {n: file if n == "normal" else f"{file}.{n}" for n in _checks(monitor)}
        uses = Counter(name for other in self._monitors.values() for name in _checks(other))
        uses.update([SOURCE, *(name for name in self._loaded if name != file)])
        return {name: name if uses[name] == 1 else f"{file}.{name}" for name in _checks(monitor)}


def _checks(monitor: Monitor) -> list[str]:
    names = (requirement.name for requirement in monitor.program.requirements)
    return [name for name in names if not name.endswith(WARN_SUFFIX)]


def _is_learned(monitor: Monitor) -> bool:
    return is_detector(monitor) and bool(Incidents(monitor.program).scores)


def _load(file: PathLike | Monitor | Model) -> Monitor | Model:
    if isinstance(file, Monitor | Model):
        return file
    if extension(file) not in MODELS:
        return Monitor.from_file(file)
    model = load_system(file)
    assert isinstance(model, Model)
    return model


def _name_of(file: PathLike | Monitor | Model) -> str:
    if isinstance(file, Model):
        return file.catalog.name
    return Path(file.program.source if isinstance(file, Monitor) else file).stem
