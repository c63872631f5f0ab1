"""The first pass: text to a syntax tree."""

import re
from collections import Counter
from pathlib import Path
from typing import Literal

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from stethos._base.grammar import load_grammar, parse_within
from stethos.errors import InputError, Location, suggest
from stethos.spec.syntax import MAX_NESTING, MAX_TERMS, Node, Source, shape

Dialect = Literal["stx", "c2po", "mltl"]

VERSION = 3
MAX_BYTES = 4 << 20

_PLAIN = dict(
    zip("¬→↔∨∧≠≤≥•⋅÷", ["!", "->", "<->", "||", "&&", "!=", "<=", ">=", "*", "*", "/"], strict=True)
)
_PLAIN_MLTL = {"&": "&&", "|": "||", "~": "!", "TRUE": "true", "FALSE": "false"}
_LEAVES = {"number", "duration", "string", "truth", "name", "atom", "quantity", "type", "rate"}
_LEAVES |= {"frequency", "modifier"}
_SECTION_USAGE = {
    "IMPORT": 'IMPORT "file.stx" with limit := 3 without requirement;',
    "MEASURE": "MEASURE name := max(x);",
}
_NO_TERMS = re.compile(r'"(?:\\.|[^"\\\n])*+"?|--.*|\bTABLE[ \t]+\w+(?:--.*|[\s\d.eE+-])*+')
_TERM = re.compile(r"[\w.]+|[<>=!]=|(?<![-<>])[<>](?![-<>])")  # an operand, or a comparison
_PREFIXES = {"!", "¬", "~", "-", "+", "G", "F", "H", "O"}
_IMPLICATIONS = {"->", "→"}
_TEMPORAL = {"U", "R", "S", "T", "W", "until"}


class _Chains:
    """Counts the operators that nest without brackets, as in `!!!p`, `p -> q -> r` and `a.b.c`."""

    def __init__(self) -> None:
        self._rows = [Counter[str]()]  # one for each open bracket

    def __call__(self, token: Token) -> int:
        row = self._rows[-1]
        # X and Y are operators only where they follow each other, since they may be names.
        row["shift"] = row["shift"] + 1 if token in ("X", "Y") else 0
        if token in (".", "["):
            row["suffix"] += 1
        if token in ("(", "[", "{"):
            self._rows.append(Counter())
        elif token in (")", "]", "}") and len(self._rows) > 1:
            self._rows.pop()
            if token != "]":  # an operand has ended, and not an operator's interval
                self._rows[-1]["prefix"] = 0
        elif token in (";", ",", "\n", "<->", "↔", "xor"):
            row.clear()
        elif token in _PREFIXES or token in _TEMPORAL:
            row["prefix" if token in _PREFIXES else "temporal"] += 1
            row["suffix"] = 0
        elif token[:1].isalnum() or token[:1] in '._"':
            row["prefix"] = 0
        else:
            self._rows[-1] = Counter(implication=row["implication"] + (token in _IMPLICATIONS))
        return max(self._rows[-1].values(), default=0)


def _parser(dialect: Dialect) -> Lark:
    file = Path(__file__).with_name("mltl.lark" if dialect == "mltl" else "stx.lark")
    return load_grammar(file, without=None if dialect == "stx" else "// stx")


