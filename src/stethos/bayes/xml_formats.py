"""XMLBIF and GeNIe's .xdsl."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from lxml import etree
from numpy.typing import NDArray

from stethos._base.files import PathLike
from stethos._base.xml import read_xml
from stethos.bayes.text_formats import MAX_BYTES
from stethos.bayes.variable import Declared, checked, shape_of
from stethos.errors import InputError, Location, suggest

# Noisy-MAX nodes as tables.
#
# Each parent, and the leak, draws a state for the node on its own, and the strongest stands. As in
# GeNIe, the node's first state is the strongest and its last means no effect. The parameters are
# Díez's net ones: a parent's do not include the leak.

MAX_TABLE = 1 << 16
"""A node whose table would be larger becomes a chain of nodes, which takes a parent at a time."""


def noisy_max(
    node: Declared, strengths: Sequence[str], states: Mapping[str, Sequence[str]]
) -> Iterator[Declared]:
    """The node with a table. `node.values` has a row for each state of each parent, then the leak.

    `strengths` lists, parent by parent, the positions of the states that those rows belong to.
    """
    for parent in node.parents:
        shape_of(node._replace(parents=[parent]), states)
    if len(set(node.parents)) < len(node.parents):
        raise InputError(f"{node.name} names a parent twice", node.where)
    effects, leak = _effects(node, strengths, states)
    if math.prod(map(len, effects)) * len(leak) <= MAX_TABLE:
        yield node._replace(values=_table(effects, leak))
        return
    carried: list[str] = []
    certain = np.eye(len(leak))
    for parent, effect in zip(node.parents, effects, strict=True):
        name = node.name if parent == node.parents[-1] else f"{node.name}_up_to_{parent}"
        table = _table([certain, effect], certain[-1]) if carried else _table([effect], leak)
        yield node._replace(name=name, parents=[*carried, parent], values=table)
        carried = [name]


def _effects(
    node: Declared, strengths: Sequence[str], states: Mapping[str, Sequence[str]]
) -> tuple[list[NDArray[np.float64]], NDArray[np.float64]]:
    """Each parent's rows in the order of its own states, and the leak's row."""
    labels: list[str] = []
    orders = []
    for parent in node.parents:
        usual = [str(position) for position in range(len(states[parent]))]
        given = strengths[len(labels) : len(labels) + len(usual)] if strengths else usual
        if sorted(given) != sorted(usual):
            cause = f"the strengths of {node.name} must list each state of {parent} once"
            raise InputError(cause, node.where)
        order = list(map(int, given))
        orders.append(len(labels) + np.argsort(order))
        labels += [f"{parent}.{states[parent][position]}" for position in order]
    if len(strengths) > len(labels):
        raise InputError(f"{node.name} has more strengths than its parents have states", node.where)
    causes = {"its cause": [*labels, "leak"]}
    rows = checked(node._replace(parents=list(causes)), causes).table
    return [rows[order] for order in orders], rows[-1]


def _table(effects: list[NDArray[np.float64]], leak: NDArray[np.float64]) -> NDArray[np.float64]:
    """The node is no stronger than a state if every cause is no stronger."""
    at_most = np.cumsum(leak[::-1])
    for effect in effects:
        at_most = at_most[..., None, :] * np.cumsum(effect[:, ::-1], axis=1)
    return np.diff(at_most, prepend=0)[..., ::-1]


def _root(path: PathLike, tag: str) -> Any:
    root = read_xml(path, MAX_BYTES)
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname.lower()
    if root.tag != tag:
        raise InputError(f"expected <{tag}>, but found <{root.tag}>", Location(str(path)))
    return root


def _texts(element: Any, *tags: str) -> list[str]:
    return [(child.text or "").strip() for child in element.iterchildren(*tags)]


def _unsupported(name: str, kind: str, where: Location) -> InputError:
    advice = ", only discrete chance nodes"
    if kind == "noisyadder":
        advice = "; in GeNIe, change its type to a general chance node"
    return InputError(f"{name}: {kind} nodes are not supported{advice}", where)


def read_xmlbif(path: PathLike) -> list[Declared]:
    root, nodes = _root(path, "bif"), []
    for element in root.iter("variable"):
        name, where = "".join(_texts(element, "name")), Location(str(path), element.sourceline)
        kind = element.get("TYPE", element.get("type", "nature")).lower()
        if kind not in ("nature", "chance"):
            raise _unsupported(name, kind, where)
        nodes.append(Declared(name, _texts(element, "outcome", "value"), where=where))
    places = {node.name: i for i, node in enumerate(nodes)}
    for element in root.iter("definition", "probability"):
        name, where = "".join(_texts(element, "for")), Location(str(path), element.sourceline)
        if name not in places or nodes[places[name]].values is not None:
            cause = "a second table" if name in places else f"no node{suggest(name, places)}"
            raise InputError(f"{name!r} has {cause}", where)
        values = " ".join(_texts(element, "table")).split()
        given = _texts(element, "given")
        nodes[places[name]] = nodes[places[name]]._replace(
            parents=given, values=values, where=where
        )
    return nodes


def read_xdsl(path: PathLike) -> list[Declared]:
    """The nodes of a GeNIe network, each with a full table."""
    elements = _root(path, "smile").findall("nodes/*")
    states = {
        element.get("id", ""): [state.get("id", "") for state in element.iterchildren("state")]
        for element in elements
    }
    nodes = []
    for element in elements:
        name = element.get("id", "")
        where = Location(str(path), element.sourceline)
        kind = "dynamic" if element.get("dynamic") else element.tag
        node = Declared(name, states[name], _words(element, "parents"), where=where)
        if kind == "cpt":
            nodes.append(node._replace(values=_words(element, "probabilities")))
        elif kind == "deterministic":
            results = _words(element, "resultingstates")
            values = [float(state == result) for result in results for state in node.states]
            nodes.append(node._replace(values=values))
        elif kind == "noisymax":
            node = node._replace(values=_words(element, "parameters"))
            nodes += noisy_max(node, _words(element, "strengths"), states)
        else:
            raise _unsupported(name, kind, where)
    return nodes


def _words(element: Any, tag: str) -> Any:
    return element.findtext(tag, "").split()
