"""What is computed over an array's items. The absent ones of `Instances` do not count."""

import math
from collections.abc import Sequence
from functools import reduce

from stethos.spec.calls import Call, Function
from stethos.spec.scope import Instances, Keyed, Scope, Struct, Value, describe
from stethos.spec.syntax import Node
from stethos.spec.terms import (
    NUMERIC,
    Term,
    Type,
    as_number,
    compute,
    constant,
    is_known,
    logic,
    select,
)

_NEUTRAL = {"MIN": math.inf, "MAX": -math.inf, "ADD": 0.0}


def keys_of(items: Sequence[Value]) -> list[str]:
    """What tells items apart in names: their values if those are fit, and else their positions."""
    keys = [key for key in map(_key, items) if key is not None]
    return keys if len(set(keys)) == len(items) else [str(i) for i in range(len(items))]


def _key(item: Value) -> str | None:
    if isinstance(item, Term) and item.op == "CONST" and item.type in ("int", "string"):
        return str(item.value).removesuffix(".0")
    return None


def keyed(array: Sequence[Value], items: list[Value]) -> list[Value]:
    """An array with an item for each of another's, which is found by the key of that one."""
    keys = keys_of(array)
    is_by_position = keys == [str(i) for i in range(len(keys))]
    return like(array, items) if is_by_position else Keyed(items, keys)


def by_key(node: Node, array: Keyed, index: list[Value]) -> Value:
    """The requirement that has this index in its name."""
    key = _key(index[0]) if len(index) == 1 else None
    if key is None or key not in array.keys:
        raise node.error(f"{node.text()} names none of these requirements: {', '.join(array.keys)}")
    return array[array.keys.index(key)]


def like(array: Sequence[Value], items: list[Value]) -> list[Value]:
    """An array with an item for each of another's, which is absent where that one is."""
    return Instances(items, array.absent) if isinstance(array, Instances) else items


def sliced(array: list[Value], first: int, last: int) -> list[Value]:
    """The items from `first` through `last`."""
    kept = slice(first, last + 1)
    return (
        Instances(array[kept], array.absent[kept]) if isinstance(array, Instances) else array[kept]
    )


def quantified(scope: Scope, array: list[Value], op: str, parts: list[Term], text: str) -> Term:
    """The "and" or "or" of a condition for each item."""
    return over(scope, array, logic(op, *present(array, parts, op == "and"), text=text))


def present(array: list[Value], conditions: list[Term], otherwise: bool) -> list[Term]:
    """A condition for each item, which is `otherwise` where the item is absent."""
    if not isinstance(array, Instances):
        return conditions
    pairs = zip(conditions, array.absent, strict=True)
    if otherwise:
        return [logic("unless", term, absent, text=term.text) for term, absent in pairs]
    return [logic("and", term, logic("not", absent), text=term.text) for term, absent in pairs]


def over(scope: Scope, array: Value, term: Term) -> Term:
    """Note that a term can do without some of an array's instances."""
    if isinstance(array, Instances):
        scope.spanning.add(term.serial)
    return term


def combined(call: Call, op: str) -> Term:
    """The MIN, MAX or ADD of all the arguments, with an array's items in its place."""
    parts = [_folded(call, i, op) for i in range(len(call.values)) if call.values[i] != []]
    if not parts:
        raise call.node.error("the array is empty")
    return _fold(op, parts)


def _folded(call: Call, position: int, op: str) -> Term:
    folded = _fold(op, _numbers(call, position, _NEUTRAL[op]))
    return over(call.scope, call.values[position], folded)


def _fold(op: str, terms: list[Term]) -> Term:
    type: Type = "int" if all(term.type == "int" for term in terms) else "float"
    return reduce(lambda a, b: compute(op, type, a, b), terms)


def _numbers(call: Call, position: int, neutral: float) -> list[Term]:
    node, value = call.argument(position)
    terms = [
        call.scope.number(node, item) for item in (value if isinstance(value, list) else [value])
    ]
    if not isinstance(value, Instances):
        return terms
    pairs = zip(terms, value.absent, strict=True)
    return [select(absent, constant(neutral), term, term.type) for term, absent in pairs]


def mean(call: Call) -> Term:
    """The mean of one array's items."""
    items = _items(call)
    ones = like(items, [constant(1, "int") for _ in items])
    count = combined(call._replace(values=[ones]), "ADD")
    return compute("DIV", "float", combined(call, "ADD"), count)


