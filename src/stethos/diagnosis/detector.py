"""A learned detector as a `System`, with its `Diagnoser`.

It relies only on what `learn` writes for a person to read: the requirement `normal`, its limits on
each signal's offset and jump, the string `likeliest`, its evidence `strongest`, and the comment
on the time between rows.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stethos._base.document import Cell, Document, counted, plot_text
from stethos._base.files import PathLike, extension, read_text
from stethos._base.notices import warn
from stethos._base.options import option
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.monitor import Monitor
from stethos.monitor.binding import Binding
from stethos.runtime.program import Program
from stethos.spec.parse import MAX_BYTES
from stethos.system import (
    STEP,
    Candidate,
    Candidates,
    Catalog,
    Diagnosis,
    Observation,
    Port,
    Scenario,
)
from stethos.system.describer import Describer, shown_time, time_label, time_text
from stethos.system.labels import UNKNOWN
from stethos.trace import ReadOptions, open_log
from stethos.trace.steps.matrix import are_spaced_alike, read_matrix, row_seconds

# A learned detector's details in words and plots.


class DetectorDescriber(Describer):
    """Which signals left their expected values, by how much, and since when."""

    known = frozenset({"steps", "alarms", "unjudged", "since", "signals", "series"})

    def name(self, candidate: Candidate) -> str:
        """The fault's own name."""
        return self.faults(candidate, None)

    def faults(self, candidate: Candidate, time_unit: str | None) -> str:
        """A named fault, or that it is none of those."""
        return ", ".join(
            "a fault unlike any known" if n == UNKNOWN else n for n in candidate.faults
        )

    def describe(
        self, document: Document, details: Mapping[str, Any], time_unit: str | None
    ) -> None:
        """Add the count of alarms, the signals at fault, and their plots."""
        sentence = f"{counted(details['alarms'], 'alarm')} in {counted(details['steps'], 'step')}"
        if details["unjudged"]:
            sentence += (
                f", with {counted(details['unjudged'], 'step')} unjudged for want of a signal"
            )
        if details["since"] is not None:
            sentence += f". They add up from {time_text(details['since'], time_unit)}"
        document.text(f"{sentence}.")
        if details["signals"]:
            document.heading("Signals that left their expected values")
            header = ["signal", "what", "by", "limit", "since", "measured", "expected"]
            document.table(header, [_row(signal, time_unit) for signal in details["signals"]])
        for signal, series in details["series"].items():
            document.page_only(_plot, signal, series, time_unit)


def _row(signal: Mapping[str, Any], time_unit: str | None) -> list[Cell]:
    what = "is erratic"
    if signal["kind"] == "offset":
        what = "is too low" if (signal["by"] or 0) < 0 else "is too high"
    since = time_text(signal["since"], time_unit)
    sizes = [signal["by"], signal["limit"]]
    return [signal["signal"], what, *sizes, since, signal["measured"], signal["expected"]]


def _plot(document: Document, signal: str, series: Mapping[str, Any], unit: str | None) -> None:
    document.heading(signal, level=3)
    times = [shown_time(time, unit) for time in series["time"]]
    traces = [
        {"x": times, "y": series[name], "name": name, "mode": "lines", "line": {"width": 1.2}}
        for name in ("measured", "expected")
    ]
    axes = {
        "xaxis": {"title": {"text": time_label(unit)}},
        "yaxis": {"title": {"text": plot_text(signal)}},
    }
    document.figure(traces, axes | {"showlegend": True}, height=240, linked=True)
    if series["every"] > 1:
        document.text(f"One step in {series['every']:,} is drawn.")


# A learned detector as a `System`, with its `Diagnoser`.

ALARMS_TO_DETECT = 12.0
"""The excess that must build up before alarms count as a fault, and not as chance.

An alarm adds how many times over its limit the worst signal is, up to `MOST_A_STEP`, and a calm
step takes `CALM_A_STEP` off. Healthy Tennessee Eastman and SKAB runs shaped these.
"""
MOST_A_STEP = 4.0
CALM_A_STEP = 0.25
FULL_EVIDENCE = 10.0
"""Once a fault is detected, a step without an alarm has a vote in proportion to its evidence.

A faint fault seldom raises an alarm, so its alarms alone are too few to name it.
"""
SETTLING_VOTES = 30
SETTLING_WEIGHT = 0.1
"""A known fault is unlike its examples until the averages settle. So this many of the first votes
count only this much if they are for a fault unlike any known, and cannot isolate one."""
MAX_LISTED_SIGNALS = 8
MAX_PLOTTED_SIGNALS = 4
MAX_POINTS = 500

_SPACING = re.compile(r"^-- A row is a step, .* rows (\d++\.?\d*(?:e[+-]\d+)?) s apart", re.M)


class _Limit(NamedTuple):
    signal: str  # its column
    kind: str  # "offset" or "jump"
    node: int
    limit: int  # the node of that
    measured: int
    expected: int


