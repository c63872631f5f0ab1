"""Ready specifications, and checking a flight log against the one that fits it."""

import os
from collections.abc import Mapping
from functools import partial

from stethos._base.files import PathLike
from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.flight.compiled import ready_monitor
from stethos.flight.faults import check_names
from stethos.flight.result import FlightResult
from stethos.monitor.engine.batch import End
from stethos.monitor.monitor import Monitor
from stethos.spec.ready import ready_path
from stethos.trace import ReadOptions, log_reader, open_log
from stethos.trace.applying import refuse_for_log
from stethos.trace.flight.topics import TopicLog
from stethos.trace.flight.vehicles import Vehicle

READY_KINDS = (".ulg", ".bin", ".log", ".tlog")


def check_log(
    log: PathLike,
    spec: PathLike | None,
    end: End,
    constants: Mapping[str, float | str] | None,
    reading: ReadOptions | None,
) -> FlightResult:
    """What `check` gives for one log."""
    if reading and reading.xtce:
        return _check_packets(log, spec, end, constants, reading)
    is_file = isinstance(log, str | os.PathLike)
    ready = getattr(log_reader(log), "ready_specification", None) if is_file else None
    if spec is None and ready is None:
        cause = "only .ulg, .bin and .tlog logs have a ready specification"
        cause += f"; give one with {option('spec')}"
        raise InputError(cause, Location(str(log)) if is_file else None)
    if ready and spec is None and not constants:
        monitor = ready_monitor(ready)
    else:
        monitor = Monitor.from_file(spec or ready_path(ready or ""), constants=constants)
    opened = open_log(log, [*monitor.columns, *(["vehicle.type"] if ready else [])], reading)
    result = monitor.run(opened, end, skip_missing=True)
    result.warnings[:0] = [*monitor.warnings, *(check_names(result.program) if spec else ())]
    vehicle = opened.vehicle() if isinstance(opened, TopicLog) else Vehicle()
    return FlightResult(result, vehicle, partial(open_log, log, (), reading) if is_file else None)


def _check_packets(
    log: PathLike,
    spec: PathLike | None,
    end: End,
    constants: Mapping[str, float | str] | None,
    reading: ReadOptions,
) -> FlightResult:
    """The ready specification of CCSDS packets is their XTCE's alarms."""
    from stethos.trace.xtce.packets import Packets

    refuse_for_log(log, reading)
    packets = Packets(str(log), reading)
    if spec is None:
        monitor = Monitor.from_text(packets.alarms(), constants=constants)
        warnings = []
    else:
        monitor = Monitor.from_file(spec, constants=constants)
        warnings = list(monitor.warnings)
    result = monitor.run(packets, end, skip_missing=True)
    result.warnings[:0] = warnings
    return FlightResult(result, Vehicle())
