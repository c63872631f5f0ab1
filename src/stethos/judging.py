"""`monitor` and `check`, which judge one log, several logs, or a live source."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Literal, overload

from stethos._base.files import PathLike
from stethos._base.notices import warn
from stethos._base.options import Listener, applicable, follow, one_or_several, option, refuse_given
from stethos.errors import InputError, NoEvidenceError
from stethos.fleet import Fleet, is_folder_of_logs, run_fleet
from stethos.flight.check import READY_KINDS, check_log
from stethos.flight.result import FlightResult
from stethos.monitor import Monitor, Result
from stethos.monitor.engine.batch import End
from stethos.monitor.monitor import Constants
from stethos.trace import ReadOptions, is_live

if TYPE_CHECKING:
    from stethos.flight.live import LiveCheck
    from stethos.monitor.live import Live
    from stethos.monitor.mission import Mission

SourceKind = Literal["one log", "several logs", "a live source"]


def source_kind(source: Any) -> SourceKind:
    """What a path, an address, a list of paths or data in memory is. A list is always a fleet."""
    if isinstance(source, list | tuple):
        if not source or not all(isinstance(log, str | os.PathLike) for log in source):
            raise InputError("a list of logs must name at least one file or folder, and only those")
        if any(is_live(str(log)) for log in source):
            raise InputError("a live source goes alone")
        return "several logs"
    if isinstance(source, str) and is_live(source):
        return "a live source"
    is_folder = isinstance(source, str | os.PathLike) and is_folder_of_logs(Path(source))
    return "several logs" if is_folder else "one log"


def monitor(
    spec: Monitor | PathLike,
    log: Any,
    *,
    end: End = "open",
    strict: bool = False,
    reading: ReadOptions | None = None,
    mission_time: int | str | None = None,
    map_file: PathLike | None = None,
    constants: Constants | None = None,
    **options: Any,
) -> "Result | Fleet | Live | Mission":
    """Check logs or a live source against temporal requirements.

    Args:
        spec: A specification's file or image, or a `Monitor`.
        log: A file, a `Trace`, a data frame, or a mapping from names to arrays. Or a folder, or a
            list of files and folders. Or a live source's address.
        end: With "finite", windows stop at the log's end. With "open", they are unknown there.
        strict: Whether anything but a pass on complete data is a finding.
        reading: How to read the log's clock and numbers.
        mission_time: The mission time M, in steps or as a duration such as "600s".
        map_file: An R2U2 map from inputs to columns.
        constants: Other values for the specification's constants, by their names.
        options: For logs, the number of `jobs`. For one, `definitions=True` fills the result's
            `defined`. For several, a Dask `scheduler`, and the `explained`, `margins`, `digest`
            and `outputs` of `run_fleet`. For a live source, the seconds of `silence`, addresses to
            `publish` to, `stages` (a specification for each value of the column `stage_by`), an
            event that will `stop` it, and a `listener`, which iterates each run for its news.

    Returns:
        Each requirement's outcome by its name, a `Fleet`, or the live run once it has ended.

    >>> cool = Monitor.from_text("INPUT celsius: float; SPEC cool: celsius < 45;")
    >>> monitor(cool, {"celsius": [40, 47]})["cool"].violations
    [(1, 1)]
    """
    kind = source_kind(log)
    compiling: dict[str, Any] = {"map_file": map_file, "constants": constants or None}
    if isinstance(spec, Monitor):
        refuse_given(compiling | {"mission_time": mission_time}, "a compiled monitor")
        compiled = spec
    else:
        compiled = Monitor.from_file(spec, mission_time=mission_time, **compiling)
    if kind == "several logs":
        run = partial(compiled.run, end=end, reading=reading)
        return _fleet(run, log, options, strict=strict, reading=reading, columns=compiled.columns)
    if kind == "one log":
        return _judge(compiled, log, end, strict, reading, **applicable(options, _judge, kind))
    stages = options["stages"] = dict(options.get("stages") or {})
    for value, stage in stages.items():
        if _is_same(stage, spec):
            stages[value] = compiled
        elif not isinstance(stage, Monitor):
            stages[value] = Monitor.from_file(stage, mission_time=mission_time)
    return _follow(compiled, log, end, strict, reading, **applicable(options, _follow, kind))


# No type tells a log's path from a folder's or from an address, so a path is typed as a log's.
@overload
def check(log: PathLike, spec: PathLike | None = None, **options: Any) -> FlightResult: ...
@overload
def check(log: list[Any], spec: PathLike | None = None, **options: Any) -> Fleet: ...
@overload
def check(log: Any, spec: PathLike | None = None, **options: Any) -> Any: ...
def check(
    log: Any,
    spec: PathLike | None = None,
    *,
    end: End = "open",
    constants: Constants | None = None,
    reading: ReadOptions | None = None,
    strict: bool = False,
    **options: Any,
) -> "FlightResult | Fleet | LiveCheck":
    """Say what happened to a flight, and why. A check whose signals the log lacks is skipped.

    Args:
        log: A flight log, a folder, a list of those, or a MAVLink link. With a `spec`, anything
            that `monitor` takes.
        spec: A specification to use in place of the ready one.
        end: With "finite", windows stop at the log's end.
        constants: Other values for the specification's limits, by their names.
        reading: How to read the log.
        strict: Whether anything but a pass on complete data is a finding.
        options: For several logs, those of `monitor`. For a link, `stop` and `listener`.

    Returns:
        The vehicle, the outcome, the causes, and each check's result by its name. Or a `Fleet`, or
        the `LiveCheck` once it has ended.

    For example, `stethos.check("flight.bin").causes[0].summary`.
    """
    if not isinstance(spec, str | os.PathLike | None):
        raise InputError(f"{option('spec')} names a file; a compiled monitor goes to `monitor`")
    kind = source_kind(log)
    if kind == "a live source":
        from stethos.flight.live import LiveCheck

        stop = options.pop("stop", None)
        listener = options.pop("listener", None)
        refuse_given(options, kind)
        link = LiveCheck(log, spec, end=end, constants=constants, reading=reading, stop=stop)
        follow(link, listener, lambda: link.account)
        link.live.totals.strict = strict
        return link
    run = partial(check_log, spec=spec, end=end, constants=constants, reading=reading)
    if kind == "several logs":
        if spec:
            Monitor.from_file(spec, constants=constants)  # so that it is refused once
        kinds = None if spec else READY_KINDS
        return _fleet(run, log, options, strict=strict, reading=reading, kinds=kinds)
    options.pop("jobs", None)  # at most so many are used, and one flight needs only one
    refuse_given(options, kind)
    flight = run(log)
    flight.checks.strict = strict
    return flight


def _is_same(stage: Monitor | PathLike, first: Monitor | PathLike) -> bool:
    if isinstance(stage, Monitor) or isinstance(first, Monitor):
        return stage is first
    return os.path.normpath(stage) == os.path.normpath(first)


def _judge(
    compiled: Monitor,
    log: Any,
    end: End,
    strict: bool,
    reading: ReadOptions | None,
    /,
    jobs: int = 1,
    definitions: bool = False,
) -> Result:
    result = compiled.run(log, end, reading=reading, threads=jobs)
    result.strict = strict
    if definitions and result.steps:
        try:
            result.defined = compiled.definitions(log, result, reading=reading)
        except InputError as error:  # a column that only a DEFINE reads must not cost the verdicts
            result.warnings.append(f"the steps have no column for any DEFINE, because of {error}")
    return result


def _fleet(
    run: Callable[[str], Result | FlightResult],
    logs: PathLike | Sequence[PathLike],
    options: dict[str, Any],
    **settings: Any,
) -> Fleet:
    for name in options.keys() & {"jobs", "scheduler", "explained", "margins", "digest", "outputs"}:
        settings[name] = options.pop(name)
    refuse_given(options, "several logs")
    return run_fleet(run, one_or_several(logs), **settings)


def _follow(
    first: Monitor,
    address: str,
    end: End,
    strict: bool,
    reading: ReadOptions | None,
    /,
    stages: Mapping[str, Monitor],
    stage_by: str | None = None,
    silence: float = 5.0,
    publish: str | Collection[str] = (),
    stop: Event | None = None,
    listener: Listener | None = None,
) -> "Live | Mission":
    from stethos.monitor.mission import Mission, follow_stages
    from stethos.monitor.publishing import publishers_for

    if not silence >= 0:
        raise InputError(f"{option('silence')} must be 0 or more")
    if bool(stages) != bool(stage_by):
        raise InputError(f"give {option('stage_by')} and {option('stages')} together")
    following: dict[str, Any] = {"reading": reading, "silence": silence, "stop": stop}
    runs: list[Live] = []
    notices: list[str] = []

    def tell(notice: str) -> None:
        warn(notice)  # at once, since a source may never end
        notices.append(notice)

    def take(live: "Live") -> None:
        live.outlets += [publisher.send for publisher in publishers]
        follow(live, listener, lambda: live.totals).strict = strict
        runs.append(live)

    with publishers_for(one_or_several(publish), silence, tell) as publishers:
        if stage_by:
            events = follow_stages(first, stages, stage_by, address, end, **following)
            with closing(events):
                for event in events:
                    if isinstance(event, str):
                        tell(event)
                    else:
                        take(event[1])
        else:
            take(first.follow(address, end, **following))
    if not runs:
        raise NoEvidenceError("no sample came, so no stage began")
    if stage_by:
        return Mission(runs, [*(text for run in runs for text in run.warnings), *notices])
    runs[0].warnings.extend(notices)
    return runs[0]
