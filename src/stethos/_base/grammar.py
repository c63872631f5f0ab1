"""Parsers for the grammars that ship with Stethos."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedToken

from stethos._base.files import private_folder
from stethos.errors import InputError, Location

_STACK_PER_LEVEL = 16  # more symbols than any rule of these grammars has before a nested one


@cache
def load_grammar(
    file: Path, without: str | tuple[str, ...] | None = None, positions: bool = True
) -> Lark:
    """An LALR parser, whose tables are cached on disk.

    Lines of the grammar that end in `without` are left out. With `positions`, trees know theirs.
    """
    lines = file.read_text("utf-8").splitlines()
    if without:
        lines = [line for line in lines if not line.endswith(without)]
    grammar = "\n".join(lines)
    return Lark(grammar, parser="lalr", propagate_positions=positions, cache=_cache(grammar))


def _cache(grammar: str) -> str | bool:
    """Where to keep a parser. It is a pickle, so it must be where nobody else can write."""
    folder = private_folder("cache")
    # Lark checks its own version and Python's, and rewrites a file that has others.
    name = f"parser-{zlib.crc32(grammar.encode()):08x}-{sys.implementation.cache_tag}"
    return str(folder / name) if folder else False


def parse_within(
    parser: Lark,
    text: str,
    limit: int,
    start: Location,
    chain_length: Callable[[Token], int] | None = None,
) -> Tree[Token]:
    """The tree of a text, which is refused as soon as it is plainly nested past the limit.

    Parsing a megabyte takes many seconds, so the caller's exact check of the tree would come late.
    `chain_length` sees each token, and counts nesting that the grammar reads as a flat list.
    """
    parsing = parser.parse_interactive(text)
    stack = parsing.parser_state.state_stack
    token = None
    try:
        for token in parsing.iter_parse():
            is_long_chain = chain_length is not None and chain_length(token) > limit
            if is_long_chain or len(stack) > _STACK_PER_LEVEL * limit:
                where = Location(start.file, (start.line or 1) + (token.line or 1) - 1)
                cause = f"this is nested more than {limit} deep, which is the limit"
                raise InputError(cause, where)
        tree: Tree[Token] = parsing.feed_eof(token)  # type: ignore[no-untyped-call]
    except UnexpectedToken as error:
        error.interactive_parser = parsing  # as `parse` does; the error's `accepts` needs it
        raise
    return tree
