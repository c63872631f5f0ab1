"""The description of a campaign, or of scored result files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

from stethos._base.document import Cell, Document, Link, counted, listed, plot_text
from stethos._base.stats import student_margin
from stethos.evaluation import METRICS, Benchmark, ScoredRun, Scoring, summary
from stethos.evaluation.metrics import FURTHER, Scores
from stethos.evaluation.summary import Share, Standing
from stethos.report.style import STATUS_COLOURS, long_table, who_won
from stethos.system import STEP
from stethos.system.describer import shown_time, time_label, time_text

MAX_FAILURES_SHOWN = 50
MAX_OPEN_RUNS = 5

_TITLES = METRICS | FURTHER
_NO_ANSWER = "Not decided: every run failed."
_DURATIONS = ("fd", "fi")
_STATES = {
    "detected": "#e69f00",
    "best candidate right": STATUS_COLOURS["pass"],
    "best candidate wrong": "#cc79a7",
    "failed": STATUS_COLOURS["fail"],
}

_WIDTHS = dict(zip(_STATES, (2, 14, 7, 20), strict=True))  # so that colour is not needed


class _ScoreRow(NamedTuple):
    labels: list[Cell]
    scores: Scores
    time_unit: str | None


def describe_benchmark(benchmark: Benchmark) -> Document:
    """The leaderboard and, on a page, its breakdowns and each run's timeline."""
    rows = [
        _ScoreRow([s.system, s.algorithm, len(s.outcomes), s.failures], s.scores, s.time_unit)
        for s in benchmark.leaderboard
    ]
    document = _document(benchmark)
    document.terminal_only(_scores, ["system", "algorithm", "runs", "failed"], rows)
    document.terminal_only(_further, ["system", "algorithm"], rows)
    return document


def describe_scoring(scoring: Scoring) -> Document:
    """Each scenario's scores and the system's and, on a page, all that a benchmark has."""
    system = scoring.system
    rows = [_ScoreRow([run.scenario], run.scores, run.time_unit) for run in scoring.outcomes]
    rows.append(_ScoreRow(["(system)"], system, summary.time_unit_of(scoring.outcomes)))
    sums = {name: system[f"{name}_sum"] for name in ("err", "sat")}
    totals = ", ".join(f"{name} {total:.6g}" for name, total in sums.items() if total is not None)
    document = _document(scoring)
    document.terminal_only(_scores, ["scenario"], rows)
    document.terminal_only(_further, ["scenario"], rows)
    document.terminal_only(Document.text, f"Sums: {totals}")
    return document


def _document(benchmark: Benchmark) -> Document:
    systems = dict.fromkeys(outcome.system for outcome in benchmark.outcomes)
    document = Document(f"Benchmark: {', '.join(systems)}")
    if benchmark.exit_status:
        document.terminal_only(Document.answer, _NO_ANSWER)
    document.page_only(_analyses, benchmark)
    return document


def _scores(
    document: Document,
    labels: list[str],
    rows: list[_ScoreRow],
    more: Sequence[str] = (),
    headings: Mapping[str, str] | None = None,
) -> None:
    """A table of the metrics that any row has."""
    shown = [name for name in METRICS if any(row.scores[name] is not None for row in rows)]
    shown += more
    if headings:  # on a page, what ranks the rows stays in view
        shown.sort(key=lambda name: name != "utl")
    header = [*labels, *(headings[name] if headings else name for name in shown)]
    document.table(header, [[*row.labels, *(_cell(row, m) for m in shown)] for row in rows])


def _further(
    document: Document,
    labels: list[str],
    rows: list[_ScoreRow],
    headings: Mapping[str, str] | None = None,
) -> None:
    """A second table, of the metrics beyond the paper's thirteen."""
    shown = [name for name in FURTHER if any(row.scores.get(name) is not None for row in rows)]
    header = [*labels, *(headings[name] if headings else name for name in shown)]
    cells = [[*row.labels[: len(labels)], *(_cell(row, name) for name in shown)] for row in rows]
    document.table(header, cells)


