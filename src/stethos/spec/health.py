"""HEALTH sections: formulas as evidence for a Bayesian network, and its posteriors as signals."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stethos.bayes import BayesNet, Circuit
from stethos.errors import InputError
from stethos.runtime.program import UNBOUNDED
from stethos.spec.expressions import evaluate
from stethos.spec.ready import ready_networks, ready_path
from stethos.spec.scope import Scope, Struct, Value, describe
from stethos.spec.syntax import Node, unquoted
from stethos.spec.terms import Term, as_number, constant, logic

MAX_GATES = 2_000_000

_OPPOSITES = "true/false yes/no t/f 1/0 on/off up/down rising/falling high/low present/absent"
_OPPOSITES += " pass/fail holds/violated ok/bad"


class Network(NamedTuple):
    name: str
    model: BayesNet
    evidence: list[tuple[str, tuple[str, ...], Term, int]]  # node, states, state seen, delay
    watched: list[
        tuple[str, tuple[str, ...], str, list[Term]]
    ]  # node, states, component, posteriors


def declare_health(scope: Scope, declaration: Node, given: Mapping[str, BayesNet]) -> Network:
    name, file, *items = declaration.children
    path = Path(declaration.source.file).parent / unquoted(file)
    if not path.suffix and not path.is_file() and unquoted(file) in ready_networks():
        path = ready_path(unquoted(file), (".net",))
    if name.value not in given and not path.is_file():
        raise file.error(f"there is no network file {str(path)!r}")
    model = given.get(name.value) or BayesNet.from_file(path)
    circuit = model.compile(MAX_GATES)
    network, chain = Network(name.value, model, [], []), constant(0.0)
    for item in (item for item in items if item.kind == "evidence"):
        node = _node(circuit, item.children[0])
        if any(node == observed[0] for observed in network.evidence):
            raise item.error(f"{node} already has evidence")
        scope.delays = delays = [0]
        seen = _state_seen(scope, circuit, node, item.children[1])
        scope.delays = None
        if max(delays) >= UNBOUNDED:
            raise item.error(f"the evidence for {node} looks ahead without a bound")
        columns = circuit.columns[node]
        chain = Term(
            "EVIDENCE", "float", seen, chain, value=(columns.start, columns.stop - columns.start)
        )
        network.evidence.append((node, circuit.states[node], seen, max(delays)))
    health = Term("HEALTH", "float", chain, value=_parameters(circuit))
    health.warm_up = 0  # unknown evidence is no evidence, so there is an answer from the start
    posteriors: dict[str, Value] = {}
    for watched in (word for item in items if item.kind == "watch" for word in item.children):
        word, component = watched.children
        node = _node(circuit, word)
        states, first = circuit.states[node], circuit.columns[node].start
        terms = [
            Term("POSTERIOR", "float", health, window=(0, first + i), text=f"{node}.{state}")
            for i, state in enumerate(states)
        ]
        network.watched.append((node, states, unquoted(component) if component else "", terms))
        posteriors[node] = Struct(node, dict(zip(states, terms, strict=True)))
        scope.names.setdefault(node, posteriors[node])
    if not network.watched:
        raise name.error("name the nodes to report, as in: watch SensorHealth;")
    scope.declare(name, Struct(name.value, posteriors))
    return network


def _parameters(circuit: Circuit) -> tuple[float, ...]:
    """As core/health.c reads them. A gate's 64 bits travel as a double."""
    counts = sum(map(len, circuit.states.values())), len(circuit.constants), len(circuit.gates)
    return tuple(np.concatenate([counts, circuit.constants, circuit.gates.view(float)]).tolist())


def _node(circuit: Circuit, word: Node) -> str:
    try:
        return circuit.node(unquoted(word))
    except InputError as error:
        raise word.error(error.cause) from None


def _state_seen(scope: Scope, circuit: Circuit, node: str, body: Node) -> Term:
    """The position of the state that the expression stands for, or unknown."""
    term, states = scope.term(body, evaluate(scope, body)), circuit.states[node]
    if term.type == "bool":
        assert scope.delays is not None
        scope.delays.append(term.ahead)
        lowered = [state.lower() for state in states]
        for pair in (pair.split("/") for pair in _OPPOSITES.split()):
            if sorted(pair) == sorted(lowered):
                return as_number(term if lowered[1] == pair[0] else logic("not", term))
        example = f'if(condition, "{states[0]}", "{states[-1]}")'
        raise body.error(f"say which state of {node} the condition means, as in {example}")
    if term.type == "int":
        is_state = logic(
            "and", logic("LE", constant(0), term), logic("LT", term, constant(len(states)))
        )
        return Term("SELECT", "int", as_number(is_state), term, constant(math.nan))
    if term.type != "string":
        raise body.error(
            f"evidence is a condition or a state's name or number, not {describe(term)}"
        )
    waiting = [term]
    while waiting:
        part = waiting.pop()
        waiting += {"SELECT": part.args[1:], "named": part.args}.get(part.op, ())
        if isinstance(part.value, str) and part.value not in states:
            raise body.error(f"{node} has no state {part.value!r}; it has {', '.join(states)}")
    seen = constant(math.nan)
    for i, state in enumerate(states):
        is_it = as_number(logic("EQ", term, constant(state, "string")))
        seen = Term("SELECT", "int", is_it, constant(i, "int"), seen)
    return seen
