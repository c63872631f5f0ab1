"""A compiled specification: flat instructions, and the names that make sense of them.

An instruction's value is a number or a verdict at each step. Its operands are *references* to
earlier instructions: twice the position, plus one where a verdict is negated.
"""

import re
from fractions import Fraction
from itertools import pairwise
from typing import Literal, NamedTuple

from stethos._base.typed import Kind
from stethos.runtime._core import OPS

UNBOUNDED = 2**32 - 1
MAX_BOUND = 2**31 - 1
LAGGING = ("NEXT", "UNTIL", "LAST")  # the ops whose verdicts can come late
ON_SAMPLES = ("SLOPE", "KALMAN")  # their bound is the position of their input, plus one
UNREADABLE = "unknown < 0"  # the formula in place of one that could not be read
MAX_RESTART_STEPS = 1_000_000
WARN_SUFFIX = ":warn"  # names the twin that `levels` gives a requirement
TRUE, FALSE = 0, 1  # references to the first instruction, which is always ALWAYS


def node_of(reference: int) -> int:
    """The position of the instruction that a reference names."""
    return reference // 2


def is_negated(reference: int) -> int:
    """1 if a reference stands for the negation of its instruction's verdict, and otherwise 0."""
    return reference % 2


def opposite(reference: int) -> int:
    """The reference to the negated verdict."""
    return reference ^ 1


