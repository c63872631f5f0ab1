"""A compiled specification, ready to run on logs and streams."""

from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from stethos._base.files import PathLike, extension, read_bytes
from stethos._base.outputs import write_whole
from stethos.errors import InputError, Location
from stethos.monitor.binding import Binding, Block
from stethos.monitor.engine import planes
from stethos.monitor.engine.batch import End
from stethos.monitor.engine.folding import Folding
from stethos.monitor.evidence import Tap, moment_values
from stethos.monitor.intake import Intake
from stethos.monitor.run import BatchPass, run_batch
from stethos.monitor.stream import KEPT_VIOLATIONS, Stream, checked_end, require_bounded
from stethos.monitor.views import Result
from stethos.runtime import image
from stethos.runtime.program import Program
from stethos.spec import EXTENSIONS, Dialect, Options, Specification
from stethos.spec.assemble import Definitions
from stethos.spec.imports import read_map
from stethos.spec.rewrite import compacted
from stethos.trace import ReadOptions, open_log
from stethos.trace.steps.matrix import row_period
from stethos.trace.steps.sampler import CHUNK_STEPS
from stethos.trace.trace import Samples

if TYPE_CHECKING:
    from threading import Event

    from stethos.bayes import BayesNet
    from stethos.monitor.live import Live

# The values of the signals under DEFINE at each step, for tables.


def defined_values(definitions: Definitions, run: BatchPass) -> dict[str, Samples]:
    """A condition's verdict, and a number's or a string's last value, from a run of the program."""
    recording = run.recording
    nodes = {shown.node for shown in definitions.values}
    pieces: dict[int, list[Samples]] = {node: [np.empty(0)] for node in nodes}
    for steps, numbers in moment_values(definitions.program, recording, nodes, recording.steps):
        for node, parts in pieces.items():
            parts.append(numbers[node][steps.ends])
    columns = {}
    for shown in definitions.values:
        values = np.concatenate(pieces[shown.node])
        columns[shown.name] = (
            _texts(values, recording.strings) if shown.kind == "string" else values
        )
    for name, output in zip(definitions.conditions, run.outputs, strict=True):
        columns[name] = planes.AS_NUMBER[output.codes()]
    return {name: columns[name] for name in definitions.names}


def _texts(codes: Samples, strings: list[str]) -> Samples:
    texts = np.array([*strings, None], dtype=object)
    return np.asarray(texts[np.nan_to_num(codes, nan=len(strings)).astype(np.intp)])


# A compiled specification, ready to run on logs and streams.

Constants = Mapping[str, float | str]


