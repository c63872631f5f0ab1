"""A specification as Verilog in which each operator has an observer of its own.

An observer that can look L steps ahead gives the verdict of step n - L at step n. So each does the
same small work at every step, and operands are lined up by delay lines. A verdict is two bits,
{sure, possible}.
"""

import json
import struct
from pathlib import Path
from typing import Any

from stethos._base.files import PathLike
from stethos._base.outputs import write_whole
from stethos.errors import InputError, Location
from stethos.runtime.program import (
    TRUE,
    UNBOUNDED,
    Instruction,
    Program,
    is_negated,
    lookaheads,
    node_of,
)
from stethos.spec.slices import needed
from stethos.targets.fpga.export import export_host, fed_name

CYCLES = 3  # of a step: take the inputs, compare, observe
MAX_MEMORY_BITS = 1 << 27
_COMPARISONS = {"LT": "less", "LE": "at_most", "EQ": "equal"}
_TRUE = "2'b11"
_UNKNOWN = "2'b01"
_FALSE = "2'b00"


def export_side_by_side(program: Program, folder: PathLike) -> dict[str, Any]:
    """Write the design, and the C that feeds it. Gives the cycles, memory and delays."""
    design = _Design(program)
    if not design.fed or not program.requirements:
        raise InputError("no requirement reads a signal", Location(program.source))
    if design.memory_bits > MAX_MEMORY_BITS:
        cause = f"its windows need more than the limit of {MAX_MEMORY_BITS:,} bits"
        raise InputError(cause, Location(program.source))
    names = [fed_name(program, node) for node in design.fed]
    is_computed = [program.instructions[node].op != "INPUT" for node in design.fed]
    facts = {
        "worst_step_cycles": CYCLES,
        "memory_bits": design.memory_bits,
        "longest_delay": max(design.delays),
        "computed_in_c": sum(is_computed),
    }
    requirements = [requirement.name for requirement in program.requirements]
    ports = {
        "version": 1,
        "inputs": names,
        "strings": program.strings,
        "delays": dict(zip(requirements, design.delays, strict=True)),
    }
    sizes = {"INPUTS": len(names), "OUTPUTS": len(requirements), "DELAY": max(design.delays)}
    here = Path(__file__).parent
    files = {
        "stethos_observers.v": (here / "observers.v").read_text("utf-8"),
        "testbench.v": (here / "pair_testbench.v").read_text("utf-8"),
        "specification.vh": "\n".join(design.lines) + "\n",
        "sizes.vh": "".join(f"`define STETHOS_{name} {value}\n" for name, value in sizes.items()),
        "observers.json": json.dumps(ports | facts, indent=2) + "\n",
    }
    for name, text in files.items():
        write_whole(Path(folder) / name, text)
    export_host(program, design.fed, None, Path(folder))
    return facts


