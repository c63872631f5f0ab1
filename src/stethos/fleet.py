"""Many logs against the same requirements: which failed on which flight."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from stethos._base.files import PathLike, naming
from stethos._base.outputs import is_output, protect
from stethos._base.status import ALL_CLEAR, BAD_INPUT, NOT_DECIDED, worst_status
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.flight.history import Departure, departures
from stethos.flight.outcome import FlightOutcome
from stethos.flight.result import Account, FlightResult
from stethos.monitor import Result
from stethos.monitor.evidence.series import Worst
from stethos.monitor.run import check_has_rows
from stethos.monitor.wording import unit_of
from stethos.parallel import Workers
from stethos.trace import LOG_KINDS, ReadOptions, is_log, kind_of, open_log
from stethos.trace.applying import ClockUse, noting_clocks, refuse_for_all, refuse_unused
from stethos.trace.flight.vehicles import Vehicle

MAX_NAMED = 10
"""How many of the files that were passed over a warning names. JSON has them all."""

_TEXT = (".txt", ".txt.gz")
_NO_LOGS = {"", *_TEXT, ".md", ".rst", ".pdf", ".doc", ".docx", ".html", ".htm", ".js", ".xml"}
_NO_LOGS |= {".png", ".jpg", ".jpeg", ".gif", ".svg", ".mp4", ".mov", ".kml", ".kmz", ".gpx"}
_NO_LOGS |= {".yaml", ".yml", ".toml", ".ini", ".cfg", ".param", ".params", ".parm", ".plan"}
_NO_LOGS |= {".py", ".ipynb", ".sh", ".m", ".stx", ".stxi", ".c2po", ".mltl", ".map", ".msg"}
_NO_LOGS |= {".net", ".bif", ".mpl", ".plant", ".waypoints", ".sha256"}
_WORST_OUTCOMES: tuple[FlightOutcome, ...] = ("crashed", "ends-in-air")


class Finding(NamedTuple):
    """A requirement that did not pass on one log."""

    requirement: str
    status: str
    step: int | None  # of its first violation
    time: float | None  # the same in seconds, where steps have times
    worst: Worst | None
    unit: str = ""  # of the worst value
    output: int = 0  # the requirement's place in the program


class Flight(NamedTuple):
    """What is kept of one log's result."""

    log: str
    error: str | None
    document: dict[str, Any]  # the result's JSON
    findings: Sequence[Finding] = ()  # earliest first
    status: int = BAD_INPUT  # the exit status that it would have alone
    period: Fraction | None = None
    digest: Any = None  # what `run_fleet`'s `digest` made of the result
    account: Account | None = None  # where the result is of a checked flight
    zero: float = 0  # the time from which its reports count

    @property
    def vehicle(self) -> Vehicle | None:
        """That of a checked flight."""
        return self.account and self.account.vehicle

    @property
    def passed(self) -> bool:
        """Whether it is all clear."""
        return self.status == ALL_CLEAR

    @property
    def severity(self) -> tuple[float, ...]:
        """A key that sorts the worst first: by outcome, causes, failures, warnings, life."""
        outcome = self.account and self.account.ending.outcome
        statuses = list(self.statuses.values())
        counts = (
            *(outcome == ending for ending in _WORST_OUTCOMES),
            bool(self.error),
            bool(self.account and self.account.causes),
            statuses.count("fail"),
            self.status == NOT_DECIDED,
            statuses.count("warn"),
        )
        remaining = self.document.get("measures", {}).get("remaining")
        return (*(-count for count in counts), math.inf if remaining is None else remaining)

    @property
    def statuses(self) -> dict[str, str]:
        """Each requirement's status."""
        return {name: spec["status"] for name, spec in self.document.get("specs", {}).items()}


class Retuning(NamedTuple):
    """A parameter that differs from the vehicle's flight before."""

    log: str
    parameter: str
    before: float
    after: float


class VehicleHistory(NamedTuple):
    """One vehicle's flights, the oldest first."""

    flights: list[Flight]

    @property
    def retunings(self) -> list[Retuning]:
        """The parameters that changed between flights. Telemetry may hold only some of them."""
        retunings = []
        known: dict[str, float] = {}
        for flight in self.flights:
            for name, value in (flight.vehicle.parameters if flight.vehicle else {}).items():
                if known.get(name, value) != value:
                    retunings.append(Retuning(flight.log, name, known[name], value))
                known[name] = value
        return retunings

    @property
    def departures(self) -> list[Departure]:
        """How each flight differs from the earlier ones."""
        return departures([(item.log, item.account) for item in self.flights if item.account])

    def to_json(self) -> dict[str, Any]:
        """An item of a fleet's `vehicles`."""
        documents = [flight.document["measures"] for flight in self.flights]
        names = dict.fromkeys(name for measures in documents for name in measures)
        return {
            "logs": [flight.log for flight in self.flights],
            "measures": {name: [document.get(name) for document in documents] for name in names},
            "departures": [departure._asdict() for departure in self.departures],
            "parameter_changes": [retuning._asdict() for retuning in self.retunings],
        }


