"""What a scenario's sensors read round a fault: as plots where they are numbers, and as a table."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stethos._base.document import Document, Shortened, counted, plot_text
from stethos.diagnosis.findings import Findings
from stethos.monitor.evidence.series import extremes
from stethos.system import Observation, Scenario
from stethos.system.describer import shown_time, sizes_of, time_label
from stethos.trace.trace import Samples

MAX_PLOTTED = 4
POINTS = 2000
CHANGES_ROUND = 10
MAX_CHANGES = 1000
MAX_VALUES = 20_000  # in all of a table's changes, which keeps the page small
MAX_IN_CELL = 6
MOVED = 2  # times as far as a sensor strayed before the fault

_Curves = dict[str, tuple[Samples, dict[str, Samples]]]  # a sensor's times, and its named lines


def describe_readings(document: Document, findings: Findings) -> None:
    """Add the readings that convict a part, where they are numbers."""
    if curves := _convicting(findings):
        document.heading("The readings that show the fault", names=_faults(findings))
    blamed = _blamed(findings)
    for sensor, (times, lines) in list(curves.items())[:MAX_PLOTTED]:
        its_fault = [f"{sensor} {blamed[sensor]}"] if sensor in blamed else []
        document.heading(sensor, 3, names=[sensor, *its_fault])
        _plot(document, findings, sensor, times, lines)


def _convicting(findings: Findings) -> _Curves:
    return _of_incidents(findings) or _furthest_moved(findings)


def _faults(findings: Findings) -> list[str]:
    return [f"{part} {mode}" for c in findings.candidates for part, mode in c.faults.items()]


def _blamed(findings: Findings) -> Mapping[str, str]:
    return findings.candidates[0].faults if findings.candidates else {}


def _onset(findings: Findings) -> tuple[float, str]:
    """When the fault began, if the diagnoser says so, or else when it was detected."""
    sizes = (sizes_of(findings.candidates[0]) or {}) if findings.candidates else {}
    onsets = [size["FaultTime"] for size in sizes.values() if "FaultTime" in size]
    return (min(onsets), "onset") if onsets else (findings.detected_at or 0, "detected")


def _of_incidents(findings: Findings) -> _Curves:
    """The numbers from which a model's telling readings were made."""
    curves: _Curves = {}
    for name in (name for incident in findings.incidents for name in incident.signals):
        if name not in curves and (pairs := findings.scenario.numbers.get(name)):
            times, values = np.array(pairs).T
            curves[name] = times, {"measured": values}
    return curves


def _numbers(scenario: Scenario) -> dict[str, Samples]:
    """For each sensor that reads numbers, two rows: the times and the values."""
    pairs = defaultdict(list)
    for time, sensors, _ in scenario.observations:
        for sensor, value in sensors.items():
            if isinstance(value, float) and math.isfinite(value):
                pairs[sensor].append((time, value))
    return {sensor: np.array(readings).T for sensor, readings in pairs.items()}


def _furthest_moved(findings: Findings) -> _Curves:
    """The blamed sensors, and those that left what was expected or else their level before."""
    if findings.detected_at is None:
        return {}
    onset, _ = _onset(findings)
    strangeness = {}
    curves: _Curves = {}
    for sensor, (times, measured) in _numbers(findings.scenario).items():
        is_before = times < onset
        if is_before.all() or not is_before.any():
            continue
        changes = findings.expected.get(sensor)
        starts, levels = np.array(changes or [(0, np.median(measured[is_before]))]).T
        expected = levels[np.maximum(np.searchsorted(starts, times, "right") - 1, 0)]
        misses = np.abs(measured - expected)
        # Quantiles, since spikes and the moments of switching are no symptom.
        usual = np.quantile(misses[is_before], 0.75) + 1e-3 * np.abs(levels).max() + 1e-9
        strangeness[sensor] = np.quantile(misses[~is_before], 0.75) / usual
        label = "expected" if changes else "median before"
        curves[sensor] = times, {"measured": measured, label: expected}
    blamed = [part for part in _blamed(findings) if part in curves]
    ranked = sorted(curves, key=lambda name: -strangeness[name])
    moved = [name for name in ranked if strangeness[name] > MOVED]
    return {name: curves[name] for name in [*blamed, *moved]}


