"""A diagnosis in words and as a page. Any engine's details are shown, and some keys are known."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

from stethos.system import Candidate, Diagnosis, Scenario

if TYPE_CHECKING:
    from stethos.report.page import Page

Timeline = list[tuple[float, list[tuple[str, float]]]]  # each time's candidates, with weights
_KNOWN = {"modes", "uncertain_modes", "conflicts", "unexplained", "next_measurement", "events"}
_KNOWN |= {"cardinality", "minimum_proved", "at_least", "next_probe", "probes_to_isolate", "note"}
_KNOWN |= {"fault_probabilities", "ratings", "parameters"}
_SUSPECTS_LISTED = 10
_PLOTTED, _CHANGES_LISTED = 20, 200


def label(candidate: Candidate) -> str:
    return ", ".join(f"{part} {mode}" for part, mode in candidate.faults.items()) or "no fault"


def headline(diagnosis: Diagnosis, detected_at: float | None, shown: int) -> str:
    if not diagnosis.detected:
        return (
            "No fault detected." if diagnosis.complete else "Undecided: the search was cut short."
        )
    count = diagnosis.candidates.count
    text = f"Fault detected at {detected_at:.10g}" if detected_at is not None else "Fault detected"
    text += f": {count:,} candidate{'s' * (count != 1)}" if count else ", with no candidate"
    text += f", the first {shown:,} shown." if shown < count else "."
    return text if diagnosis.complete else f"{text} There may be more."


def candidate_table(candidates: Sequence[Candidate]) -> tuple[list[str], list[list[Any]]]:
    keys = list(dict.fromkeys(k for each in candidates for k in each.details if k not in _KNOWN))
    has_events = any("events" in each.details for each in candidates)
    rows = []
    for position, each in enumerate(candidates, 1):
        extras = [_brief(each.details.get(key, "")) for key in keys]
        story = candidate_story(each) if "events" in each.details else _with_sizes(each)
        rows.append([position, float(f"{each.weight:.3g}"), *extras, story])
    last = "faults (when they may have happened)" if has_events else "faults"
    return ["#", "weight", *keys, last], rows


def _with_sizes(candidate: Candidate) -> str:
    details: Mapping[str, Any] = candidate.details
    told = []
    for part, mode in candidate.faults.items():
        sizes = details.get("parameters", {}).get(part, {})
        listed = ", ".join(f"{name} = {_brief(size)}" for name, size in sizes.items())
        told.append(f"{part} {mode}" + f" ({listed})" * bool(listed))
    return ", ".join(told) or label(candidate)


def _brief(value: object) -> str | int | float:
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return value
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 200 else f"{text[:200]}..."


def candidate_story(candidate: Candidate) -> str:
    details: Mapping[str, Any] = candidate.details
    told = []
    for event in details["events"]:
        component, first, last = event["component"], event["earliest"], event["latest"]
        notes = [f"at {first:.10g}" if first == last else f"{first:.10g} to {last:.10g}"]
        notes += [f"{event['count']} times"] * (event["count"] > 1)
        now = details["uncertain_modes"].get(component, [details["modes"][component]])
        notes += [f"now {' or '.join(now)}"] * (now != [event["mode"]])
        told.append(f"{component} {event['mode']} ({'; '.join(notes)})")
    return ", ".join(told)


def _readings(conflict: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{each['variable']} = {each['value']} at {each['time']:.10g}"
        for each in conflict["observations"]
    )


def explanations(diagnosis: Diagnosis) -> Iterator[str]:
    details: Mapping[str, Any] = diagnosis.details
    for conflict in details.get("conflicts", ()):
        if not isinstance(conflict, Mapping) or "observations" not in conflict:
            yield f"Conflict: {_brief(conflict)}"
            continue
        parts = conflict["components"]
        who = parts[0] if len(parts) == 1 else f"one of {', '.join(parts)}"
        yield f"Conflict: given {_readings(conflict) or 'the commands'}, {who} has failed."
    for conflict in details.get("unexplained", ()):
        among = f" (with {', '.join(conflict['components'])})" if conflict["components"] else ""
        if conflict["observations"]:
            yield f"No trajectory explains {_readings(conflict)}{among}; tracking went on."
        else:
            yield (
                f"The model has no state at {conflict['time']:.10g}{among}; tracking began again. "
                "Check it with stethos verify."
            )
    best = details.get("next_measurement")
    if isinstance(best, Mapping) and "predictions" in best:
        groups: dict[str, list[str]] = {}
        for position, values in enumerate(best["predictions"], 1):
            groups.setdefault(" or ".join(values), []).append(f"#{position}")
        told = "; ".join(f"{values} for {', '.join(who)}" for values, who in groups.items())
        where = "" if best["observable"] else ", which has no sensor"
        yield f"Measure next: {best['variable']}{where}. Expect {told}."
    elif best:
        yield f"Measure next: {_brief(best)}"
    yield from _of_circuit(details)
    for key in details:
        if key not in _KNOWN:
            yield f"{key.replace('_', ' ').capitalize()}: {_brief(details[key])}"


def _of_circuit(details: Mapping[str, Any]) -> Iterator[str]:
    if note := details.get("note"):
        yield f"Note: {note}."
    if size := details.get("cardinality"):
        faults = f"{size} fault{'s' * (size != 1)}"
        if details.get("minimum_proved"):
            yield f"It takes at least {faults} to explain the readings."
        else:
            bound = f"; it takes at least {details['at_least']}" if "at_least" in details else ""
            yield f"The smallest candidate found has {faults}, which may not be the fewest{bound}."
    if probe := details.get("next_probe"):
        yield (
            f"Measure next: {probe['net']}. {probe['predict_true']:.0%} of the candidates "
            f"expect 1, and {probe['predict_false']:.0%} expect 0."
        )
    if needed := details.get("probes_to_isolate"):
        told = f"at least {needed['at_least']} in the worst case"
        if "mean" in needed:
            told = f"{needed['mean']:.3g} on average, and at most {needed['at_most']}"
        yield f"Probes to isolate the fault: {told}."


def detail_tables(diagnosis: Diagnosis) -> Iterator[tuple[str, list[str], list[list[Any]]]]:
    """The title, header and rows of each."""
    details: Mapping[str, Any] = diagnosis.details
    if chances := details.get("fault_probabilities"):
        ranked = sorted(chances.items(), key=lambda pair: -pair[1])[:_SUSPECTS_LISTED]
        cut = f", the likeliest {len(ranked)} of {len(chances):,}" * (len(chances) > len(ranked))
        rows = [[gate, float(f"{chance:.3g}")] for gate, chance in ranked]
        yield f"Suspects{cut}", ["gate", "probability"], rows
    if ratings := details.get("ratings"):
        rows = []
        for name, rating in sorted(ratings.items(), key=lambda pair: -(pair[1]["score"] or 0)):
            first, *others = rating["rules"] or [""]
            rows.append([name, rating["state"], rating["score"] or "", first])
            rows += [["", "", "", rule] for rule in others]
        yield "Ratings", ["solution", "state", "score", "rules that fired"], rows


def diagnosis_page(
    name: str,
    scenario: Scenario,
    diagnosis: Diagnosis,
    detected_at: float | None,
    candidates: Sequence[Candidate],
    timeline: Timeline,
) -> "Page":
    from stethos.report.page import Page

    page = Page(f"{name}: {scenario.name}", headline(diagnosis, detected_at, len(candidates)))
    if candidates:
        page.heading("Candidates")
        page.table(*candidate_table(candidates))
    for title, header, rows in detail_tables(diagnosis):
        page.heading(title)
        page.table(header, rows)
    if len(timeline) > 1 and any(weights for _, weights in timeline):
        page.heading("Candidates over time")
        page.text("A darker cell is a greater weight. A blank one was no candidate at that time.")
        _plot(page, timeline)
    if told := list(explanations(diagnosis)):
        page.heading("Explanation")
        page.items(told)
    details: Mapping[str, Any] = diagnosis.details
    if modes := details.get("modes"):
        page.heading("Present modes" + ", by the first candidate" * bool(candidates))
        uncertain = details.get("uncertain_modes", {})
        rows = [[part, " or ".join(uncertain.get(part, [mode]))] for part, mode in modes.items()]
        page.table(["component", "mode"], sorted(rows))
    page.heading("Commands and changes")
    changes = list(islice(_changes(scenario), _CHANGES_LISTED + 1))
    page.table(["time", "commands", "readings that changed"], changes[:_CHANGES_LISTED])
    if len(changes) > _CHANGES_LISTED:
        page.text(f"Only the first {_CHANGES_LISTED} are listed.")
    return page


def _plot(page: "Page", timeline: Timeline) -> None:
    from stethos.report.page import plot_text

    columns = {time: dict(weights) for time, weights in timeline}
    peaks: dict[str, float] = {}
    for weights in reversed(columns.values()):
        peaks |= {name: max(weight, peaks.get(name, 0)) for name, weight in weights.items()}
    leaders = set(sorted(peaks, key=lambda name: -peaks[name])[:_PLOTTED])
    names = [name for name in peaks if name in leaders]
    # With one more x than columns, Plotly takes them as edges, so a cell starts at its time.
    times = list(columns)
    end = times[-1] + (min((b - a for a, b in pairwise(times)), default=0) or 1)
    heatmap = {
        "type": "heatmap",
        "x": [*times, max(end, times[-1] + (times[-1] - times[0]) / 20)],
        "customdata": [times] * len(names),
        "y": [plot_text(name) for name in names],
        "z": [[weights.get(name) for weights in columns.values()] for name in names],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, "#d6e7f3"], [0.3, "#5aa3cf"], [1, "#00456b"]],
        "ygap": 3,
        "hoverongaps": False,
        "hovertemplate": "%{y}<br>from %{customdata}: %{z:.3g}<extra></extra>",
        "colorbar": {"title": {"text": "weight"}, "thickness": 12},
    }
    short = [plot_text(name if len(name) <= 70 else f"{name[:67]}...") for name in names]
    rows = {"type": "category", "autorange": "reversed", "showgrid": False}
    rows |= {"tickvals": heatmap["y"], "ticktext": short}
    layout = {"xaxis": {"title": {"text": "time"}}, "yaxis": rows}
    page.figure([heatmap], layout, height=130 + 24 * len(names))


def _changes(scenario: Scenario) -> Iterator[list[str]]:
    def listed(values: Mapping[str, object]) -> str:
        told = [f"{name} = {'unread' if v is None else v}" for name, v in values.items()]
        return ", ".join(told[:6]) + (f", and {len(told) - 6} more" if len(told) > 6 else "")

    held: dict[str, object] = {}
    for time, sensors, commands in scenario.observations:
        changed = {name: value for name, value in sensors.items() if held.get(name) != value}
        held |= changed
        if changed or commands:
            yield [f"{time:.10g}", listed(commands), listed(changed)]