class Detector:
    """A specification with the requirement `normal`, as something to diagnose."""

    def __init__(self, monitor: Monitor, row_seconds: float | None = None) -> None:
        self.row_seconds = row_seconds  # between the rows that it was learned from
        self.monitor = monitor
        self.program = monitor.program

    @classmethod
    def from_file(cls, path: PathLike) -> "Detector":
        """The detector that `stethos learn` wrote there."""
        monitor = Monitor.from_file(path)
        if not is_detector(monitor):
            cause = "a specification is diagnosed by its requirement `normal`, which learn writes"
            raise InputError(
                f"{cause}; for a model's thresholds, use {option('monitor')}", Location(str(path))
            )
        spacing = _SPACING.search(read_text(path, MAX_BYTES) if extension(path) == ".stx" else "")
        return cls(monitor, float(spacing[1]) if spacing else None)

    @cached_property
    def catalog(self) -> Catalog:
        """Each named fault is a component with that one mode."""
        faults = dict.fromkeys([*self.program.strings, UNKNOWN])
        sensors = {signal.column: Port(signal.kind) for signal in self.program.inputs}
        return Catalog(Path(self.program.source).stem, {name: (name,) for name in faults}, sensors)

    def scenarios(self, count: int, seed: int) -> Iterator[Scenario]:
        """An error, since a detector knows how to judge runs, and not how to make them."""
        raise InputError("a detector cannot simulate; give it recorded runs with a column `fault`")

    def read_scenario(self, path: Any, reading: ReadOptions | None = None) -> Scenario:
        """Any log, with an observation for each of the detector's steps."""
        log = open_log(path, self.monitor.columns, reading)
        binding = Binding(self.program, log)
        inputs = {signal.name: signal for signal in self.program.inputs}
        signals = [inputs[request.name] for request in binding.requests]
        observations: list[Observation] = []
        unit = STEP
        for values, _, times in read_matrix(log, binding.requests, self.program.period):
            unit = STEP if times is None else "s"
            first = len(observations)
            stamps = range(first, first + len(values)) if times is None else times.tolist()
            for time, row in zip(stamps, values.tolist(), strict=True):
                pairs = zip(signals, row, strict=True)
                observations.append(
                    Observation(time, {s.column: _reading(s.kind, v) for s, v in pairs})
                )
        if not observations:
            raise NoEvidenceError("the log has no rows", Location(log.name))
        seconds = row_seconds(np.array([o.time for o in observations])) if unit == "s" else None
        if not are_spaced_alike(seconds, self.row_seconds):
            warn(
                f"{log.name}: its rows are {seconds:.4g} s apart, and the detector was learned "
                f"from rows {self.row_seconds:.4g} s apart, so its limits may not hold"
            )
        return Scenario(Path(log.name).stem, observations, time_unit=unit)

    def diagnoser(self, budget: float | None = None) -> "DetectorDiagnoser":
        """A fresh diagnoser. Its steps take microseconds, so it needs no budget."""
        return DetectorDiagnoser(self)


def is_detector(monitor: Monitor) -> bool:
    """Whether a specification has what a detector needs."""
    return any(requirement.name == "normal" for requirement in monitor.program.requirements)


def _reading(kind: str, value: float) -> float | bool | None:
    if math.isnan(value):
        return None
    return value > 0.5 if kind == "bool" else value


