"""Tables in text files. DuckDB reads a clean one as it is, and any other through a clean copy."""

import gzip
import tempfile
import zlib
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import IO

from stethos._base.files import extension, naming
from stethos.errors import InputError, Location
from stethos.trace.log import ReadOptions
from stethos.trace.table import Table

MAX_LINE = 2_000_000
MAX_UNPACKED_BYTES = 1 << 34


class TextTable(Table):
    """A table in a text file, which may be gzipped."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self._copy: tempfile.TemporaryDirectory[str] | None = None
        self._source = self._as_text()

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="stethos-")

    def _as_text(self) -> str:
        """The path of the table as plain text."""
        if extension(self.name) != ".gz":
            return self.name
        path = f"{self._scratch.name}/unpacked"
        with naming(self.name), gzip.open(self.name) as packed, open(path, "wb") as out:
            try:
                while block := packed.read1(1 << 16):
                    out.write(block)
                    if out.tell() > MAX_UNPACKED_BYTES:
                        cause = f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit"
                        raise InputError(cause, Location(self.name))
            except EOFError:
                self.leave_out("the gzip file is cut off", f"after {out.tell():,} bytes of text")
            except zlib.error as error:
                raise InputError("the gzip file is damaged", Location(self.name)) from error
        return path

    @property
    def _path(self) -> str:
        return f"{self._copy.name}/rows" if self._copy else self._source

    @abstractmethod
    def _row_lines(self) -> Iterator[tuple[int, int]]:
        """The line on which each record starts, and how many rows it stands for."""

    @abstractmethod
    def _write_clean(self, out: IO[str]) -> None:
        """Write every row in the plainest form, or raise the first row's error."""

    def _lines(self) -> Iterator[str]:
        with naming(self.name), open(self._source, encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), start=1):
                if len(line) == MAX_LINE:
                    cause = f"the line is over the limit of {MAX_LINE:,} characters"
                    raise InputError(cause, Location(self.name, number))
                if number > 1 and line.endswith("\0"):  # as a logger that loses power leaves it
                    self._cut_short(number, has_data=bool(line.strip("\0")))
                    return
                yield line

    def _repair(self) -> bool:
        if self._copy:
            return False
        path = f"{self._scratch.name}/rows"
        with naming(path), open(path, "w", encoding="utf-8", newline="") as out:
            self._write_clean(out)
        self._copy = self._scratch  # only once it is whole, or a later read would lose the rest
        return True

    @cached_property
    def _last_line(self) -> tuple[int, str]:
        return deque(enumerate(self._lines(), start=1), maxlen=1)[0]

    def _is_unfinished(self, line: int) -> bool:
        """Whether this is the last line, and the file stops before its end."""
        return line == self._last_line[0] and not self._last_line[1].endswith("\n")

    def _cut_short(self, line: int, has_data: bool = True) -> None:
        self.warn(f"{self.name}:{line}: the last line is cut short, and is left out")
        if has_data:
            self.leave_out("the last line is cut short", f"line {line}", 1)

    def error(self, row: int, cause: str) -> InputError:
        for line, rows in self._row_lines():
            if (row := row - rows) < 0:
                return InputError(cause, Location(self.name, line))
        return InputError(cause, Location(self.name))
