"""From a solver that has only minimum diagnoses to their group, without listing them.

Most variables have one value in every minimum diagnosis. Once they are known, the others fall
into clusters that no cone joins, and the group is the product of the clusters' groups. A small
cluster is listed. A large one is split on a variable, and each half is factored in turn.

A model, like any set of variables, is an integer with bit v for variable v.
"""

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from stethos.circuit.diagnosers.group import Node, OneOf, Product, Union
from stethos.circuit.encoding import ConeEncoding, Part
from stethos.circuit.gates import FAULTY, STUCK_AT
from stethos.errors import BudgetError

_MOST_LISTED = 8
_PIVOTS_TRIED = 12
_DEEPEST = 200  # of splits, to stay within Python's stack


class _Piece(NamedTuple):
    part: Part
    scope: int  # its shared variables
    choices: int


class Factoring:
    """The search that turns a solver's minimum diagnoses into a group in factored form."""

    def __init__(self, encoding: ConeEncoding) -> None:
        self._encoding = encoding
        self._sat = encoding.sat
        self._pieces = [self._piece(part) for part in encoding.parts]
        self._choices = reduce(or_, (piece.choices for piece in self._pieces), 0)
        self._leaves: dict[tuple[int, int], OneOf] = {}
        self._clusters: dict[tuple[int, int], Node] = {}
        self.complete = True

    def group(self, model: list[int]) -> Node:
        """All the diagnoses, or those that were found within the budget."""
        scope = (2 << self._encoding.shared) - 4
        return self._factor(self._pieces, scope, [], [self._packed(model)], 0)

    def _piece(self, part: Part) -> _Piece:
        nets = [*part.cone.inputs, part.cone.gates[-1]]
        shared = {abs(border[net]) for border in self._encoding.borders for net in nets}
        choices = sum(1 << choice for choice in part.choices)
        return _Piece(
            part, sum(1 << variable for variable in shared) | choices | 1 << part.broken, choices
        )

    def _packed(self, model: list[int]) -> int:
        signs = np.fromiter(model, np.int32, self._encoding.shared) > 0
        return int.from_bytes(np.packbits(signs, bitorder="little").tobytes(), "little") << 1

    def _factor(
        self, pieces: list[_Piece], scope: int, given: list[int], models: list[int], depth: int
    ) -> Node:
        """The group of these pieces under the `given` literals, of which `models` are examples."""
        try:
            varying = self._varying(scope, given, models)
        except BudgetError:
            self.complete = False
            return self._listed(pieces, models)
        base = models[0]
        if not depth:
            for literal in _literals(scope & ~varying, base):
                self._sat.add([literal])
        factors = self._faults([piece for piece in pieces if not piece.scope & varying], base)
        for variables, members in _clusters(pieces, varying):
            around = reduce(or_, (member.scope for member in members)) & ~variables
            key = (variables, base & around)
            if key not in self._clusters:
                # The other clusters may stay as they are, which spares the solver their search.
                fixed = [*given, *_literals(scope & self._choices & base & ~variables, base)]
                self._clusters[key] = self._cluster(members, variables, fixed, models, depth)
            factors.append(self._clusters[key])
        return Product(factors)

    def _varying(self, scope: int, given: list[int], models: list[int]) -> int:
        """The variables that take both values. The models that show it join `models`."""
        sat = self._sat
        base = models[0]
        varying = reduce(or_, (model ^ base for model in models)) & scope
        while steady := scope & ~varying:
            switch = sat.new()
            sat.add([-switch, *_literals(steady, ~base)])
            if model := sat.solve([*given, switch]):
                models.append(self._packed(sat.model()))
                varying |= (models[-1] ^ base) & scope
            sat.add([-switch])
            if not model:
                break
        return varying

    def _cluster(
        self, pieces: list[_Piece], variables: int, given: list[int], models: list[int], depth: int
    ) -> Node:
        sat = self._sat
        choices = variables & self._choices
        # Known models may differ in other clusters; only their values in this one matter.
        by_choice = {
            model & choices: models[0] & ~variables | model & variables for model in models
        }
        switch = sat.new()
        unblocked = list(by_choice)
        try:
            while len(by_choice) <= _MOST_LISTED or depth >= _DEEPEST:
                while unblocked:
                    sat.add([-switch, *_literals(unblocked.pop(), 0)])
                if not choices or not sat.solve([*given, switch]):
                    return self._listed(pieces, list(by_choice.values()))
                model = self._packed(sat.model())
                by_choice[model & choices] = model
                unblocked.append(model & choices)
        except BudgetError:
            self.complete = False
            return self._listed(pieces, list(by_choice.values()))
        finally:
            sat.add([-switch])
        examples = list(by_choice.values())
        pivot = self._pivot(pieces, variables, examples)
        return Union(
            self._factor(
                pieces,
                variables & ~(1 << pivot),
                [*given, pivot if value else -pivot],
                [example for example in examples if example >> pivot & 1 == value],
                depth + 1,
            )
            for value in (0, 1)
        )

    def _pivot(self, pieces: list[_Piece], variables: int, models: list[int]) -> int:
        """A variable that divides the known models, and leaves the smallest clusters."""
        usable = reduce(or_, (model ^ models[0] for model in models)) & variables
        if not self._encoding.is_determined:
            usable &= self._choices  # one diagnosis could have both values of a net
        joined = Counter(v for piece in pieces for v in _members(piece.scope & variables))
        # Variables that have always changed together are likely to be settled together.
        alike: dict[tuple[int, ...], int] = {}
        for variable in _members(usable):
            history = tuple((model ^ models[0]) >> variable & 1 for model in models)
            alike[history] = alike.get(history, 0) | 1 << variable
        hubs = {
            max(_members(members), key=joined.__getitem__): members for members in alike.values()
        }

        def left(hub: int) -> int:
            rest = variables & ~hubs[hub]
            return sum(cluster.bit_count() ** 2 for cluster, _ in _clusters(pieces, rest))

        return min(sorted(hubs, key=lambda hub: -joined[hub])[:_PIVOTS_TRIED], key=left)

    def _listed(self, pieces: list[_Piece], models: list[int]) -> Node:
        choices = reduce(or_, (piece.choices for piece in pieces), 0)
        distinct = {model & choices: model for model in models}
        return Union(Product(self._faults(pieces, model)) for model in distinct.values())

    def _faults(self, pieces: list[_Piece], model: int) -> list[Node]:
        return [self._leaf(piece, model) for piece in pieces if piece.choices & model]

    def _leaf(self, piece: _Piece, model: int) -> OneOf:
        encoding = self._encoding
        (cone, broken, choices) = piece.part
        if not encoding.is_determined:
            return OneOf([choices[(piece.choices & model).bit_length() - 1]])
        key = (broken, model & piece.scope)
        if key not in self._leaves:
            literals = map(encoding.borders[0].__getitem__, cone.inputs)
            values = [model >> abs(literal) & 1 ^ (literal < 0) for literal in literals]
            self._leaves[key] = OneOf(
                (gate, STUCK_AT[wrong] if encoding.stuck_at else FAULTY)
                for gate, wrong in encoding.graph.culprits(cone, values).items()
            )
        return self._leaves[key]


def _clusters(pieces: list[_Piece], varying: int) -> list[tuple[int, list[_Piece]]]:
    clusters: list[tuple[int, list[_Piece]]] = []
    for piece in pieces:
        if variables := piece.scope & varying:
            members = [piece]
            apart = []
            for cluster in clusters:
                if cluster[0] & variables:
                    variables |= cluster[0]
                    members += cluster[1]
                else:
                    apart.append(cluster)
            clusters = [*apart, (variables, members)]
    return clusters


def _members(variables: int) -> Iterator[int]:
    while variables:
        highest = variables.bit_length() - 1
        variables ^= 1 << highest
        yield highest


def _literals(variables: int, model: int) -> list[int]:
    return [variable if model >> variable & 1 else -variable for variable in _members(variables)]
