"""The formats of DXF, the diagnostic framework: its messages, scenarios and system catalogs."""

from stethos.dxf.catalog import catalog_xml, read_catalog, write_catalog
from stethos.dxf.parse import (
    MessageStream,
    parse_messages,
    read_messages,
    read_scenario,
    scenario_text,
    write_scenario,
)
from stethos.dxf.write import format_message

__all__ = [
    "MessageStream",
    "catalog_xml",
    "format_message",
    "parse_messages",
    "read_catalog",
    "read_messages",
    "read_scenario",
    "scenario_text",
    "write_catalog",
    "write_scenario",
]
