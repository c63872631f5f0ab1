"""A result's description, which the terminal and an HTML page both render.

>>> document = Document("Pump")
>>> document.answer("3 of 4 checks pass")
>>> document.page_only(Document.text, "The flow is in litres a minute.")
>>> list(document.blocks_for("terminal"))
[Headline(text='3 of 4 checks pass')]
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

Cell = str | int | float | None
Medium = Literal["terminal", "page"]


class Link(str):
    """A cell that leads to a heading's anchor or to another page, and may zoom the linked plots."""

    target: str
    zoom: tuple[float, float] | None

    def __new__(cls, text: str, target: str, zoom: tuple[float, float] | None = None) -> "Link":
        link = super().__new__(cls, text)
        link.target = target
        link.zoom = zoom
        return link


class Shortened(str):
    """A cell that lists a few things. On a page, its "and 2 more" opens the rest."""

    shown: str
    rest: Sequence[str]

    def __new__(cls, things: Sequence[str], most: int) -> "Shortened":
        shown = ", ".join(things[:most])
        rest = things[most:]
        cell = super().__new__(cls, f"{shown} and {len(rest):,} more" if rest else shown)
        cell.shown = shown
        cell.rest = rest
        return cell


class Headline(NamedTuple):
    """The result in a sentence. A page opens with it, wherever it stands."""

    text: str


class Heading(NamedTuple):
    """The title of what follows. Level 2 is a section, and level 3 is a part of one."""

    text: str
    level: int
    anchor: str = ""
    names: Sequence[str] = ()


class Text(NamedTuple):
    """A paragraph."""

    text: str


class Code(NamedTuple):
    """Lines whose layout matters."""

    text: str


class Items(NamedTuple):
    """A list of sentences."""

    texts: list[str]


class TableBlock(NamedTuple):
    """Rows under a header. Numbers align to the right, and a status has its colour."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


class Figure(NamedTuple):
    """A plot in plotly.js's own terms. The terminal leaves it out."""

    traces: Sequence[Mapping[str, Any]]
    layout: Mapping[str, Any]
    height: int
    linked: bool


class Folded(NamedTuple):
    """Blocks that a page shows when the text is clicked. The terminal leaves them out."""

    text: str
    blocks: Sequence["Block"]
    is_open: bool = False  # then it has no text, and is left out only on paper


Block = Headline | Heading | Text | Code | Items | TableBlock | Figure | Folded


class _Deferred(NamedTuple):
    medium: Medium
    describe: Callable[..., None]
    arguments: tuple[Any, ...]


class Document:
    """A title and blocks, in the order in which they were added."""

    def __init__(self, title: str = "", summary: str = "") -> None:
        self.title = title
        self._blocks: list[Block | _Deferred] = [Headline(summary)] if summary else []

    def answer(self, text: str) -> None:
        """Add the result in a sentence."""
        self._blocks.append(Headline(text))

    def heading(
        self, text: str, level: int = 2, anchor: str = "", names: Iterable[str] = ()
    ) -> None:
        """Start a section. A `Link` to "#anchor" leads here, as does each mention of `names`."""
        self._blocks.append(Heading(text, level, anchor, list(names)))

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._blocks.append(Text(text))

    def code(self, text: str) -> None:
        """Add lines whose layout matters."""
        self._blocks.append(Code(text))

    def items(self, texts: Iterable[str]) -> None:
        """Add a list of sentences, unless it is empty."""
        if listed := list(texts):
            self._blocks.append(Items(listed))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        """Add a table."""
        self._blocks.append(TableBlock(header, list(rows)))

    def figure(
        self,
        traces: Sequence[Mapping[str, Any]],
        layout: Mapping[str, Any] | None = None,
        *,
        height: int = 320,
        linked: bool = False,
    ) -> None:
        """Add a plot, with arrays allowed. Pass users' names through `plot_text`.

        It is drawn when it scrolls into view. All `linked` figures zoom together along x.
        """
        self._blocks.append(Figure(traces, layout or {}, height, linked))

    def folded(self, text: str, describe: Callable[..., None], *arguments: Any) -> None:
        """Add what `describe(document, *arguments)` adds, to be opened by a click on the text."""
        part = Document()
        describe(part, *arguments)
        self._blocks.append(Folded(text, list(part.blocks_for("page"))))

    def on_screen(self, describe: Callable[..., None], *arguments: Any) -> None:
        """Add what `describe(document, *arguments)` adds, but not to a printed page."""
        part = Document()
        describe(part, *arguments)
        self._blocks.append(Folded("", list(part.blocks_for("page")), is_open=True))

    def page_only(self, describe: Callable[..., None], *arguments: Any) -> None:
        """Add what `describe(document, *arguments)` adds. It runs only if a page is rendered."""
        self._blocks.append(_Deferred("page", describe, arguments))

    def terminal_only(self, describe: Callable[..., None], *arguments: Any) -> None:
        """The same for the terminal: a short form of something that a page shows in full."""
        self._blocks.append(_Deferred("terminal", describe, arguments))

    def blocks_for(self, medium: Medium) -> Iterator[Block]:
        """The blocks that one renderer shows."""
        for block in self._blocks:
            if not isinstance(block, _Deferred):
                yield block
            elif block.medium == medium:
                part = Document()
                block.describe(part, *block.arguments)
                yield from part.blocks_for(medium)


def listed(names: Sequence[str], most: int = 3) -> str:
    """Names in a row, of which only the first few are given.

    >>> listed("abc"), listed("abcde")
    ('a, b and c', 'a, b, c and 2 more')
    """
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 step" or "1,200 steps"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plot_text(text: str) -> str:
    """A user's text for a plot, where Plotly would read tags and %{...} in it."""
    import html  # here, since its tables slow the start of every command

    return html.escape(text, quote=False).replace("%{", "%\u200b{")
