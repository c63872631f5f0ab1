"""The last pass: instructions, outputs and the names for explanations, as one `Program`."""

import re
from collections.abc import Collection
from functools import reduce
from operator import or_
from typing import NamedTuple

from stethos.runtime.program import (
    Input,
    Measure,
    Measurement,
    Measuring,
    Network,
    Observed,
    Program,
    Shown,
    Subformula,
    Watched,
    comparison_parts,
    node_of,
)
from stethos.spec.check import Checker
from stethos.spec.lower import Lowering
from stethos.spec.size import sized
from stethos.spec.terms import Term, constant, logic, reachable

MAX_SHOWN = 8
MAX_VISITS = 1000

_BOOLS_AS_NUMBERS = ("INPUT", "SELECT")
_MIRRORED = str.maketrans("<>", "><")


class Definitions(NamedTuple):
    """A program that computes the signals under DEFINE. Its outputs are the conditions."""

    program: Program
    names: tuple[str, ...]
    conditions: tuple[str, ...]
    values: tuple[Shown, ...]


def assemble_definitions(checker: Checker, source: str) -> Definitions:
    """The definitions' own program, since they may read inputs that no requirement does."""
    terms = checker.definitions()
    lowering = Lowering(list(terms.values()))
    conditions = {name: lowering[term] for name, term in terms.items() if term.type == "bool"}
    values = tuple(
        Shown(name, node_of(lowering[term]), "string" if term.type == "string" else "float")
        for name, term in terms.items()
        if name not in conditions
    )
    program = Program(
        source,
        lowering.instructions,
        tuple(conditions.values()),
        tuple(lowering.inputs.values()),
        strings=tuple(lowering.strings),
        period=checker.scope.period,
        declared_inputs=checker.inputs.count,
    )
    return Definitions(program, tuple(terms), tuple(conditions), values)


def assemble(checker: Checker, source: str) -> Program:
    """The program of a specification that has been checked."""
    checked = list(checker.requirements.values())
    outputs = [item.term for item in checked]
    terms = reachable(outputs)
    premises = _premises(terms)

    def output(term: Term) -> int:
        outputs.append(term)
        return len(outputs) - 1

    requirements = []
    for requirement, term, is_contract in checked:
        premise = premises.get(term.serial)
        is_warming = logic("LT", Term("TAU", "int"), constant(term.warm_up))
        requirements.append(
            requirement._replace(
                premise=output(premise) if premise else None,
                contract=(output(term.args[0]), output(logic("and", *term.args)))
                if is_contract
                else (),
                settled=output(logic("or", term, is_warming)) if term.warm_up else None,
            )
        )
    lowering = Lowering(
        outputs + [t for n in checker.networks for *_, terms in n.watched for t in terms]
    )
    subformulas, places = _subformulas(checker, terms, lowering)
    inputs = _InputsBelow(terms, checker.scope.spanning)
    measuring = _measuring(checker, lowering)
    return Program(
        source=source,
        instructions=sized(lowering.instructions),
        outputs=tuple(lowering[term] for term in outputs),
        inputs=tuple(lowering.inputs.values()),
        requirements=tuple(
            requirement._replace(
                subformula=places[item.term.serial],
                measures=_measures(checker, item.term, lowering),
                inputs=inputs.all(item.term),
                spare=inputs.spare(item.term),
            )
            for item, requirement in zip(checked, requirements, strict=True)
        ),
        subformulas=tuple(subformulas),
        strings=tuple(lowering.strings),
        period=checker.scope.period,
        networks=_networks(checker, lowering),
        declared_inputs=checker.inputs.count,
        measuring=measuring,
    )


def _measuring(checker: Checker, beside: Lowering) -> Measuring | None:
    if not checker.measures:
        return None
    roots = [measure.term for measure in checker.measures.values()]
    lowering = Lowering(roots, beside)
    inputs = _InputsBelow(reachable(roots), checker.scope.spanning)
    measurements = tuple(
        Measurement(
            name, title, text, node_of(lowering[term]), inputs.all(term), inputs.spare(term)
        )
        for name, (title, text, term) in checker.measures.items()
    )
    statistics = tuple(
        statistic._replace(node=node) for statistic, node in lowering.statistics.items()
    )
    return Measuring(lowering.instructions, statistics, measurements)


def _networks(checker: Checker, lowering: Lowering) -> tuple[Network, ...]:
    """A node that two networks watch is named with its network."""
    names = [name for network in checker.networks for name, *_ in network.watched]
    return tuple(
        Network(
            network.name,
            tuple(
                Watched(
                    name if names.count(name) == 1 else f"{network.name}.{name}",
                    states,
                    tuple(node_of(lowering[term]) for term in terms),
                    component,
                )
                for name, states, component, terms in network.watched
            ),
            tuple(
                Observed(name, states, node_of(lowering[term]), delay)
                for name, states, term, delay in network.evidence
            ),
        )
        for network in checker.networks
    )