def _plot(
    document: Document,
    findings: Findings,
    sensor: str,
    times: Samples,
    lines: Mapping[str, Samples],
) -> None:
    unit = findings.time_unit
    width = -(-2 * len(times) // POINTS)
    traces: list[dict[str, Any]] = []
    for name, values in lines.items():
        kept = extremes(values, width)
        x = [shown_time(time, unit) for time in times[kept].tolist()]
        line = {"width": 1.3} if name == "measured" else {"width": 2.5, "dash": "dash"}
        traces.append({"x": x, "y": values[kept], "name": name, "mode": "lines", "line": line})
    onset, event = _onset(findings)
    when = shown_time(onset, unit)
    dotted = {"color": "#1d2433", "width": 1, "dash": "dot"}
    traces.append({"x": [None], "y": [None], "name": event, "mode": "lines", "line": dotted})
    first, last = (shown_time(findings.scenario.observations[at].time, unit) for at in (0, -1))
    marker = {"type": "line", "x0": when, "x1": when, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "xaxis": {"title": {"text": time_label(unit)}, "range": [first, last]},
        "yaxis": {"title": {"text": plot_text(sensor)}},
        "shapes": [marker | {"line": dotted}],
        "meta": {"thinned": {"stretch": f"{width} samples", "exact": []}} if width > 2 else {},
    }
    document.figure(traces, layout, height=220, linked=True)


def describe_changes(document: Document, findings: Findings) -> None:
    """Add the commands and the states that changed, which are the evidence where no plot is."""
    scenario = findings.scenario
    changes = list(_changes(scenario))
    has_plots = bool(_convicting(findings))
    if not changes or (has_plots and len(changes) == 1):  # which only says how the run began
        return
    centre = bisect_left([change.time for change in changes], findings.detected_at or -np.inf)
    has_commands = any(change.commands for change in changes)

    def table(part: Document, most: int) -> None:
        first = max(0, min(centre - most // 2, len(changes) - most))
        rows = [
            [f"{shown_time(time, scenario.time_unit):.14g}", _listed(commands), _listed(changed)]
            for time, changed, commands in changes[first : first + most]
        ]
        titles = [time_label(scenario.time_unit), "commands", "readings that changed"]
        if not has_commands:
            for row in [titles, *rows]:
                del row[1]
        part.table(titles, rows)

    heading = "Commands and changes" if has_commands else "Changes"
    heading += " round the fault" if centre else ""
    document.heading(heading, anchor="changes", names=[] if has_plots else _faults(findings))
    table(document, 2 * CHANGES_ROUND)
    values = sum(len(change.sensors) for change in changes)
    most = min(MAX_CHANGES, MAX_VALUES * len(changes) // max(1, values))
    if len(changes) > most:
        document.folded(f"The nearest {most:,} of {len(changes):,}", table, most)
    elif len(changes) > 2 * CHANGES_ROUND:
        document.folded(f"All {counted(len(changes), 'change')}", table, len(changes))


def _changes(scenario: Scenario) -> Iterator[Observation]:
    """A long run's numbers are left to the plots, since noise changes them at every sample."""
    held: dict[str, object] = {}
    is_long = len(scenario.observations) > 2 * CHANGES_ROUND
    for time, sensors, commands in scenario.observations:
        changed = {
            name: value
            for name, value in sensors.items()
            if held.get(name) != value and not (is_long and isinstance(value, float))
        }
        held |= changed
        if changed or commands:
            yield Observation(time, changed, commands)


def _listed(values: Mapping[str, object]) -> str:
    parts = [f"{name} = {'unread' if value is None else value}" for name, value in values.items()]
    return Shortened(parts, MAX_IN_CELL)
