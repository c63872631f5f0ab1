"""A compiled specification, ready to run on logs and streams."""

from typing import Any

from stethos.errors import InputError, Location
from stethos.files import PathLike, extension, read_bytes, write_whole
from stethos.monitor.batch import End
from stethos.monitor.run import Result
from stethos.monitor.stream import KEPT_VIOLATIONS, Stream, checked_end, require_bounded
from stethos.runtime import image
from stethos.runtime.program import Program
from stethos.spec import Dialect, Options, compile_file, compile_text
from stethos.spec.mapfile import read_map
from stethos.trace import ReadOptions, open_log
from stethos.trace.align import CHUNK_STEPS


class Monitor:
    """
    >>> monitor = Monitor.from_text("INPUT p, q: bool; SPEC answered: p -> F[0,1] q;")
    >>> result = monitor.run({"p": [1, 0, 1, 0], "q": [0, 1, 0, 0]})
    >>> result["answered"].status, result["answered"].violations
    ('fail', [(2, 2)])
    """

    def __init__(self, program: Program, warnings: tuple[str, ...] = ()) -> None:
        self.program, self.warnings = program, warnings

    @classmethod
    def from_text(
        cls, text: str, dialect: Dialect = "stx", *, mission_time: int | str | None = None
    ) -> "Monitor":
        return cls(*compile_text(text, dialect, Options(mission_time), "<text>"))

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        *,
        mission_time: int | str | None = None,
        map_file: PathLike | None = None,
    ) -> "Monitor":
        """A .stx, .c2po or .mltl specification, or a saved image under any other name."""
        options = Options(mission_time, read_map(map_file) if map_file else None)
        if extension(path) not in (".stx", ".c2po", ".mltl"):
            content = read_bytes(path, image.MAX_BYTES)
            if extension(path) == image.EXTENSION or content.startswith(image.MAGIC):
                if options != Options():
                    cause = "an image is compiled already; give these options to stethos compile"
                    raise InputError(cause, Location(str(path)))
                return cls(image.decode(content, str(path)))
        return cls(*compile_file(path, options))

    def save(self, path: PathLike) -> None:
        """Write the image."""
        require_bounded(self.program)
        write_whole(path, image.encode(self.program))

    def run(
        self,
        log: Any,
        end: End = "open",
        *,
        reading: ReadOptions | None = None,
        chunk_steps: int = CHUNK_STEPS,
    ) -> Result:
        """Monitor a file, a `Trace`, a data frame, or a mapping from names to arrays."""
        if chunk_steps < 1:
            raise InputError("a chunk needs at least one step")
        opened = open_log(log, [each.column for each in self.program.inputs], reading)
        return Result(self.program, opened, checked_end(end), chunk_steps)

    def stream(self, end: End = "open", *, kept_violations: int = KEPT_VIOLATIONS) -> Stream:
        return Stream(self.program, checked_end(end), kept_violations)
