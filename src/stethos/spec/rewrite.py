"""Rewrites a program to one with the same verdicts that needs less memory in a stream.

The rules are like those of Johannsen et al., "Impossible Made Possible" (FMICS 2023), kept to the
ones that also hold with unknown samples and at both kinds of end. Each has a past-time mirror:

    F[a,b] F[c,d] p          is  F[a+c,b+d] p
    F[a,a] p && F[a+b,a+b] q is  F[a,a] (p && F[b,b] q), and likewise with either negated
    p U[0,a] q && p U[0,b] q is  p U[0,min(a,b)] q, and with || the maximum
    p U[0,a] q || p U[0,a] r is  p U[0,a] (q || r)
    p U[0,a] r && q U[0,a] r is  (p && q) U[0,a] r

F is an until, and G, R and the other connectives are their negations, so they are covered too.
"""

from stethos.runtime import image
from stethos.runtime.program import (
    LAGGING,
    MAX_BOUND,
    TRUE,
    UNBOUNDED,
    Instruction,
    Program,
    is_negated,
    node_of,
    opposite,
)
from stethos.spec.size import sized

_SHIFT_OF = {"UNTIL": "NEXT", "SINCE": "BEFORE"}
_MAX_DEPTH = 8  # of the shifts that one conjunction moves through


def compacted(program: Program) -> Program:
    """The program as it flies. Where it differs, `written` has the one that explanations need."""
    rewriter = _Rewriter()
    moved: list[int] = []
    for node in program.instructions:
        moved.append(rewriter.add(_moved(node, moved)))
    if not rewriter.has_rewritten:
        return program
    rewritten = _with_nodes(program, rewriter.nodes, moved)
    rewritten = _with_nodes(rewritten, *_without_unused(rewritten))
    rewritten = rewritten._replace(instructions=sized(rewritten.instructions), written=program)
    return rewritten if image.memory_need(rewritten) < image.memory_need(program) else program


def _moved(node: Instruction, moved: list[int]) -> Instruction:
    operands = tuple(moved[node_of(operand)] ^ is_negated(operand) for operand in node.operands)
    return node._replace(operands=operands, capacity=0)


def _with_nodes(program: Program, nodes: list[Instruction], moved: list[int]) -> Program:
    """The program with other instructions. `moved` has the reference that replaces each one."""
    networks = tuple(
        network._replace(
            watched=tuple(
                watched._replace(nodes=tuple(node_of(moved[node]) for node in watched.nodes))
                for watched in network.watched
            ),
            observed=tuple(
                observed._replace(node=node_of(moved[observed.node]))
                for observed in network.observed
            ),
        )
        for network in program.networks
    )
    return program._replace(
        instructions=tuple(nodes),
        outputs=tuple(moved[node_of(output)] ^ is_negated(output) for output in program.outputs),
        requirements=tuple(
            requirement._replace(measures=()) for requirement in program.requirements
        ),
        subformulas=(),
        networks=networks,
    )


def _without_unused(program: Program) -> tuple[list[Instruction], list[int]]:
    nodes = program.instructions
    used = {0, *(node_of(output) for output in program.outputs)}
    for i in reversed(range(len(nodes))):
        if i in used or not nodes[i].is_verdict:
            used.update([i, *(nodes[i].operand_nodes)])
    kept: list[Instruction] = []
    moved: list[int] = []
    for i, node in enumerate(nodes):
        moved.append(2 * len(kept))
        if i in used:
            kept.append(_moved(node, moved))
    return kept, moved


