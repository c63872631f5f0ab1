"""What a scenario's sensors read round a fault: as plots where they are numbers, and as a table."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stethos._base.document import Document, Shortened, counted, plot_text
from stethos.diagnosis.findings import Findings
from stethos.monitor.evidence.series import extremes
from stethos.system import Scenario
from stethos.system.describer import shown_time, sizes_of, time_label
from stethos.trace.trace import Samples

MAX_PLOTTED = 4
POINTS = 2000
CHANGES_ROUND = 10
MAX_CHANGES = 1000
MAX_VALUES = 20_000  # in all of a table's changes, which keeps the page small
MAX_IN_CELL = 6


def describe_readings(document: Document, findings: Findings) -> None:
    """Add the readings that moved furthest from what was expected, and what changed when."""
    if findings.detected_at is not None and findings.expected:
        _against_expected(document, findings, findings.detected_at)
    elif findings.detected_at is not None:
        _convicting(document, findings, findings.detected_at)
    _history(document, findings)


def _convicting(document: Document, findings: Findings, detected_at: float) -> None:
    numbers = findings.scenario.numbers
    shown = (name for incident in findings.incidents for name in incident.signals)
    names = [name for name in dict.fromkeys(shown) if numbers.get(name)]
    if names:
        document.heading("The readings that show the fault")
    for name in names[:MAX_PLOTTED]:
        times, values = np.array(numbers[name]).T
        _plot(document, findings, name, times, {"measured": values}, detected_at)


def _numbers(scenario: Scenario, sensor: str) -> Samples:
    """Two rows: the times and the values of a sensor's readings."""
    pairs = ((own.time, own.sensors.get(sensor)) for own in scenario.observations)
    found = [pair for pair in pairs if isinstance(pair[1], int | float)]
    numbers = np.array(found, float).reshape(-1, 2)
    return np.asarray(numbers[np.isfinite(numbers[:, 1])].T)


def _against_expected(document: Document, findings: Findings, detected_at: float) -> None:
    strangeness = {}
    curves = {}
    for sensor, changes in findings.expected.items():
        times, measured = _numbers(findings.scenario, sensor)
        starts, levels = np.array(changes).T
        expected = levels[np.maximum(np.searchsorted(starts, times, "right") - 1, 0)]
        misses = np.abs(measured - expected)
        before = misses[times < detected_at]
        after = misses[times >= detected_at]
        if len(before) and len(after):
            # Quantiles, since spikes and the moments of switching are no symptom.
            usual = np.quantile(before, 0.75) + 1e-3 * np.abs(levels).max() + 1e-9
            strangeness[sensor] = np.quantile(after, 0.75) / usual
            curves[sensor] = times, {"measured": measured, "expected": expected}
    if not curves:
        return
    named = (
        [name for name in findings.candidates[0].faults if name in curves]
        if findings.candidates
        else []
    )
    ranked = dict.fromkeys([*named, *sorted(curves, key=lambda name: -strangeness[name])])
    document.heading("Measured against expected")
    document.text(
        "The sensors that moved furthest from what a healthy system would settle at, "
        f"of {len(curves)}."
    )
    for sensor in list(ranked)[:MAX_PLOTTED]:
        _plot(document, findings, sensor, *curves[sensor], detected_at)


def _plot(
    document: Document,
    findings: Findings,
    sensor: str,
    times: Samples,
    lines: Mapping[str, Samples],
    detected_at: float,
) -> None:
    unit = findings.time_unit
    width = -(-2 * len(times) // POINTS)
    traces: list[dict[str, Any]] = []
    for name, values in lines.items():
        kept = extremes(values, width)
        x = [shown_time(time, unit) for time in times[kept].tolist()]
        line = {"width": 1.3} if name == "measured" else {"width": 2.5, "dash": "dash"}
        traces.append({"x": x, "y": values[kept], "name": name, "mode": "lines", "line": line})
    sizes = (sizes_of(findings.candidates[0]) or {}) if findings.candidates else {}
    onsets = [size["FaultTime"] for size in sizes.values() if "FaultTime" in size]
    when = shown_time(min(onsets, default=detected_at), unit)
    dotted = {"color": "#1d2433", "width": 1, "dash": "dot"}
    traces.append(
        {
            "x": [None],
            "y": [None],
            "name": "onset" if onsets else "detected",
            "mode": "lines",
            "line": dotted,
        }
    )
    first, last = (shown_time(findings.scenario.observations[at].time, unit) for at in (0, -1))
    marker = {"type": "line", "x0": when, "x1": when, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "xaxis": {"title": {"text": time_label(unit)}, "range": [first, last]},
        "yaxis": {"title": {"text": plot_text(sensor)}},
        "shapes": [marker | {"line": dotted}],
        "meta": {"thinned": {"stretch": f"{width} samples", "exact": []}} if width > 2 else {},
    }
    document.figure(traces, layout, height=220, linked=True)


def _history(document: Document, findings: Findings) -> None:
    scenario = findings.scenario
    changes = list(_changes(scenario))
    centre = bisect_left([time for time, _, _ in changes], findings.detected_at or -np.inf)
    has_commands = any(commands for _, commands, _ in changes)

    def table(part: Document, most: int) -> None:
        first = max(0, min(centre - most // 2, len(changes) - most))
        rows = [
            [f"{shown_time(time, scenario.time_unit):.14g}", _listed(commands), _listed(changed)]
            for time, commands, changed in changes[first : first + most]
        ]
        titles = [time_label(scenario.time_unit), "commands", "readings that changed"]
        if not has_commands:
            for row in [titles, *rows]:
                del row[1]
        part.table(titles, rows)

    heading = "Commands and changes" if has_commands else "Changes"
    document.heading(heading + (" round the fault" if centre else ""))
    table(document, 2 * CHANGES_ROUND)
    values = sum(len(changed) for _, _, changed in changes)
    most = min(MAX_CHANGES, MAX_VALUES * len(changes) // max(1, values))
    if len(changes) > most:
        document.folded(f"The nearest {most:,} of {len(changes):,}", table, most)
    elif len(changes) > 2 * CHANGES_ROUND:
        document.folded(f"All {counted(len(changes), 'change')}", table, len(changes))


def _changes(scenario: Scenario) -> Iterator[tuple[float, Mapping[str, Any], Mapping[str, Any]]]:
    held: dict[str, object] = {}
    for time, sensors, commands in scenario.observations:
        changed = {name: value for name, value in sensors.items() if held.get(name) != value}
        held |= changed
        if changed or commands:
            yield time, commands, changed


def _listed(values: Mapping[str, object]) -> str:
    parts = [f"{name} = {'unread' if value is None else value}" for name, value in values.items()]
    return Shortened(parts, MAX_IN_CELL)
