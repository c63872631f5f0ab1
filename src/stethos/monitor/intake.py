"""The way from a log or a live source to a program's inputs, and the account of what it saw."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from stethos.errors import InputError, Location
from stethos.monitor.binding import Binding, Block, PythonBlocks, Vocabulary
from stethos.monitor.engine.plan import SameProgram
from stethos.runtime.program import Program
from stethos.trace import Log, Signal, Trace
from stethos.trace.coverage import Coverage
from stethos.trace.steps import Steps
from stethos.trace.steps.sampler import CHUNK_STEPS, Sampler

MAX_NAMED_LOSSES = 5
_NO_VALUE = ("n/a", "#n/a", "na", "null", "-", "?")  # as they stand in a column of numbers


@lru_cache(8)
def _restart_steps(key: SameProgram) -> int:
    """It takes a walk over the whole program, which the logs of a fleet can share."""
    return key.program.restart_steps


class Intake:
    """Gives `Steps` that have a number for each of a program's inputs, in their order."""

    def __init__(
        self,
        program: Program,
        log: Log,
        binding: Binding,
        blocks: Mapping[str, Block],
        chunk_steps: int = CHUNK_STEPS,
        is_own_rate: bool = False,
    ) -> None:
        self.vocabulary = Vocabulary(program.strings)
        self.sampler = Sampler(
            log,
            binding.requests,
            program.period,
            chunk_steps,
            self._prepare,
            is_own_rate,
            _restart_steps(SameProgram(program)),
        )
        self.sampler.held.update(binding.defaults)
        self._program = program
        self._log = log
        self._binding = binding
        self._python_blocks = PythonBlocks(program, blocks)
        self._words = _words_compared(program)  # of the inputs that have shown no word yet
        self._numbers: dict[str, str] = {}  # a number that each of those has shown

    def __iter__(self) -> Iterator[Steps]:
        return map(self.complete, self.sampler)

    def _prepare(self, piece: Trace) -> Trace:
        signals = self._binding.inputs_in(piece)
        for name, (values, rows) in signals.items():
            if values.dtype == object:
                codes = self.vocabulary.encode(values)
                signals[name] = Signal(codes, rows)
                if name in self._words:
                    self._look_for_words(name, codes)
        return Trace(signals, piece.times, len(piece))

    def _look_for_words(self, name: str, codes: np.ndarray) -> None:
        texts = list(self.vocabulary.codes)
        for code in np.unique(codes[~np.isnan(codes)]).tolist():
            text = texts[int(code)]
            if _is_number(text):
                self._numbers.setdefault(name, text)
            elif text == self._words[name] or text.lower() not in _NO_VALUE:
                del self._words[name]
                return

    def complete(self, steps: Steps) -> Steps:
        """The sampler's steps, with the inputs that the log lacks and those of Python blocks."""
        signals = self._binding.complete(steps.signals, steps.moment_count)
        if not self._python_blocks:
            return steps._replace(signals=signals)
        last = {name: values[steps.ends] for name, values in signals.items()}
        self._python_blocks.fill(last, steps.length)
        for signal in self._program.inputs:
            if not signal.block:
                continue
            at = slice(None) if steps.moments is None else steps.moments
            signals[signal.name] = last[signal.name][at]
            for name in signal.arguments:
                if not np.array_equal(signals[name], last[name][at], equal_nan=True):
                    reason = f"the Python block {signal.block} sees only each step's last sample"
                    self._log.leave_out(reason, topic=signal.name)
        return steps._replace(signals=signals)

    def finish(self) -> Coverage:
        """Close the ledger. Raises `InputError` where a comparison could never have held."""
        for signal in self._program.inputs:
            if signal.name in self._words and signal.name in self._numbers:
                column = self._binding.sources[signal.name].column
                raise InputError(
                    f"{column!r} holds only numbers, such as {self._numbers[signal.name]}, so "
                    f'{signal.name} can never be "{self._words[signal.name]}"; declare it as an '
                    "int or an enumeration",
                    Location(self._program.source, signal.line),
                )
        return replace(
            self.sampler.coverage(self._binding.columns_tried()),
            unheard=self._binding.unheard(self.sampler.staleness.first_known),
            defaults=self._binding.stand_ins(),
        )

    @property
    def late(self) -> set[str]:
        """The inputs whose first known sample came late, or never."""
        staleness = self.sampler.staleness
        levels = {signal.name for signal in self._program.inputs if signal.role == "level"}
        empty = levels.intersection(self._binding.sources).difference(staleness.first_known)
        return staleness.late() | empty

    @property
    def warnings(self) -> list[str]:
        """The reader's and the sampler's, with the first few losses."""
        losses = self._log.losses
        named = [f"{self._log.name}: left out {loss}" for loss in losses[:MAX_NAMED_LOSSES]]
        if losses[MAX_NAMED_LOSSES:]:
            more = len(losses) - MAX_NAMED_LOSSES
            named.append(f"{self._log.name}: {more:,} more losses are under coverage in JSON")
        return [*self._log.warnings, *named, *self.doubts]

    @property
    def doubts(self) -> list[str]:
        """The warnings that only the whole log gives grounds for."""
        return [*self.vocabulary.warnings, *self.sampler.warnings]


def _words_compared(program: Program) -> dict[str, str]:
    """For each string input that is compared with words and with no number, one of the words."""
    nodes = program.instructions
    origins: dict[int, str] = {}
    texts: dict[str, list[str]] = {}
    for i, node in enumerate(nodes):
        operands = node.operand_nodes
        if node.op == "INPUT" and program.inputs[node.bound].kind == "string":
            origins[i] = program.inputs[node.bound].name
        elif node.op in ("SELECT", "PREV") and operands[1] in origins:
            origins[i] = origins[operands[1]]
        elif node.op == "EQ":
            for side, other in (operands, operands[::-1]):
                if side in origins and nodes[other].op == "CONST":
                    text = program.strings[int(nodes[other].parameters[0])]
                    texts.setdefault(origins[side], []).append(text)
    return {
        name: cells[0]
        for name, cells in texts.items()
        if cells[0] and not any(map(_is_number, cells))
    }


def _is_number(text: str) -> bool:
    try:
        if text.lower().startswith("0x"):
            int(text, 16)
        else:
            float(text.replace(",", "."))
    except ValueError:
        return False
    return True