def parse(source: Source, dialect: Dialect) -> list[Node]:
    """The declarations, in the order in which they were written."""
    if len(source.text) > MAX_BYTES:
        raise InputError(
            f"the text is over the limit of {MAX_BYTES:,} bytes", Location(source.file)
        )
    # Before parsing, since a later version may have syntax that this one would only stumble on.
    stated = re.search(r"^[ \t]*VERSION[ \t]+(\S+?)[ \t]*;", source.text, re.MULTILINE)
    if dialect == "stx" and stated and stated[1] not in map(str, range(1, VERSION + 1)):
        where = Location(source.file, source.text.count("\n", 0, stated.start()) + 1)
        raise InputError(f"this Stethos reads the language up to version {VERSION}", where)
    _check_length(source)
    try:
        tree = parse_within(
            _parser(dialect), source.text + "\n", MAX_NESTING, Location(source.file), _Chains()
        )
    except UnexpectedInput as error:
        raise _syntax_error(error, source, dialect) from None
    spellings = _PLAIN_MLTL if dialect == "mltl" else _PLAIN
    absent = Node(source, "absent", "", [], (1, 0, 0))
    made: dict[int, Node] = {}

    def node_for(child: Tree[Token] | Token | None) -> Node:
        if isinstance(child, Token):
            span = (child.line or 1, child.start_pos or 0, child.end_pos or 0)
            return Node(source, "token", spellings.get(child, str(child)), [], span)
        return absent if child is None else made.pop(id(child))

    for branch in tree.iter_subtrees():
        children = [node_for(child) for child in branch.children]
        if branch is tree:
            return children
        span = (branch.meta.line, branch.meta.start_pos, branch.meta.end_pos)
        made[id(branch)] = _node(source, str(branch.data), children, span)
    return []


def _check_length(source: Source) -> None:
    """Refuse at once a text with more terms than any could have. Parsing it would take long."""
    if len(source.text) > MAX_TERMS:
        formulas = _NO_TERMS.sub(" ", source.text)
        if len(_TERM.findall(formulas)) > MAX_TERMS:
            cause = f"the specification expands past the limit of {MAX_TERMS:,} terms"
            raise InputError(cause, Location(source.file))


def _node(source: Source, kind: str, children: list[Node], span: tuple[int, int, int]) -> Node:
    if kind == "row":
        return shape(children)
    if kind == "group":
        inner = children[0]
        group = Node(source, kind, "", [], span)
        # A pair of brackets around an operator is one level of nesting, not two.
        group.children = inner.children if inner.kind == "group" else [inner]
        group.depth = inner.depth + (inner.kind == "group")
        group.check_depth()
        return group
    if kind in _LEAVES or kind in ("prefix", "infix"):
        return Node(source, kind, children[0].value, [c for c in children[1:] if c], span)
    return Node(source, kind, "", children, span)


def _misused_section(source: Source, token: Token) -> str | None:
    """IMPORT or MEASURE, where the item at fault starts so. They were then taken as names."""
    item = source.text[: token.end_pos].removesuffix(";").rpartition(";")[2]
    words = re.findall(r"\w+", re.sub(r"--.*", "", item))
    return words[0] if words and words[0] in _SECTION_USAGE else None


def _syntax_error(error: UnexpectedInput, source: Source, dialect: Dialect) -> InputError:
    where = Location(source.file, error.line, error.column)
    if not isinstance(error, UnexpectedToken):
        character = (source.text + "\n")[error.pos_in_stream or 0]
        hints = {"=": "; compare with == and define with :=", '"': "; the string never ends"}
        hints |= dict.fromkeys("“”'", '; put a string in straight double quotes (")')
        return InputError(f"unexpected {character!r}{hints.get(character, '')}", where)
    ends = {"$END": "end of the file", "_NEWLINE": "end of the line"}
    seen = ends.get(error.token.type) or repr(str(error.token)[:40])
    spelt = {terminal.name: terminal.pattern.value for terminal in _parser(dialect).terminals}
    accepted = {spelt.get(name, name) for name in error.accepts}
    closers = [repr(mark) for mark in ";)]},:" if mark in accepted]
    if section := _misused_section(source, error.token):
        hint = f"; write {_SECTION_USAGE[section]}"
    elif "NUMBER" in error.accepts or "ATOM" in error.accepts:
        hint = "; expected a value or a formula"
    elif "FREQUENCY" in error.accepts:
        hint = "; expected a rate such as 10Hz, or a period such as 100ms"
    elif ":=" in accepted:
        hint = "; expected ':='"
    elif closers:
        hint = f"; expected {' or '.join(closers)}"
    elif "INPUT" in accepted:
        sections = [word for word in accepted if word.isalpha() and word.isupper()]
        hint = suggest(error.token, sections) or "; expected a section such as INPUT or FTSPEC"
    else:
        hint = "; expected a name" if "NAME" in error.accepts else ""
    return InputError(f"unexpected {seen}{hint}", where)