class _Rewriter:
    """Takes instructions in order, and gives a reference with the same values for each."""

    def __init__(self) -> None:
        self.nodes: list[Instruction] = []
        self.has_rewritten = False
        self._references: dict[Instruction, int] = {}
        self._lags: list[bool] = []

    def add(self, node: Instruction) -> int:
        if node.op == "AND":
            reference = self._and(node.operands[0], node.operands[1], 0)
        elif node.op in _SHIFT_OF:
            reference = self._window(node.op, node.operands[0], node.operands[1], node.bound)
        elif node.op in _SHIFT_OF.values():
            reference = self._shift(node.op, node.operands[0], node.bound)
        else:
            reference = self._emit(node)
        self.has_rewritten |= self.nodes[node_of(reference)] != node
        return reference

    def _emit(self, node: Instruction) -> int:
        if node not in self._references:
            self._references[node] = 2 * len(self.nodes)
            self.nodes.append(node)
            reads_late = any(self._lags[below] for below in node.operand_nodes)
            self._lags.append(node.op in LAGGING or (node.is_verdict and reads_late))
        return self._references[node]

    def _shift(self, op: str, p: int, steps: int) -> int:
        inner = self.nodes[node_of(p)]
        if inner.op == op and not is_negated(p) and inner.bound + steps <= MAX_BOUND:
            return self._emit(inner._replace(bound=inner.bound + steps))
        return self._emit(Instruction(op, (p,), steps)) if steps else p

    def _window(self, op: str, p: int, q: int, width: int) -> int:
        inner = self.nodes[node_of(q)]
        if p == TRUE and inner.op == _SHIFT_OF[op] and not is_negated(q):
            return self._shift(inner.op, self._merged(op, p, inner.operands[0], width), inner.bound)
        return self._merged(op, p, q, width)

    def _merged(self, op: str, p: int, q: int, width: int) -> int:
        """A window, or one in place of two where it is "at some step" of another such."""
        inner = self.nodes[node_of(q)]
        if inner.op == op and not is_negated(q) and p == inner.operands[0] == TRUE:
            if UNBOUNDED in (width, inner.bound):
                return self._emit(inner._replace(bound=UNBOUNDED))
            if width + inner.bound <= MAX_BOUND:
                return self._emit(inner._replace(bound=width + inner.bound))
        return self._emit(Instruction(op, (p, q), width))

    def _and(self, p: int, q: int, depth: int) -> int:
        op = self.nodes[node_of(p)].op
        if op == self.nodes[node_of(q)].op:
            if op in _SHIFT_OF.values() and depth < _MAX_DEPTH:
                return self._and_of_shifts(p, q, depth)
            if (
                op in _SHIFT_OF
                and is_negated(p) == is_negated(q)
                and (joined := self._joined(p, q)) is not None
            ):
                return joined
        return self._emit(Instruction("AND", (p, q)))

    def _and_of_shifts(self, p: int, q: int, depth: int) -> int:
        a = self.nodes[node_of(p)]
        b = self.nodes[node_of(q)]
        common = min(a.bound, b.bound)
        rest_of_p = self._shift(a.op, a.operands[0], a.bound - common) ^ is_negated(p)
        rest_of_q = self._shift(b.op, b.operands[0], b.bound - common) ^ is_negated(q)
        # Outside the log a shift is false, so the conjunction is true only if both are negated.
        sign = p & q & 1
        return self._shift(a.op, self._and(rest_of_p, rest_of_q, depth + 1) ^ sign, common) ^ sign

    def _joined(self, p: int, q: int) -> int | None:
        """The conjunction of two windows of one sign as one window, where it is one."""
        a = self.nodes[node_of(p)]
        b = self.nodes[node_of(q)]
        negation = is_negated(p)
        if a.operands == b.operands:
            return p if (a.bound > b.bound) == bool(negation) else q
        # An operand that comes late would hold back the other's verdicts, which can be earlier.
        if a.bound != b.bound or any(
            self._lags[node_of(operand)] for operand in a.operands + b.operands
        ):
            return None
        a_left, a_right = a.operands
        b_left, b_right = b.operands
        if negation and a_left == b_left:
            neither = self._emit(Instruction("AND", (opposite(a_right), opposite(b_right))))
            return opposite(self._emit(a._replace(operands=(a_left, opposite(neither)))))
        if not negation and a_right == b_right:
            both = self._emit(Instruction("AND", (a_left, b_left)))
            return self._emit(a._replace(operands=(both, a_right)))
        return None
