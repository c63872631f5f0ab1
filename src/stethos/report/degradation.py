"""The description of a degradation study."""

from collections.abc import Sequence
from typing import Any

from stethos._base.document import Document, TableBlock, counted, listed, plot_text
from stethos.evaluation.degradation import Level, Study
from stethos.evaluation.degradation.experiment import Degradation
from stethos.evaluation.degradation.of_rules import Analysis
from stethos.evaluation.degradation.study import mean_lead
from stethos.report.style import PALETTE, who_won

_LABELS = {"e_measure": "E-measure", "no_answer": "no answer", "utl": "utility", "da": "detection"}
_LABELS |= {"fp": "false alarm", "fn": "missed", "err": "errors"}
_MAX_LISTED = 12
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x")
_SHARES = ("precision", "recall", "no_answer", "utl", "da")
_QUALITY = (
    "Quality runs from 0 to 1. It is 1 less the E-measure, which joins precision and recall. "
    "Where there is a column of utility, quality is that instead."
)


def describe_degradation(degradation: Degradation) -> Document:
    """The pre-analysis, each study's curve, their comparison, and what matters most."""
    first = degradation.studies[0]
    document = Document(f"Degradation: {first.test}")
    document.page_only(Document.answer, _answer(degradation))
    document.page_only(Document.text, _QUALITY)
    if degradation.comparison:
        document.page_only(_rivals, degradation.studies)
    document.page_only(Document.items, degradation.warnings)
    if degradation.analysis:
        document.table(["pre-analysis", "value"], _analysis_rows(degradation.analysis))
    for study in degradation.studies:
        repeats = counted(len(study.levels[0].repeats), "repeat")
        document.heading(f"{study.name}: {study.test}, {repeats}")
        document.page_only(_curves, study)
        document.table(*_level_table(study))
        document.text(_criteria(study))
    if degradation.comparison:
        differences, higher, slower = degradation.comparison
        document.heading("Comparison")
        document.text(_answer(degradation))
        document.text(
            f"Higher quality throughout: {higher or 'neither'}. "
            f"Slower decay: {slower or 'neither'}."
        )
        header = ["level", f"lead of {first.name}", "margin"]
        document.page_only(Document.table, header, differences)
    for what, losses in degradation.importance.items():
        if losses:
            document.heading(f"{what.capitalize()}: what matters most")
            document.table(["quality lost", "without"], [(loss, name) for name, loss in losses])
    if degradation.background:
        document.heading("Background knowledge: the quality that each kind adds")
        rows = [
            [kind, _change(alone, alone_margin), _change(besides, besides_margin)]
            for kind, alone, alone_margin, besides, besides_margin in degradation.background
        ]
        document.table(["kind", "alone", "besides the others"], rows)
    return document


def _change(mean: float, margin: float | None) -> str:
    return f"{mean:+.3f}" + ("" if margin is None else f" ± {margin:.3f}")


def _answer(degradation: Degradation) -> str:
    first, *rivals = degradation.studies
    if not rivals:
        return _criteria(first)
    lead, margin = mean_lead(first, rivals[0])
    ahead, behind = (first, rivals[0]) if lead >= 0 else (rivals[0], first)
    return who_won(ahead.name, behind.name, "mean quality", abs(lead), margin)


def _rivals(document: Document, studies: Sequence[Study]) -> None:
    traces = []
    for position, study in enumerate(studies):
        traces += _band(study, "quality", position, study.name)
    _plot(document, studies[0], traces, "quality")


def _level_table(study: Study) -> TableBlock:
    metrics = [name for name in study.metrics if name != "quality"]
    rows = [
        [f"{level.level:.4g}", *(_cell(level, metric) for metric in metrics)]
        for level in study.levels
    ]
    return TableBlock(["level", *(_LABELS.get(name, name) for name in metrics)], rows)


def _cell(level: Level, metric: str) -> str:
    mean = level.mean(metric)
    if mean is None:
        return ""
    margin = level.margin(metric) or 0.0
    if margin < 1e-9:
        return f"{mean:.3f}"
    low = max(0.0, mean - margin)
    high = mean + margin if metric == "err" else min(1.0, mean + margin)
    return f"{mean:.3f} ({low:.2f}-{high:.2f})"


def _criteria(study: Study) -> str:
    rate = study.rate_of_change
    trend = "rises beyond its confidence interval at some level"
    if study.is_monotonic:
        trend = "falls monotonically" if (rate or 0.0) < -1e-9 else "does not fall"
    text = f"Quality {trend}; its mean is {study.quality_value:.3f}"
    text += "." if rate is None else f", and its slope {rate:.3f}."
    if study.stopped_at is not None:
        text += f" It is below the floor at {study.stopped_at:g}."
    return text


def _analysis_rows(analysis: Analysis) -> list[list[str]]:
    return [
        ["cases a solution (NOC)", str(analysis.noc)],
        ["findings a case (NOF)", str(analysis.nof)],
        ["rules a solution (NOR)", f"{analysis.nor}, or {analysis.weighted_nor} by conditions"],
        ["conditions a rule", str(analysis.complexity)],
        ["rules", ", ".join(f"{count:,} {kind}" for kind, count in analysis.rule_types.items())],
        ["inputs worth protecting", listed(analysis.suggested_protected, _MAX_LISTED) or "none"],
    ]


def _curves(document: Document, study: Study) -> None:
    metrics = [name for name in _SHARES if name in study.metrics]
    traces = []
    for position, metric in enumerate(metrics):
        traces += _band(study, metric, position, _LABELS.get(metric, metric))
    _plot(document, study, traces, "score")


def _plot(document: Document, study: Study, traces: list[dict[str, Any]], what: str) -> None:
    x_axis = {"title": {"text": "share corrupted"}, "tickformat": ".0%"}
    y_axis = {"title": {"text": what}, "range": [-0.02, 1.02]}
    document.figure(traces, {"xaxis": x_axis, "yaxis": y_axis}, height=360)
    if len(study.levels[0].repeats) > 1:
        document.text("Bands are 95% confidence intervals over the repeats.")


def _band(study: Study, metric: str, position: int, name: str) -> list[dict[str, Any]]:
    colour = PALETTE[position]
    known = [level for level in study.levels if level.mean(metric) is not None]
    x = [level.level for level in known]
    y = [level.mean(metric) or 0.0 for level in known]
    margins = [level.margin(metric) or 0.0 for level in known]
    upper = [min(1.0, mean + margin) for mean, margin in zip(y, margins, strict=True)]
    lower = [max(0.0, mean - margin) for mean, margin in zip(y, margins, strict=True)]
    band = {"x": x + x[::-1], "y": upper + lower[::-1], "fill": "toself", "mode": "none"}
    marker = {"symbol": _SYMBOLS[position], "size": 8}
    return [
        band | {"fillcolor": colour, "opacity": 0.2, "showlegend": False, "hoverinfo": "skip"},
        {"x": x, "y": y, "name": plot_text(name), "line": {"color": colour}, "marker": marker},
    ]
