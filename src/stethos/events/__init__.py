"""Event logs and the spans of distributed traces, with their formats."""

from stethos.events.log import EventLog
from stethos.events.rows import Event, Number, decimal_text, exact
from stethos.events.tables import EventColumns

__all__ = ["Event", "EventColumns", "EventLog", "Number", "decimal_text", "exact"]