def _cell(row: _ScoreRow, metric: str) -> Cell:
    value = row.scores.get(metric)
    if value is None:
        return "-"
    if metric in _DURATIONS and row.time_unit:
        length = round(shown_time(value, row.time_unit), 3)
        return f"{length:g} {'steps' if row.time_unit == STEP else 's'}"
    is_amount = metric in (*_DURATIONS, "cpu", "mem")
    return round(value) if is_amount and value >= 100 else round(value, 3)


def _analyses(document: Document, benchmark: Benchmark) -> None:
    outcomes = benchmark.outcomes
    board = benchmark.leaderboard
    failed = [outcome for outcome in outcomes if outcome.failure]
    systems = dict.fromkeys(standing.system for standing in board)
    document.text(f"Runs: {len(outcomes)}. Failed: {len(failed)}.")
    for system in systems:
        standings = [standing for standing in board if standing.system == system]
        document.answer((f"On {system}: " if len(systems) > 1 else "") + _winner(standings))
        document.heading(system)
        _leaderboard(document, standings)
        _breakdown(document, standings, "fault type", summary.by_fault_type)
        _breakdown(document, standings, "number of faults", summary.by_fault_count)
    _correlations(document, outcomes)
    if failed:
        document.heading("Failures")
        for outcome in failed[:MAX_FAILURES_SHOWN]:
            document.items([f"{outcome.algorithm} on {outcome.scenario}: {outcome.failure}"])
            if outcome.output:
                document.code(outcome.output[-2000:])
        if len(failed) > MAX_FAILURES_SHOWN:
            document.text(f"The other {len(failed) - MAX_FAILURES_SHOWN} are in the timelines.")
    scenarios: dict[tuple[str, str], list[ScoredRun]] = {}
    for outcome in outcomes:
        scenarios.setdefault((outcome.system, outcome.scenario), []).append(outcome)
    anchors = {scenario: f"scenario-{number}" for number, scenario in enumerate(scenarios)}
    document.on_screen(_runs, board, anchors)
    document.on_screen(_fault_types, [runs[0] for runs in scenarios.values()], anchors)
    document.heading("Timelines")
    document.text(
        "Dashed lines are injections. Point at the start of a bar for its best candidate."
    )
    for scenario, runs in scenarios.items():
        _timeline(document, runs, anchors[scenario])


def _runs(document: Document, board: list[Standing], anchors: dict[tuple[str, str], str]) -> None:
    """Each algorithm's runs, the worst first. Every mention of its name leads here."""
    document.heading("Runs")
    for algorithm in dict.fromkeys(standing.algorithm for standing in board):
        runs = [run for s in board if s.algorithm == algorithm for run in s.outcomes]
        rows: list[list[Cell]] = [
            [
                Link(run.scenario, f"#{anchors[run.system, run.scenario]}"),
                _cell(_ScoreRow([], run.scores, run.time_unit), "utl"),
                _listed({fault.component: fault.mode for fault in run.faults}) or "no fault",
                "the run failed" if run.failure else _listed(run.best) or "none",
            ]
            for run in sorted(runs, key=lambda run: run.scores["utl"] or 0)
        ]
        document.heading(algorithm or "The algorithm", 3, names=[algorithm])
        header = ["scenario", "utility", "injected", "best candidate"]
        long_table(document, header, rows, MAX_OPEN_RUNS)


def _fault_types(
    document: Document, runs: list[ScoredRun], anchors: dict[tuple[str, str], str]
) -> None:
    """The scenarios of each type of fault. Every mention of the type leads here."""
    for kind in sorted({kind for run in runs for kind in run.fault_types}):
        rows: list[list[Cell]] = [
            [Link(run.scenario, f"#{anchors[run.system, run.scenario]}"), run.system]
            for run in runs
            if kind in run.fault_types
        ]
        document.heading(f"Scenarios with the fault type {kind}", 3, names=[kind])
        long_table(document, ["scenario", "system"], rows, MAX_OPEN_RUNS)


