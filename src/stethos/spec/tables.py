"""Tables of numbers, and their product with an array of signals."""

import math

from stethos.spec.calls import ANY_NUMBER, Call, Function
from stethos.spec.scope import Scope, Value
from stethos.spec.syntax import Node
from stethos.spec.terms import Term, constant


def declare_table(scope: Scope, declaration: Node) -> None:
    """A TABLE, as an array with an array of constants for each of its lines."""
    name, numbers = declaration.children
    lines = (line.partition("--")[0].split() for line in numbers.value.splitlines())
    rows = [cells for cells in lines if cells]
    scope.spend(name, sum(map(len, rows)))
    if len({len(cells) for cells in rows}) != 1:
        raise name.error(f"each line of {name.value} needs as many numbers as the first")
    try:
        table: list[Value] = [[constant(float(cell)) for cell in cells] for cells in rows]
    except ValueError as error:
        raise name.error(f"{name.value} holds only numbers: {error}") from None
    scope.declare(name, table)


def _product(call: Call) -> Value:
    node, matrix = call.argument(0)
    signals = call.numbers(first=1)
    if not (isinstance(matrix, list) and matrix and all(isinstance(row, list) for row in matrix)):
        raise node.error(f"{node.text()} must be a table, or an array of arrays")
    weights: list[float] = []
    for row in matrix:
        assert isinstance(row, list)
        numbers = [call.scope.number(node, cell).constant for cell in row]
        if any(weight is None or not math.isfinite(weight) for weight in numbers):
            raise node.error(f"{node.text()} must hold only finite constants")
        if len(numbers) - len(signals) not in (0, 1):
            raise node.error(
                f"a row of {node.text()} has {len(numbers)} numbers, but there are {len(signals)} "
                "signals; it needs one for each, and may end with a constant term"
            )
        weights += [float(weight or 0) for weight in numbers] + [0.0] * (
            len(numbers) == len(signals)
        )
    chain = constant(0.0)
    for signal in signals:
        chain = Term("ITEM", "float", signal, chain)
    parameters = (float(len(matrix)), *weights)
    product = Term("PRODUCT", "float", chain, value=parameters, window=(0, len(signals)))
    call.scope.spend(call.node, len(matrix) + len(signals))
    return [Term("ROW", "float", product, window=(0, row)) for row in range(len(matrix))]


FUNCTIONS = {"product": Function("product(table, signals, …)", 2, ANY_NUMBER, _product)}
