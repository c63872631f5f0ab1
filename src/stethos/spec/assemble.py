"""The last pass: instructions, outputs and the names for explanations, as one `Program`."""

import re

from stethos.runtime.program import (
    Input,
    Measure,
    Network,
    Observed,
    Program,
    Shown,
    Subformula,
    Watched,
)
from stethos.spec.check import Checker
from stethos.spec.lower import Lowering
from stethos.spec.size import sized
from stethos.spec.terms import Term, constant, logic, reachable

MAX_SHOWN = 8

_BOOLS_AS_NUMBERS = ("INPUT", "SELECT")
_MIRRORED = str.maketrans("<>", "><")


def assemble(checker: Checker, source: str) -> Program:
    checked = list(checker.requirements.values())
    outputs = [each.term for each in checked]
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
    inputs = _inputs_below(terms)
    return Program(
        source=source,
        instructions=sized(lowering.instructions),
        outputs=tuple(lowering[term] for term in outputs),
        inputs=tuple(lowering.inputs.values()),
        requirements=tuple(
            requirement._replace(
                subformula=places[each.term.serial],
                measures=_measures(checker, each.term, lowering),
                inputs=tuple(sorted(inputs[each.term.serial])),
            )
            for each, requirement in zip(checked, requirements, strict=True)
        ),
        subformulas=tuple(subformulas),
        strings=tuple(lowering.strings),
        period=checker.scope.period,
        networks=_networks(checker, lowering),
        declared_inputs=checker.inputs.count,
    )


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
                    tuple(lowering[term] // 2 for term in terms),
                    component,
                )
                for name, states, component, terms in network.watched
            ),
            tuple(
                Observed(name, states, lowering[term] // 2, delay)
                for name, states, term, delay in network.evidence
            ),
        )
        for network in checker.networks
    )


def _inputs_below(terms: list[Term]) -> dict[int, frozenset[str]]:
    below: dict[int, frozenset[str]] = {}
    for term in terms:
        own = frozenset([term.value.name] if isinstance(term.value, Input) else [])
        below[term.serial] = own.union(*(below[arg.serial] for arg in term.args))
    return below


def _measures(checker: Checker, root: Term, lowering: Lowering) -> tuple[Measure, ...]:
    """The comparisons that must hold wherever the requirement's premise does."""
    measures: list[Measure] = []
    waiting, visits = [root], 0
    while waiting and len(measures) < MAX_SHOWN and (visits := visits + 1) < 1000:
        term = waiting.pop()
        if term.op == "and" or (term.op == "implies" and term is root):
            waiting += term.args[::-1] if term.op == "and" else term.args[1:]
        elif term.serial in checker.scope.orderings:
            value, relation, limit = checker.scope.orderings[term.serial]
            if value.constant is not None:
                value, relation, limit = limit, relation.translate(_MIRRORED), value
            text = value.text or re.split("[<>≤≥]", term.text)[0].strip()
            measures.append(Measure(text, lowering[value] // 2, relation, lowering[limit] // 2))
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
        values = [value for arg in term.args for value in shown[arg.serial] if term.op != "HEALTH"]
        if term.text and (term.type != "bool" or term.op in _BOOLS_AS_NUMBERS):
            members = tuple(checker.scope.enums.get(term.enum, {}).items())
            kind = "float" if term.type == "duration" else term.type
            values.insert(0, Shown(term.text, lowering[term] // 2, kind, members))
        by_node = {value.node: value for value in reversed(values)}
        nodes = list(dict.fromkeys(value.node for value in values))[:MAX_SHOWN]
        shown[term.serial] = tuple(by_node[node] for node in nodes)
        if term.text and term.type == "bool" and term.op not in _BOOLS_AS_NUMBERS:
            parts = () if term.op == "atom" else tuple(places[arg.serial] for arg in term.args)
            places[term.serial] = len(subformulas)
            subformulas.append(
                Subformula(
                    term.op, term.text, lowering[term], parts, term.window, shown[term.serial]
                )
            )
    return subformulas, places
