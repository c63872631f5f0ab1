"""Reads the files that a specification imports, each once."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from stethos._base.files import PathLike, extension, read_text
from stethos.errors import InputError, Location
from stethos.spec import ready
from stethos.spec.parse import MAX_BYTES, Dialect, parse
from stethos.spec.syntax import Node, Source, unquoted

MAX_IMPORT_DEPTH = 32
MAX_TOTAL_BYTES = MAX_BYTES


class SpecFile(NamedTuple):
    """A file's declarations, and the files that it is the first to import."""

    declarations: list[Node]
    imports: dict[Node, "SpecFile"]

    def has(self, kind: str) -> bool:
        """Whether it, or a file that it imports, has a declaration of this kind."""
        is_here = any(node.kind == kind for node in self.declarations)
        return is_here or any(module.has(kind) for module in self.imports.values())

    def statement(self, kind: str) -> Node | None:
        """Its RATE or MISSION, or else the one on which its imports agree."""
        nodes = [node for node in self.declarations if node.kind == kind]
        if len(nodes) > 1:
            raise nodes[1].error(f"{kind.upper()} is already stated on line {nodes[0].line}")
        if nodes:
            return nodes[0]
        agreed = None
        for declaration, module in self.imports.items():
            stated = module.statement(kind)
            if agreed and stated and stated.text() != agreed.text():
                places = f"{agreed.location} and {stated.location}"
                raise declaration.error(f"{kind.upper()} differs at {places}; state it here")
            agreed = agreed or stated
        return agreed


def load(source: Source, dialect: Dialect) -> SpecFile:
    """Parse a specification and all that it imports."""
    return _Loader().load(source, dialect)


def has_equations(path: object) -> bool:
    """Whether this names a .stx file that describes a system by its equations."""
    if not isinstance(path, str | os.PathLike) or extension(path) != ".stx":
        return False
    text = read_text(path, MAX_BYTES)
    may_have = "EQUATION" in text or "IMPORT" in text  # most files are spared a second parse
    return may_have and load(Source(str(path), text), "stx").has("equation")


class _Loader:
    def __init__(self) -> None:
        self._open: dict[str, str] = {}  # the chain of files being read, by their real paths
        self._imported: dict[str, Node] = {}
        self._size = 0

    def load(self, source: Source, dialect: Dialect) -> SpecFile:
        self._open[os.path.realpath(source.file)] = Path(source.file).name
        module = SpecFile(parse(source, dialect), {})
        for declaration in module.declarations:
            if declaration.kind == "import" and (imported := self._import(declaration)):
                module.imports[declaration] = imported
        self._open.popitem()
        return module

    def _import(self, declaration: Node) -> SpecFile | None:
        name, *changes = declaration.children
        path = _resolve(name)
        real = os.path.realpath(path)
        if real in self._open:
            chain = " imports ".join([*self._open.values(), path.name])
            raise name.error(f"the import is circular: {chain}")
        if real in self._imported:
            if changes:
                first = self._imported[real].location
                raise name.error(f"{name.value} is already imported at {first}; change it first")
            return None
        if len(self._open) > MAX_IMPORT_DEPTH:
            raise name.error(f"imports are nested past the limit of {MAX_IMPORT_DEPTH}")
        self._imported[real] = declaration
        text = read_text(path, MAX_BYTES)
        self._size += len(text)
        if self._size > MAX_TOTAL_BYTES:
            raise name.error(f"the imports are over the limit of {MAX_TOTAL_BYTES:,} bytes")
        return self.load(Source(str(path), text), "stx")


def is_ready(source: Source) -> bool:
    """Whether this is one of the files that come with Stethos."""
    return Path(source.file).is_relative_to(Path(ready.__file__).parent)


def _resolve(name: Node) -> Path:
    """A file beside the importing one or, for a name without an extension, a ready one."""
    written = unquoted(name)
    if not extension(written):
        try:
            return ready.ready_path(written)
        except InputError as error:
            raise name.error(f"{error.cause} (a file's name ends in .stx)") from None
    if extension(written) != ".stx":
        raise name.error("only a .stx file can be imported")
    path = Path(name.source.file).parent / written
    if not os.path.isfile(path):
        raise name.error(f"there is no file {str(path)!r}")
    return path


# R2U2's map files, which say in which column each input is.

_LINE = re.compile(r"([\w.\[\]]+?)(?:\[(\d{1,4})\.\.(\d{1,4})\])?\s*:\s*(\d{1,9})")
MAX_NAMES = 100_000


def read_map(path: PathLike) -> dict[str, int]:
    """Columns count from 0. `v[0..2]:4` puts an array's items in columns 4 to 6."""
    positions: dict[str, int] = {}
    count = 0
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), start=1):
        line = line.split("#")[0].strip()
        if not line:
            continue
        where = Location(str(path), number)
        if not (parts := _LINE.fullmatch(line[:1000])):
            raise InputError(f"expected name:column, as in alt:3, but found {line[:40]!r}", where)
        name, first, last, column = parts.groups()
        names = [f"{name}[{i}]" for i in range(int(first), int(last) + 1)] if first else [name]
        if (count := count + len(names)) > MAX_NAMES:
            raise InputError(f"the map is over the limit of {MAX_NAMES:,} names", where)
        positions |= {instance: int(column) + offset for offset, instance in enumerate(names)}
    return positions