def _winner(standings: list[Standing]) -> str:
    """The first against the second, paired by scenario."""
    best, *rivals = standings
    if not best.has_answered:
        return _NO_ANSWER
    name = best.algorithm or "The algorithm"
    metric = "utl" if best.scores["weighted"] is None else "weighted"
    theirs = {
        run.scenario: run.scores[metric] or 0.0 for rival in rivals[:1] for run in rival.outcomes
    }
    shared = [run for run in best.outcomes if run.scenario in theirs]
    if not shared:
        merit, accuracy = (best.scores[key] or 0.0 for key in (metric, "da"))
        lead = f"{name} has a {_TITLES[metric]} of {merit:.3f}"
        return f"{lead} and a detection accuracy of {accuracy:.3f}."
    leads = [(run.scores[metric] or 0.0) - theirs[run.scenario] for run in shared]
    margin = student_margin(leads) if leads[1:] else None
    tied = [
        rival.algorithm
        for rival in rivals
        if abs((rival.scores[metric] or 0) - (best.scores[metric] or 0)) < 1e-9
    ]
    if tied:
        return f"{listed([name, *tied], 8)} tie in {_TITLES[metric]}."
    return who_won(name, rivals[0].algorithm, _TITLES[metric], fmean(leads), margin, len(leads))


def _leaderboard(document: Document, standings: list[Standing]) -> None:
    document.heading("Leaderboard", 3)
    rows = [
        _ScoreRow([s.algorithm, len(s.outcomes), s.failures], s.scores, s.time_unit)
        for s in standings
    ]
    headings = {**METRICS, "err_sum": "sum of errors"}
    if any(row.time_unit for row in rows):  # each cell then has its own unit
        headings |= {name: METRICS[name].removesuffix(" (ms)") for name in _DURATIONS}
    _scores(document, ["algorithm", "runs", "failed"], rows, ["err_sum"], headings)
    _further(document, ["algorithm"], rows, FURTHER)
    if cut := sum(outcome.is_cut for s in standings for outcome in s.outcomes):
        document.text(f"In {cut} runs, only the first of very many candidates were scored.")
    names = [plot_text(s.algorithm) for s in standings]
    is_weighted = any(standing.scores["weighted"] is not None for standing in standings)
    for metric in ("weighted", "utl", "da", "err") if is_weighted else ("utl", "da", "err"):
        means = [s.scores[metric] or 0 for s in standings]
        spans = [s.interval(metric) or (m, m) for s, m in zip(standings, means, strict=True)]
        bars = {
            "array": [high - mean for mean, (_, high) in zip(means, spans, strict=True)],
            "arrayminus": [mean - low for mean, (low, _) in zip(means, spans, strict=True)],
        }
        trace = {"x": means, "y": names, "error_x": bars, "mode": "markers", "marker": {"size": 9}}
        layout = {
            "xaxis": {"title": {"text": f"{_TITLES[metric]}, with its 95% interval"}},
            "yaxis": {"autorange": "reversed", "type": "category"},
            "margin": {"b": 50, "t": 10},
        }
        document.figure([trace], layout, height=70 + 26 * len(standings))


def _breakdown(
    document: Document,
    standings: list[Standing],
    what: str,
    split: Callable[[Iterable[ScoredRun]], dict[str, Share]],
) -> None:
    document.heading(f"Detection accuracy / classification errors, by {what}", 3)
    shares = [split(standing.outcomes) for standing in standings]
    groups = {group: share for own_shares in shares for group, share in own_shares.items()}
    ordered = sorted(groups, key=lambda group: int(group) if group.isdigit() else group)
    labels = [f"{group} ({counted(groups[group].count_of_cases, 'case')})" for group in ordered]
    names = [standing.algorithm for standing in standings]
    cells = [[_share_text(of_one.get(group)) for of_one in shares] for group in ordered]
    # The longer list runs down the page. A type always does, since a heading cannot be a link.
    if len(names) > len(labels) and split is not summary.by_fault_type:
        document.table(["algorithm", *labels], zip(names, *cells, strict=True))
    else:
        rows = ([label, *row] for label, row in zip(labels, cells, strict=True))
        document.table([what, *names], rows)


def _share_text(share: Share | None) -> str:
    return f"{share.da:.2f} / {share.err:.2f}" if share else ""


