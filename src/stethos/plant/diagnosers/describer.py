"""The symptoms that `goalart` and `fact` reason from, as tables."""

from collections.abc import Mapping
from typing import Any

from stethos._base.document import Document
from stethos.system.describer import Describer


class SymptomDescriber(Describer):
    """The describer of a flow model's alarms, and of an observer's deviant residuals."""

    known = frozenset(["alarms", "consequences", "symbols"])

    def describe(
        self, document: Document, details: Mapping[str, Any], time_unit: str | None
    ) -> None:
        """Add a row for each sensor that was abnormal when the fault was last seen."""
        if alarms := details.get("alarms"):
            follows = set(details["consequences"])
            rows = [
                [sensor, state, "a root cause" if sensor in follows else "the sensor itself"]
                for sensor, state in alarms.items()
            ]
            document.heading("Alarms")
            document.table(["sensor", "state", "explained by"], rows)
        if symbols := details.get("symbols"):
            rows = [[name, "above" if sign == "+" else "below"] for name, sign in symbols.items()]
            document.heading("Residuals")
            document.table(["sensor", "against the observer"], rows)
