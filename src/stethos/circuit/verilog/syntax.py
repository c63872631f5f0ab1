"""From Verilog's text to its modules, with their ports and nets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from lark import Token, Tree, UnexpectedCharacters, UnexpectedToken

from stethos._base.grammar import load_grammar, parse_within
from stethos.circuit.gates import (
    MAX_DEPTH,
)
from stethos.errors import InputError, Location

MAX_WIDTH = 1 << 16

_ADVICE = "only gate-level Verilog is read, so synthesize anything else first"


class Syntax(Protocol):
    """One of Lark's trees, whose children are what the grammar's rule says."""

    data: str
    children: list[Any]

    def find_data(self, data: str) -> Iterator[Any]:
        """All the trees of one rule in this one."""

    def scan_values(self, pred: Callable[[Any], bool]) -> Iterator[Any]:
        """The leaves that pass a test, in order."""


class Net(NamedTuple):
    """A declared wire or register."""

    indices: range | None  # from its lowest bit to its highest; a scalar has none
    is_signed: bool = False


@dataclass
class Module:
    """A module's declarations, and its other items as they were parsed."""

    name: str
    where: Location
    ports: list[str] = field(default_factory=list)
    directions: dict[str, str] = field(default_factory=dict)
    nets: dict[str, Net] = field(default_factory=dict)
    items: list[Syntax] = field(default_factory=list)

    def cells(self) -> list[str]:
        """The kind of each of its instances."""
        statements = (item.children for item in self.items if item.data == "instances")
        return [name_of(kind) for kind, _, *instances in statements for _ in instances]


def name_of(token: Any) -> str:
    """An identifier, without the backslash of an escaped one, or the second that Yosys may add."""
    return str(token).lstrip("\\") or str(token)


def place_of(tree: Syntax, file: str) -> Location:
    """Where a piece of syntax begins."""
    first = next(tree.scan_values(lambda value: isinstance(value, Token)), None)
    return Location(file, first.line if first else None)


def parse_modules(text: str, file: str) -> dict[str, Module]:
    """The modules of a text, by name."""
    parser = load_grammar(Path(__file__).with_name("verilog.lark"), positions=False)
    try:
        tree: Syntax = parse_within(parser, text, MAX_DEPTH, Location(file))
    except UnexpectedCharacters as error:
        seen = text[error.pos_in_stream or 0 :][:30].split()[0]
        raise InputError(f"unexpected {seen!r}; {_ADVICE}", Location(file, error.line)) from None
    except UnexpectedToken as error:
        cause = f"unexpected {error.token[:30]!r}; {_ADVICE}"
        if error.token.type == "$END":
            cause = "the file ends inside a module"
        raise InputError(cause, Location(file, error.line)) from None
    modules: dict[str, Module] = {}
    for syntax in tree.children:
        module = _module(syntax, file)
        if modules.setdefault(module.name, module) is not module:
            raise InputError(f"there are two modules called {module.name!r}", module.where)
    return modules


def _module(syntax: Syntax, file: str) -> Module:
    name, ports, *items = syntax.children
    module = Module(name_of(name), place_of(syntax, file))
    header: list[Any] = []
    for port in ports.children if ports else ():
        if isinstance(port, Tree):
            *header, port = port.children
        module.ports.append(name_of(port))
        if header:  # it holds for the bare names that follow too
            _declare(module, port, header, file)
    for item in items:
        if item.data != "declaration":
            module.items.append(item)
            continue
        parts = [part for part in item.children if not _is_delay(part)]
        declared = [part for part in parts if part and getattr(part, "data", "") == "declared"]
        header = parts[: -len(declared)]
        for entry in declared:
            _declare(module, entry.children[0], header, file, entry.children[1])
    for port in module.ports:
        if port not in module.directions:
            raise InputError(f"the port {port!r} is no input or output", module.where)
    for port in module.directions.keys() - module.ports:
        raise InputError(f"{port!r} is not among the ports of {module.name!r}", module.where)
    return module


def _is_delay(part: object) -> bool:
    return isinstance(part, Token) and part.type in ("INTEGER", "REAL")


def _declare(
    module: Module, token: Token, header: list[Any], file: str, value: Syntax | None = None
) -> None:
    name = name_of(token)
    where = Location(file, token.line)
    stated: dict[str, list[Any]] = {
        part.data: part.children for part in header if isinstance(part, Tree)
    }
    indices = None
    if "range" in stated:
        indices = span(*map(int, stated["range"]))
        if len(indices) > MAX_WIDTH:
            raise InputError(f"{name!r} has more than {MAX_WIDTH:,} bits", where)
    earlier = module.nets.get(name, Net(None))
    if indices and earlier.indices and indices != earlier.indices:
        raise InputError(f"{name!r} is declared with two ranges", where)
    module.nets[name] = Net(indices or earlier.indices, earlier.is_signed or "signed" in header)
    if "direction" in stated:
        module.directions[name] = str(stated["direction"][0])
    kind = stated.get("net_kind", ["wire"])[0]
    if kind.startswith("supply"):
        value = Tree("number", ["-1" if kind == "supply1" else "0"])
    if value and kind not in ("reg", "logic"):  # a register's is only its first value
        assignment = Tree("assignment", [Tree("reference", [token]), value])
        module.items.append(Tree("assign", [assignment]))


def span(left: int, right: int) -> range:
    """The indices of [left:right], from the lowest bit, which is on the right."""
    return range(right, left + 1) if left >= right else range(right, left - 1, -1)
