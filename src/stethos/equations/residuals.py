"""From a redundant set of equations to a residual: an expression of the signals that should be 0.

One equation is kept back, the others are solved for the unknowns, and those are put into it.
Where that would take an integral, linear equations are combined so that their unknowns cancel.
Signals are differentiated and never integrated, so a residual has no state that could drift.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import sympy
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, maximum_bipartite_matching

from stethos._base.document import listed
from stethos._base.notices import warn
from stethos.equations.algebra import Expr, call, called, eliminated, solved
from stethos.equations.analysis import structure_of
from stethos.equations.reading import Equation, Equations
from stethos.errors import InputError, Location

MAX_SETS = 5000
SAMPLED_SETS = 300
MAX_WORK = 60_000
"""Of solving, where a set costs the square of its size."""
SMALLEST = 16
"""So many of the smallest sets are candidates, and larger ones only if they can tell more."""
MAX_TERMS = 1000
MAX_LOOP = 6


class Residual(NamedTuple):
    """An expression of inputs, parameters and faults, with der() around some parts."""

    expression: Expr
    condition: Expr | None
    equations: tuple[str, ...]
    faults: frozenset[Expr]


def order_of(expression: Expr) -> int:
    """How deep its derivatives are nested."""
    return (called(expression) == "der") + max(map(order_of, expression.args), default=0)


def _terms(expression: Expr) -> int:
    return sum(1 for _ in islice(sympy.preorder_traversal(expression), MAX_TERMS + 1))


def _blocks(
    equations: Sequence[Equation], variables: Sequence[Expr]
) -> Iterator[tuple[list[Equation], list[Expr]]]:
    """The groups of equations that must be solved together, each after those that it needs."""
    if not equations:
        return
    symbols = [equation.balance.free_symbols for equation in equations]
    uses = np.array([[variable in used for variable in variables] for used in symbols])
    matched = maximum_bipartite_matching(csr_array(uses), perm_type="column")
    if (matched < 0).any():
        raise equations[int(matched.argmin())].node.error("this has nothing left to determine")
    needs = uses[:, matched]
    count, blocks = connected_components(csr_array(needs), connection="strong")
    earlier = {at: set(blocks[needs[blocks == at].any(axis=0)]) - {at} for at in range(count)}
    for block in TopologicalSorter(earlier).static_order():
        rows = np.flatnonzero(blocks == block).tolist()
        yield [equations[at] for at in rows], [variables[matched[at]] for at in rows]


@lru_cache(maxsize=4096)
def _solved_block(block: tuple[Equation, ...], variables: tuple[Expr, ...]) -> dict[Expr, Expr]:
    first = block[0]
    if first.derivative is not None and variables == (first.derivative,):
        return {first.derivative: call("der", first.differentiated)}
    names = listed([variable.name for variable in variables])
    for equation in block:
        if equation.derivative is not None:
            cause = f"this would have to be integrated to give {names}; measure a state, "
            raise equation.node.error(cause + "or make the equations linear in those unmeasured")
    balances = [equation.balance for equation in block]
    if len(block) > MAX_LOOP or (values := solved(balances, variables)) is None:
        raise first.node.error(f"{first.name!r} cannot be solved for {names}")
    return values


def solution(equations: Sequence[Equation], variables: Sequence[Expr]) -> dict[Expr, Expr]:
    """Each of as many variables as there are equations, in terms of all other symbols."""
    values: dict[Expr, Expr] = {}
    for block, wanted in _blocks(equations, variables):
        for variable, value in _solved_block(tuple(block), tuple(wanted)).items():
            if _terms(value) > MAX_TERMS or _terms(value := value.xreplace(values)) > MAX_TERMS:
                raise block[0].node.error(f"{variable} would have over {MAX_TERMS:,} terms")
            values[variable] = value
    return values


def _without_states(
    model: Equations, equations: Sequence[Equation], variables: Sequence[Expr]
) -> tuple[Expr, dict[Expr, Expr]] | None:
    """A residual of a set whose states show only in a sum, and the unknowns that it gives."""
    values: dict[Expr, Expr] = {}
    left = list(equations)
    for equation in left * len(left):  # each pass solves those that have one unknown left
        wanted = tuple(x for x in variables if x not in values and equation.balance.has(x))
        with suppress(InputError):
            if len(wanted) == 1 and all(_terms(value) <= MAX_TERMS for value in values.values()):
                values[wanted[0]] = _solved_block((equation,), wanted)[wanted[0]].xreplace(values)
                left.remove(equation)
    hidden = [variable for variable in variables if variable not in values]
    expression = eliminated([x.balance.xreplace(values) for x in left], hidden, model.inputs)
    return (expression, values) if expression and _terms(expression) <= MAX_TERMS else None


def _residual(model: Equations, chosen: Collection[int]) -> Residual:
    """The plainest of the residuals that a set gives, whichever equation is kept back."""
    equations = [model.equations[at] for at in sorted(chosen)]
    used = set().union(*(equation.balance.free_symbols for equation in equations))
    variables = [variable for variable in model.variables if variable in used]
    healthy = dict.fromkeys(model.faults, sympy.S.Zero)
    ways, errors = [], []
    for kept in equations:
        try:
            values = solution([other for other in equations if other is not kept], variables)
        except InputError as error:
            errors.append(error)
            continue
        expression = kept.balance.xreplace(values)
        if expression.has(*model.inputs) and not expression.has(sympy.zoo, sympy.nan):
            cost = order_of(expression), has_inner_derivative(expression), _terms(expression)
            ways.append((cost, expression, values))
    way = min(ways, key=itemgetter(0))[1:] if ways else _without_states(model, equations, variables)
    if way is None:
        errors.sort(key=lambda error: "integrated" in error.cause)
        raise errors[0] if errors else equations[0].node.error("no input is left in this balance")
    expression, values = way
    condition = None
    for equation in equations:
        if equation.condition is None:
            continue
        holds = equation.condition.xreplace(values).xreplace(healthy)
        if missing := [variable.name for variable in model.variables if holds.has(variable)]:
            raise equation.node.error(f"its condition needs {listed(missing)}; state it by inputs")
        condition = holds if condition in (None, holds) else call("&&", condition, holds)
    names = tuple(equation.name for equation in equations if equation.name)
    return Residual(expression, condition, names, frozenset(expression.free_symbols & {*healthy}))


def has_inner_derivative(expression: Expr, is_inside: bool = False) -> bool:
    """Whether a derivative passes through a power or a function, which would rectify its noise."""
    if called(expression) == "der" and is_inside:
        return True
    is_inside |= expression.is_Pow or called(expression) not in ("", "der")
    return any(has_inner_derivative(part, is_inside) for part in expression.args)


def candidates(model: Equations) -> list[Residual]:
    """Small residuals that cover the equations, and tell apart all the faults that any can."""
    structure = structure_of(model)
    sets = set(islice(structure.minimal_sets(), MAX_SETS))
    if len(sets) == MAX_SETS:
        sets |= {next(structure.minimal_sets(seed)) for seed in range(SAMPLED_SETS)}
    if not sets:
        cause = "no equation is redundant, so nothing can be checked; verify says what to measure"
        raise InputError(cause, Location(model.file))
    faulty = {at for at in model.fault_equations.values() if at is not None}
    residuals: list[Residual] = []
    served: set[tuple[int, int]] = set()
    failures: list[tuple[set[tuple[int, int]], InputError]] = []
    work = 0
    for chosen in sorted(sets, key=lambda chosen: (len(chosen), sorted(chosen))):
        # A set checks each of its equations, and tells each fault in it from each fault outside.
        uses = {(at, at) for at in chosen}
        uses |= {(inside, outside) for inside in faulty & chosen for outside in faulty - chosen}
        is_wanted = len(residuals) < SMALLEST or not uses <= served
        if is_wanted and work < MAX_WORK:
            work += len(chosen) ** 2
            try:
                residuals.append(_residual(model, chosen))
                served |= uses
            except InputError as error:
                failures.append((uses, error))
    if not residuals:
        raise failures[0][1]
    losses = {str(error): None for uses, error in failures if not uses <= served}
    warn(*(f"{loss}, so a residual is left out" for loss in losses))
    return residuals