class DetectorDiagnoser:
    """Each observation is a step. Alarms that add up are a fault, and vote on its name."""

    describer = DetectorDescriber()

    def __init__(self, detector: Detector) -> None:
        program = detector.program
        self._stream = detector.monitor.stream()
        self._strings = program.strings
        shown = {s.name: s.node for subformula in program.subformulas for s in subformula.shown}
        self._likeliest = shown.get("likeliest")
        self._strongest = shown.get("strongest")
        self._limits = _limits(program, shown)
        self._nodes = [node for limit in self._limits for node in limit[2:]]
        self._history = _History()
        self._alarms: list[tuple[float, str, np.ndarray]] = []  # not yet counted
        self._excess = 0.0
        self._votes: defaultdict[str, float] = defaultdict(float)
        self._ballots = 0
        self._findings: dict[str, dict[str, Any]] = {}
        self._steps: Counter[bool | None] = Counter()
        self._since: float | None = None

    def observe(self, observation: Observation) -> None:
        """Take one step."""
        readings = {**observation.commands, **observation.sensors}
        self._stream.step({k: math.nan if v is None else v for k, v in readings.items()})
        verdict = self._stream.now["normal"]
        self._steps[verdict] += 1
        numbers = np.array(self._stream.numbers(self._nodes)).reshape(-1, 4)
        self._history.add(observation.time, numbers)
        if verdict is not False:
            self._excess = max(0.0, self._excess - CALM_A_STEP)
            if not self._excess:
                self._alarms.clear()
            if self._since is not None and (evidence := self._number(self._strongest)) > 0:
                self._cast(self._vote(), min(1.0, evidence / FULL_EVIDENCE))
            return
        worst = np.fmax.reduce(_ratios(numbers), initial=1.0)
        self._excess = min(ALARMS_TO_DETECT, self._excess + min(MOST_A_STEP, worst))
        self._alarms.append((observation.time, self._vote(), numbers))
        if self._excess == ALARMS_TO_DETECT:
            for alarm in self._alarms:
                self._count(*alarm)
            self._alarms.clear()

    def _number(self, node: int | None) -> float:
        return math.nan if node is None else self._stream.numbers([node])[0]

    def _vote(self) -> str:
        code = self._number(self._likeliest)
        return UNKNOWN if math.isnan(code) else self._strings[int(code)]

    @property
    def _is_settling(self) -> bool:
        return self._likeliest is not None and self._ballots < SETTLING_VOTES

    def _cast(self, vote: str, weight: float) -> None:
        if vote == UNKNOWN and self._is_settling:
            weight *= SETTLING_WEIGHT
        self._votes[vote] += weight
        self._ballots += 1

    def _count(self, time: float, vote: str, numbers: np.ndarray) -> None:
        self._since = time if self._since is None else self._since
        self._cast(vote, 1.0)
        ratios = _ratios(numbers)
        for at in np.flatnonzero(ratios > 1).tolist():
            limit = self._limits[at]
            value, bound, measured, expected = numbers[at].tolist()
            finding = self._findings.setdefault(
                limit.signal, {"since": time, "weight": 0.0, "ratio": 0}
            )
            finding["weight"] += float(ratios[at]) ** 2 - 1
            if ratios[at] > finding["ratio"]:
                finding.update(
                    ratio=float(ratios[at]), kind=limit.kind, by=value, limit=bound, place=at
                )
                finding.update(at=time, measured=measured, expected=expected)

    def diagnosis(self) -> Diagnosis:
        """The faults by their share of the alarms, and the signals that went astray."""
        judged = self._steps[True] + self._steps[False]
        total = sum(self._votes.values())
        candidates = (Candidate({name: name}, votes / total) for name, votes in self._votes.items())
        leader = max(self._votes, key=self._votes.__getitem__, default=None)
        is_isolated = leader is not None and not (leader == UNKNOWN and self._is_settling)
        is_complete = judged > 0 or not self._steps
        details = _Details(self._details)
        return Diagnosis(total > 0, is_isolated, Candidates.of(candidates), is_complete, details)

    def _details(self) -> dict[str, Any]:
        ranked = sorted(self._findings.items(), key=lambda pair: -pair[1]["weight"])
        keys = ("kind", "by", "limit", "since", "at", "measured", "expected")
        signals = [
            {"signal": signal, **{key: _finite(finding[key]) for key in keys}}
            for signal, finding in ranked[:MAX_LISTED_SIGNALS]
        ]
        return {
            "steps": self._steps.total(),
            "alarms": self._steps[False],
            "unjudged": self._steps[None],
            "since": self._since,
            "signals": signals,
            "series": {
                s: self._history.series(f["place"]) for s, f in ranked[:MAX_PLOTTED_SIGNALS]
            },
        }


class _Details(Mapping[str, Any]):
    """Details that are worked out when they are read, since few of a run's answers are."""

    def __init__(self, work_out: Any) -> None:
        self._work_out = work_out

    @cached_property
    def _details(self) -> dict[str, Any]:
        details: dict[str, Any] = self._work_out()
        return details

    def __getitem__(self, key: str) -> Any:
        return self._details[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._details)

    def __len__(self) -> int:
        return len(self._details)


class _History:
    """Evenly spaced steps of a run of any length."""

    def __init__(self) -> None:
        self._kept: list[tuple[float, np.ndarray]] = []
        self._stride = 1
        self._steps = 0

    def add(self, time: float, numbers: np.ndarray) -> None:
        if self._steps % self._stride == 0:
            self._kept.append((time, numbers))
        self._steps += 1
        if len(self._kept) > MAX_POINTS:
            self._kept = self._kept[::2]
            self._stride *= 2

    def series(self, place: int) -> dict[str, Any]:
        return {
            "every": self._stride,
            "time": [time for time, _ in self._kept],
            "measured": [_finite(float(numbers[place, 2])) for _, numbers in self._kept],
            "expected": [_finite(float(numbers[place, 3])) for _, numbers in self._kept],
        }


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _ratios(numbers: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(numbers[:, 0]) / numbers[:, 1])


def _limits(program: Program, shown: Mapping[str, int]) -> list[_Limit]:
    """The limits on each input's offset and jump."""
    normal = next(r for r in program.requirements if r.name == "normal")
    bounds = {
        measure.text.removeprefix("abs(").rstrip(")"): measure.limit for measure in normal.measures
    }
    limits = []
    for signal in program.inputs:
        for kind in ("offset", "jump"):
            names = [f"{signal.name}_{kind}", signal.name, f"{signal.name}_expected"]
            if names[0] in bounds and all(name in shown for name in names):
                node, measured, expected = (shown[name] for name in names)
                limits.append(
                    _Limit(signal.column, kind, node, bounds[names[0]], measured, expected)
                )
    return limits
