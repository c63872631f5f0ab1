"""A learned detector's details in words and plots."""

from collections.abc import Mapping
from typing import Any

from stethos._base.document import Cell, Document, counted, plot_text
from stethos.system import Candidate
from stethos.system.describer import Describer, shown_time, time_label, time_text
from stethos.system.labels import UNKNOWN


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
