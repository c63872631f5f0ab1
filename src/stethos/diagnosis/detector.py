"""A learned detector as a `System`. A log, a live source and a benchmark share its `Incidents`."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from stethos._base.document import Cell, Document, counted, plot_text
from stethos._base.files import PathLike, extension, read_text
from stethos._base.notices import warn
from stethos._base.options import option
from stethos.diagnosis.findings import Findings, ObservedCounts
from stethos.diagnosis.incidents import Incidents
from stethos.errors import InputError, Location, NoEvidenceError
from stethos.monitor import Monitor, Result, Totals
from stethos.monitor.binding import Binding
from stethos.monitor.engine import planes
from stethos.monitor.evidence.series import envelopes
from stethos.monitor.run import check_has_rows
from stethos.runtime.program import Program
from stethos.spec.parse import MAX_BYTES
from stethos.system import STEP, Candidate, Catalog, Diagnosis, Observation, Port, Scenario
from stethos.system.describer import Describer, shown_time, time_label, time_text
from stethos.system.incident import Incident
from stethos.system.labels import UNKNOWN
from stethos.trace import ReadOptions, open_log
from stethos.trace.steps.matrix import are_spaced_alike, read_matrix

MAX_PLOTTED_SIGNALS = 4
MAX_SHADED = 50
MAX_POINTS = 1000
_CHUNK_CELLS = 1 << 24  # of the scores that are held at once
_MOST_CHUNK_STEPS = 1 << 15
# Format 1 stored the time between its rows nowhere but in this line.
_PACE_OF_FORMAT_1 = re.compile(
    r"^-- A row is a step, .* rows (\d++\.?\d*(?:e[+-]\d+)?) s apart", re.M
)
_LACKS_PACE = "is of format 1, which cannot tell if rows come at the learned pace; learn it again"

_WHAT = {
    "level": "left its range",
    "motion": "moved unusually",
    "quiet": "stopped moving",
    "relation": "left the others",
    "balance": "breaks an equation",
    "offset": "left the others",
    "jump": "is erratic",
}


class DetectorDescriber(Describer):
    """Which signals left their expected values, by how much, and since when."""

    known = frozenset({"steps", "alarms", "unjudged", "since", "signals", "series", "settled"})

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
        """Add the signals at fault, and their plots."""
        if details["settled"]:
            document.text("A change has lasted, and later steps are judged against the new state.")
        if details["signals"]:
            document.heading("Signals that went astray")
            header = ["signal", "what", "since", "worst at", "measured", "expected"]
            document.table(header, [_row(signal, time_unit) for signal in details["signals"]])
        for signal, series in details["series"].items():
            document.page_only(_plot, signal, series, time_unit)


def _row(signal: Mapping[str, Any], time_unit: str | None) -> list[Cell]:
    times = (time_text(signal[key], time_unit) for key in ("since", "at"))
    return [signal["signal"], _WHAT[signal["kind"]], *times, signal["measured"], signal["expected"]]


def _plot(document: Document, signal: str, series: Mapping[str, Any], unit: str | None) -> None:
    document.heading(signal, level=3, names=[signal])
    traces = [
        {
            "x": [shown_time(time, unit) for time in times],
            "y": values,
            "name": name,
            "mode": "lines",
            "line": {"width": 1.2},
        }
        for name, (times, values) in series["curves"].items()
    ]
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.15}
    band |= {"fillcolor": "#d55e00", "line": {"width": 1, "color": "#d55e00"}}
    layout = {
        "xaxis": {"title": {"text": time_label(unit)}},
        "yaxis": {"title": {"text": plot_text(signal)}},
        "shapes": [band | {"x0": start, "x1": end} for start, end in series["incidents"]],
        "showlegend": True,
    }
    document.figure(traces, layout, height=240, linked=True)


class Detector:
    """A specification with the requirement `normal`, as something to diagnose."""

    def __init__(self, monitor: Monitor, row_seconds: float | None = None) -> None:
        self.monitor = monitor
        self._row_seconds = row_seconds  # that it was learned from, if it has no RATE
        self.program = monitor.program
        self.levels = [signal for signal in self.program.inputs if signal.role == "level"]

    @classmethod
    def from_file(cls, path: PathLike) -> "Detector":
        """The detector that `stethos learn` wrote there."""
        monitor = Monitor.from_file(path)
        if not is_detector(monitor):
            cause = "a specification is diagnosed by its requirement `normal`, which learn writes"
            raise InputError(
                f"{cause}; for a model's thresholds, use {option('monitor')}", Location(str(path))
            )
        pace = _PACE_OF_FORMAT_1.search(
            read_text(path, MAX_BYTES) if extension(path) == ".stx" else ""
        )
        return cls(monitor, float(pace[1]) if pace else None)

    @cached_property
    def catalog(self) -> Catalog:
        """Each named fault is a component with that one mode."""
        states = _states_of_inputs(self.program)
        faults = [name for name in (*self.program.strings, UNKNOWN) if name not in states]
        sensors = {signal.column: Port(signal.kind) for signal in self.levels}
        return Catalog(Path(self.program.source).stem, {name: (name,) for name in faults}, sensors)

    def scenarios(self, count: int, seed: int) -> Iterator[Scenario]:
        """An error, since a detector knows how to judge runs, and not how to make them."""
        raise InputError("a detector cannot simulate; give it recorded runs with a column `fault`")

    def read_scenario(self, path: Any, reading: ReadOptions | None = None) -> Scenario:
        """Any log, with an observation for each of the detector's steps."""
        log = open_log(path, self.monitor.columns, reading)
        requests = [r for r in Binding(self.program, log).requests if not r.is_counted]
        inputs = {signal.name: signal for signal in self.levels}
        signals = [inputs[request.name] for request in requests if request.kind != "string"]
        observations: list[Observation] = []
        unit = STEP
        for values, texts, times in read_matrix(log, requests, self.program.period):
            unit = STEP if times is None else "s"
            first = len(observations)
            stamps = range(first, first + len(values)) if times is None else times.tolist()
            for at, (time, row) in enumerate(zip(stamps, values.tolist(), strict=True)):
                readings = {
                    s.column: _reading(s.kind, v) for s, v in zip(signals, row, strict=True)
                }
                modes = {inputs[name].column: cells[at] for name, cells in texts.items()}
                observations.append(Observation(time, readings | modes))
        if not observations:
            raise NoEvidenceError("the log has no rows", Location(log.name))
        return Scenario(Path(log.name).stem, observations, time_unit=unit)

    def diagnoser(self, budget: float | None = None) -> "DetectorDiagnoser":
        """A fresh diagnoser. Its steps take microseconds, so it needs no budget."""
        return DetectorDiagnoser(self)

    def findings(self, log: Any, reading: ReadOptions | None, limit: int, draws: bool) -> Findings:
        """Those of a whole log, from the run that `monitor` makes. With `draws`, for a page."""
        incidents = Incidents(self.program)
        opened = open_log(log, self.monitor.columns, reading)
        chunk_steps = min(_MOST_CHUNK_STEPS, _CHUNK_CELLS // (1 + len(incidents.nodes)))
        result = self.monitor.run(opened, chunk_steps=chunk_steps, tap=incidents.tap)
        check_has_rows(result)
        unit = "s" if result.recording.has_times else STEP
        findings = self.concluded(incidents, result, result.log_name, unit, limit)
        warn(*result.warnings, *findings.warnings)
        if draws:
            findings.details["series"] = _series(result, incidents)
        scenario = replace(findings.scenario, origin=result.origin)
        return replace(findings, scenario=scenario)

    def concluded(
        self, incidents: Incidents, totals: Totals[Any], name: str, unit: str, limit: int
    ) -> Findings:
        """The findings of a run that has ended."""
        answer = _diagnosis(incidents)
        coverage = totals.coverage
        observed = ObservedCounts(self.catalog.sensors, totals.steps)
        counts = ((signal.column, coverage.signals[signal.name].judged) for signal in self.levels)
        observed.readings.update({column: count for column, count in counts if count})
        spots = []
        if not totals["normal"].is_covered:
            spots += [*incidents.blind_spots(), *filter(None, [coverage.summary()])]
        if "long_enough" in totals and not totals["long_enough"].is_covered:
            spots.append(f"{counted(totals.steps, 'step')} are too few for the detector's filters")
        is_settled = "unchanged" in totals and bool(totals["unchanged"].counts.false)
        needs_pace = incidents.is_of_format_1 and unit != STEP and not self.program.period
        if needs_pace and not are_spaced_alike(incidents.step_seconds, self._row_seconds):
            spots.append(
                f"its rows are {incidents.step_seconds:.4g} s apart, and the detector was learned "
                f"from rows {self._row_seconds:.4g} s apart"
            )
        lacks_pace = needs_pace and self._row_seconds is None
        return Findings(
            system=self.catalog.name,
            scenario=Scenario(Path(name).stem, [], (), unit, coverage),
            detected=answer.detected,
            detected_at=answer.incidents[0].start if answer.incidents else None,
            isolated=answer.isolated,
            complete=True,
            count=answer.candidates.count,
            candidates=[c._replace(details={}) for c in answer.candidates.first(limit)],
            details={**answer.details, "steps": totals.steps, "settled": is_settled},
            describer=DetectorDescriber(),
            timeline=[],
            warnings=[f"{self.program.source} {_LACKS_PACE}"] if lacks_pace else [],
            observed=observed,
            blind_spots=spots,
            incidents=answer.incidents,
        )


def is_detector(monitor: Monitor) -> bool:
    """Whether a specification has what a detector needs."""
    return any(requirement.name == "normal" for requirement in monitor.program.requirements)


def _states_of_inputs(program: Program) -> set[str]:
    """The strings with which an input is compared, which therefore name no fault."""
    states = set()
    for node in program.instructions:
        if node.op == "EQ":
            sides = {
                side.op: side for side in (program.instructions[at] for at in node.operand_nodes)
            }
            if (
                sides.keys() == {"INPUT", "CONST"}
                and program.inputs[sides["INPUT"].bound].kind == "string"
            ):
                states.add(program.strings[int(sides["CONST"].parameters[0])])
    return states


def _reading(kind: str, value: float) -> float | bool | None:
    if math.isnan(value):
        return None
    return value > 0.5 if kind == "bool" else value


def _times(result: Result, steps: Any) -> Any:
    return result.recording.times(steps) if result.recording.has_times else steps


def _series(result: Result, incidents: Incidents) -> dict[str, Any]:
    """The most telling signals' curves, with each stretch's extremes, and their incidents."""
    scores = [lead.score for lead in incidents.leads()[:MAX_PLOTTED_SIGNALS]]
    nodes = {
        node for score in scores for node in (score.measured, score.expected) if node is not None
    }
    curves = {
        node: (
            _times(result, steps).tolist(),
            [v if math.isfinite(v) else None for v in values.tolist()],
        )
        for node, (steps, values) in envelopes(result, nodes, MAX_POINTS).items()
    }
    last = float(_times(result, np.array([result.steps - 1]))[0])
    series = {}
    for score in scores:
        named = {"expected": score.expected, "measured": score.measured}
        spans = [
            (i.start, last if i.end is None else i.end)
            for i in incidents.listed()
            if score.signal in i.signals
        ]
        drawn = {name: curves[node] for name, node in named.items() if node is not None}
        series[score.signal] = {"curves": drawn, "incidents": spans[:MAX_SHADED]}
    return series


def _diagnosis(incidents: Incidents) -> Diagnosis:
    candidates, is_isolated = incidents.candidates()
    listed = incidents.listed()
    details: dict[str, object] = {
        "steps": incidents.steps,
        "alarms": incidents.alarms,
        "unjudged": incidents.unjudged,
        "since": listed[0].start if listed else None,
        "signals": [lead.to_json() for lead in incidents.leads()],
        "settled": False,
        "series": {},
    }
    return Diagnosis(
        bool(listed), is_isolated, candidates, True, details, incidents.blind_spots(), listed
    )


class DetectorDiagnoser:
    """Takes each observation as a step, for a benchmark."""

    describer = DetectorDescriber()

    def __init__(self, detector: Detector) -> None:
        self._stream = detector.monitor.stream()
        self._incidents = Incidents(detector.program)
        self._nodes = list(self._incidents.nodes)

    def observe(self, observation: Observation) -> None:
        """Take one step."""
        readings = {**observation.commands, **observation.sensors}
        self._stream.step({k: math.nan if v is None else v for k, v in readings.items()})
        verdict = {True: planes.TRUE, False: planes.FALSE, None: planes.UNKNOWN}[
            self._stream.now["normal"]
        ]
        numbers = dict(
            zip(self._nodes, np.array(self._stream.numbers(self._nodes))[:, None], strict=True)
        )
        self._incidents.take(np.array([observation.time]), np.array([verdict]), numbers)

    def diagnosis(self) -> Diagnosis:
        """The faults by their share of the incidents, and the signals that went astray."""
        return _diagnosis(self._incidents)


class IncidentChange(NamedTuple):
    """An incident has begun, or has its end."""

    incident: Incident

    def to_json(self) -> dict[str, Any]:
        """One line of `stethos diagnose DETECTOR -`."""
        return {"incident": self.incident.to_json()}


class LiveDetection:
    """One live run. Iterate it for each `IncidentChange` and warning, and then read `findings`."""

    findings: Findings

    def __init__(
        self,
        detector: Detector,
        address: str,
        *,
        limit: int = 10,
        reading: ReadOptions | None = None,
        stop: Event | None = None,
    ) -> None:
        self._detector = detector
        self._limit = limit
        self._live = detector.monitor.follow(address, reading=reading, stop=stop)
        self._incidents = Incidents(detector.program)
        self._live.taps.append(self._incidents.tap)

    def __iter__(self) -> Iterator[IncidentChange | str]:
        closed = 0
        announced = 0
        for news in self._live:
            if isinstance(news, str):
                yield news
            for number, incident in enumerate(self._incidents.listed(closed), closed):
                if incident.end is not None or number >= announced:
                    yield IncidentChange(incident)
                announced = number + 1
                closed += incident.end is not None
        live = self._live
        unit = "s" if live.has_times else STEP
        self.findings = self._detector.concluded(
            self._incidents, live.totals, live.log.name, unit, self._limit
        )
        self.findings.warnings.extend(live.totals.warnings)