def _correlations(document: Document, outcomes: Sequence[ScoredRun]) -> None:
    document.heading("Correlations between metrics")
    varied = [name for name in METRICS if summary.correlation(outcomes, name, name)]
    if len(varied) < 2:
        document.text("Too few metrics vary between runs.")
        return
    document.text(
        "Pearson's r over all runs, with a star where p < 0.05. Metrics that do not vary are left "
        f"out. {'; '.join(f'{name}: {METRICS[name]}' for name in varied)}."
    )
    cells = [[summary.correlation(outcomes, a, b) for b in varied] for a in varied]
    heatmap = {
        "type": "heatmap",
        "x": varied,
        "y": varied,
        "z": [[cell[0] if cell else None for cell in row] for row in cells],
        "text": [[_correlation_text(cell) for cell in row] for row in cells],
        "texttemplate": "%{text}",
        "customdata": [[cell[1] if cell else None for cell in row] for row in cells],
        "hovertemplate": "%{x}, %{y}: r = %{z:.2f}, p = %{customdata:.2g}<extra></extra>",
        "showscale": False,
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[0, "#56b4e9"], [0.5, "#ffffff"], [1, "#e69f00"]],
    }
    document.figure([heatmap], {"yaxis": {"autorange": "reversed"}}, height=70 + 42 * len(varied))


def _correlation_text(cell: tuple[float, float] | None) -> str:
    if cell is None:
        return ""
    r, p = cell
    return f"{r:.2f}{'*' if p < 0.05 else ''}"


def _timeline(document: Document, runs: list[ScoredRun], anchor: str) -> None:
    first = runs[0]
    start = first.span[0]
    end = max(time for run in runs for time in [run.span[1], *(p.time for p in run.phases)])
    document.heading(f"{first.system}: {first.scenario}", 3, anchor, [first.scenario])

    def elapsed(time: float) -> float:
        return shown_time(time - start, first.time_unit)

    injected = [
        f"{fault.component} {fault.mode} at {time_text(fault.time - start, first.time_unit)}"
        for fault in first.faults
    ]
    document.text("; ".join(injected) or "No fault.")
    bars: dict[str, list[tuple[float, float, str, str]]] = {state: [] for state in _STATES}
    for run in runs:
        for since, until, state, text in _spans(run, end):
            bars[state].append((elapsed(since), elapsed(until), run.algorithm or "algorithm", text))
    traces = [_bars(state, spans) for state, spans in bars.items() if spans]
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"dash": "dash", "width": 1}}
    names = [plot_text(run.algorithm or "algorithm") for run in runs]
    room = elapsed(end) * 0.02 or 1
    layout = {
        "shapes": [line | {"x0": elapsed(f.time), "x1": elapsed(f.time)} for f in first.faults],
        "xaxis": {
            "range": [0, elapsed(end) + room],
            "title": {"text": time_label(first.time_unit)},
        },
        "yaxis": {"type": "category", "categoryarray": names, "range": [len(runs) - 0.5, -0.5]},
        "showlegend": True,
        "margin": {"b": 44},
    }
    rows = {"x": [0] * len(names), "y": names, "opacity": 0, "showlegend": False}
    document.figure([rows | {"hoverinfo": "skip"}, *traces], layout, height=110 + 24 * len(runs))


def _spans(run: ScoredRun, end: float) -> Iterable[tuple[float, float, str, str]]:
    if run.failure:
        yield run.span[0], end, "failed", run.failure
        return
    for phase, after in pairwise([*run.phases, None]):
        if phase and (phase.detected or phase.isolated):
            until = after.time if after else end
            truth = {f.component: f.mode for f in run.faults if f.time <= phase.time}
            verdict = "best candidate right" if phase.best == truth else "best candidate wrong"
            yield phase.time, until, verdict if phase.isolated else "detected", _listed(phase.best)


def _bars(state: str, bars: list[tuple[float, float, str, str]]) -> dict[str, Any]:
    return {
        "name": state,
        "x": [x for since, until, _, _ in bars for x in (since, until, None)],
        "y": [plot_text(name) for _, _, name, _ in bars for _ in range(3)],
        "text": [hover for *_, text in bars for hover in (plot_text(text[:200]), "", "")],
        "hoverinfo": "x+text",
        "mode": "lines+markers",
        "line": {"width": _WIDTHS[state], "color": _STATES[state]},
        "marker": {"symbol": "line-ns", "size": 9, "line": {"width": 3, "color": _STATES[state]}},
    }


def _listed(faults: Mapping[str, str]) -> str:
    return ", ".join(f"{component} {mode}" for component, mode in faults.items())
