"""The syntax tree, and the precedence that turns a row of operators into one."""

import re
from typing import NamedTuple

from stethos.errors import InputError, Location

MAX_NESTING = 200
MAX_TERMS = 200_000

# Loosest first. Operators of one level stay side by side, in a node of that level's kind.
_LEVELS = [
    ("logic", "-> <-> xor"),
    ("logic", "||"),
    ("logic", "&&"),
    ("temporal", "U R S T W until"),
    ("prefix", "G F H O X Y"),
    ("arithmetic", "|"),
    ("arithmetic", "^"),
    ("arithmetic", "&"),
    ("comparison", "== !="),
    ("comparison", "< <= > >="),
    ("arithmetic", "<< >>"),
    ("arithmetic", "+ -"),
    ("arithmetic", "* / % pow"),
]
_LEVEL = {op: level for level, (_, ops) in enumerate(_LEVELS) for op in ops.split()}
_TIGHTEST = len(_LEVELS)


class Source(NamedTuple):
    file: str
    text: str

    @property
    def most_terms(self) -> int:
        """How far it may expand. A long text, as a detector of many signals has, may go further."""
        return min(max(MAX_TERMS, 2 * len(self.text)), 5 * MAX_TERMS)


class Node:
    """A node of any kind. A part that was left out is a child of kind "absent"."""

    __slots__ = ("children", "depth", "end", "kind", "line", "source", "start", "value")

    def __init__(
        self,
        source: Source,
        kind: str,
        value: str,
        children: list["Node"],
        span: tuple[int, int, int],
    ) -> None:
        self.source, self.kind, self.value, self.children = source, kind, value, children
        self.line, self.start, self.end = span
        self.depth: int = 1 + max((child.depth for child in children), default=0)
        self.check_depth()

    def __bool__(self) -> bool:
        return self.kind != "absent"

    def check_depth(self) -> None:
        if self.depth > MAX_NESTING:
            raise self.error(f"this is nested more than {MAX_NESTING} deep, which is the limit")

    def text(self, last: "Node | None" = None, limit: int = 400) -> str:
        """What was written from here through `last`, on one line and without comments."""
        end = (last or self).end
        written = self.source.text[self.start : min(end, self.start + limit)]
        lines = [line if '"' in line else line.split("--")[0] for line in written.split("\n")]
        return " ".join(" ".join(lines).split()) + ("…" if end > self.start + limit else "")

    @property
    def location(self) -> Location:
        column = self.start - self.source.text.rfind("\n", 0, self.start)
        return Location(self.source.file, self.line, column)

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.location)


def unquoted(word: Node) -> str:
    """The text of a string, a name as it is, or nothing for a part that was left out."""
    if not word.value.startswith('"'):
        return word.value
    return re.sub(r'\\(["\\])', r"\1", word.value[1:-1])


def shape(row: list[Node]) -> Node:
    """Group a row by precedence. A chain's children are operands with operators between."""
    open_groups: list[tuple[int, list[Node]]] = []

    def close(tighter_than: int, operand: Node) -> Node:
        while open_groups and open_groups[-1][0] > tighter_than:
            level, children = open_groups.pop()
            first = children[0]
            kind = "unary" if first.kind == "prefix" else _LEVELS[level][0]
            span = (first.line, first.start, operand.end)
            operand = Node(first.source, kind, "", [*children, operand], span)
        return operand

    operand = row[0]
    for item in row:
        if item.kind == "prefix":
            open_groups.append((_LEVEL[item.value] if item.value.isalpha() else _TIGHTEST, [item]))
        elif item.kind == "infix":
            level = _LEVEL[item.value]
            operand = close(level, operand)
            if open_groups and open_groups[-1][0] == level:
                open_groups[-1][1].extend([operand, item])
            else:
                open_groups.append((level, [operand, item]))
        else:
            operand = item
    return close(-1, operand)