class Instruction(NamedTuple):
    op: str
    operands: tuple[int, ...] = ()
    bound: int = 0  # a window or shift in steps, or an input's position
    parameters: tuple[float, ...] = ()
    capacity: int = 0  # runs in its queue, when streamed

    @property
    def operand_nodes(self) -> list[int]:
        """The positions of the instructions that it reads."""
        return [operand // 2 for operand in self.operands]

    @property
    def is_verdict(self) -> bool:
        return OPS[self.op][1][0] == "v"


NUMBER_TESTS = ("==", "!=", "<", ">", "<=", ">=")
TEXT_TESTS = ("==", "!=", "contains")


class Source(NamedTuple):
    """A column that an input can come from, with its scale or, for an event, its test."""

    column: str
    times: float = 1.0
    over: float = 1.0
    test: str = ""
    operand: float | str | None = None
    beyond: str = ""  # of an array's last instance, the column that one more would have

    @property
    def tests_limit(self) -> bool:
        return self.test in ("<", "<=", ">", ">=")


class Input(NamedTuple):
    """A level holds its value. An event counts a step's arrivals, and "fresh" a level's samples."""

    name: str
    kind: Kind
    sources: tuple[Source, ...]
    line: int
    order: int  # among all declared inputs: its column in a table without a header
    position: int | None = None  # its column, where a map or an atom's name fixes one
    members: tuple[tuple[str, int], ...] = ()  # of its enumeration
    role: Literal["level", "event", "fresh", "block"] = "level"
    default: float | None = None  # where the log has none of its sources
    block: str = ""  # the Python block that computes it, from these inputs and constants
    arguments: tuple[str, ...] = ()
    constants: tuple[float, ...] = ()
    group: str = ""  # shared by the instances of one signal, of which a log needs only one
    is_optional: bool = False  # imported from a ready specification, which fits many firmwares
    is_kept: bool = False  # it is logged only on change, or has a timeout of its own

    @property
    def is_limit(self) -> bool:
        """Whether it is an event that tests a sensor against a limit, whatever its column."""
        return self.role == "event" and all(source.tests_limit for source in self.sources)

    @property
    def feed_role(self) -> int:
        """Its `stx_role`, as in core/feed.h."""
        if self.is_limit:
            return 4
        return {"event": 2, "fresh": 3}.get(self.role, int(self.is_kept))

    @property
    def column(self) -> str:
        return self.sources[0].column if self.sources else self.name


class Shown(NamedTuple):
    """A number that an explanation shows."""

    name: str
    node: int
    kind: Kind
    members: tuple[tuple[str, int], ...] = ()


class Subformula(NamedTuple):
    """A part of a formula as it was written. `parts` are positions in `Program.subformulas`."""

    op: str
    text: str
    reference: int
    parts: tuple[int, ...] = ()
    window: tuple[int, int] = (0, 0)
    shown: tuple[Shown, ...] = ()


class Measure(NamedTuple):
    """A comparison that a requirement asks for, between the nodes of a value and its limit."""

    text: str
    value: int
    relation: str
    limit: int


def comparison_parts(text: str) -> list[str]:
    """A comparison's sides with its relation between them. One in brackets is another's.

    >>> comparison_parts("count(x > 1, 5s) <= 3")
    ['count(x > 1, 5s)', '<=', '3']
    """
    cuts = [0]
    for symbol in re.finditer("<=|>=|[≤≥<>]", text):
        if text.count("(", 0, symbol.start()) == text.count(")", 0, symbol.start()):
            cuts += symbol.span()
    return [text[start:end].strip() for start, end in pairwise([*cuts, len(text)])]


class Requirement(NamedTuple):
    """A formula that is reported. The verdicts of the i-th are the program's i-th output."""

    name: str
    number: int  # R2U2's
    text: str
    line: int
    subformula: int
    premise: int | None = None  # the output that is true where it is put to the test
    contract: tuple[int, ...] = ()  # the outputs for a contract's assumption and conjunction
    level: Literal["warn", "fail"] = "fail"  # what a violation is
    title: str = ""
    settled: int | None = None  # the output that is also true while its blocks warm up
    measures: tuple[Measure, ...] = ()
    inputs: tuple[str, ...] = ()
    spare: tuple[str, ...] = ()  # those of them that are instances which it can do without

    @property
    def is_unreadable(self) -> bool:
        """Whether it stands for one of another tool's that could not be read."""
        return self.text == UNREADABLE


class Watched(NamedTuple):
    name: str
    states: tuple[str, ...]
    nodes: tuple[int, ...]  # each state's posterior
    component: str = ""  # of a system, where it is not named like the node


class Observed(NamedTuple):
    name: str
    states: tuple[str, ...]
    node: int  # the position of the state that is seen
    delay: int  # how many steps old its verdict is


class Network(NamedTuple):
    name: str
    watched: tuple[Watched, ...]
    observed: tuple[Observed, ...]


Summary = Literal[
    "min",
    "max",
    "mean",
    "sum",
    "std",
    "first",
    "last",
    "percentile",
    "integral",
    "steps",
    "arrivals",
]


class Statistic(NamedTuple):
    """A summary of a node's known values at the moments at which the node `phase` is 1."""

    how: str  # a `Summary`
    signal: int
    phase: int
    share: float  # of the values, that are below a percentile
    node: int = 0  # the constant that stands for it


class Measurement(NamedTuple):
    """A named value of a whole run."""

    name: str
    title: str
    text: str
    node: int  # which depends on statistics and constants alone
    inputs: tuple[str, ...] = ()
    spare: tuple[str, ...] = ()  # as for a requirement


class Measuring(NamedTuple):
    """The instructions of the MEASURE sections. They read the program's inputs, and do not fly."""

    instructions: tuple[Instruction, ...]
    statistics: tuple[Statistic, ...]  # each after those that it depends on
    measurements: tuple[Measurement, ...]


class Program(NamedTuple):
    source: str
    instructions: tuple[Instruction, ...]
    outputs: tuple[int, ...]
    inputs: tuple[Input, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    subformulas: tuple[Subformula, ...] = ()
    strings: tuple[str, ...] = ()  # a string's position is the number that stands for it
    period: Fraction | None = None  # seconds a step
    declared_inputs: int = 0
    networks: tuple[Network, ...] = ()
    measuring: Measuring | None = None
    written: "Program | None" = None  # the program as it was before it was rewritten to fly
    timed_part: bytes = b""  # of its image, by which the core judges samples with their times

    @property
    def has_c_bools(self) -> bool:
        """Whether it is from a file of R2U2's, where a bool may be any whole number."""
        return self.source.lower().endswith((".c2po", ".mltl"))

    @property
    def timed_inputs(self) -> set[int]:
        """The positions of the inputs on whose own samples a block runs."""
        programs = (self.instructions, self.measuring.instructions if self.measuring else ())
        blocks = (node for nodes in programs for node in nodes if node.op in ON_SAMPLES)
        return {node.bound - 1 for node in blocks if node.bound}

    @property
    def reach(self) -> int:
        """How many steps a verdict can look ahead and back through windows that have a bound."""
        reaches: list[int] = []
        for node in (self.written or self).instructions:
            below = max((reaches[node_of(operand)] for operand in node.operands), default=0)
            is_window = node.op in ("NEXT", "UNTIL", "BEFORE", "SINCE") and node.bound < UNBOUNDED
            reaches.append(below + node.bound * is_window)
        return max(reaches, default=0)

    @property
    def restart_steps(self) -> int:
        """How many unknown steps stand for a restart of the clock, so that no window spans it."""
        return min(self.reach, MAX_RESTART_STEPS) + 1

    def lookahead(self, reference: int) -> int:
        """How many later steps a verdict can depend on: `UNBOUNDED` or more without a limit."""
        return lookaheads(self.instructions)[node_of(reference)]


def is_block(op: str) -> bool:
    """Whether a numeric op remembers earlier steps, or belongs to a network."""
    return op == "PREV" or OPS[op][0] >= OPS["MOVING"][0]


def lagging(instructions: tuple[Instruction, ...]) -> set[int]:
    """The positions of those whose verdicts can wait for a later step, as core/image.c has it."""
    late: set[int] = set()
    for at, instruction in enumerate(instructions):
        if instruction.op in LAGGING or (
            instruction.is_verdict and not late.isdisjoint(instruction.operand_nodes)
        ):
            late.add(at)
    return late


def lookaheads(instructions: tuple[Instruction, ...]) -> list[int]:
    ahead: list[int] = []
    for instruction in instructions:
        ahead.append(lookahead_of(instruction, ahead))
    return ahead


def lookahead_of(instruction: Instruction, earlier: list[int]) -> int:
    if not instruction.is_verdict:
        return 0
    steps = max((earlier[node_of(operand)] for operand in instruction.operands), default=0)
    if instruction.op in LAGGING:
        return steps + instruction.bound
    if instruction.op == "BEFORE" and steps < UNBOUNDED:
        return max(0, steps - instruction.bound)
    return steps