class Monitor:
    """A compiled specification, which judges logs, live sources and single samples.

    >>> monitor = Monitor.from_text("INPUT p, q: bool; SPEC answered: p -> F[0,1] q;")
    >>> result = monitor.run({"p": [1, 0, 1, 0], "q": [0, 1, 0, 0]})
    >>> result["answered"].status, result["answered"].violations
    ('fail', [(2, 2)])
    """

    def __init__(
        self, compiled: Specification | Program, blocks: Mapping[str, Block] | None = None
    ) -> None:
        self._specification = compiled if isinstance(compiled, Specification) else None
        self._program = compiled.program if isinstance(compiled, Specification) else compiled
        self.warnings = self._specification.warnings if self._specification else ()
        self.blocks: Mapping[str, Block] = blocks or {}

    @classmethod
    def from_text(
        cls,
        text: str,
        dialect: Dialect = "stx",
        *,
        mission_time: int | str | None = None,
        constants: Constants | None = None,
        blocks: Mapping[str, Block] | None = None,
        networks: "Mapping[str, BayesNet] | None" = None,
    ) -> "Monitor":
        """`networks` stand in for the files of the HEALTH sections that have their names."""
        options = Options(mission_time, None, constants or None, tuple(blocks or ()), networks)
        return cls(Specification(text, dialect, options, "<text>"), blocks)

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        *,
        mission_time: int | str | None = None,
        map_file: PathLike | None = None,
        constants: Constants | None = None,
        blocks: Mapping[str, Block] | None = None,
    ) -> "Monitor":
        """A .stx, .c2po, .mltl or FRET's .json file, or a saved image under any other name."""
        positions = read_map(map_file) if map_file else None
        options = Options(mission_time, positions, constants or None, tuple(blocks or ()))
        if extension(path) not in EXTENSIONS:
            content = read_bytes(path, image.MAX_BYTES)
            if extension(path) == image.EXTENSION or content.startswith(image.MAGIC):
                if options != Options():
                    cause = "an image is compiled already; give these options to stethos compile"
                    raise InputError(cause, Location(str(path)))
                return cls(image.decode(content, str(path)))
        return cls(Specification.from_file(path, options), blocks)

    @property
    def program(self) -> Program:
        """The compiled program. It is an error to count in seconds, but state no rate."""
        if self._specification and self._specification.needs_rate:
            raise self._specification.needs_rate
        return self._program

    @property
    def needs_rate(self) -> bool:
        """Whether it counts in seconds but states no rate, and so takes a flight log's own."""
        return bool(self._specification and self._specification.needs_rate)

    def at_period(self, period: Fraction) -> "Monitor":
        """The same requirements at this many seconds a step, unless they state a rate."""
        if self._specification is None or self._program.period:
            return Monitor(
                self._program._replace(period=self._program.period or period), self.blocks
            )
        return Monitor(self._specification.at_period(period), self.blocks)

    @property
    def columns(self) -> list[str]:
        """Every column that an input may come from."""
        return [source.column for signal in self._program.inputs for source in signal.sources]

    @property
    def networks(self) -> "Mapping[str, BayesNet]":
        """Each HEALTH section's network. An image has only their circuits."""
        return self._specification.networks if self._specification else {}

    def with_networks(self, networks: "Mapping[str, BayesNet]") -> "Monitor":
        """The same requirements, with these networks in the HEALTH sections of their names."""
        if self._specification is None:
            raise InputError("an image's networks cannot be changed")
        return Monitor(self._specification.with_networks(networks), self.blocks)

    def exportable(self) -> Program:
        """The program as it flies, if it can run without Python and in bounded memory."""
        require_bounded(self.program)
        for signal in self.program.inputs:
            if signal.block:
                cause = f"{signal.block} is a Python block, which cannot be exported"
                raise InputError(cause, Location(self.program.source, signal.line))
        timed_part = Folding(self.program).timed_part() if self.program.period else b""
        return compacted(self.program)._replace(timed_part=timed_part)

    def save(self, path: PathLike) -> None:
        """Write the image."""
        write_whole(path, image.encode(self.exportable()))

    def run(
        self,
        log: Any,
        end: End = "open",
        *,
        reading: ReadOptions | None = None,
        skip_missing: bool = False,
        chunk_steps: int = CHUNK_STEPS,
        threads: int = 1,
        tap: Tap | None = None,
    ) -> Result:
        """Monitor a file, a `Trace`, a data frame, or a mapping from names to arrays.

        With `skip_missing`, a requirement whose signals the log lacks is skipped, not an error.
        Several `threads` share out the requirements, and change no result.
        """
        if chunk_steps < 1:
            raise InputError("a chunk needs at least one step")
        opened = open_log(log, self.columns, reading)
        binding = Binding(self._program, opened, skip_missing)
        own_period = None if self._program.period else opened.fastest_period(binding.requests)
        program = (self.at_period(own_period) if own_period else self).program
        if self._specification and (unit := self._specification.unit):
            program = self._specification.at_period(row_period(opened, binding.requests, unit))
        end = checked_end(end)
        is_own_rate = own_period is not None
        intake = Intake(program, opened, binding, self.blocks, chunk_steps, is_own_rate)
        run = run_batch(program, intake, end, opened.is_in_memory, threads, tap)
        result = Result(program, opened, binding, end, run)
        result.warnings[:0] = self.warnings
        return result

    def definitions(
        self, log: Any, result: Result, *, reading: ReadOptions | None = None
    ) -> dict[str, Samples]:
        """Each signal under DEFINE, at each step of a result of this log. An image has none."""
        if self._specification is None:
            return {}
        definitions = self._specification.definitions(result.program.period)
        if not definitions.names:
            return {}
        # The result's own inputs come too, so that the steps are the same.
        signals = {
            signal.name: signal for signal in definitions.program.inputs + self._program.inputs
        }
        program = definitions.program._replace(inputs=tuple(signals.values()))
        opened = open_log(
            log, [s.column for signal in signals.values() for s in signal.sources], reading
        )
        binding = Binding(program, opened, skip_missing=True)
        is_own_rate = self._program.period is None and program.period is not None
        intake = Intake(program, opened, binding, self.blocks, CHUNK_STEPS, is_own_rate)
        return defined_values(
            definitions, run_batch(program, intake, result.end, opened.is_in_memory)
        )

    def follow(
        self,
        address: str,
        end: End = "open",
        *,
        reading: ReadOptions | None = None,
        silence: float = 5.0,
        stop: "Event | None" = None,
        pace: float = 0.0,
    ) -> "Live":
        """Monitor a live source, such as "-" or "udp:127.0.0.1:14550", until `stop` is set.

        With a `pace`, a link's messages gather for that many seconds before they are judged.
        """
        from threading import Event

        from stethos.monitor.live import Live
        from stethos.trace.live.log import LiveLog

        reading = reading or ReadOptions()
        period = self.program.period
        log = LiveLog(address, reading, self.columns, stop or Event(), period=period, pace=pace)
        log.warn(*self.warnings)
        return Live(self.program, self.blocks, log, checked_end(end), silence)

    def stream(
        self,
        end: End = "open",
        *,
        kept_violations: int = KEPT_VIOLATIONS,
        times_repeat: bool = False,
    ) -> Stream:
        """A monitor that takes a row at a time.

        If `times_repeat`, a step waits for a later stamp, since another row may have its time.
        """
        return Stream(self.program, self.blocks, checked_end(end), kept_violations, times_repeat)


def as_monitor(given: Monitor | PathLike) -> Monitor:
    """A monitor itself, or that of a file."""
    return given if isinstance(given, Monitor) else Monitor.from_file(given)