class _Design:
    """The body of the module: `vN` is instruction N's verdict, and `sN` its synchronous one."""

    def __init__(self, program: Program) -> None:
        self.lines = ["// Written by stethos compile: this specification's observers."]
        self.fed: list[int] = []  # the instruction that each input is
        self.memory_bits = 0
        self._nodes = program.instructions
        self._lags = lookaheads(self._nodes)
        self._declared: set[str] = set()
        outputs = program.outputs[: len(program.requirements)]
        self.delays = [self._lags[node_of(output)] for output in outputs]
        for i in self._observed(outputs):
            self._observe(i, self._nodes[i])
        for place, (output, lag) in enumerate(zip(outputs, self.delays, strict=True)):
            early, late = self._edges(lag)
            self.lines += [
                f"assign next_valid[{place}] = !{early} && !{late};",
                f"assign next_verdicts[{2 * place}+:2] = coded({_read('v', output)});",
                f"assign next_now[{2 * place}+:2] = coded({_read('s', output)});",
            ]

    def _observed(self, outputs: tuple[int, ...]) -> list[int]:
        """The verdicts that the outputs need, down to the comparisons."""
        cut = [n._replace(operands=()) if n.op in _COMPARISONS else n for n in self._nodes]
        return sorted(needed(cut, (node_of(output) for output in outputs)))

    def _observe(self, i: int, node: Instruction) -> None:
        if node.op in _COMPARISONS:
            a, b = (self._number(node_of(operand)) for operand in node.operands)
            self.lines.append(f"reg [1:0] v{i};")
            comparison = f"{_COMPARISONS[node.op]}({a}, {b})"
            self.lines.append(f"always @(posedge clk) if (is_sampled) v{i} <= {comparison};")
        elif node.op in ("UNTIL", "SINCE"):
            self._window(i, node)
        else:
            verdict = self._verdict(i, node)
            self.lines.append(f"wire [1:0] v{i} = {verdict};")
        self.lines.append(f"wire [1:0] s{i} = {self._synchronous(i, node)};")

    def _number(self, i: int) -> str:
        """A double. Only a change of its sign is computed here."""
        signs = []
        while self._nodes[i].op in ("ABS", "NEG"):
            signs.append("magnitude" if self._nodes[i].op == "ABS" else "opposite")
            i = node_of(self._nodes[i].operands[0])
        if self._nodes[i].op == "CONST":
            text = f"64'h{struct.pack('>d', self._nodes[i].parameters[0]).hex()}"
        else:
            if i not in self.fed:
                self.fed.append(i)
            text = f"sample[{64 * self.fed.index(i)}+:64]"
        for function in reversed(signs):
            text = f"{function}({text})"
        return text

    def _verdict(self, i: int, node: Instruction) -> str:
        lag = self._lags[i]
        if node.op == "ALWAYS":
            return _TRUE
        if node.op == "LAST":
            return f"is_closing ? {_TRUE} : {_FALSE}"
        if node.op == "NEXT":
            return self._within_log(node.operands[0], lag - node.bound)
        if node.op == "BEFORE":
            return self._within_log(node.operands[0], lag + node.bound)
        p, q = (self._aligned(operand, lag) for operand in node.operands)
        return f"{p} & {q}" if node.op == "AND" else f"same({p}, {q})"

    def _window(self, i: int, node: Instruction) -> None:
        lag = max(self._lags[below] for below in node.operand_nodes)
        p, q = (self._within_log(operand, lag) for operand in node.operands)
        if node.operands[0] == TRUE:
            p = _TRUE
        # Seen from its window's end, "eventually" is "once", which needs no memory.
        module = "until" if node.op == "UNTIL" and node.operands[0] != TRUE else "since"
        self.memory_bits += 2 * (node.bound + _power_of_two(node.bound + 2)) * (module == "until")
        window = "(0, 1)" if node.bound == UNBOUNDED else f"({node.bound})"
        self.lines.append(f"wire [1:0] p{i} = {p}, q{i} = {q};")
        self.lines.append(f"wire [1:0] v{i};")
        self.lines.append(
            f"stethos_{module} #{window} o{i} [1:0] (clk, rst, tick, p{i}, q{i}, v{i});"
        )

    def _synchronous(self, i: int, node: Instruction) -> str:
        if not self._lags[i]:
            return f"v{i}"
        function = {"AND": "both", "IFF": "same", "UNTIL": "settled", "SINCE": "settled"}
        if node.op not in function:
            return _UNKNOWN
        return f"{function[node.op]}({', '.join(_read('s', operand) for operand in node.operands)})"

    def _aligned(self, reference: int, lag: int) -> str:
        """An operand, delayed until it lags by this many steps."""
        node = node_of(reference)
        steps = lag - self._lags[node]
        if not steps or self._nodes[node].op == "ALWAYS":
            return _read("v", reference)
        name = f"d{steps}_"
        if f"{name}{node}" not in self._declared:
            self._declared.add(f"{name}{node}")
            self.memory_bits += 2 * steps
            self.lines += [
                f"wire [1:0] {name}{node};",
                f"stethos_delay #({steps}, 2) l{name}{node}",
                f"    (clk, rst, tick, v{node}, {name}{node});",
            ]
        return _read(name, reference)

    def _within_log(self, reference: int, lag: int) -> str:
        """The same, but false before the first step, and as the end says after the last."""
        early, late = self._edges(lag)
        return f"({early} ? {_FALSE} : {late} ? beyond : {self._aligned(reference, lag)})"

    def _edges(self, lag: int) -> tuple[str, str]:
        """The flags that say whether the step at this lag is before the log, or after it."""
        early = f"early{lag}"
        late = f"late{lag}"
        if early not in self._declared:
            self._declared.add(early)
            self.lines += [
                f"reg {early}, {late};",
                "always @(posedge clk) if (compares) begin",
                f"  {early} <= taken < 33'd{lag};",
                f"  {late} <= is_closing && flushed >= 33'd{lag};",
                "end",
            ]
        return early, late


def _read(prefix: str, reference: int) -> str:
    name = f"{prefix}{node_of(reference)}"
    return f"negated({name})" if is_negated(reference) else name


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