def picked(scope: Scope, node: Node, array: list[Value], index: Term) -> Value:
    """The item at a position that changes. It is unknown where there is none."""
    scope.spend(node, len(array))
    with scope.nested(node):
        return _picked(scope, node, array, index)


def _picked(scope: Scope, node: Node, array: list[Value], index: Term) -> Value:
    first = array[0] if array else None
    structs = [item for item in array if isinstance(item, Struct)]
    if isinstance(first, Struct) and [s.name for s in structs] == [first.name] * len(array):
        fields = {
            name: picked(scope, node, like(array, [s.fields[name] for s in structs]), index)
            for name in first.fields
        }
        return Struct(first.name, fields)
    rows = [item for item in array if isinstance(item, list)]
    if isinstance(first, list) and [len(row) for row in rows] == [len(first)] * len(array):
        columns = zip(*rows, strict=True)
        return [picked(scope, node, like(array, list(column)), index) for column in columns]
    terms = [scope.term(node, item) for item in array]
    types = {term.type for term in terms}
    if not (len(types) == 1 or (types and types <= set(NUMERIC))):
        raise node.error("a signal can only pick among items of one type")
    if any(term.ahead for term in terms):
        raise node.error("a signal cannot pick among conditions that look ahead")
    return over(scope, array, _picked_term(terms, index, node.text()))


def _picked_term(terms: list[Term], index: Term, text: str) -> Term:
    is_condition = terms[0].type == "bool"
    numbers = [as_number(term) for term in terms] if is_condition else terms
    type: Type = numbers[0].type if len({n.type for n in numbers}) == 1 else "float"
    result = constant(math.nan)
    for position, number in enumerate(numbers):
        result = select(logic("EQ", index, constant(position)), number, result, type)
    if is_condition:
        return logic("atom", logic("LT", constant(0.0), result), text=text)
    return Term("named", type, result, text=text, enum=terms[0].enum)


def _items(call: Call) -> list[Value]:
    node, value = call.argument(0)
    if not isinstance(value, list):
        raise node.error(f"{node.text()} is {describe(value)}, where an array is needed")
    return value


def _position_of_extreme(op: str) -> Function:
    def build(call: Call) -> Term:
        if len(call.values) > 1:
            call = call._replace(values=[[call.number(i) for i in range(len(call.values))]])
        items = _items(call)
        extreme = combined(call, op)
        matches = [logic("EQ", number, extreme) for number in _numbers(call, 0, _NEUTRAL[op])]
        return _first_match(call, items, matches)

    return Function(f"arg{op.lower()}(array)", 1, 1000, build)


def _index_of(call: Call) -> Term:
    items = _items(call)
    wanted = call.scope.term(*call.argument(1))
    terms = [call.scope.term(call.node, item) for item in items]
    types = {term.type for term in [*terms, wanted]}
    if not (types <= set(NUMERIC) or types == {"string"}):
        raise call.node.error("index_of looks for a number among numbers, or a string in strings")
    matches = [logic("EQ", term, wanted) for term in terms]
    # An item without a value is not the one, so that it hides none of those after it.
    matches = [logic("and", m, is_known(term)) for m, term in zip(matches, terms, strict=True)]
    return _first_match(call, items, matches)


def _first_match(call: Call, items: list[Value], matches: list[Term]) -> Term:
    position = constant(math.nan)
    for i in reversed(range(len(matches))):
        position = select(matches[i], constant(i, "int"), position, "int")
    return over(call.scope, items, Term("named", "int", position, text=call.text))


def _indices(call: Call) -> list[Value]:
    items = _items(call)
    return like(items, [constant(i, "int") for i in range(len(items))])


def _range(call: Call) -> list[Value]:
    first, last = (call.scope.integer(*call.argument(i)) for i in (0, 1))
    call.scope.spend(call.node, max(0, last - first))
    return [constant(i, "int") for i in range(first, last + 1)]


FUNCTIONS = {
    "argmax": _position_of_extreme("MAX"),
    "argmin": _position_of_extreme("MIN"),
    "index_of": Function("index_of(array, x)", 2, 2, _index_of),
    "indices": Function("indices(array)", 1, 1, _indices),
    "range": Function("range(first, last)", 2, 2, _range),
    "size": Function("size(array)", 1, 1, lambda call: constant(len(_items(call)), "int")),
}