class Fleet(NamedTuple):
    """The results of many logs."""

    flights: list[Flight]
    passed_over: list[str]  # the files in the folders that were not taken as logs
    unjudged: Sequence[str] = ()  # those of them that may be logs all the same

    @property
    def unreadable(self) -> list[Flight]:
        """The logs that gave an error."""
        return [flight for flight in self.flights if flight.status == BAD_INPUT]

    @property
    def not_decided(self) -> list[str]:
        """The logs that gave no answer, and the files that may be logs and were not read."""
        return [
            *(flight.log for flight in self.flights if flight.status == NOT_DECIDED),
            *self.unjudged,
        ]

    @property
    def worst_first(self) -> list[Flight]:
        """The flights, from crashes down to those that pass."""
        return sorted(self.flights, key=lambda flight: flight.severity)

    @property
    def histories(self) -> dict[str, VehicleHistory]:
        """Each vehicle's flights, by its autopilot's serial number. Logs without one have none."""
        aged: dict[str, list[tuple[float, Flight]]] = {}
        for flight in self.flights:
            if flight.vehicle and flight.vehicle.identity:
                aged.setdefault(flight.vehicle.identity, []).append(
                    (flight.vehicle.age or 0, flight)
                )
        return {
            identity: VehicleHistory(
                [flight for _, flight in sorted(pairs, key=lambda pair: pair[0])]
            )
            for identity, pairs in aged.items()
        }

    @property
    def has_vehicles(self) -> bool:
        """Whether these are checked flights, which have outcomes and causes."""
        return any(flight.vehicle for flight in self.flights)

    @property
    def warnings(self) -> list[str]:
        """What was passed over, and each log's own warnings."""
        warnings = []
        if self.passed_over:
            names = ", ".join(self.passed_over[:MAX_NAMED])
            if len(self.passed_over) > MAX_NAMED:
                names += f", and {len(self.passed_over) - MAX_NAMED:,} more that JSON lists"
            warnings.append(f"passed over, as not logs of a kind that is checked here: {names}")
        for flight in self.flights:
            prefix = f"{flight.log}: "
            texts = flight.document.get("warnings", ())
            warnings += [prefix + text.removeprefix(prefix) for text in texts]
        return warnings

    @property
    def exit_status(self) -> int:
        """2 if a log is unreadable, 1 if one fails, 3 if one is not decided, and otherwise 0."""
        statuses = [flight.status for flight in self.flights]
        return worst_status(statuses + [NOT_DECIDED for _ in self.unjudged])

    def renamed(self, names: Mapping[str, str]) -> "Fleet":
        """The same results, with these names for the files."""

        def with_name(flight: Flight) -> Flight:
            name = names[flight.log]
            warnings = [
                warning.replace(flight.log, name) for warning in flight.document.get("warnings", ())
            ]
            error = flight.error and flight.error.replace(flight.log, name)
            document = flight.document | {"warnings": warnings}
            return flight._replace(log=name, error=error, document=document)

        files = ([names[name] for name in paths] for paths in (self.passed_over, self.unjudged))
        return Fleet(list(map(with_name, self.flights)), *files)

    def logs_with(self, status: str) -> dict[str, list[str]]:
        """For each requirement that has this status anywhere, the logs in which it does."""
        logs: dict[str, list[str]] = {}
        for flight in self.flights:
            for finding in flight.findings:
                if finding.status == status:
                    logs.setdefault(finding.requirement, []).append(flight.log)
        return logs

    def to_json(self) -> dict[str, Any]:
        """What `monitor` and `check` print for many logs."""
        flights = self.worst_first if self.has_vehicles else self.flights
        document = {
            "logs": {flight.log: flight.document for flight in flights},
            "failed": self.logs_with("fail"),
            "warned": self.logs_with("warn"),
            "unreadable": [flight.log for flight in self.unreadable],
            "not_decided": self.not_decided,
            "passed_over": self.passed_over,
            "warnings": self.warnings,
        }
        if self.has_vehicles:
            document["vehicles"] = {
                name: history.to_json() for name, history in self.histories.items()
            }
        return document


