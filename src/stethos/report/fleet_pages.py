"""A page for each log of a fleet, in a folder beside the fleet's own, with one copy of Plotly."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from stethos._base.document import Document
from stethos._base.files import naming
from stethos._base.outputs import remove_output, write_whole
from stethos.report.page import Page, plotly_script

SCRIPT = "plotly.js"
MAX_NAME = 80


def log_page(document: Document) -> str:
    """The HTML of one log's page."""
    return Page.of(document).html(shared_script=SCRIPT)


def save_log_pages(report: Path, pages: Mapping[str, str]) -> dict[str, str]:
    """Write each log's page, and give the address of each from the fleet's."""
    folder = report.with_name(f"{report.stem}-logs")
    earlier = _linked_pages(report, folder)
    write_whole(folder / SCRIPT, plotly_script())
    addresses = {}
    for number, (log, html) in enumerate(pages.items(), 1):
        plain = re.sub(r"[^\w.-]+", "_", Path(log).name)[:MAX_NAME]
        page = folder / f"{number}-{plain}.html"
        write_whole(page, html)
        addresses[log] = _address(page)
        earlier.discard(page)
    for stale in earlier:
        remove_output(stale)
    return addresses


def _linked_pages(report: Path, folder: Path) -> set[Path]:
    """The pages of the report that is about to be replaced. Any other file is the user's."""
    if not report.is_file():
        return set()
    with naming(report):
        html = report.read_text("utf-8", "replace")
    addresses = set(re.findall(r'<a href="([^"]+)"', html))
    return {page for page in folder.glob("*.html") if _address(page) in addresses}


def _address(page: Path) -> str:
    return f"./{quote(page.parent.name)}/{quote(page.name)}"
