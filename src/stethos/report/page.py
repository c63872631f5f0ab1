"""A `Document` as one HTML file that opens offline.

>>> page = Page("Pump", "3 of 4 checks pass")
>>> page.table(["check", "status"], [["<flow>", "fail"]])
>>> "&lt;flow&gt;" in page.html()
True
"""

import base64
import gzip
import json
import math
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader

from stethos._base.document import (
    Block,
    Cell,
    Document,
    Figure,
    Folded,
    Headline,
    Link,
    Shortened,
    TableBlock,
)
from stethos._base.files import PathLike
from stethos._base.outputs import write_whole
from stethos.report.style import PALETTE, STATUS_COLOURS

WORDY_LETTERS = 60
"""A table whose columns are together wider than this is shown as cards on a phone."""


class Page(Document):
    """A document that renders itself as HTML."""

    @classmethod
    def of(cls, document: Document) -> "Page":
        """The page of a result's description."""
        page = cls(document.title)
        page._blocks += document.blocks_for("page")
        return page

    def html(self, shared_script: str = "", back: str = "") -> str:
        """The whole file. Plotly is inlined for its plots, unless `shared_script` names a copy."""
        blocks = list(self.blocks_for("page"))
        folder = FileSystemLoader(Path(__file__).with_name("templates"))
        template = Environment(loader=folder, autoescape=True).get_template("page.html")
        return template.render(
            title=self.title,
            summary=[_cell(block.text) for block in blocks if isinstance(block, Headline)],
            blocks=[_fields(block) for block in blocks if not isinstance(block, Headline)],
            palette=PALETTE,
            has_figures=any(map(_has_figure, blocks)),
            plotly=_packed_plotly,
            shared_script=shared_script,
            back=back,
        )

    def save(self, path: PathLike) -> None:
        """Write the file, whole or not at all."""
        write_whole(path, self.html())


def _has_figure(block: Block) -> bool:
    if isinstance(block, Folded):
        return any(map(_has_figure, block.blocks))
    return isinstance(block, Figure)


def _fields(block: Block) -> dict[str, Any]:
    """What the template needs of a block."""
    fields = block._asdict() | {"kind": type(block).__name__.lower()}
    if isinstance(block, TableBlock):
        cells = [[_cell(value) for value in row] for row in block.rows]
        numeric = [any(row[i]["is_number"] for row in cells) for i in range(len(block.header))]
        fields["columns"] = list(zip(block.header, numeric, strict=True))
        fields["rows"] = cells
        width = sum(
            max(len(cell["text"]) for cell in column) for column in zip(*cells, strict=False)
        )
        fields["is_wordy"] = width > WORDY_LETTERS or len(numeric) > 8
    elif isinstance(block, Folded):
        fields["blocks"] = [_fields(inner) for inner in block.blocks]
    elif isinstance(block, Figure):
        figure = _plain({"data": block.traces, "layout": block.layout})
        fields["packed"] = _packed(json.dumps(figure, separators=(",", ":")))
    return fields


def _packed(text: str) -> str:
    """Compressed, in letters that can end no script element. The browser unpacks it."""
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


@cache
def _packed_plotly() -> str:
    """plotly.js, packed once: that takes longer than the rest of most pages."""
    return _packed(plotly_script())


def _cell(value: Cell) -> dict[str, Any]:
    if isinstance(value, Link):
        return {"text": str(value), "is_number": False, "target": value.target, "zoom": value.zoom}
    if isinstance(value, Shortened):
        return {"text": value.shown, "is_number": False, "rest": value.rest}
    if value is None or isinstance(value, str):
        return {"text": value or "", "is_number": False, "colour": STATUS_COLOURS.get(value or "")}
    text = f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
    if isinstance(value, float) and 1e4 <= abs(value) < 1e15:
        text = f"{value:,.0f}"
    return {"text": text, "is_number": True, "colour": None}


def _plain(value: Any) -> Any:
    """JSON values, with null for a number that is not finite: Plotly leaves a gap there."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.isfinite(value), value, np.array(None)).tolist()
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def plotly_script() -> str:
    """The text of plotly.js."""
    # Importing plotly would take longer than the rest of a report.
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")