def run_fleet(
    run: Callable[[str], Result | FlightResult],
    paths: Iterable[PathLike],
    *,
    kinds: Collection[str] | None = None,
    columns: Collection[str] = (),
    outputs: Collection[PathLike] = (),
    jobs: int = 1,
    scheduler: str | None = None,
    strict: bool = False,
    explained: int = 10,
    margins: bool = True,
    digest: Callable[[Any], Any] | None = None,
    reading: ReadOptions | None = None,
) -> Fleet:
    """Judge many logs alike. One that cannot be read stops no other.

    Args:
        run: What judges one log, such as `stethos.check` or a monitor's `run`.
        paths: Logs, and folders of logs.
        kinds: The extensions to take from a folder. By default, those of all logs.
        columns: A text file in a folder is a log if it is a table with one of these.
        outputs: Files that an earlier run may have written into a folder, and that are no logs.
        jobs: How many cores to use on this machine.
        scheduler: The address of a Dask scheduler, whose workers are used instead.
        strict: Whether anything but a pass on complete data is a finding.
        explained: How many violations of each requirement are explained.
        margins: Whether each log's JSON gives its requirements' margins, which take time.
        digest: Takes what else is wanted from each result, since results are too large to keep.
        reading: The options that `run` reads with. One that none of the logs heeds is refused.

    Returns:
        What is kept of each log's result.

    For example, `stethos.run_fleet(stethos.check, ["flights"]).worst_first`.
    """
    logs, passed_over = find_logs(paths, kinds, columns, outputs)
    if reading:
        refuse_for_all(logs, reading)
    judge = partial(_judge, run, strict, explained, margins, digest)
    judged = list(Workers(jobs, scheduler).map(partial(_among_others, judge), logs))
    refuse_unused([use for _, use in judged])
    flights = [flight for flight, _ in judged]
    return Fleet(flights, passed_over, [name for name in passed_over if _may_be_log(name)])


def find_logs(
    paths: Iterable[PathLike],
    kinds: Collection[str] | None = None,
    columns: Collection[str] = (),
    outputs: Collection[PathLike] = (),
) -> tuple[list[str], list[str]]:
    """Each log once, with folders searched for those of `kinds`, and the files passed over."""
    logs: dict[str, str] = {}
    others: dict[str, str] = {}
    earlier = {os.path.realpath(path) for path in outputs if is_output(path)}
    for path in map(Path, paths):
        if not is_folder_of_logs(path):
            logs.setdefault(os.path.realpath(path), str(path))
            continue
        entries = (
            entry for entry in _entries(path, set()) if os.path.realpath(entry) not in earlier
        )
        wanted = {entry: _is_wanted(entry, kinds, columns) for entry in entries}
        if not any(wanted.values()):
            listed = " ".join(kinds or LOG_KINDS)
            raise InputError(f"the folder has no log ({listed})", Location(str(path)))
        for entry, is_wanted in wanted.items():
            kept = logs if is_wanted else others
            kept.setdefault(os.path.realpath(entry), str(entry))
    protect(logs.values())
    return list(logs.values()), [name for real, name in others.items() if real not in logs]


def _entries(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """The files and ROS bags below a folder, through links, without the hidden ones."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    with naming(folder):
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    for entry in entries:
        if is_folder_of_logs(entry):
            yield from _entries(entry, visited)
        else:
            yield entry


def _is_wanted(path: Path, kinds: Collection[str] | None, columns: Collection[str]) -> bool:
    if kind_of(path) in _TEXT and columns:
        with suppress(InputError):
            table = open_log(path, columns)
            return table.has_header and any(table.find(name) is not None for name in columns)
    return is_log(path) and (kinds is None or kind_of(path) in kinds)


def _may_be_log(path: str) -> bool:
    return kind_of(path) not in _NO_LOGS


def is_folder_of_logs(path: Path) -> bool:
    """Whether this is a folder, and not a ROS bag, which is one log."""
    return path.is_dir() and not is_log(path)


def _among_others(judge: Callable[[str], Flight], log: str) -> tuple[Flight, ClockUse]:
    with noting_clocks() as use:
        return judge(log), use


def _judge(
    run: Callable[[str], Result | FlightResult],
    strict: bool,
    explained: int,
    margins: bool,
    digest: Callable[[Any], Any] | None,
    log: str,
) -> Flight:
    try:
        whole = run(log)
        result = whole.checks if isinstance(whole, FlightResult) else whole
        result.strict = strict
        check_has_rows(result)
    except InputError as error:
        status = NOT_DECIDED if isinstance(error, NoEvidenceError) else BAD_INPUT
        return Flight(log, str(error), {"error": str(error)}, status=status)
    findings = []
    doubts = result.not_decided
    for outcome in result.by_first_failure():
        step = int(outcome.ranges[0, 0]) if outcome.counts.false else None
        if step is not None or outcome in doubts or (strict and not outcome.is_plain_pass):
            time = None if step is None else result.time_of(step)
            worst = result.worst.get(outcome.name)
            unit = unit_of(outcome)
            findings.append(
                Finding(outcome.name, outcome.status, step, time, worst, unit, outcome.output)
            )
    kept = digest(whole) if digest else None
    result.has_margins &= margins
    return Flight(
        log,
        error=None,
        document=whole.to_json(explained),
        findings=findings,
        status=result.exit_status,
        period=result.program.period,
        digest=kept,
        account=whole.account if isinstance(whole, FlightResult) and whole.has_observers else None,
        zero=result.zero,
    )