class _InputsBelow:
    """The inputs that terms read. An instance that only `spanning` terms read is spare."""

    def __init__(self, terms: list[Term], spanning: Collection[int]) -> None:
        self._names: list[str] = []
        # Sets of inputs are the bits of an int, since each term of a long chain has its own.
        self._read: dict[int, int] = {}
        self._needed: dict[int, int] = {}
        instances = 0
        for term in terms:
            bits = 0
            if isinstance(term.value, Input):
                bits = 1 << len(self._names)
                instances |= bits if term.value.group else 0
                self._names.append(term.value.name)
            self._read[term.serial] = reduce(or_, (self._read[a.serial] for a in term.args), bits)
            needed = reduce(or_, (self._needed[arg.serial] for arg in term.args), bits)
            self._needed[term.serial] = needed & ~instances if term.serial in spanning else needed

    def all(self, term: Term) -> tuple[str, ...]:
        return self._listed(self._read[term.serial])

    def spare(self, term: Term) -> tuple[str, ...]:
        return self._listed(self._read[term.serial] & ~self._needed[term.serial])

    def _listed(self, bits: int) -> tuple[str, ...]:
        ones = re.finditer("1", f"{bits:b}"[::-1])
        return tuple(sorted({self._names[one.start()] for one in ones}))


def _measures(checker: Checker, root: Term, lowering: Lowering) -> tuple[Measure, ...]:
    """The comparisons that must hold wherever the requirement's premise does."""
    measures: list[Measure] = []
    waiting, visits = [root], 0
    while waiting and (visits := visits + 1) < MAX_VISITS:
        term = waiting.pop()
        if term.op == "and" or (term.op == "implies" and term is root):
            waiting += term.args[::-1] if term.op == "and" else term.args[1:]
        elif term.op == "unless":
            waiting.append(term.args[0])
        elif term.serial in checker.scope.orderings:
            value, relation, limit = checker.scope.orderings[term.serial]
            written = comparison_parts(term.text)
            if value.constant is not None:
                value, relation, limit = limit, relation.translate(_MIRRORED), value
                written.reverse()
            text = value.text or written[0]
            measures.append(
                Measure(text, node_of(lowering[value]), relation, node_of(lowering[limit]))
            )
    return tuple(measures)


def _premises(terms: list[Term]) -> dict[int, Term]:
    """For each formula that asks nothing until something happens, that something."""
    premises: dict[int, Term] = {}
    for term in terms:
        inner = [premises[arg.serial] for arg in term.args if arg.serial in premises]
        if term.op == "implies":
            premise, nested = term.args[0], premises.get(term.args[1].serial)
            is_same_step = nested and term.args[1].op == "implies"
            premises[term.serial] = logic("and", premise, inner[-1]) if is_same_step else premise
        elif term.op == "unless" and inner:
            premises[term.serial] = logic("and", inner[0], logic("not", term.args[1]))
        elif term.op in ("G", "H", "and") and inner and len(inner) == len(term.args):
            premises[term.serial] = logic("or", *inner)
    return premises


def _subformulas(
    checker: Checker, terms: list[Term], lowering: Lowering
) -> tuple[list[Subformula], dict[int, int]]:
    subformulas: list[Subformula] = []
    places: dict[int, int] = {}
    shown: dict[int, tuple[Shown, ...]] = {}
    for term in terms:
        below = () if term.op in ("HEALTH", "PRODUCT") else term.args
        # The signals of a condition that only selects a number say the least about that number.
        ranked = sorted(below, key=lambda arg: arg.op == "NUMBER")
        values = [value for arg in ranked for value in shown[arg.serial]]
        if term.text and (term.type != "bool" or term.op in _BOOLS_AS_NUMBERS):
            members = tuple(checker.scope.enums.get(term.enum, {}).items())
            kind = "float" if term.type == "duration" else term.type
            values.insert(0, Shown(term.text, node_of(lowering[term]), kind, members))
        # What the formula itself names comes before the insides of definitions.
        values.sort(key=lambda value: value.name not in term.text)
        by_node = {value.node: value for value in reversed(values)}
        nodes = list(dict.fromkeys(value.node for value in values))[:MAX_SHOWN]
        shown[term.serial] = tuple(by_node[node] for node in nodes)
        if term.text and term.type == "bool" and term.op not in _BOOLS_AS_NUMBERS:
            written = [] if term.op == "atom" else [arg for arg in term.args if arg.text]
            parts = tuple(places[arg.serial] for arg in written)
            op = "or" if term.op == "unless" else term.op
            places[term.serial] = len(subformulas)
            subformulas.append(
                Subformula(op, term.text, lowering[term], parts, term.window, shown[term.serial])
            )
    return subformulas, places
